#pragma once

#include "tools/cli/commands.hpp"
#include "tools/cli/report.hpp"

namespace ingot::cli {

Plan readPlan(const std::filesystem::path& file);
/// The plan of --plan, which must be for this model and target.
Plan readPlanFor(const ModelArguments& model);
/// The keys of a plan for this model, but for its replacements.
Json planJson(const Plan& plan, const ModelArguments& model);
/// The text of a plan with these keys.
std::string formatPlan(const Json& fields);
/// It keeps the replacements of --plan. `tunedOn` is a note for readers.
void writePlan(const std::filesystem::path& file, const Plan& plan, const ModelArguments& model,
               const std::string& tunedOn);

}  // namespace ingot::cli
