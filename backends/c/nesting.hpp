#pragma once

#include "codegen/ir/kernel.hpp"

namespace ingot {

/// For each instruction, whether its value needs no name, and is better written inside the one statement that uses it.
std::vector<bool> nestedValues(const kernel::Kernel& kernel);

}  // namespace ingot
