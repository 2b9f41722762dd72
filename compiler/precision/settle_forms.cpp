#include "compiler/precision/settle_forms.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using Kind = WeightForm::Kind;

constexpr WeightForm kBytes{Kind::Int8};
constexpr WeightForm kBfloats{Kind::Bf16};

/// An image's three colours do not fill a word of bytes, and a network's first layer is often its most sensitive.
bool hasManyChannels(const Layer& layer) {
  constexpr int64_t kFewestChannels = 4;
  return !layer.summedAxes.empty() && layer.extentOf({layer.summedAxes.back()}) >= kFewestChannels;
}

bool gainsFromBytes(const Layer& layer) { return hasManyChannels(layer) && sumsBytesExactly(layer); }

/// A launch of its own finds the scales and writes the bytes. Beside tensor cores only a wide layer makes up for that
/// pass over many rows, and only a large one for its latency with few.
bool repaysScalesOfEachCall(const Layer& layer) {
  constexpr int64_t kFewestChannels = 2048;
  constexpr int64_t kFewestWeights = 2 << 20;
  const bool hasOneTap = layer.extentOf({layer.summedAxes.back()}) == layer.depth();
  return hasOneTap && layer.channels() >= kFewestChannels && layer.channels() * layer.depth() > kFewestWeights;
}

bool isHalfSum(const LayerForm& form) { return form.accumulate && form.accumulate->halfSumSteps != 0; }

/// A lookup reads a byte or more for each weight.
LayerForm settleLookup(const LayerForm& flags, const LayerForm& entry) {
  if (entry.compute || entry.accumulate || entry.range || !entry.means.empty())
    throw UserError("a lookup table has only \"weights\"");
  const auto fits = [](Kind kind) { return kind <= Kind::Int8 || kind == Kind::Mxfp8; };
  if (entry.weights && !fits(entry.weights->kind))
    throw UserError(text("a lookup table cannot be ", *entry.weights), "write f16, bf16, int8 or mxfp8");
  WeightForm weights = entry.weights.value_or(flags.weights.value_or(WeightForm{}));
  if (!fits(weights.kind)) weights = weights.kind == Kind::LowRank ? WeightForm{} : kBytes;
  return {weights};
}

Precision settleCompute(const Layer& layer, const LayerForm& flags, const LayerForm& entry, Precision between) {
  const Precision usual = flags.compute.value_or(Precision::Full);
  if (!entry.compute) {
    const bool conflicts = entry.weights.value_or(kBytes) != kBytes || isHalfSum(entry);
    const bool gains = gainsFromBytes(layer) && (entry.range || !halfTypeOf(between) || repaysScalesOfEachCall(layer));
    return usual == Precision::Int8 && (conflicts || !gains) ? Precision::Full : usual;
  }
  const Precision compute = *entry.compute;
  if (compute == Precision::Tf32 && usual != compute)
    throw UserError("tf32 is for the whole model", "pass --compute tf32");
  if (compute == Precision::Full && usual != compute && usual != Precision::Int8) {
    throw UserError(text("it cannot compute in f32 under --compute ", usual),
                    "drop the flag, and set \"compute\" of the other layers");
  }
  if (compute == Precision::Int8 && !sumsBytesExactly(layer))
    throw UserError(text("a sum of ", layer.depth(), " products of bytes could overflow"), "write another type");
  return compute;
}

LayerForm settleProduct(const Layer& layer, const LayerForm& flags, const LayerForm& entry, Precision between) {
  const Precision compute = settleCompute(layer, flags, entry, between);
  if (isHalfSum(entry) && compute != Precision::F16)
    throw UserError("sums in f16 need factors in f16", "add \"compute\": \"f16\"");
  if (const int64_t count = layer.extentOf(layer.inputChannelAxes());
      !entry.means.empty() && std::ssize(entry.means) != count)
    throw UserError(text("it has ", count, " input channels, and ", entry.means.size(), " means"), "drop them");
  if ((entry.range || !entry.means.empty()) && compute != Precision::Int8 && flags.compute != Precision::Int8)
    throw UserError(entry.range ? "a range is for int8 activations" : "means are for int8 activations",
                    "add \"compute\": \"int8\", or drop it");
  if (compute == Precision::Int8) {
    if (entry.weights.value_or(kBytes) != kBytes)
      throw UserError(text("int8 activations cannot multiply ", *entry.weights, " weights"), "write int8");
    // A table's spreads scale the activations, which the samples know nothing of.
    return layer.readsTable ? LayerForm{kBytes, compute} : LayerForm{kBytes, compute, {}, entry.range, entry.means};
  }

  LayerForm form{entry.weights ? entry.weights : flags.weights};
  const int64_t fullRank = std::min(layer.channels(), layer.depth());
  if (form.weights && form.weights->rank >= fullRank) {
    if (entry.weights) throw UserError(text("its rank is at most ", fullRank, " already"), "write a lower one");
    form.weights.reset();
  }
  if (compute == Precision::F16) form.accumulate = entry.accumulate ? entry.accumulate : flags.accumulate;
  if (!isHalfSum(form)) form.accumulate.reset();
  if (halfTypeOf(compute) && (compute != flags.compute || form.accumulate)) form.compute = compute;
  if (form.compute && form.weights.value_or(WeightForm{}) == WeightForm{})
    form.weights = {compute == Precision::F16 ? Kind::F16 : Kind::Bf16};
  return form;
}

}  // namespace

bool sumsBytesExactly(const Layer& layer) { return layer.depth() <= INT32_MAX / (255 * 127); }

LayerForms settleForms(const std::vector<Layer>& layers, const LayerForm& flags, const LayerForms& entries,
                       Precision between) {
  if (flags.compute == Precision::Int8 && flags.weights.value_or(kBytes) != kBytes) {
    throw UserError(text("--compute int8 cannot multiply --weights ", *flags.weights),
                    "pass --weights int8, or mix the two by layer in a plan");
  }
  if (isHalfSum(flags) && flags.compute != Precision::F16)
    throw UserError("sums in f16 need factors in f16", "add --compute f16");
  for (const auto& [id, entry] : entries) {
    if (std::ranges::count(layers, id, &Layer::id) > 0) continue;
    throw UserError(text("the plan names the layer ", quote(id), ", and the model has none of that name"),
                    "list them with: ingot inspect MODEL --layers");
  }

  LayerForms settled;
  for (const Layer& layer : layers) {
    const LayerForm entry = entries.contains(layer.id) ? entries.at(layer.id) : LayerForm{};
    try {
      const LayerForm form =
          layer.isLookup() ? settleLookup(flags, entry) : settleProduct(layer, flags, entry, between);
      if (form.weights.value_or(WeightForm{}) != WeightForm{}) settled[layer.id] = form;
    } catch (const UserError& error) {
      throw error.within(text("the plan's layer ", quote(layer.id)));
    }
  }
  return settled;
}

void roundWideInputs(const std::vector<Layer>& layers, LayerForms& settled) {
  constexpr double kFewestRows = 4;
  for (const Layer& layer : layers) {
    const LayerForm form = settled.contains(layer.id) ? settled.at(layer.id) : LayerForm{};
    if (layer.isLookup() || form.compute || form.weights.value_or(kBfloats) != kBfloats || !hasManyChannels(layer))
      continue;
    const double rows =
        typicalCount(layer.node->types[0].shape) / static_cast<double>(layer.groups() * layer.channels());
    if (rows >= kFewestRows && viewedValue(layer.node->inputs[0]).as<op::Parameter>())
      settled[layer.id] = {kBfloats, Precision::Bf16};
  }
}

}  // namespace ingot
