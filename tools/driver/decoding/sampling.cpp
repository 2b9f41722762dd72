// The choice of a token, in maps and reductions alone: a sort or a scan would leave a GPU one thread for each row.
//
// The vocabulary is cut into chunks, and every reduction takes two stages. Top-k and top-p are thresholds, found a few
// bits at a time. A draw is the greatest of the logits plus Gumbel's noise.
#include "tools/driver/decoding/sampling.hpp"

#include <cfloat>
#include <cmath>

#include "compiler/graph/rewriter.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/array.hpp"
#include "runtime_stub/runtime/generation/format.hpp"

namespace ingot::decoding {
namespace {

namespace format = runtime_v1::format;
using frontend::arange, frontend::Array, frontend::stack;

constexpr int64_t kChunk = 2048;

/// Tensors are [rows, chunks, tokens of a chunk], with size 1 where they do not vary.
class Sampler {
 public:
  Sampler(const Array& logits, const Values& inputs, const StepSizes& sizes)
      : sizes_(sizes),
        vocabulary_(logits.shape().back().value()),
        logits_(inChunks(asRows(logits)).widened()),
        table_(asRows(logits.with(inputs[format::kTable]))),
        seen_(asRows(logits.with(inputs[format::kSeen]))) {}

  Array tokens() const {
    return ifElse(sizes_.draws, [&] { return drawn(); }, [&] { return greatest(logits_); });
  }

 private:
  static Array asRows(const Array& x) { return x.rank() == 1 ? stack({x}, 0) : x; }
  static Array inTwoStages(ScalarOp combine, const Array& x) {
    return x.reduce(combine, {x.rank() - 1}).reduce(combine, {1});
  }

  /// Integers in the order of the floats.
  static Array keysOf(const Array& x) {
    const Array bits = (x + 0.0).reinterpret(DType::I32);
    return where(bits < 0, bits ^ INT32_MAX, bits);
  }

  Array inChunks(const Array& x) const {
    const int64_t chunks = divideUp(vocabulary_, kChunk);
    const int64_t length = std::min(vocabulary_, kChunk);
    return x.pad({0, 0}, {0, (chunks * length) - vocabulary_}, Scalar::lowest(x.dtype())).splitAxis(1, chunks);
  }

  Array tokenNumbers() const {
    const Index at = anyIndex(logits_.shape());
    return logits_.with(logits_.builder().iota(logits_.shape(), at[1] * logits_.size(2) + at[2]));
  }
  Array column(format::Column number) const { return stack({table_.slice(1, number, 1)}, 2); }
  Array real(format::Column number) const { return column(number).reinterpret(DType::F32); }

  Array ifElse(Expr condition, const std::function<Array()>& then, const std::function<Array()>& otherwise) const {
    Builder& builder = logits_.builder();
    const op::If choice{condition, builder.block({}, [&](const Values&) { return Values{then()}; }),
                        builder.block({}, [&](const Values&) { return Values{otherwise()}; })};
    return logits_.with(builder.addWithEffects(choice, {}, {choice.then.results[0].type()})[0]);
  }

  /// The first of them. A key and its token share one integer, so that one pass finds both.
  Array greatest(const Array& scores) const {
    constexpr int64_t kTokens = int64_t{1} << 32;
    const Array fromEnd = Expr(kTokens - 1) - tokenNumbers();
    const Array best = inTwoStages(ScalarOp::Max, (keysOf(scores).cast(DType::I64) * Expr(kTokens)) + fromEnd);
    const Array token = minimum(Expr(kTokens - 1) - (best & Expr(kTokens - 1)), Expr(vocabulary_ - 1));
    const auto endOf = [&](double score) { return (keysOf(scores.like(score)).cast(DType::I64) + 1) * Expr(kTokens); };
    return where((best >= endOf(-HUGE_VAL)) & (best < endOf(HUGE_VAL)), token, -1).cast(DType::I32).flattened();
  }

  Array penalised() const {
    const Index at = anyIndex(logits_.shape());
    const Expr word = floorDiv(at[1] * logits_.size(2) + at[2], 32);
    const Array words = seen_.view(logits_.shape(), {{at[0], word}, less(word, seen_.size(1)), {DType::U32}});
    const Array isSeen = (apply(ScalarOp::ShiftRight, words, tokenNumbers().cast(DType::U32) & 31) & 1) > 0;
    const Array penalty = real(format::kPenalty);
    return where(isSeen, where(logits_ < 0, logits_ * penalty, logits_ / penalty), logits_);
  }

  /// The greatest key such that the weights of it and of all greater ones add up to `needed`; or else the least.
  Array threshold(const Array& keys, const Array& weights, const Array& needed) const {
    constexpr int kBits = 4;
    const Array digits = arange(keys.builder(), 1 << kBits, DType::I32).alignedAt(2, 3);
    Array found = keys.like(Scalar::lowest(DType::I32)).broadcastTo(needed.shape());
    for (int shift = 32 - kBits; shift >= 0; shift -= kBits) {
      const Array candidates = found + (digits * std::ldexp(1, shift));
      const Array reached = where(stack({keys}, 2) >= stack({candidates}, 3), stack({weights}, 2), 0);
      found = where(inTwoStages(ScalarOp::Add, reached).without({3}) >= needed, candidates, found)
                  .reduce(ScalarOp::Max, {2});
    }
    return found;
  }

  /// Minus the logarithm of an exponential draw. Its large values come from small ones of `uniform`, which are precise.
  Array noise() const {
    const auto half = [&](format::Column number) { return column(number).reinterpret(DType::U32).cast(DType::U64); };
    const Array seed = half(format::kSeedLow) | apply(ScalarOp::ShiftLeft, half(format::kSeedHigh), 32);
    const Array bits = apply(ScalarOp::ShiftRight, splitMix(seed, tokenNumbers()), 33).cast(DType::I32);
    const Array uniform = minimum((bits.cast(DType::F32) + 0.5) * 0x1p-31, 1 - 0x1p-24);
    return -log(-log1p(-uniform));
  }

  /// As transformers has it, top-p is a share of what top-k leaves.
  Array drawn() const {
    const Array logits = penalised();
    const Array keys = keysOf(logits);
    const Array temperature = real(format::kTemperature);
    const Array lowest = keys.like(Scalar::lowest(DType::I32)).broadcastTo(temperature.shape());
    const auto byCount = [&] {
      return threshold(keys, logits.like(1).broadcastTo(keys.shape()), column(format::kTopK).cast(DType::F32));
    };
    const Array first = ifElse(sizes_.cutsByCount, byCount, [&] { return lowest; });
    const Array scaled = (logits - inTwoStages(ScalarOp::Max, logits)) / maximum(temperature, FLT_MIN);
    const auto byMass = [&] {
      const Array weights = where(keys >= first, exp(scaled), 0);
      const Array share = real(format::kTopP);
      const Array needed = maximum(share * inTwoStages(ScalarOp::Add, weights), FLT_MIN);
      return maximum(first, threshold(keys, weights, where(share < 1, needed, HUGE_VAL)));
    };
    const Array least = ifElse(sizes_.cutsByMass, byMass, [&] { return first; });
    return greatest(where(keys >= least, where(temperature > 0, scaled + noise(), logits), -HUGE_VAL));
  }

  const StepSizes& sizes_;
  int64_t vocabulary_;
  Array logits_;
  Array table_;
  Array seen_;
};

}  // namespace

Graph withSampling(const Graph& step, const StepSizes& sizes) {
  Values inputs;
  const auto start = [&](Builder& builder, const std::vector<TensorType>& types) {
    return inputs = mapped(counting(types.size()), [&](size_t k) { return builder.input(step.inputs[k], types[k]); });
  };
  const auto finish = [&](Builder& builder, const Values& results) {
    builder.setOrigin({"sampling"});
    const Value tokens = Sampler({builder, results[0]}, inputs, sizes).tokens();
    return builder.finish(placed(step.outputNames, {0}, {"tokens"}), placed(results, {0}, {tokens}));
  };
  return Rewriter::reframed(step, {start, finish}, [](Rewriter&, const Node&) { return std::nullopt; });
}

}  // namespace ingot::decoding
