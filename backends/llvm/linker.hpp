#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// The contents of a shared object that exports one symbol of an object file, which must need no other.
std::string linkSharedObject(std::string_view object, const std::string& triple, const std::string& symbol);

/// A WebAssembly module that imports a shared memory. Only what `exports` lead to is kept.
std::string linkWasmModule(const std::vector<std::string_view>& objects, const std::vector<std::string>& exports);

}  // namespace ingot
