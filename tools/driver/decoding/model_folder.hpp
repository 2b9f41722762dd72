// What exporters leave beside a language model.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "runtime_stub/runtime/generation/format.hpp"

namespace ingot::decoding {

/// Sets the defaults of a request from the model's configuration, and lowers the limits to those that it states.
void readConfiguration(const std::filesystem::path& model, runtime_v1::format::Generation& settings);
/// By name.
std::map<std::string, std::string> tokenizerFilesOf(const std::filesystem::path& model);

}  // namespace ingot::decoding
