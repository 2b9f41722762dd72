// What a page or Node imports: the runtime as WebAssembly, linked with the kernels, and the JavaScript around it.
#pragma once

#include "backends/package/package.hpp"

namespace ingot {

/// Comes before the schedule, which records their checksums.
void addWebModules(const CompiledModel& model, Package& package);
/// Comes after the files that those read.
void addWebEntry(Package& package);

}  // namespace ingot
