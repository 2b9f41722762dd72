#include "tools/cli/plan_file.hpp"

#include "backends/package/files.hpp"
#include "tools/cli/report.hpp"

namespace ingot::cli {
namespace {

constexpr const char* kFormat = "ingot-plan";
constexpr int kVersion = 1;

Plan fromJson(const Json& json) {
  if (!json.is_object() || json.value("format", "") != kFormat) throw UserError("not an Ingot plan");
  if (json.at("format_version") != kVersion) {
    throw UserError(
        text("it has format version ", json.at("format_version").dump(), ", and this compiler reads ", kVersion));
  }
  Plan plan{json.value("module", size_t{0})};
  for (const auto& [id, settings] : json.at("kernels").get<std::map<std::string, std::map<std::string, Json>>>()) {
    for (const auto& [option, value] : settings) {
      if (!value.is_number_integer())
        throw UserError(text("option ", quote(option), " of ", quote(id), " is not a whole number"));
      plan.kernels[id][option] = value;
    }
  }
  return plan;
}

}  // namespace

Plan readPlan(const std::filesystem::path& file) {
  const std::string contents = readFile(file);
  try {
    return fromJson(Json::parse(contents, nullptr, true, true));
  } catch (const Json::exception& error) {
    throw UserError(text(file.string(), " is not a plan: ", error.what()));
  } catch (const UserError& error) {
    throw error.within(file.string());
  }
}

void writePlan(const std::filesystem::path& file, const Plan& plan, const std::string& tunedOn) {
  const Json json = {{"format", kFormat},
                     {"format_version", kVersion},
                     {"tuned_on", tunedOn},
                     {"module", plan.module},
                     {"kernels", plan.kernels}};
  replaceFile(file, json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace ingot::cli
