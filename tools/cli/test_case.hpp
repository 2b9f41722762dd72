// A folder in the ONNX test layout: model.onnx, and test_data_set_N/ with input_K.pb and output_K.pb.
#pragma once

#include "tools/cli/commands.hpp"

namespace ingot::cli {

enum class Verdict : uint8_t {
  Passed,
  /// Only once the inputs that the compiler asked for were constants.
  PassedWithConstants,
  /// The model or an input was turned down with a cause.
  Refused,
  Wrong,
  /// A crash, a hang, a broken invariant or a kernel that a driver rejects.
  Crashed,
};

struct Outcome {
  Verdict verdict = Verdict::Passed;
  std::string detail;
};

/// The folder if it is a case, and otherwise the cases in it, in order of name.
std::vector<std::filesystem::path> findCases(const std::filesystem::path& folder);

/// Compiles the case once, into `package`, and runs every data set. Where the compiler needs an input as a constant,
/// compiles each data set with its own.
Outcome runCase(const std::filesystem::path& folder, const std::filesystem::path& package,
                const TestArguments& arguments);

}  // namespace ingot::cli
