# For ./dev test platforms: a driver for the system's Chromium, and a compiler for macOS and other processors.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - numpy
      - onnx==1.22.*
      - onnxruntime
      - playwright
      - pytest
      - ziglang==0.17.*
