#include "compiler/passes/precision.hpp"

#include <cmath>
#include <ranges>

#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// A sum of more terms than this is a statistic, such as a variance, and may be far larger than any activation.
constexpr double kLargestWindow = 64;

bool multiplies(const Group& group) {
  return group.kind == GroupKind::Contraction || group.kind == GroupKind::Attention;
}

/// Whether a slightly different operand gives a slightly different result.
bool isSmooth(Value value) {
  const auto* map = value.as<op::Map>();
  return isFloat(value.dtype()) &&
         (map == nullptr || !contains(std::array{ScalarOp::Floor, ScalarOp::Ceil, ScalarOp::Round}, map->function));
}

/// A cast truncates, so only one that follows the addition of a half leaves whole numbers clear of its steps.
bool isNearestByte(Value value) {
  if (!isMap(value, ScalarOp::Cast) || value.dtype() != DType::U8 || !isMap(value.input(0), ScalarOp::Add))
    return false;
  const std::optional<Scalar> addend = splatOf(value.input(0).input(1));
  return addend && std::fmod(addend->real(), 1) == 0.5;
}

/// Whether all that it stores is rounded to 16 bits, or after a product of bytes to bytes again, and nothing on the way
/// magnifies a slight error.
bool roundsResults(const Group& group, const FusedGraph& fused, DType half) {
  if (group.anchors.empty()) return false;
  const bool multipliesBytes =
      group.kind == GroupKind::Contraction && byteSize(group.anchors[0].node->inputs[0].dtype()) == 1;
  const auto isRequantised = [&](Value value) { return multipliesBytes && isNearestByte(value); };
  const auto isHarmless = [&](Value member) {
    const bool isExact = std::ranges::none_of(member.node->inputs, [](Value input) { return isFloat(input.dtype()); });
    return isSmooth(member) || (multipliesBytes && isExact) || isRequantised(member);
  };
  return std::ranges::all_of(group.members | std::views::keys, isHarmless) &&
         std::ranges::all_of(group.stores, [&](const Store& store) {
           return fused.storedType(store.target) == half || isRequantised(viewedValue(store.source));
         });
}

bool isEncodedWithin(Value value, int steps) {
  value = viewedValue(value);
  if (const auto* constant = value.as<op::Constant>()) return constant->isEncoded;
  if (!value.as<op::Map>() || steps == 0) return false;
  const Values& inputs = value.node->inputs;
  const auto isSplat = [](Value input) { return splatOf(input).has_value(); };
  return !std::ranges::all_of(inputs, isSplat) &&
         std::ranges::all_of(inputs, [&](Value input) { return isSplat(input) || isEncodedWithin(input, steps - 1); });
}

}  // namespace

std::optional<DType> halfTypeOf(Precision precision) {
  if (precision == Precision::F16) return DType::F16;
  if (precision == Precision::Bf16) return DType::BF16;
  return std::nullopt;
}

double largestFinite(DType half) { return Scalar{half, Scalar::highest(half).bits - 1}.real(); }

bool isEncoded(Value value) {
  // More than any form takes to decode. Without a limit, each node of a long chain would walk all of it.
  constexpr int kMostSteps = 16;
  return isEncodedWithin(value, kMostSteps);
}

bool isDecoding(Value value, bool (*isFixed)(Value)) {
  constexpr int kMostSteps = 4;
  if (isWidening(value) || (value.as<op::Map>() && isEncoded(value))) return true;
  for (int steps = 0; steps < kMostSteps && value.as<op::Map>(); ++steps, value = value.input(0)) {
    const ScalarOp function = value.as<op::Map>()->function;
    const DType from = value.input(0).dtype();
    if (function == ScalarOp::Cast && (from == DType::U8 || from == DType::I8)) return byteSize(value.dtype()) > 1;
    const bool isAffine = (function == ScalarOp::Sub || function == ScalarOp::Mul) && isFixed(value.input(1));
    if (!isAffine && !(function == ScalarOp::Cast && value.dtype() == DType::F32)) return false;
  }
  return false;
}

// Activations are the factors of products and what follows from their results. Masks, positions and whatever else is
// computed from the inputs alone keep their range.
void lowerPrecision(FusedGraph& fused, Precision precision) {
  fused.precision = precision;
  const std::optional<DType> half = halfTypeOf(precision);
  if (!half) return;

  for (auto& [value, storage] : fused.layouts) {
    if (storage.capacity && value.dtype() == DType::F32) storage.narrowed = half;
  }
  std::unordered_set<Value> factors;
  std::unordered_set<Value> exempt = fused.rowMajor;
  for (const Group& group : fused.groups) {
    // These update their result in place.
    if (group.kind == GroupKind::Scatter || group.kind == GroupKind::Forest) exempt.insert(group.stores[0].target);
    if (group.kind == GroupKind::Contraction) {
      for (const Value operand : group.anchors[0].node->inputs) factors.insert(viewedValue(operand));
    }
  }
  for (Group& group : fused.groups) {
    const bool followsProducts = multiplies(group) || std::ranges::any_of(readsOf(group, fused).loads, [&](auto& load) {
                                   return fused.storageOf(load.value).narrowed.has_value();
                                 });
    for (const Store& store : group.stores) {
      const Value target = store.target;
      const bool statistic =
          group.kind == GroupKind::Scan ||
          (store.placement.perRow && typicalCount(group.domain) > kLargestWindow * typicalCount(target.shape()));
      if (target.dtype() != DType::F32 || exempt.contains(target)) continue;
      if (factors.contains(target) || (followsProducts && !statistic)) fused.layouts.at(target).narrowed = half;
    }
    group.isRounded = roundsResults(group, fused, *half);
  }
}

}  // namespace ingot
