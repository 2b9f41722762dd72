# Emscripten builds the runtime for WebAssembly once, when Ingot is built. The rest lints and tests the JavaScript.
channels: [conda-forge]
dependencies:
  - emscripten=4.0.9
  - nodejs=20
  - typescript=5
  - biome=2
