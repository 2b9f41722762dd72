#pragma once

#include "backends/compiled_model.hpp"
#include "backends/cpu/target.hpp"
#include "codegen/ir/kernel.hpp"

namespace ingot {

/// There are kernels for each target, and the last target asks least of a processor. `name` is a C identifier, and the
/// prefix of the table's symbol. If some are hand-written, the object lacks those, and there is no shared object.
CpuCode compileForCpu(const std::vector<kernel::Kernels>& kernels, const std::vector<CpuTarget>& targets,
                      const std::string& name);
CpuCode compileToWasm(const kernel::Kernels& kernels, const std::string& name);
std::string handWrittenSymbol(const CpuCode& code, size_t module, size_t kernel);

}  // namespace ingot
