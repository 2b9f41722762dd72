#include "frontend_onnx/operators/attention.hpp"

#include <cmath>

#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// Keys or values, with a head for each of `other`'s. The copies are a view.
Array sharedAmongHeadsOf(const Array& other, const Array& x) {
  const Expr heads = other.size(1);
  const Expr group = exactQuotient(heads, x.size(1)).value_or(floorDiv(heads, max(x.size(1), 1)));
  x.builder().require(equal(group * x.size(1), heads),
                      text(heads, " heads of queries cannot share ", x.size(1), " of keys and values"));
  return x.widened()
      .repeated(1, group, heads)
      .requireShape(concatenated(other.sizes(0, 2), x.sizesFrom(2)), "a key or a value");
}

/// A mask that is shorter than the keys hides the rest.
Array withMask(const Array& scores, Array mask) {
  const bool logical = mask.dtype() == DType::Bool;
  if (!logical) mask = mask.cast(scores.dtype());
  const size_t last = mask.rank() - 1;
  const Expr missing = scores.size(3) - mask.size(last);
  mask.builder().require(lessEqual(0, missing), "its mask is longer than its keys");
  const Exprs none(mask.rank());
  mask = mask.pad(none, placed(none, {last}, {missing}), Scalar::lowest(mask.dtype())).broadcastTo(scores.shape());
  return logical ? masked(scores, mask) : scores + mask;
}

Data attention(const Call& call) {
  const bool joined = call.input(0, {3, 4}).rank() == 3;
  const auto heads = [&](size_t k, const char* count) {
    return joined ? splitHeads(call.input(k, 3), call.count(count)) : call.input(k, 4);
  };
  const Array keys = appended(call, 4, heads(1, "kv_num_heads"));
  const Array values = appended(call, 5, heads(2, "kv_num_heads"));
  const Array products = scoresOf(heads(0, "q_num_heads"), keys, call.real("scale", 0));
  const Array bounded = capped(products, call.real("softcap", 0));
  Array scores = call.hasInput(3) ? withMask(bounded, call.input(3, {1, 4})) : bounded;
  if (call.flag("is_causal")) scores = causal(scores, call.hasInput(4) ? call[4].size(2) : 0);
  if (call.hasInput(6)) {
    const Array lengths = call[6].requireShape({scores.size(0)}, "its lengths").alignedAt(0, 4);
    scores = masked(scores, scores.positions(3) < lengths);
  }
  const Array weights = softmax(scores, {3});
  const Array y = weigh(weights, values).cast(call[0].dtype());
  const Arrays stages = {products, bounded, scores, weights};
  const auto stage = static_cast<size_t>(call.integer("qk_matmul_output_mode", 0));
  if (stage >= stages.size()) throw UserError("its qk_matmul_output_mode must be from 0 to 3");
  return {joined ? joinHeads(y) : y, keys, values, stages[stage].cast(y.dtype())};
}

}  // namespace

Array splitHeads(const Array& x, int64_t heads) { return x.splitAxis(2, heads).moveAxis(2, 1); }
Array joinHeads(const Array& x) { return x.moveAxis(1, 2).mergeAxes(2, 4); }

Array appended(const Call& call, size_t past, const Array& rows) {
  return call.hasInput(past) ? concat({call.input(past, std::ssize(rows.shape())), rows}, rows.rank() - 2) : rows;
}

Array scoresOf(const Array& queries, const Array& keys, double scale) {
  const Array products = matmul(queries.widened(), sharedAmongHeadsOf(queries, keys).transpose({0, 1, 3, 2}));
  return scale != 0 ? products * scale : products * (1 / sqrt(products.like(queries.size(3))));
}

Array capped(const Array& scores, double cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

Array masked(const Array& scores, const Array& visible) {
  return where(visible.broadcastTo(scores.shape()), scores, -HUGE_VAL);
}

Array causal(const Array& scores, Expr offset) {
  const Index at = anyIndex(scores.shape());
  return masked(scores,
                scores.with(scores.builder().iota(scores.shape(), lessEqual(at[3], at[2] + offset), DType::Bool)));
}

Array weigh(const Array& weights, const Array& values) {
  const Array fitted = values.requireShape(placed(values.shape(), {2}, {weights.size(3)}), "its values");
  return matmul(weights, sharedAmongHeadsOf(weights, fitted)).cast(values.dtype());
}

void addAttention(OperatorTable& table) { table.add({{"Attention", attention}}); }

}  // namespace ingot::frontend
