// The machines that packages are for, by LLVM's names.
#pragma once

#include <string>

#include "codegen/ir/target.hpp"

namespace ingot {

inline constexpr const char* kWasmTriple = "wasm32-unknown-unknown";

/// As LLVM spells it in full; for an empty one, this machine's. Refuses one for which the runtime cannot be built.
std::string canonicalTriple(const std::string& given);
/// Whether Ingot can write object files for it. Any other gets its kernels as C.
bool hasMachineCode(const std::string& triple);
void requireMachineCode(const std::string& triple, const std::string& fix);

/// The least processor that has this triple's system, object format and pointers.
kernel::Target platformOf(const std::string& triple);
/// As the runtime there knows itself: see `format::Code::architecture`.
std::string machineNameOf(const std::string& triple);
/// With its dot.
std::string sharedObjectExtensionOf(const std::string& triple);

}  // namespace ingot
