# Other people's programs and clusters, which ./dev test programs and ./dev bench run on Ingot.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - libgl
  - libglib
  - pip:
      - onnx
      - onnxruntime>=1.32
      - pytest
      - magika==1.0.*
      - rapidocr==3.10.*
      - ray[data,serve]>=2.50
      - tokenizers<1
      - httpx
