# The engines that ./dev bench generation measures. pip builds llama.cpp for this processor, which takes minutes.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - onnxruntime-genai==0.18.*
      - llama-cpp-python==0.3.38
      - gguf
      - onnx
      - tokenizers<1
