#include "tools/plans/plan_file.hpp"

#include "backends/package/files.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/driver/plan_json.hpp"
#include "tools/driver/text_file.hpp"
#include "tools/plans/layer_entries.hpp"
#include "tools/plans/migration/version_1.hpp"
#include "tools/plans/replacement_entries.hpp"

namespace ingot {
namespace {

constexpr const char* kFormat = "ingot-plan";
constexpr int kVersion = 2;

std::map<std::string, int64_t> sizesIn(const PlanField& field) {
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, size] : field.members()) sizes[name] = size.integer({0, kMaxDimension});
  return sizes;
}

std::vector<Hint> hintsIn(const PlanField& root) {
  std::vector<Hint> hints;
  for (const auto& [node, generators] : root.membersOf("options")) {
    for (const auto& [generator, field] : generators.members()) {
      const bool isList = field.json().is_array();
      std::map<std::pair<std::string, Settings>, size_t> counts;
      for (const PlanField& item : isList ? field.items() : std::vector{field}) {
        Hint hint{node, generator};
        for (const auto& [key, value] : item.members()) {
          if (key == "when") hint.when = value.string();
          if (key == "sizes") hint.sizes = sizesIn(value);
          if (key != "when" && key != "sizes") hint.settings[key] = value.integer();
        }
        if (isList) hint.position = counts[{hint.when, hint.sizes}]++;
        if (!hint.settings.empty()) hints.push_back(hint);
      }
    }
  }
  return hints;
}

/// The keys that every version has.
Plan planOf(const PlanField& root, std::optional<Target> target) {
  if (const auto field = root.find("target"); field && target && field->string() != nameOf(*target)) {
    field->refuse(
        text("the plan is for ", quote(field->string()), ", and this compile is for ", quote(nameOf(*target))),
        "pass the plan's target to --target, or make a plan for this one");
  }
  Plan plan{.hints = hintsIn(root), .compute = readCompute(root)};
  if (const auto module = root.find("module")) plan.module = module->integer({0, 63});
  for (const auto& [id, entry] : root.membersOf("layers")) plan.layers[id] = readLayerEntry(entry);
  if (const auto model = root.find("model")) {
    model->allowKeys({"file", "checksum", "data_checksum", "constants_checksum"});
    const auto data = model->find("data_checksum");
    const auto constants = model->find("constants_checksum");
    plan.model = {(*model)["file"].string(), (*model)["checksum"].string(), data ? data->string() : "",
                  constants ? constants->string() : ""};
  }
  return plan;
}

/// Such constants are worked out from one model's weights.
void requireModelForFiles(const Plan& plan) {
  for (const Replacement& entry : plan.replacements) {
    if (plan.model || std::ranges::all_of(entry.regions, [](const auto& region) { return region.contents.empty(); }))
      continue;
    throw UserError(entry.place + R"(: it has "files", so the plan must name its "model")",
                    "for a retrained model, extract the kernel again and take the new files");
  }
}

Plan read(const std::filesystem::path& file, std::optional<Target> target) {
  const std::string contents = readTextFile(file);
  try {
    const PlanField root = PlanField::parse(contents);
    if (!root.json().is_object() || root.json().value("format", Json()) != kFormat)
      throw UserError("not an Ingot plan", text("a plan is an object with \"format\": ", quote(kFormat)));
    const int64_t version = root["format_version"].integer();
    if (version < 1 || version > kVersion)
      throw UserError(text("it has format version ", version, ", and this compiler reads 1 to ", kVersion));
    root.allowKeys(
        concatenated<std::string_view>({"format", "format_version", "model", "target", "tuned_on", "module", "compute",
                                        "layers", "options", "replacements"},
                                       version == 1 ? version_1::ownKeys() : std::vector<std::string_view>()));
    Plan plan = planOf(root, target);
    plan.file = file;
    const PlanContext context{file.parent_path(), target};
    if (version == 1) return version_1::migrate(root, context, std::move(plan));
    for (const PlanField& entry : root.itemsOf("replacements"))
      plan.replacements.push_back(replacementOf(entry, context));
    requireModelForFiles(plan);
    return plan;
  } catch (const UserError& error) {
    throw error.within(file.string());
  }
}

}  // namespace

Plan readPlan(const std::filesystem::path& file, std::optional<Target> target) { return read(file, target); }

CompileOptions withPlan(CompileOptions options, const std::filesystem::path& file) {
  options.plan = readPlan(file, options.target);
  options.precision = options.plan.compute.value_or(options.precision);
  return options;
}

std::string formatPlan(const Json& fields) {
  Json json = {{"format", kFormat}, {"format_version", kVersion}};
  json.update(fields);
  return formatJson(json);
}

void writePlan(const std::filesystem::path& file, const Plan& plan, const ModelSource& model, Target target,
               const std::string& tunedOn) {
  Json json = {{"tuned_on", tunedOn}};
  ModelIdentity identity = ModelIdentity::of(model);
  if (plan.model) identity.constantsChecksum = plan.model->constantsChecksum;
  json.update(planJson(plan, identity, target));
  if (!plan.replacements.empty()) {
    const PlanField given = PlanField::parse(readTextFile(plan.file));
    json.update(version_1::whatMustStay(given));
    json["replacements"] = mapped(given.itemsOf("replacements"), [&](const PlanField& entry) {
      return movedEntry(entry.json(), absolute(std::filesystem::path(plan.file)).parent_path(),
                        absolute(file).parent_path());
    });
  }
  replaceFile(file, formatPlan(json));
}

}  // namespace ingot
