// Generators for work whose steps depend on one another. Each task is plain scalar code, so every target shares them.
#pragma once

#include "codegen/context.hpp"

namespace ingot::kernel {

void writeScan(Context& context);
void writeScatter(Context& context);
void writeSort(Context& context);

}  // namespace ingot::kernel
