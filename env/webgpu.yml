# WebGPU on a machine without a GPU: an implementation of webgpu.h, and Vulkan on the processor.
channels: [conda-forge]
dependencies:
  - wgpu-native=27
  - libvulkan-loader
  - mesa-lavapipe
