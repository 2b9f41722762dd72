#pragma once

#include "codegen/ir/target.hpp"
#include "compiler/passes/usage.hpp"
#include "tools/driver/pipeline.hpp"

namespace ingot {

/// All that the pipeline knows of a target.
struct Backend {
  OperandAccess operandAccess = OperandAccess::InPlace;
  /// One for each processor that the package serves, the preferred one first.
  std::vector<kernel::Target> targets;
  std::function<Code(const std::vector<kernel::Kernels>&)> compile;
  /// The text of Kernel::handWritten for one of those processors. Plans give none to a target that lacks this.
  std::function<std::string(const hand_written::Source&, const step::Launch&, size_t processor)> adapt;
  /// Whether the others read weights as they are packed for the first.
  bool sharesPanels = false;
};

/// Refuses options that do not apply to the target.
Backend backendFor(const CompileOptions& options);

}  // namespace ingot
