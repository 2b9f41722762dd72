// MoE and QMoE: a router picks a few feed-forward networks for each token. Their weights are gathered by that choice,
// which gives each product a Selector.
#include <cmath>

#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/activations.hpp"
#include "frontend_onnx/operators/packed_weights.hpp"
#include "frontend_onnx/operators/quantized.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// Undoes the order in which CUTLASS wants [experts, columns, depth] codes for Ampere's tensor cores.
Array inPlainOrder(const Array& codes) {
  constexpr int64_t kTile = 64;
  const std::optional<Tensor> packed = constantOf(codes);
  const auto bits = static_cast<int64_t>(bitWidth(codes.dtype()));
  const int64_t interleaved = 16 / bits;
  const int64_t fragment = 128 / bits;
  const int64_t word = 32 / bits;
  const int64_t depth = codes.size(2).value();
  if (!packed || depth % kTile != 0 || mod(codes.size(1), interleaved) != 0)
    refuseUnsupported("prepacked weights that are no constants, or of such a shape");
  const std::vector<int64_t> places = mapped(counting(depth), [&](size_t step) {
    const auto k = static_cast<int64_t>(step);
    const int64_t turned = (k / fragment * fragment) + (k % 8 / 2 * (fragment / 4)) + (k % fragment / 8 * 2) + (k % 2);
    const int64_t field = (turned / word * word) + (turned % 2 * (word / 2)) + (turned % word / 2);
    return (field / kTile * interleaved * kTile) + (field % kTile);
  });
  Tensor plain(codes.dtype(), packed->shape());
  std::byte* next = plain.data();
  for (int64_t column = 0; column < plain.count() / depth; ++column) {
    const std::byte* const from =
        packed->data() + (column / interleaved * interleaved * depth) + (column % interleaved * kTile);
    for (const int64_t place : places) *next++ = from[place];
  }
  return codes.with(codes.builder().constant(plain));
}

/// One product of every expert. Each tensor has the experts on its first axis, and the columns on its second.
struct Layer {
  Array weights;
  std::optional<Array> bias;
  /// For codes, and as large as they are.
  std::optional<Array> scales;
  std::optional<Array> zeros;

  Layer columns(Expr first, Expr count, Expr step) const {
    const auto cut = [&](const std::optional<Array>& x) {
      return x ? std::optional(x->slice(1, first, count, step)) : std::nullopt;
    };
    return {*cut(weights), cut(bias), cut(scales), cut(zeros)};
  }

  /// `x` is [..., rows, depth], and `experts` names one for each of those matrices.
  Array applied(const Call& call, const Array& x, const Array& experts) const {
    const auto transposed = [&](const Array& matrices) {
      return matrices.moveAxis(experts.rank(), experts.rank() + 1);
    };
    const Array chosen = weights.take(0, experts);
    const auto decoded = [&] {
      return Quantized{{chosen, zeros ? zeros->take(0, experts) : middleOf(chosen)}, scales->take(0, experts)}.real();
    };
    const Array y = scales ? multiplyAtAccuracyLevel(call, x.widened(), transposed(decoded()), weights.dtype())
                           : matmul(x.widened(), transposed(chosen.widened()));
    return bias ? y + stack({bias->take(0, experts).widened()}, experts.rank()) : y;
  }
};

class Experts {
 public:
  Experts(const Call& call, bool isQuantized)
      : call_(call),
        isQuantized_(isQuantized),
        tokens_(call.input(0, {2, 3}).mergeAxes(0, call[0].rank() - 1)),
        count_(call.input(2, 3).size(0)),
        chosen_(call.count("k", 1)),
        activation_(call.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu", "relu2", "geglu"})),
        fusion_(call.integer("swiglu_fusion", 0)) {
    if (call.flag("use_sparse_mixer")) refuseUnsupported("use_sparse_mixer");
    if (isQuantized && call.choice("quant_type", {"int", "fp4", "nvfp4", "fp8", "wfp4afp8"}) != "int")
      refuseUnsupported("a quant_type other than int");
    if (!isStatic(call[2].shape()) || !isStatic(call.input(inputOf(1), 3).shape()) || !tokens_.size(1).isConstant())
      refuseUnsupported("experts of a free size");
    if (fusion_ < 0 || fusion_ > 2) throw UserError("its swiglu_fusion must be 0, 1 or 2");
    if (isQuantized && fusion_ != 0 && !isGated()) refuseUnsupported("swiglu_fusion without a gated activation");
    if (activation_ != "swiglu" && call.flag("swiglu_limit_after_activation"))
      refuseUnsupported("swiglu_limit_after_activation without swiglu");
    if (chosen_ > count_.value()) throw UserError(text("it cannot choose ", chosen_, " of ", count_, " experts"));
    readLayers();
  }

  Array result() const {
    const Shape perExpert = {tokens_.size(0), count_};
    const Array logits = call_[1].requireShape(perExpert, "its router_probs").widened();
    const Array experts = likeliest(logits);
    const bool hasOwnShares = isQuantized_ && call_.hasInput(kRouterWeights);
    const Array all = hasOwnShares ? call_[kRouterWeights].requireShape(perExpert, "its router_weights").widened()
                                   : softmax(logits, {1});
    Array shares = all.takeAlong(1, experts);
    if (call_.flag("normalize_routing_weights")) shares = shares / shares.sum({1});
    return (outputsOf(experts) * stack({shares}, 2)).sum({1}).reshape(call_[0].shape()).cast(call_[0].dtype());
  }

 private:
  static constexpr size_t kFirstZeroPoints = 11;
  static constexpr size_t kRouterWeights = 14;
  /// Many tokens are sorted by expert, into blocks that each make one product.
  static constexpr int64_t kBlock = 16;

  /// Of the weights of fc1, fc2 or fc3. Any scales follow them, and then the bias.
  size_t inputOf(size_t layer) const { return 2 + (layer * (isQuantized_ ? 3 : 2)); }
  bool isGated() const { return activation_ == "swiglu" || activation_ == "geglu"; }

  DType codeTypeIn(size_t layer) const {
    return codeTypeOf(
        call_.integer(text("fc", layer + 1, "_expert_weight_bits"), call_.integer("expert_weight_bits", 4)));
  }
  int64_t perElementIn(size_t layer) const {
    return isQuantized_ ? 8 / static_cast<int64_t>(bitWidth(codeTypeIn(layer))) : 1;
  }

  void readLayers() {
    const Expr width = tokens_.size(1);
    const Expr inner = floorDiv(call_[inputOf(1)].count() * perElementIn(1), max(count_ * width, 1));
    const bool isFused = isGated() && !call_.hasInput(inputOf(2));
    const Expr columns = isFused ? inner * 2 : inner;
    // The attribute's default leaves the layout to the provider, and each provider's has its own shape.
    const bool isPrepacked = isQuantized_ && call_.integer("weights_prepacked", -1) != 0 &&
                             (call_[2].size(1) != columns || call_[inputOf(1)].size(1) != width);
    if (isQuantized_ && !isPrepacked && call_.integer("weights_prepacked", -1) == 1)
      refuseUnsupported("weights_prepacked, for weights whose shapes are those of plain ones,");
    const Layer first = layerOf(0, columns, width, isPrepacked);
    const Expr step = fusion_ == 2 ? 1 : 2;
    if (isFused && fusion_ == 0) throw UserError("it has no fc3_experts_weights, and its swiglu_fusion is 0");
    if (isFused && isQuantized_) call_.disregard({"fc3_expert_weight_bits"});
    layers_ = {isFused ? first.columns(0, inner, step) : first, layerOf(1, width, inner, isPrepacked)};
    if (isFused) layers_.push_back(first.columns(fusion_ == 2 ? inner : 1, inner, step));
    if (call_.hasInput(inputOf(2))) layers_.push_back(layerOf(2, inner, width, isPrepacked));
  }

  Layer layerOf(size_t number, Expr columns, Expr depth, bool isPrepacked) const {
    const size_t input = inputOf(number);
    const Shape shape = {count_, columns, depth};
    std::optional<Array> bias;
    if (const size_t k = inputOf(number + 1) - 1; call_.hasInput(k))
      bias = call_[k].requireShape({count_, columns}, "the experts' biases");
    if (!isQuantized_) return {call_[input].requireShape(shape, "the experts' weights"), bias};

    const DType type = codeTypeIn(number);
    const Array codes = unpackedAs(call_[input], type, shape);
    const bool hasBlocks = call_.integer("block_size", 0) > 0 && call_.input(input + 1, {2, 3}).rank() == 3;
    const Expr block = hasBlocks ? call_.count("block_size") : depth;
    const Shape blocks = {count_, columns, ceilDiv(depth, block)};
    const auto perWeight = [&](const Array& x) { return x.reshape(blocks).repeated(2, block, depth); };
    const Shape given = hasBlocks ? blocks : Shape{count_, columns};
    Layer layer{isPrepacked ? inPlainOrder(codes) : codes, bias,
                perWeight(call_[input + 1].requireShape(given, "the experts' scales"))};
    if (call_.hasInput(kFirstZeroPoints + number))
      layer.zeros = perWeight(unpackedAs(call_[kFirstZeroPoints + number], type, given));
    return layer;
  }

  /// Counting how many beat each takes a GPU far less time than a sort. Of equals, the later one wins.
  Array likeliest(const Array& logits) const {
    const Array own = stack({logits}, 2);
    const Array other = stack({logits}, 1);
    const Array beats = (other > own) | (equals(other, own) & (other.positions(2) > own.positions(1)));
    const Array places = beats.cast(DType::I32).sum({2}).moveAxis(1, 2);
    const Array wanted = arange(call_.builder(), chosen_, DType::I32).alignedAt(1, 3);
    return where(equals(places, wanted), places.positions(2).cast(DType::I32), 0)
        .reduce(ScalarOp::Max, {2})
        .without({2});
  }

  Array activated(const Array& x) const {
    if (activation_ == "relu") return maximum(x, 0);
    if (activation_ == "relu2") return maximum(x, 0) * maximum(x, 0);
    if (activation_ == "silu") return swish(x, 1);
    return activation_ == "identity" ? x : tanhGelu(x);
  }

  Array gated(const Array& gate, const Array& linear) const {
    const double alpha = call_.real("activation_alpha", 1);
    const double limit = call_.real("swiglu_limit", HUGE_VALF);
    const Array up = clip(linear, -limit, limit) + call_.real("activation_beta", 0);
    return up * (call_.flag("swiglu_limit_after_activation") ? minimum(swish(gate, alpha), limit)
                                                             : swish(minimum(gate, limit), alpha));
  }

  Array throughExperts(const Array& rows, const Array& experts) const {
    const Array first = layers_[0].applied(call_, rows, experts);
    const auto third = [&] { return layers_[2].applied(call_, rows, experts); };
    if (activation_ != "swiglu") call_.disregard({"activation_alpha", "activation_beta", "swiglu_limit"});
    const Array hidden = activation_ == "swiglu" ? gated(first, third())
                         : layers_.size() > 2    ? activated(first) * third()
                                                 : activated(first);
    return layers_[1].applied(call_, hidden.cast(rows.dtype()), experts);
  }

  Array tokenByToken(const Array& experts) const {
    return throughExperts(tokens_.reshape({tokens_.size(0), 1, 1, tokens_.size(1)}), experts).without({2});
  }

  /// Each expert's last block is filled up with the first token. Spare blocks go to the last expert that has any.
  Array blockByBlock(const Array& experts) const {
    Builder& builder = call_.builder();
    const Array listed = stack({experts.flattened()}, 1);
    const Array picks = equals(listed, arange(builder, count_, DType::I32)).cast(DType::I32);
    const Array blocks = (picks.sum({0}) + (kBlock - 1)) / kBlock;
    const Array ends = blocks.scan(ScalarOp::Add, 1);
    const Array places =
        (((ends - blocks) * kBlock) + picks.scan(ScalarOp::Add, 0) - 1).takeAlong(1, listed).flattened();

    const Expr most = floorDiv(listed.size(0), kBlock) + count_;
    const Array used = minimum(stack({arange(builder, most, DType::I32)}, 1), ends.slice(1, count_ - 1, 1) - 1);
    const Array expertOfBlock = (ends <= used).cast(DType::I32).sum({1}).without({1});
    const Value tokenOfPlace = builder.scatter(builder.full({DType::I64}, {most * kBlock}), {places},
                                               places.positions(0) / Expr(chosen_), {{{0}, {0}}});
    const Array rows = tokens_.take(0, call_.wrap(tokenOfPlace).reshape({most, kBlock}));
    return throughExperts(rows, expertOfBlock).mergeAxes(0, 2).take(0, places.reshape(experts.shape()));
  }

  /// [tokens, k, width], before the router's shares.
  Array outputsOf(const Array& experts) const {
    Builder& builder = call_.builder();
    const Expr fillsBlocks = lessEqual(count_ * (kBlock / 2), experts.count());
    if (fillsBlocks.isConstant()) return fillsBlocks != 0 ? blockByBlock(experts) : tokenByToken(experts);
    const op::If choice{fillsBlocks, builder.block({}, [&](const Values&) { return Values{blockByBlock(experts)}; }),
                        builder.block({}, [&](const Values&) { return Values{tokenByToken(experts)}; })};
    return call_.wrap(builder.addWithEffects(choice, {}, {choice.then.results[0].type()})[0]);
  }

  const Call& call_;
  bool isQuantized_;
  Array tokens_;
  Expr count_;
  int64_t chosen_;
  std::string_view activation_;
  int64_t fusion_;
  /// fc1, fc2 and any fc3.
  std::vector<Layer> layers_;
};

}  // namespace

void addExperts(OperatorTable& table) {
  table.add({{"com.microsoft.MoE", [](const Call& call) -> Data { return Experts(call, false).result(); }},
             {"com.microsoft.QMoE", [](const Call& call) -> Data { return Experts(call, true).result(); }}});
}

}  // namespace ingot::frontend
