# Everything that builds, lints and tests Ingot. ./dev installs it.
channels: [conda-forge]
dependencies:
  - cxx-compiler
  - gxx=15
  - binutils
  - cmake>=3.25
  - ninja
  - ccache
  - zlib
  - zstd
  - llvmdev=22
  - lld=22
  - libonnx=1.22
  - libprotobuf
  - cli11
  - nlohmann_json
  - eigen=5
  - catch2=3
  - clang-tools=22
  - ruff
  - mypy
  - python=3.11
  - pytest
  - numpy
  - onnx=1.22
  - onnxruntime=*=*cpu*
  - onnxruntime-cpp=*=*cpu*
