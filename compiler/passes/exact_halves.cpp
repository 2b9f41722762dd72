#include "compiler/passes/exact_halves.hpp"

#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

#include "compiler/graph/queries.hpp"
#include "compiler/passes/precision.hpp"
#include "compiler/support/parallel.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

bool isExactIn(DType half, float element) {
  const auto bits = std::bit_cast<uint32_t>(element);
  if (half == DType::BF16) return (bits & 0xffffU) == 0;
  const bool isNormal = std::abs(element) >= 0x1p-14F && std::abs(element) < 0x1p16F;
  return isNormal ? (bits & 0x1fffU) == 0 : Scalar::ofReal(half, element).real() == element;
}

bool isExactIn(DType half, const Tensor& tensor) {
  constexpr int64_t kTogether = 256;
  std::atomic<bool> holds = true;
  inParallel(tensor.count(), 1, [&, data = tensor.data()](int64_t first, int64_t end) {
    for (; first < end && holds; first += kTogether) {
      bool all = true;
      for (int64_t k = first; k < std::min(first + kTogether, end); ++k) {
        float element = 0;
        std::memcpy(&element, data + (k * sizeof element), sizeof element);
        all &= isExactIn(half, element);
      }
      if (!all) holds = false;
    }
  });
  return holds;
}

std::vector<DType> halvesHolding(const Tensor& tensor) {
  return filtered<DType>({DType::BF16, DType::F16}, [&](DType half) { return isExactIn(half, tensor); });
}

const Tensor* floatsOf(Value value) {
  const auto* constant = value.as<op::Constant>();
  return constant != nullptr && value.dtype() == DType::F32 ? &constant->tensor : nullptr;
}

/// What the codes of a product are multiplied by, if it may take them as bytes.
Values scalesOf(const Node& node) {
  const bool takesBytes = node.as<op::Contract>() && node.as<op::Contract>()->mayRoundToBytes;
  const Value weights = takesBytes ? viewedValue(node.inputs[1]) : Value();
  return weights && isMap(weights, ScalarOp::Mul) ? Values{weights.input(1)} : Values();
}

}  // namespace

ExactHalves::ExactHalves(const Graph& graph) {
  forEachNode(graph.body, [&](const Node& node) {
    if (!node.as<op::Contract>() && !node.as<op::Attention>()) return;
    for (const Value input : concatenated(node.inputs, scalesOf(node))) {
      const Tensor* const tensor = floatsOf(viewedValue(input));
      if (tensor == nullptr) continue;
      const std::pair<const std::byte*, size_t> key(tensor->data(), tensor->bytes());
      if (!scanned_.contains(key)) scanned_.emplace(key, Scanned{*tensor, halvesHolding(*tensor)});
    }
  });
}

bool ExactHalves::holds(DType half, Value value) const {
  for (; value.as<op::View>(); value = value.input(0)) {
    if (value.as<op::View>()->fill.bits != 0) return false;
  }
  if (isWidening(value)) return value.input(0).dtype() == half;
  const Tensor* const tensor = floatsOf(value);
  if (tensor == nullptr) return false;
  // A copy of the graph may have folded a few constants of its own.
  const auto found = scanned_.find({tensor->data(), tensor->bytes()});
  return contains(found != scanned_.end() ? found->second.halves : halvesHolding(*tensor), half);
}

std::optional<DType> ExactHalves::typeOf(const Values& values) const {
  for (const DType half : {DType::BF16, DType::F16}) {
    if (std::ranges::all_of(values, [&](Value value) { return holds(half, value); })) return half;
  }
  return std::nullopt;
}

}  // namespace ingot
