#pragma once

#include <string>

namespace ingot {

/// The contents of a shared object made of one ELF object file, which must need no other symbol.
std::string linkSharedObject(const std::string& object);

}  // namespace ingot
