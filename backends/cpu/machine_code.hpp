#pragma once

#include "backends/compiled_model.hpp"
#include "backends/cpu/target.hpp"

namespace ingot {

/// `name` is a C identifier, and the prefix of the table's symbol.
CpuCode compileForCpu(const std::vector<kernel::Kernel>& kernels, const CpuTarget& target, const std::string& name);

}  // namespace ingot
