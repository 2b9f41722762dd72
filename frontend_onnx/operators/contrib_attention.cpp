// ONNX Runtime's attention operators and its rotary embedding, with the meanings of its CPU kernels.
#include "frontend_onnx/operators/attention.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// The keys that a padding mask keeps. It lists them, or gives each row's end and then perhaps each row's start.
Array unpadded(const Array& mask, const Array& scores) {
  const Expr batch = scores.size(0);
  if (mask.rank() == 2) return (mask > 0).reshape({mask.size(0), 1, 1, mask.size(1)});
  if (mask.rank() == 3) return stack({mask > 0}, 1);
  mask.builder().require(either(equal(mask.size(0), batch), equal(mask.size(0), batch * 2)),
                         "its list of lengths must have one or two entries for each item of the batch");
  const Array bounds = mask.pad({0}, {batch * 2 - mask.size(0)}, {mask.dtype()}).cast(DType::I64);
  const auto bound = [&](Expr first) { return bounds.slice(0, first, batch).alignedAt(0, 4); };
  return (scores.positions(3) < bound(0)) & (scores.positions(3) >= bound(batch));
}

/// What Attention and MultiHeadAttention give to the softmax. `past` keys come before the first query's own.
Array paddedScores(const Call& call, const Array& queries, const Array& keys, Expr past, size_t mask, size_t bias) {
  Array scores = scoresOf(queries, keys, call.real("scale", 0));
  if (call.hasInput(bias)) scores = scores + call.input(bias, 4).widened().broadcastTo(scores.shape());
  const double filter = call.real("mask_filter_value", -10000);
  if (call.hasInput(mask)) {
    const Array kept = unpadded(call.input(mask, {1, 3}), scores);
    const Array penalty = where(kept, scores.like(0.0), filter);
    scores = scores + penalty.broadcastTo(scores.shape());
  }
  if (!call.flag("unidirectional")) return scores;
  const Expr length = queries.size(2);
  if (past + length == keys.size(2)) return causal(scores, past);
  // The last query sees every key, however many there are.
  return causal(scores, select(equal(Expr::index(2, length), length - 1), keys.size(2), past));
}

/// Which of a call's inputs are the mask, the cache and the bias of the scores.
struct Roles {
  size_t mask;
  size_t past;
  size_t bias;
};

/// `projected` has the queries, keys and values side by side.
Data attendProjected(const Call& call, const Array& projected, Roles roles) {
  for (const char* feature : {"past_present_share_buffer", "do_rotary"}) {
    if (call.flag(feature)) refuseUnsupported(feature);
  }
  call.disregard({"rotary_embedding_dim"});
  const Exprs widths = call.sizeList("qkv_hidden_sizes").value_or(Exprs(3, floorDiv(projected.size(2), 3)));
  expectLength(widths.size(), 3, "hidden sizes");
  const Arrays parts =
      mapped(projected.split(2, widths), [&](const Array& part) { return splitHeads(part, call.count("num_heads")); });
  const auto attend = [&](const Array& keys, const Array& values) {
    const Array scores = paddedScores(call, parts[0], keys, keys.size(2) - parts[1].size(2), roles.mask, roles.bias);
    return joinHeads(weigh(softmax(scores, {3}), values));
  };
  if (!call.hasInput(roles.past) && !call.wantsOutput(1)) return attend(parts[1], parts[2]);
  const Array present = appended(call, roles.past, stack({parts[1], parts[2]}, 0));
  return {attend(present.at(0, 0), present.at(0, 1)), present};
}

Data projectedAttention(const Call& call) {
  Array projected = matmul(call.input(0, 3).widened(), call.input(1, 2).widened());
  if (call.hasInput(2)) projected = projected + call[2].widened().broadcastTo(projected.shape());
  return attendProjected(call, projected.cast(call[0].dtype()), {.mask = 3, .past = 4, .bias = 5});
}

Data quantizedAttention(const Call& call) {
  const Data factors = {call.input(0, 3), call.input(1, 2), call[3], call[4], call.datum(6), call.datum(7), call[2]};
  const Array projected = call.delegate("com.microsoft.MatMulIntegerToFloat", factors).tensors()[0];
  return attendProjected(call, projected, {.mask = 5, .past = 8, .bias = SIZE_MAX});
}

/// MultiHeadAttention's queries, keys and values, from any of its layouts.
Arrays biasedHeads(const Call& call) {
  const auto unpacked = [&](size_t k, int64_t count) {
    const Array packed = call[k].requireShape(placed(call[k].shape(), {3}, {count}), "its packed input");
    return mapped(counting(count), [&](size_t part) { return packed.at(3, part).mergeAxes(2, 4); });
  };
  const auto parts = [&]() -> Arrays {
    if (call[0].rank() == 5) return unpacked(0, 3);
    if (call[1].rank() == 5) return concatenated({call.input(0, 3)}, unpacked(1, 2));
    return {call.input(0, 3), call.input(1, {3, 4}), call.input(2, {3, 4})};
  }();
  const auto widthOf = [](const Array& x) { return x.rank() == 3 ? x.size(2) : x.size(1) * x.size(3); };
  const Arrays biases = call.hasInput(3) ? call.input(3, 1).widened().split(0, mapped(parts, widthOf)) : Arrays();
  return mapped(counting(3), [&](size_t k) {
    // Keys and values that come in heads are a cache, and have their bias already.
    if (parts[k].rank() == 4) return parts[k];
    const Array biased = biases.empty() ? parts[k] : (parts[k].widened() + biases[k]).cast(parts[k].dtype());
    return splitHeads(biased, call.count("num_heads"));
  });
}

Data multiHeadAttention(const Call& call) {
  if (call.hasInput(8) || call.hasInput(9)) refuseUnsupported("a cache of fixed length");
  const Arrays parts = biasedHeads(call);
  const Array keys = appended(call, 6, parts[1]);
  const Array values = appended(call, 7, parts[2]);
  const Array scores = paddedScores(call, parts[0], keys, keys.size(2) - parts[1].size(2), 4, 5);
  return {joinHeads(weigh(softmax(scores, {3}), values)), keys, values, scores.cast(values.dtype())};
}

Data rotaryEmbedding(const Call& call) {
  if (call.flag("is_packed_batching")) refuseUnsupported("is_packed_batching");
  if (call.real("scale", 1) != 1) refuseUnsupported("a scale other than 1");
  const bool countsHeads = call.integer("num_heads", 0) != 0;
  const Array input = call.input(0, {3, 4});
  const Expr turned =
      call.integer("rotary_embedding_dim", 0) != 0 ? call.count("rotary_embedding_dim") : call.input(2, 2).size(1) * 2;
  const auto inHeads = [&] {
    if (countsHeads) return splitHeads(input, call.count("num_heads"));
    const Shape shape = {input.size(0), input.size(1), floorDiv(input.size(2), max(turned, 1)), turned};
    call.builder().requireEqual(shape[2] * turned, input.size(2), "the total width of its heads and its input's");
    return input.reshape(shape).moveAxis(2, 1);
  };
  const Array x = input.rank() == 4 ? input : inHeads();
  // A single number is the position of the first row.
  const Array positions = call.input(1, {0, 2}).rank() == 2
                              ? call[1]
                              : stack({call[1].scalar() + arange(call.builder(), x.size(2), call[1].dtype())}, 0);
  const Array y = rotated(call, 2, x, positions, floorDiv(turned, 2), call.flag("interleaved"));
  return input.rank() == 4 ? y : joinHeads(y);
}

}  // namespace

void addContribAttention(OperatorTable& table) {
  table.add({
      {"com.microsoft.Attention", projectedAttention},
      {"com.microsoft.MultiHeadAttention", multiHeadAttention},
      {"com.microsoft.QAttention", quantizedAttention},
      {"com.microsoft.RotaryEmbedding", rotaryEmbedding},
  });
}

}  // namespace ingot::frontend
