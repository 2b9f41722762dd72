// ONNX Runtime's attention operators and its rotary embedding, with the meanings of its CPU kernels.
#include <cmath>

#include "frontend_onnx/operators/attention.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

void refuseIf(bool used, std::string_view what) {
  if (used) throw UserError(text(what, " is not supported"), "export the model without it");
}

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
  if (call.hasInput(mask)) {
    const Array kept = unpadded(call.input(mask, {1, 3}), scores);
    const Array penalty = where(kept, scores.like(0.0), call.real("mask_filter_value", -10000));
    scores = scores + penalty.broadcastTo(scores.shape());
  }
  if (!call.flag("unidirectional")) return scores;
  const Expr length = queries.size(2);
  if (past + length == keys.size(2)) return causal(scores, past);
  // The last query sees every key, however many there are.
  return causal(scores, select(equal(Expr::index(2, length), length - 1), keys.size(2), past));
}

Data projectedAttention(const Call& call) {
  refuseIf(call.flag("past_present_share_buffer"), "past_present_share_buffer");
  refuseIf(call.flag("do_rotary"), "do_rotary");
  Array projected = matmul(call.input(0, 3).widened(), call.input(1, 2).widened());
  if (call.hasInput(2)) projected = projected + call[2].widened().broadcastTo(projected.shape());
  const Exprs widths = call.sizeList("qkv_hidden_sizes").value_or(Exprs(3, floorDiv(projected.size(2), 3)));
  expectLength(widths.size(), 3, "hidden sizes");
  const Arrays parts = mapped(projected.cast(call[0].dtype()).split(2, widths),
                              [&](const Array& part) { return splitHeads(part, call.count("num_heads")); });
  const auto attend = [&](const Array& keys, const Array& values) {
    const Array scores = paddedScores(call, parts[0], keys, keys.size(2) - parts[1].size(2), 3, 5);
    return joinHeads(weigh(softmax(scores, {3}), values));
  };
  if (!call.hasInput(4) && !call.wantsOutput(1)) return attend(parts[1], parts[2]);
  const Array present = appended(call, 4, stack({parts[1], parts[2]}, 0));
  return {attend(present.at(0, 0), present.at(0, 1)), present};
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
  refuseIf(call.hasInput(8) || call.hasInput(9), "a cache of fixed length");
  const Arrays parts = biasedHeads(call);
  const Array keys = appended(call, 6, parts[1]);
  const Array values = appended(call, 7, parts[2]);
  const Array scores = paddedScores(call, parts[0], keys, keys.size(2) - parts[1].size(2), 4, 5);
  return {joinHeads(weigh(softmax(scores, {3}), values)), keys, values, scores.cast(values.dtype())};
}

/// Turns pairs of elements of `x` by the angles in inputs `cosines` and the next, at `positions` [batch, length].
Array rotated(const Call& call, size_t cosines, const Array& x, const Array& positions, Expr pairs, bool interleaved) {
  call.builder().require(both(lessEqual(pairs * 2, x.size(3)), lessEqual(pairs, call.input(cosines, 2).size(1))),
                         "it turns more elements than a head or its tables have");
  const Shape shape = placed(x.shape(), {3}, {pairs});
  const auto table = [&](size_t k) {
    const Array rows = call[k].requireShape(call[cosines].shape(), "its sines").slice(1, 0, pairs).take(0, positions);
    return stack({rows.widened()}, 1).broadcastTo(shape);
  };
  const Array a = x.slice(3, 0, pairs, interleaved ? 2 : 1).widened();
  const Array b = x.slice(3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1).widened();
  const Array cosine = table(cosines);
  const Array sine = table(cosines + 1);
  const Arrays halves = {(a * cosine - b * sine).cast(x.dtype()), (a * sine + b * cosine).cast(x.dtype())};
  const Arrays turned = interleaved ? Arrays{stack(halves, 4).mergeAxes(3, 5)} : halves;
  return concat(concatenated(turned, {x.slice(3, pairs * 2, x.size(3) - pairs * 2)}), 3);
}

Data rotaryEmbedding(const Call& call) {
  refuseIf(call.flag("is_packed_batching"), "is_packed_batching");
  const Array input = call.input(0, {3, 4});
  const Expr turned =
      call.flag("rotary_embedding_dim") ? call.count("rotary_embedding_dim") : call.input(2, 2).size(1) * 2;
  const auto inHeads = [&] {
    if (call.flag("num_heads")) return splitHeads(input, call.count("num_heads"));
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

/// Causal attention over a cache in which each item of the batch has a length of its own.
class GroupedAttention {
 public:
  explicit GroupedAttention(const Call& call)
      : call_(call),
        batch_(call.input(0, 3).size(0)),
        length_(call[0].size(1)),
        total_(call.size(6)),
        ends_(call[5].flattened().requireShape({batch_}, "its lengths").cast(DType::I64).alignedAt(0, 4) + 1),
        starts_(where(ends_.like(equal(total_, length_)) > 0, 0, ends_ - length_)),
        appends_(call.hasInput(3) && call.scope().import().states.contains(call[3])) {
    refuseIf(call.hasInput(12) || call.hasInput(13) || call.flag("kv_cache_bit_width"), "a quantized cache");
    call.builder().require(lessEqual(length_, total_), "its total length is less than its queries'");
    if (appends_) requireEqualLengths();
  }

  Data results() const {
    Arrays parts = heads();
    const Array positions = starts_ + parts[0].positions(2);
    if (call_.flag("do_rotary")) {
      const Array rows = call_.hasInput(9) ? call_.input(9, 2) : positions.without({1, 3});
      for (Array& x : std::span(parts).first(2)) {
        x = rotated(call_, 7, x, rows, call_.input(7, 2).size(1), call_.flag("rotary_interleaved"));
      }
    }
    const Array keys = stored(3, parts[1], positions);
    const Array values = stored(4, parts[2], positions);
    const Array products = scoresOf(parts[0], keys.slice(2, 0, total_), call_.real("scale", 0));
    Array scores = capped(products, call_.real("softcap", 0));
    if (call_.hasInput(10)) scores = scores + call_.input(10, 4).widened().broadcastTo(scores.shape());
    const Array distance = positions - scores.positions(3);
    if (const int64_t window = call_.integer("local_window_size", -1); window > 0) {
      scores = masked(scores, distance < Expr(window));
    }
    scores = appends_ ? causal(scores, total_ - length_) : masked(scores, distance >= 0);
    return {joinHeads(weigh(weightsOf(scores), values.slice(2, 0, total_))), keys, values};
  }

 private:
  /// State has one length. In return it grows by a plain concatenation, which happens in place.
  void requireEqualLengths() {
    Builder& builder = call_.builder();
    const Expr past = call_.input(3, 4).size(2);
    const Expr longestGap = builder.readSizes(abs(starts_ - past).reduce(ScalarOp::Max, {0}))[0];
    builder.require(both(equal(total_, past + length_), lessEqual(longestGap, 0)),
                    "its cache is state, so every item's new rows must follow all that the cache holds");
    total_ = past + length_;
    starts_ = starts_.like(past);
  }

  Arrays heads() const {
    const int64_t own = call_.count("num_heads");
    const int64_t shared = call_.count("kv_num_heads");
    if (!call_.hasInput(1)) return splitHeads(call_[0], own + (2 * shared)).split(1, {own, shared, shared});
    const auto rows = [&](size_t k) {
      return call_[k].requireShape({batch_, length_, call_.input(k, 3).size(2)}, "a key or a value");
    };
    return {splitHeads(call_[0], own), splitHeads(rows(1), shared), splitHeads(rows(2), shared)};
  }

  /// The cache in input `k`, with `rows` at their positions and zeros after them.
  Array stored(size_t k, const Array& rows, const Array& positions) const {
    if (appends_) return appended(call_, k, rows);
    const Expr before = call_.hasInput(k) ? call_.input(k, 4).size(2) : 0;
    const Shape shape = placed(rows.shape(), {2}, {before});
    const Array past = call_.hasInput(k) ? call_[k].requireShape(shape, "its cache") : rows.slice(2, 0, 0);
    const Exprs none(4);
    const Array room = where(past.positions(2) < starts_, past, 0)
                           .pad(none, placed(none, {2}, {max(total_, before) - before}), {past.dtype()});
    // Lengths that do not fit the total become an index out of range.
    const Array places = where((starts_ < 0) | (ends_ > total_), room.size(2), positions);
    return rows.with(call_.builder().scatter(room, {places}, rows, {{anyIndex(rows.shape()), {2}}}));
  }

  /// A sink is one more score, whose weight goes to no value.
  Array weightsOf(const Array& scores) const {
    if (!call_.hasInput(11) && call_.integer("smooth_softmax", 0) != 1) return softmax(scores, {3});
    const Array sink = call_.hasInput(11) ? call_.input(11, 1).widened().alignedAt(1, 4) : scores.like(0.0);
    const Array peak = maximum(scores.reduce(ScalarOp::Max, {3}), sink);
    const Array powers = exp(scores - peak);
    return powers / (powers.sum({3}) + exp(sink - peak));
  }

  const Call& call_;
  Expr batch_;
  Expr length_;
  Expr total_;
  /// Where each item's new rows end and start, as [batch, 1, 1, 1].
  Array ends_;
  Array starts_;
  bool appends_;
};

}  // namespace

void addContribAttention(OperatorTable& table) {
  table.add({
      {"com.microsoft.Attention", projectedAttention},
      {"com.microsoft.GroupQueryAttention", [](const Call& call) { return GroupedAttention(call).results(); }},
      {"com.microsoft.MultiHeadAttention", multiHeadAttention},
      {"com.microsoft.RotaryEmbedding", rotaryEmbedding},
  });
}

}  // namespace ingot::frontend
