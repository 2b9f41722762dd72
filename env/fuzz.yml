# What builds the fuzzers: clang, with libFuzzer and the sanitizers. The libraries come from build.yml.
channels: [conda-forge]
dependencies:
  - clangxx=22
  - compiler-rt=22
