#include "tools/driver/plan_json.hpp"

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

Json layerEntriesJson(const LayerForms& forms) {
  Json entries = Json::object();
  for (const auto& [id, form] : forms) {
    Json& entry = entries[id] = Json::object();
    if (form.weights) entry["weights"] = text(*form.weights);
    if (form.compute) entry["compute"] = text(*form.compute);
    if (form.accumulate) entry["accumulate"] = text(*form.accumulate);
    if (form.range) entry["range"] = {form.range->lo, form.range->hi};
    if (!form.means.empty()) entry["means"] = join(form.means, " ");
  }
  return entries;
}

Json hintsJson(const std::vector<Hint>& hints) {
  Json nodes = Json::object();
  std::map<std::tuple<std::string, std::string, std::string, decltype(Hint::sizes)>, std::vector<Settings>> lists;
  for (const Hint& hint : hints) {
    const auto hasSizes = [&](const Hint& other) {
      return other.node == hint.node && other.generator == hint.generator && !other.sizes.empty();
    };
    if (!hint.position && hint.when.empty() && std::ranges::none_of(hints, hasSizes)) {
      nodes[hint.node][hint.generator] = hint.settings;
      continue;
    }
    std::vector<Settings>& list = lists[{hint.node, hint.generator, hint.when, hint.sizes}];
    list.resize(std::max(list.size(), hint.position.value_or(0) + 1));
    list[hint.position.value_or(0)] = hint.settings;
  }
  for (const auto& [key, list] : lists) {
    const auto& [node, generator, when, sizes] = key;
    for (const Settings& settings : list) {
      Json item = when.empty() ? Json::object() : Json{{"when", when}};
      if (!sizes.empty()) item["sizes"] = sizes;
      item.update(settings);
      nodes[node][generator].push_back(item);
    }
  }
  return nodes;
}

}  // namespace

std::string nameOf(Target target) {
  constexpr std::array kNames = {"cpu", "opencl", "cuda", "c", "wasm", "webgpu"};
  return kNames[static_cast<size_t>(target)];
}

Json planJson(const Plan& plan, const ModelIdentity& model, Target target) {
  Json json = {{"model", {{"file", model.file}, {"checksum", model.checksum}}},
               {"target", nameOf(target)},
               {"module", plan.module}};
  if (!model.dataChecksum.empty()) json["model"]["data_checksum"] = model.dataChecksum;
  if (!model.constantsChecksum.empty()) json["model"]["constants_checksum"] = model.constantsChecksum;
  if (plan.compute) json["compute"] = text(*plan.compute);
  json.update({{"layers", layerEntriesJson(plan.layers)}, {"options", hintsJson(plan.hints)}});
  return json;
}

}  // namespace ingot
