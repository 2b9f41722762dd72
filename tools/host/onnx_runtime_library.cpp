#include "tools/host/onnx_runtime_library.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <optional>

namespace ingot {
namespace fs = std::filesystem;
namespace {

constexpr const char* kSystemLibrary = "libonnxruntime.so.1";

std::optional<std::string> libraryIn(const fs::path& module) {
  std::error_code missing;
  for (const fs::directory_entry& file : fs::directory_iterator(module / "capi", missing)) {
    if (file.path().filename().string().starts_with("libonnxruntime.so")) return file.path();
  }
  return std::nullopt;
}

/// Python would look in the working folder too, whose files are not to be run.
std::string moduleOfPython() {
  constexpr const char* kCommand =
      "python3 -c 'import sys; sys.path[:] = filter(None, sys.path); from importlib.util import find_spec; "
      "print(*find_spec(\"onnxruntime\").submodule_search_locations, end=\"\")' 2>/dev/null";
  std::FILE* const output = popen(kCommand, "re");  // NOLINT(bugprone-command-processor): nothing in it varies.
  if (output == nullptr) return "";
  std::array<char, 4096> path{};
  const size_t length = std::fread(path.data(), 1, path.size(), output);
  pclose(output);
  return {path.data(), length};
}

std::string search() {
  const fs::path installation = fs::canonical("/proc/self/exe").parent_path().parent_path();
  const bool isWheel = exists(installation / "__init__.py");
  if (const auto beside = libraryIn(installation.parent_path() / "onnxruntime"); isWheel && beside) return *beside;
  if (dlopen(kSystemLibrary, RTLD_NOW | RTLD_LOCAL) != nullptr) return kSystemLibrary;
  const std::string module = moduleOfPython();
  return module.empty() ? kSystemLibrary : libraryIn(module).value_or(kSystemLibrary);
}

}  // namespace

const std::string& findOnnxRuntime() {
  static const std::string library = search();
  return library;
}

}  // namespace ingot
