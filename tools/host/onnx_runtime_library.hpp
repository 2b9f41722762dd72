#pragma once

#include <string>

namespace ingot {

/// What to give the loader for an ONNX Runtime: the one that pip installed beside this program, or else the system's,
/// or else that of the `python3` on PATH.
const std::string& findOnnxRuntime();

}  // namespace ingot
