// What this machine offers.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::runtime_v1 {

/// As the first part of a target triple.
const char* machineArchitecture();
/// Whether the processor has an instruction set, by LLVM's name, and the system saves its registers.
bool machineHas(std::string_view feature);
/// How many processors this process may run on.
int32_t usableProcessors();

}  // namespace ingot::runtime_v1
