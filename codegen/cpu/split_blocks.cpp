#include "codegen/cpu/split_blocks.hpp"

#include <cfloat>

#include "codegen/cpu/matrix_unit.hpp"

namespace ingot::kernel::cpu {
namespace {

using parts::kPartWords;
using parts::kWords;

/// As the high halves of words. The last is what the others leave, which `count` parts are known to hold.
Vals partsOf(Val x, int64_t count) {
  x = x * parts::kScale;
  Vals found;
  while (std::ssize(found) + 1 < count) x = x - reinterpret(found.emplace_back(upperHalf(x)), DType::F32);
  // Only a NaN has more bits, and spoils its word's sums anyway.
  found.push_back(reinterpret(x, DType::U32));
  return found;
}

/// What MultiplyParts does for one row.
void addInVectors(Context& context, const SplitStep& step, Expr row) {
  Indexer& indexer = context.indexer();
  Writer& writer = context.writer();
  const auto halvesAt = [&](Val address, Expr offset) {
    const auto flushed = [](Val bits) {
      const Val x = reinterpret(bits, DType::F32);
      return select(unary(ScalarOp::Abs, x) < FLT_MIN, x.like(0), x);
    };
    const Val word = load(indexer, {address, offset, 1, true});
    return std::array{flushed(word << 16), flushed(word & word.like(0xffff0000))};
  };
  indexer.loop(kBlockSide / context.lanes(), [&](Expr vector) {
    const Expr column = vector * context.lanes();
    const Val more = writer.variable(splat(step.sums.like(0), context.lanes()));
    indexer.loop(step.rightParts, [&](Expr fromLast) {
      const Expr q = step.rightParts - 1 - fromLast;
      indexer.loop((parts::kCount - q) * kWords, [&](Expr k) {
        const Expr p = parts::kCount - 1 - q - floorDiv(k, kWords);
        const auto x = halvesAt(step.left, p * kPartWords + row * kWords + mod(k, kWords));
        const auto y = halvesAt(step.right, q * kPartWords + rightWordsAt(indexer, mod(k, kWords), column));
        writer.set(more, writer.get(more) + (x[0] * y[0] + x[1] * y[1]));
      });
    });
    const Access sum{step.sums, row * kBlockSide + column + indexer.lane(), 1, true};
    store(indexer, sum, load(indexer, sum) + writer.get(more));
  });
}

}  // namespace

void storeParts(Indexer& indexer, Access access, int64_t count, Val low, Val high) {
  const Vals lows = partsOf(low, count);
  const Vals highs = partsOf(high, count);
  for (int64_t part = 0; part < count; ++part, access.offset = access.offset + kPartWords)
    store(indexer, access, (lows[part] >> 16) | highs[part]);
}

Expr rightWordsAt(Indexer& indexer, Expr word, Expr firstColumn) {
  return (floorDiv(firstColumn, kWords) * kWords + word) * kWords + mod(firstColumn, kWords) + indexer.lane();
}

void addStep(Context& context, const SplitStep& step, Expr rows) {
  Indexer& indexer = context.indexer();
  if (!context.target().multipliesBlocks)
    return indexer.loop(rows, [&](Expr row) { addInVectors(context, step, row); });
  const auto onUnit = [&](int64_t count) {
    context.writer().effect(Op::MultiplyParts, {DType::F32}, {step.sums, step.left, step.right, step.ahead}, count,
                            {static_cast<int>(step.rightParts), static_cast<int>(step.linesAhead)});
  };
  indexer.when(
      less(kWords, rows), [&] { onUnit(kBlockSide); }, [&] { indexer.when(less(0, rows), [&] { onUnit(kWords); }); });
}

// Many threads split the same factors again, and two of them may share a unit. Fitted to 16.
double crowdingAt(const Sizes& sizes) { return sizes.of(threadCount()) > kFewThreads ? 2.2 : 1; }

bool splittingPays(const Target& target, double cycles, double cyclesOfVectors) {
  return target.multipliesBlocks && cycles < 0.85 * cyclesOfVectors;
}

}  // namespace ingot::kernel::cpu
