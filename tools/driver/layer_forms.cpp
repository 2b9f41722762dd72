#include "tools/driver/layer_forms.hpp"

#include "compiler/precision/apply_forms.hpp"
#include "compiler/precision/settle_forms.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/driver/supplied/calls.hpp"

namespace ingot {

Precision precisionBetweenLayers(const CompileOptions& options) {
  if (options.precision != Precision::Int8) return options.precision;
  const auto wantsFloat32 = [](const auto& entry) { return entry.second.compute == Precision::Full; };
  const bool keepsHalves = options.target == Target::Cuda && !options.plan.migration &&
                           std::ranges::none_of(options.plan.layers, wantsFloat32);
  // Bfloat16 is as fine as a byte, and has the range that the scales allow.
  return keepsHalves ? Precision::Bf16 : Precision::Full;
}

Graph lowerLayers(const Graph& graph, const CompileOptions& options, std::vector<LayerRecord>& records) {
  const std::vector<Layer> layers = layersOf(graph);
  const std::set<std::string> replaced = nodesOfCalls(graph);
  LayerForms entries = options.plan.layers;
  std::erase_if(entries, [&](const auto& entry) {
    const std::string& id = entry.first;
    const bool mayBeAbsent =
        options.isExcerpt || replaced.contains(id) || replaced.contains(id.substr(0, id.rfind('#')));
    return mayBeAbsent && std::ranges::count(layers, id, &Layer::id) == 0;
  });
  LayerForms forms = settleForms(layers, {options.weights, options.precision, options.accumulation}, entries,
                                 precisionBetweenLayers(options));
  if (options.target == Target::Cpu && options.precision == Precision::Bf16) roundWideInputs(layers, forms);
  Graph lowered = applyForms(graph, forms, options.switchesLayers);
  records = mapped(layers, [&](const Layer& layer) {
    return LayerRecord{
        layer.id,      layer.isLookup(), layer.groups() * layer.channels(),
        layer.depth(), forms[layer.id],  layer.isLookup() ? Precision::Full : precisionBetweenLayers(options)};
  });
  return lowered;
}

}  // namespace ingot
