#include "tools/cli/layer_entries.hpp"

#include <cmath>

#include "compiler/support/sequences.hpp"

namespace ingot::cli {
namespace {

Range readRange(const PlanField& field) {
  const auto ends = mapped(field.items(), [](const PlanField& end) { return static_cast<float>(end.real()); });
  if (ends.size() != 2 || !std::isfinite(ends[0]) || !std::isfinite(ends[1]) || ends[0] > ends[1])
    field.refuse("it is not [least, greatest]");
  return {ends[0], ends[1]};
}

template <typename Choice>
std::optional<Choice> parsed(const std::optional<PlanField>& field, Choice (*parse)(std::string_view)) {
  if (!field) return std::nullopt;
  const std::string spelling = field->string();
  try {
    return parse(spelling);
  } catch (const UserError& error) {
    field->refuse(error.what(), error.fix());
  }
}

}  // namespace

std::optional<Precision> readCompute(const PlanField& owner) { return parsed(owner.find("compute"), parsePrecision); }

LayerForm readLayerEntry(const PlanField& entry) {
  entry.allowKeys({"weights", "compute", "accumulate", "range"});
  LayerForm form{parsed(entry.find("weights"), WeightForm::parse), readCompute(entry),
                 parsed(entry.find("accumulate"), Accumulation::parse)};
  if (const auto range = entry.find("range")) form.range = readRange(*range);
  return form;
}

Json layerEntriesJson(const LayerForms& forms) {
  Json entries = Json::object();
  for (const auto& [id, form] : forms) {
    Json& entry = entries[id] = Json::object();
    if (form.weights) entry["weights"] = text(*form.weights);
    if (form.compute) entry["compute"] = text(*form.compute);
    if (form.accumulate) entry["accumulate"] = text(*form.accumulate);
    if (form.range) entry["range"] = {form.range->lo, form.range->hi};
  }
  return entries;
}

}  // namespace ingot::cli
