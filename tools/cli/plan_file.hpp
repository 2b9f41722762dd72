#pragma once

#include <filesystem>

#include "tools/driver/plan.hpp"

namespace ingot::cli {

Plan readPlan(const std::filesystem::path& file);
/// `tunedOn` is a note for readers.
void writePlan(const std::filesystem::path& file, const Plan& plan, const std::string& tunedOn);

}  // namespace ingot::cli
