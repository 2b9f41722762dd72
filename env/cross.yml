# Builds the runtime for macOS and for other processors, for ./dev test platforms.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - ziglang==0.17.*
