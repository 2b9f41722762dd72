# What tests the GPU targets on a machine without a GPU.
channels: [conda-forge]
dependencies:
  # OpenCL on the processor. It needs an older LLVM than the build does.
  - pocl-cpu=7.1
  - ocl-icd
  - opencl-headers
  # cuda.h, which the mock driver is built against, and ptxas.
  - cuda-cudart-dev=12.8
  - cuda-nvcc-tools=12.8
