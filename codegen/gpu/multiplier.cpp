#include "codegen/gpu/multiplier.hpp"

#include <bit>
#include <utility>

#include "codegen/ir/math.hpp"
#include "codegen/parts.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

/// A tensor-core instruction takes this many from each warp.
constexpr int64_t kFragmentRows = 16;
constexpr int64_t kThreadRun = 4;

int slabBytesOf(const TileLayout& tile) { return tile.alongDepth ? 0 : static_cast<int>(tile.bytes() / tile.slabs()); }

}  // namespace

Multiplier::Multiplier(GpuContext& context, const TilePlan& plan, const std::optional<Expr>& warpgroup)
    : context_(context),
      writer_(context.writer()),
      indexer_(context.indexer()),
      plan_(plan),
      spanDepth_(plan.depth / plan.slices) {
  const Expr thread = context.thread();
  const Index place = unflatten(warpgroup.value_or(floorDiv(thread, plan.engineThreads())),
                                {plan.slices, plan.engineRows, plan.engineColumns});
  slice_ = place[0];
  engineRow_ = place[1];
  engineColumn_ = place[2];
  const int64_t height = plan.rows / plan.engineRows;
  const int64_t width = plan.columns / plan.engineColumns;
  if (plan.engine == kThread) {
    // Threads interleave their runs, so that a warp reads consecutive vectors.
    const int64_t run = std::min(height, kThreadRun);
    for (int64_t k = 0; k < height; ++k) rows_.push_back((k / run * plan.engineRows + engineRow_) * run + k % run);
    for (int64_t k = 0; k < width; k += kThreadRun)
      columns_.push_back(k * plan.engineColumns + engineColumn_ * kThreadRun);
  } else {
    // Four threads share a row of each 8 by 8 block, two columns each.
    // The warps of a warpgroup take turns, with a fragment's rows each.
    const int64_t band = kFragmentRows * plan.engineThreads() / kWarp;
    const Expr top = engineRow_ * height + floorDiv(mod(thread, plan.engineThreads()), kWarp) * kFragmentRows;
    for (int64_t k = 0; k < height; k += band) {
      for (const int64_t half : {0, 8}) rows_.push_back(top + k + half + floorDiv(mod(thread, kWarp), 4));
    }
    for (int64_t k = 0; k < width; k += 8) columns_.push_back(engineColumn_ * width + k + mod(thread, 4) * 2);
  }
  const Val zero = splat(writer_.constant({plan.sumType, 0}), plan.engine == kThread ? kThreadRun : 2);
  for (const Expr row : rows_) {
    for (const Expr column : columns_) pieces_.push_back({row, column, writer_.variable(zero)});
  }
  if (plan.halfSumSteps != 0) startHalfSums();
  if (plan.splits()) shortSums_ = mapped(pieces_, [&](const Piece&) { return writer_.variable(zero); });
}

void Multiplier::startHalfSums() {
  spanDepth_ = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(spanDepth_, plan_.halfSumSteps)));
  const Val zero = splat(writer_.constant({DType::F16, 0}), pieces_[0].variable.type().lanes);
  shortSums_ = mapped(pieces_, [&](const Piece&) { return writer_.variable(zero); });
  spansHeld_ = writer_.variable(writer_.constant({DType::I32, 0}));
}

Val Multiplier::targetAt(size_t row, size_t column) const {
  return shortSums_.empty() ? pieceAt(row, column).variable : shortSums_[(row * columns_.size()) + column];
}

void Multiplier::endSpan() {
  const int64_t most = plan_.halfSumSteps / spanDepth_;
  if (most == 1) settle();
  if (most <= 1 || most > INT32_MAX) return;
  const Val held = writer_.get(spansHeld_) + 1;
  const Val isFull = equal(held, static_cast<double>(most));
  writer_.set(spansHeld_, select(isFull, held.like(0), held));
  writer_.branch(isFull, [&] { settle(); });
}

void Multiplier::settle() {
  if (plan_.lag() > 0) await(0);
  for (size_t k = 0; k < shortSums_.size(); ++k) {
    const Val sum = pieces_[k].variable;
    writer_.set(sum, writer_.get(sum) + apply(ScalarOp::Cast, {writer_.get(shortSums_[k])}, DType::F32));
    writer_.set(shortSums_[k], writer_.constant({DType::F16, 0}));
  }
}

void Multiplier::add(const SharedTile& lhs, const SharedTile& rhs) {
  if (plan_.splits()) return addParts(lhs, rhs);
  for (int64_t first = 0; first < plan_.depth / plan_.slices; first += spanDepth_) {
    const Expr start = slice_ * (plan_.depth / plan_.slices) + first;
    if (plan_.engine == kThread) addByThread(lhs, rhs, start);
    if (plan_.engine == kWarpEngine) addByWarp(lhs, rhs, start);
    if (plan_.engine == kWarpgroup) {
      startSpan(lhs, rhs, start, false);
      await(plan_.lag());
    }
    endSpan();
  }
}

// Tensor cores truncate their sums. So they sum only one step, from its least products to its greatest.
void Multiplier::addParts(const SharedTile& lhs, const SharedTile& rhs) {
  writer_.effect(Op::StartMultiplies, {}, variables());
  bool isFirst = true;
  for (int64_t order = parts::kCount - 1; order >= 0; --order) {
    for (int64_t right = 0; right <= std::min(order, plan_.rightParts - 1); ++right)
      multiplyTiles(lhs.part(indexer_, order - right), rhs.part(indexer_, right), 0, std::exchange(isFirst, false));
  }
  writer_.effect(Op::CommitMultiplies, {}, {});
  await(0);
  for (size_t k = 0; k < pieces_.size(); ++k) {
    const Val sum = pieces_[k].variable;
    const Val more = writer_.get(shortSums_[k]) * (1 / (lhs.layout.scale() * rhs.layout.scale()));
    writer_.set(sum, writer_.get(sum) + more);
  }
}

/// For each of `steps` from `k` on, the elements at `count` neighbouring positions.
Vals Multiplier::runsOf(const SharedTile& tile, Expr position, int count, Expr k, int steps) {
  if (!tile.layout.alongDepth) {
    return mapped(counting(steps),
                  [&](int step) { return loadRun(indexer_, tile.at(indexer_, position, k + step), count); });
  }
  const Vals lines = mapped(counting(count),
                            [&](int line) { return loadRun(indexer_, tile.at(indexer_, position + line, k), steps); });
  return mapped(counting(steps), [&](int step) {
    if (count == 1) return laneOf(lines[0], step);
    const auto pairOf = [&](size_t first) {
      return writer_.shuffle(lines[first], lines[first + 1], {step, steps + step});
    };
    const Val lower = pairOf(0);
    return count == 2 ? lower : writer_.shuffle(lower, pairOf(2), {0, 1, 2, 3});
  });
}

void Multiplier::addProduct(Val sum, Val left, int lane, Val right) {
  if (shortSums_.empty()) {
    const Val product = laneOf(left, lane) * right;
    return writer_.set(sum, writer_.get(sum) + product);
  }
  const auto half = [](Val factor) { return apply(ScalarOp::Cast, {factor}, DType::F16); };
  const Vals operands = {writer_.get(sum), splat(laneOf(half(left), lane), kThreadRun), half(right)};
  writer_.set(sum, writer_.pure(Op::Dot, sum.type(), operands));
}

void Multiplier::addByThread(const SharedTile& lhs, const SharedTile& rhs, Expr start) {
  const int run = static_cast<int>(std::min(std::ssize(rows_), kThreadRun));
  // A vector along the depth serves that many steps.
  const int steps =
      static_cast<int>(lhs.layout.alongDepth || rhs.layout.alongDepth ? std::min(spanDepth_, kThreadRun) : 1);
  const auto turn = [&](Expr number) {
    const Expr k = start + number * steps;
    const auto right = mapped(columns_, [&](Expr column) { return runsOf(rhs, column, kThreadRun, k, steps); });
    for (size_t first = 0; first < rows_.size(); first += run) {
      const Vals left = runsOf(lhs, rows_[first], run, k, steps);
      for (int step = 0; step < steps; ++step) {
        for (int row = 0; row < run; ++row) {
          for (size_t column = 0; column < right.size(); ++column)
            addProduct(targetAt(first + row, column), left[step], row, right[column][step]);
        }
      }
    }
  };
  indexer_.loop(spanDepth_ / steps, turn, static_cast<int>(spanDepth_ / steps));
}

/// Four 8-line blocks: the upper and lower positions at the first half of the depth, then at the second.
Val Multiplier::loadFragments(const SharedTile& tile, Expr position, Expr k) {
  const Expr thread = context_.thread();
  const Expr line = mod(thread, 8);
  position = position + mod(floorDiv(thread, 8), 2) * 8;
  k = k + mod(floorDiv(thread, 16), 2) * (kFragmentBytes / 2 / tile.layout.elementBytes());
  const bool transposes = !tile.layout.alongDepth;
  const Val address =
      transposes ? tile.addressOf(indexer_, position, k + line) : tile.addressOf(indexer_, position + line, k);
  return writer_.effect(Op::LoadFragments, {DType::U32, 4}, {address}, transposes ? 1 : 0);
}

void Multiplier::addByWarp(const SharedTile& lhs, const SharedTile& rhs, Expr start) {
  const auto fragmentsOf = [&](const SharedTile& tile, Expr engine, size_t blocks, Expr k) {
    const auto count = static_cast<int64_t>(blocks / 2);
    return mapped(counting(count), [&](size_t n) {
      return loadFragments(tile, (engine * count + static_cast<int64_t>(n)) * kFragmentRows, k);
    });
  };
  for (int64_t k = 0; k < spanDepth_; k += kFragmentBytes / lhs.layout.elementBytes()) {
    const Vals left = fragmentsOf(lhs, engineRow_, rows_.size(), start + k);
    const Vals right = fragmentsOf(rhs, engineColumn_, columns_.size(), start + k);
    for (size_t row = 0; row < rows_.size(); row += 2) {
      for (size_t column = 0; column < columns_.size(); ++column) {
        const int half = static_cast<int>(column % 2);
        const Val pair = writer_.shuffle(right[column / 2], right[column / 2], {half, half + 2});
        writer_.effect(Op::MultiplyFragments, {plan_.factorType},
                       {left[row / 2], pair, targetAt(row, column), targetAt(row + 1, column)});
      }
    }
  }
}

/// In the order of wgmma's registers.
Vals Multiplier::variablesOf(size_t band) const {
  return mapped(counting(2 * columns_.size()), [&](size_t k) { return targetAt((2 * band) + (k % 2), k / 2); });
}

Vals Multiplier::variables() const {
  Vals all;
  for (size_t band = 0; band < rows_.size() / 2; ++band) all = concatenated(all, variablesOf(band));
  return all;
}

void Multiplier::startSpan(const SharedTile& lhs, const SharedTile& rhs, Expr start, bool overwrites) {
  writer_.effect(Op::StartMultiplies, {}, variables());
  multiplyTiles(lhs, rhs, start, overwrites);
  writer_.effect(Op::CommitMultiplies, {}, {});
}

void Multiplier::multiplyTiles(const SharedTile& lhs, const SharedTile& rhs, Expr start, bool overwrites) {
  for (int64_t k = 0; k < spanDepth_; k += kFragmentBytes / lhs.layout.elementBytes()) {
    for (size_t band = 0; band < rows_.size() / 2; ++band) {
      const Expr top = engineRow_ * (plan_.rows / plan_.engineRows) + static_cast<int64_t>(band) * kWarpgroupRows;
      const Vals tiles = {lhs.addressOf(indexer_, top, start + k), rhs.addressOf(indexer_, 0, start + k)};
      writer_.effect(Op::MultiplyTiles, {plan_.factorType}, concatenated(tiles, variablesOf(band)),
                     overwrites && k == 0 ? 1 : 0, TileOperands{slabBytesOf(lhs.layout), slabBytesOf(rhs.layout)});
    }
  }
}

void Multiplier::start(const SharedTile& lhs, const SharedTile& rhs) { startSpan(lhs, rhs, 0, true); }

void Multiplier::start(const Vals& lhs, const SharedTile& rhs) {
  writer_.effect(Op::StartMultiplies, {}, concatenated(lhs, variables()));
  for (int64_t k = 0; k < std::ssize(lhs); ++k) {
    const Vals factors = {writer_.get(lhs[k]),
                          rhs.addressOf(indexer_, 0, k * kFragmentBytes / rhs.layout.elementBytes())};
    writer_.effect(Op::MultiplyTiles, {plan_.factorType}, concatenated(factors, variables()), 0,
                   TileOperands{kInRegisters, slabBytesOf(rhs.layout)});
  }
  writer_.effect(Op::CommitMultiplies, {}, {});
}

void Multiplier::await(int64_t pending, const Vals& held) {
  writer_.effect(Op::AwaitMultiplies, {}, concatenated(held, variables()), pending);
}

void Multiplier::spill(Val address) {
  for (const auto& [row, column, variable] : pieces_) {
    storeRun(indexer_, {address, (slice_ * plan_.rows + row) * plan_.sumStride() + column}, writer_.get(variable));
  }
}

void Multiplier::drain(const std::function<void(const Results&)>& visit) {
  if (!plan_.splits()) settle();
  if (plan_.crews > 0) {
    for (size_t column = 0; column < columns_.size(); column += kQuad)
      visit(mapped(counting(rows_.size()), [&](size_t row) { return gatherInQuad(row, column); }));
    return;
  }
  if (!plan_.regroupsSums()) {
    for (size_t row = 0; row < rows_.size(); ++row) {
      visit(mapped(counting(columns_.size()), [&](size_t column) {
        return Result{rows_[row], columns_[column], 1, writer_.get(pieceAt(row, column).variable)};
      }));
    }
    return;
  }
  if (plan_.lag() > 0) context_.barrier();
  const Val address = context_.scratchAt(plan_.sumType, 0);
  spill(address);
  context_.barrier();

  indexer_.loop(divideUp(share(), batch()), [&](Expr turn) {
    Results results = placesOf(turn);
    for (Result& result : results) {
      // Slices are added in order, so the result is the same in every run.
      for (int64_t slice = 0; slice < plan_.slices; ++slice) {
        const Expr offset = (slice * plan_.rows + result.row) * plan_.sumStride() + result.column;
        const Val part = loadRun(indexer_, {address, offset, result.active, true}, context_.lanes());
        result.sums = slice == 0 ? part : result.sums + part;
      }
    }
    visit(results);
  });
}

/// Transposes four pieces among the threads that share their row, which leaves each with eight neighbouring sums.
Multiplier::Result Multiplier::gatherInQuad(size_t row, size_t firstColumn) {
  const Expr member = mod(context_.thread(), kQuad);
  Vals pairs = mapped(counting(kQuad), [&](size_t k) { return writer_.get(pieceAt(row, firstColumn + k).variable); });
  for (int bit = 1; bit < kQuad && !plan_.ordersColumns; bit *= 2) {
    const Val isUpper = indexer_.boolean(equal(mod(floorDiv(member, bit), 2), 1));
    for (const int lower : {0, 3 - bit}) {
      const Val sent = select(isUpper, pairs[lower], pairs[lower + bit]);
      const Val received = writer_.effect(Op::Exchange, sent.type(), {sent}, bit);
      pairs[lower] = select(isUpper, received, pairs[lower]);
      pairs[lower + bit] = select(isUpper, pairs[lower + bit], received);
    }
  }
  const auto half = [&](size_t first) { return writer_.shuffle(pairs[first], pairs[first + 1], {0, 1, 2, 3}); };
  Result result = placeInQuad(row, firstColumn);
  const Val lower = half(0);
  result.sums = writer_.shuffle(lower, half(2), {0, 1, 2, 3, 4, 5, 6, 7});
  return result;
}

Multiplier::Result Multiplier::placeInQuad(size_t row, size_t firstColumn) const {
  return {rows_[row], columns_[firstColumn] + mod(context_.thread(), kQuad) * 6, 1};
}

int64_t Multiplier::share() const { return divideUp(plan_.rows * plan_.columns / context_.lanes(), plan_.threads()); }

int64_t Multiplier::batch() const {
  return share() % 4 == 0 ? 4 : share() % 3 == 0 ? 3 : std::min<int64_t>(share(), 2);
}

Multiplier::Results Multiplier::placesOf(Expr turn) const {
  const int lanes = context_.lanes();
  const int64_t perRow = plan_.columns / lanes;
  return mapped(counting(batch()), [&](size_t k) {
    const Expr vector = (turn * batch() + static_cast<int64_t>(k)) * plan_.threads() + context_.thread();
    return Result{floorDiv(vector, perRow), mod(vector, perRow) * lanes, less(vector, plan_.rows * perRow)};
  });
}

Multiplier::Results Multiplier::foreseen(size_t visit) const {
  if (plan_.crews > 0 && visit * kQuad < columns_.size())
    return mapped(counting(rows_.size()), [&](size_t row) { return placeInQuad(row, visit * kQuad); });
  return plan_.regroupsSums() && visit == 0 && share() == batch() ? placesOf(0) : Results{};
}

}  // namespace ingot::kernel::gpu
