#include "compiler/graph/softmax.hpp"

#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {

bool isRowReduction(Value spread, ScalarOp combine, Value source) {
  const size_t last = source.rank() - 1;
  const auto [reduced, index] = unviewed(spread, anyIndex(source.shape()));
  const auto* reduce = reduced.as<op::Reduce>();
  return reduce != nullptr && reduce->combine == combine && reduce->axes == Axes{last} && reduced.input(0) == source &&
         index == placed(anyIndex(source.shape()), {last}, {0});
}

std::optional<Value> softmaxInput(Value weights) {
  if (!isMap(weights, ScalarOp::Div)) return std::nullopt;
  const Value powers = weights.input(0);
  if (!isMap(powers, ScalarOp::Exp) || !isRowReduction(weights.input(1), ScalarOp::Add, powers)) return std::nullopt;
  const Value shifted = powers.input(0);
  if (!isMap(shifted, ScalarOp::Sub) || !isRowReduction(shifted.input(1), ScalarOp::Max, shifted.input(0))) {
    return std::nullopt;
  }
  return shifted.input(0);
}

}  // namespace ingot
