#pragma once

#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

struct SortDesign {
  /// There is a task for each of these.
  Dimension rows;
  Tasks tasks;
};

SortDesign decideSort(Decider& decider);
void write(Context& context, const SortDesign& design);

}  // namespace ingot::kernel::cpu
