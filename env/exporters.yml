# ONNX Runtime GenAI's model builder, for the recipes that give a folder. ./dev adds Optimum on top when it is needed.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pytorch=2.10.*=cpu*
  - pip
  - pip:
      - onnxruntime-genai==0.18.*
      # The builder imports these without requiring them.
      - transformers==5.17.*
      - onnx-ir
