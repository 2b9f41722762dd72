# What ./dev test newest compares with: the newest releases on the day that this is installed.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - onnx>=1.24
      - onnxruntime>=1.32
      - pytest
      - transformers
      - jinja2
      - onnx-ir
      - sympy
      - scikit-learn
      - skl2onnx
      - lightgbm
      - xgboost-cpu
      - onnxmltools
