// The system's file is included, so that building runtime/*.cpp is right everywhere.
#include "platform.hpp"

#if defined(_WIN32)
#include "platform/windows.hpp"
#elif defined(__APPLE__)
#include "platform/macos.hpp"
#elif defined(__wasm__)
#include "platform/wasm.hpp"
#elif defined(__linux__)
#include "platform/linux.hpp"
#else
#error "Ingot's runtime is for Linux, Android, Windows, macOS and WebAssembly"
#endif
