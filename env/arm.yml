# A cross compiler and an emulator, for ./dev test arm.
channels: [conda-forge]
dependencies:
  - gxx_linux-aarch64
  - qemu-execve-aarch64
