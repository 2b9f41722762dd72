#pragma once

#include "backends/compiled_model.hpp"
#include "backends/cpu/target.hpp"

namespace ingot {

/// There are kernels for each target, and the last target asks least of a processor. `name` is a C identifier, and the
/// prefix of the table's symbol.
CpuCode compileForCpu(const std::vector<kernel::Kernels>& kernels, const std::vector<CpuTarget>& targets,
                      const std::string& name);

}  // namespace ingot
