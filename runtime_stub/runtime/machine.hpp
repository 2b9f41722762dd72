// What this machine offers.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::runtime_v1 {

/// With the system's suffix, it is what `format::Code::architecture` names.
const char* machineArchitecture();
/// Whether the processor has an instruction set, by LLVM's name, and the system saves its registers.
bool machineHas(std::string_view feature);
/// Starts at 1, and is higher in a forked child than in its parent.
uint32_t processGeneration();

}  // namespace ingot::runtime_v1
