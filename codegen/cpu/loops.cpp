// Pointwise groups and reductions: loops in the order of memory, with the innermost dimension across a vector.
//
// Where that dimension is reduced, as in a softmax, each accumulator holds parts of one *row* and its lanes are
// combined at the end. Otherwise each lane is a *column* with a sum of its own, as in pooling and depthwise
// convolution, and a tile of neighbouring windows shares its loads.
#include "codegen/cpu/loops.hpp"

#include <cmath>
#include <ranges>

#include "codegen/cpu/interleaving.hpp"
#include "codegen/cpu/lookahead.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

using Points = std::vector<Point>;

constexpr int64_t kElementsPerTask = 4096;
constexpr int64_t kWidestUnrolledWindow = 13;
constexpr int64_t kMostPrefetchedTaps = 49;
constexpr int64_t kSideOfTransposes = 64;

/// A condition without which `value[index]` leaves a reduction as it is.
Expr mattersOnlyIf(const Problem& problem, Value value, const Index& index, ScalarOp combine) {
  if (problem.fused().isLoaded(value, problem.group())) return 1;
  if (const auto* view = value.as<op::View>()) {
    if (view->mask != 1 && view->fill != identityOf(combine, value.dtype())) return 1;
    return both(substituteIndices(view->mask, index),
                mattersOnlyIf(problem, value.input(0), substituteIndices(view->index, index), combine));
  }
  const auto* map = value.as<op::Map>();
  const bool weighs = map != nullptr && map->function == ScalarOp::Mul && combine == ScalarOp::Add;
  const Expr condition = weighs ? mattersOnlyIf(problem, value.input(0), index, combine) : 1;
  return condition != 1 && isConstant(value.input(1)) && isKnownToBeFinite(value.input(1)) ? condition : 1;
}

Dimension takeLast(const Shape& domain, std::vector<Dimension>& dimensions) {
  if (dimensions.empty()) return {domain, {}};
  Dimension last = dimensions.back();
  dimensions.pop_back();
  return last;
}

bool prefersRows(const Decider& decider, const Dimension& reduced, const Dimension& kept) {
  const auto depthOf = [&](const Dimension& last) { return positionOf(decider.group().loopOrder, last.axes().back()); };
  const int64_t rowLength = decider.sizes().of(reduced.extent());
  const int64_t rowCount = decider.sizes().of(kept.extent());
  if (depthOf(reduced) > depthOf(kept)) return rowLength >= std::min<int64_t>(lanesOf(decider) / 2, rowCount);
  return rowCount < 4 && rowLength >= lanesOf(decider);
}

/// The loads of 32-bit elements that run across the vectors of a pointwise group, and along this dimension. A load that
/// has a mask, a twin or a gathered position cannot be made ahead.
std::vector<Reads::Load> loadsAlong(const Decider& decider, const Dimension& along, const Dimension& vectorised) {
  const Reads& reads = decider.reads();
  const bool isPlain = decider.group().anchors.empty() && !reads.isIndirect &&
                       std::ranges::all_of(reads.formulas, [](Expr formula) { return formula == 1; });
  if (!isPlain || decider.sizes().of(along.extent()) < lanesOf(decider)) return {};
  return filtered(reads.loads, [&](const Reads::Load& load) {
    if (load.value.as<op::Constant>() || byteSize(load.value.dtype()) != 4) return false;
    const Expr offset = decider.offsetOf(load.value, load.index);
    const std::optional<Expr> across = vectorised.strideIn(offset);
    return decider.fused().storedType(load.value) == load.value.dtype() && along.strideIn(offset) == Expr(1) &&
           across && across->bounds().hi >= lanesOf(decider) &&
           std::ranges::count(reads.loads, load.value, &Reads::Load::value) == 1;
  });
}

/// Whether a pointwise group writes pixels of a few channels, and reads planes.
bool shouldWeave(const Decider& decider, const Dimension& pixels, const Dimension& channels) {
  const Group& group = decider.group();
  const Expr count = channels.extent();
  if (!group.anchors.empty() || decider.reads().isIndirect || !count.isConstant() || !count.bounds().within({2, 4}))
    return false;
  const auto isOfPixels = [&](const Store& to) {
    const Expr offset = decider.offsetOf(to.target, to.targetIndex);
    return to.mask == 1 && channels.strideIn(offset) == Expr(1) && pixels.strideIn(offset) == count;
  };
  const auto isOfPlanes = [&](const Reads::Load& load) {
    const std::optional<Expr> stride = pixels.strideIn(decider.offsetOf(load.value, load.index));
    return stride == Expr(0) || stride == Expr(1);
  };
  return decider.sizes().of(pixels.extent()) >= lanesOf(decider) && group.stores.size() == 1 &&
         isOfPixels(group.stores[0]) && std::ranges::all_of(decider.reads().loads, isOfPlanes);
}

LoopsDesign chooseDimensions(Decider& decider) {
  const Group& group = decider.group();
  const Exprs addressing = addressingOf(decider);
  const auto isReduced = [&](size_t axis) { return contains(group.reduced, axis); };
  auto kept = coalesce(group.domain, filtered(group.loopOrder, std::not_fn(isReduced)), addressing);
  auto reduced = coalesce(group.domain, filtered(group.loopOrder, isReduced), addressing);
  const bool alongRows =
      !reduced.empty() &&
      (kept.empty() || decider.chooseWhether("along rows", prefersRows(decider, reduced.back(), kept.back())));
  const bool weaves = kept.size() >= 2 && shouldWeave(decider, kept.end()[-2], kept.back());
  if (weaves) std::swap(kept.end()[-2], kept.back());
  std::optional<Dimension> vectorised;
  if (alongRows || !kept.empty()) vectorised = takeLast(group.domain, alongRows ? reduced : kept);
  std::vector<Reads::Load> crossing;
  for (auto along = kept.begin(); along != kept.end() && vectorised && !weaves && crossing.empty(); ++along) {
    crossing = loadsAlong(decider, *along, *vectorised);
    if (!crossing.empty()) std::rotate(along, along + 1, kept.end());
  }
  const Dimension tiled = takeLast(group.domain, kept);
  return {vectorised, tiled, kept, reduced, alongRows, crossing, weaves};
}

/// Whether a tile of windows takes two vectors of channels, so as to use all of each line of the cache that it loads.
bool pairsVectors(const Target& target, const LoopsDesign& design) {
  return design.hasWindows() && 2 * target.vectorBytes == kCacheLine &&
         design.vectorised->extent().bounds().lo >= kCacheLine;
}

int64_t preferredRows(const Target& target, const LoopsDesign& design) {
  if (design.weaves) return design.tiled.extent().value();
  if (!design.crossing.empty()) return target.vectorBytes / 4;
  if (design.reduced.empty() && !design.alongRows) return 1;
  // Long rows give work enough each, and several would crowd one another out of the cache.
  if (design.alongRows && design.vectorised->extent().bounds().lo >= kElementsPerTask) return 1;
  const Expr count = design.tiled.extent();
  // A window's tile holds an accumulator and an input for each row.
  const int64_t most = design.alongRows || pairsVectors(target, design) ? 4 : (target.vectorRegisters / 2) - 2;
  if (!count.isConstant()) return std::min<int64_t>(most, 8);
  return count == 0 ? 1 : divideUp(count.value(), divideUp(count.value(), most));
}

void chooseTiles(Decider& decider, LoopsDesign& design) {
  const Group& group = decider.group();
  const int64_t rows = decider.choose("rows", preferredRows(decider.target(), design), {1, 2, 3, 4, 7, 8});
  const bool isPlainRun = group.anchors.empty() && rows == 1;
  const int64_t fewest = pairsVectors(decider.target(), design) ? 2 : isPlainRun ? vectorsAtOnce(decider) : 1;
  design.vectors = decider.choose("vectors", group.anchors.empty() || rows > 2 ? fewest : 4 / rows, {1, 2, 4});
  const bool window = design.hasWindows();
  const bool isImage = window && !design.kept.empty();
  const Expr depth = product(picked(group.domain, group.reduced));
  design.looksAhead = isImage && depth.isConstant() && depth.value() <= kMostPrefetchedTaps &&
                      decider.chooseWhether("look ahead", outgrowsCache(decider));
  const Expr width = design.hasColumns() ? design.vectorised->extent() : 1;
  design.columns = Tiling::evenBlocks(width, design.vectors * lanesOf(decider),
                                      !design.crossing.empty() ? kSideOfTransposes
                                      : window                 ? kElementsPerTask / 8
                                                               : kElementsPerTask);
  const Expr rowSize = max(min(width, design.columns.blockSize()) * depth, 1);
  const Expr count = design.tiled.extent();
  design.tiles =
      isImage ? Tiling::oneBlock(count, rows)
              : Tiling::evenBlocks(count, rows,
                                   design.crossing.empty() ? floorDiv(kElementsPerTask, rowSize) : kSideOfTransposes);
  design.tasks = {concatenated(mapped(design.kept, std::mem_fn(&Dimension::extent)),
                               {design.tiles.blocks(), design.columns.blocks()}),
                  floorDiv(min(count, design.tiles.blockSize()) * rowSize, window ? 16 : 4)};
}

RowSweep findSweep(const Decider& decider, const LoopsDesign& design) {
  const auto accesses = concatenated(decider.reads().loads, storesOf(decider.group()));
  const Expr columnBlocks = design.columns.blocks();
  if (design.kept.empty()) return sweepOf(decider, design.tiled, design.tiles.blockSize(), columnBlocks, accesses);
  Axes axes;
  for (const Dimension& dimension : design.kept) axes = concatenated(axes, dimension.axes());
  return sweepOf(decider, {decider.group().domain, axes}, 1, design.tiles.blocks() * columnBlocks, accesses);
}

/// Lanes past the end of the vectorised dimension take as long as the others.
Estimate estimateOf(const LoopsDesign& design, int lanes) {
  const Expr width = design.vectorised ? design.vectorised->extent() : 1;
  return [tasks = design.tasks, width, lanes](const Sizes& sizes) {
    const int64_t used = std::max<int64_t>(sizes.of(width), 1);
    return tasks.totalCycles(sizes) * static_cast<double>(roundUp(used, lanes)) / static_cast<double>(used);
  };
}

class Loops {
 public:
  Loops(Context& context, const LoopsDesign& design)
      : context_(context), design_(design), group_(context.group()), indexer_(context.indexer()) {}

  void write() {
    const Index task = context_.tasks(design_.tasks.counts, design_.tasks.cycles);
    Point origin{Index(group_.domain.size())};
    for (size_t k = 0; k < design_.kept.size(); ++k) origin = origin + design_.kept[k].at(task[k]);

    toKeep_ = valueToKeep();
    if (toKeep_ && !keepsInResult()) kept_ = context_.scratch(toKeep_->dtype(), keptLength() * design_.tiles.tileSize);
    const auto writeTile = [&](const Tile& tile) {
      const Points starts = mapped(tile.positions, [&](Expr at) { return origin + design_.tiled.at(at); });
      if (!design_.hasColumns()) return compute(starts, {});
      forVectors(indexer_, design_.columns, task.back(), [&](const auto& vectors) { compute(starts, vectors); });
    };
    forTiles(indexer_, design_.tiles, task[design_.kept.size()], writeTile, design_.hasWindows());
    noteSweep(context_, design_.sweep);
  }

 private:
  Points crossed(const Points& starts, const std::vector<Lanes>& vectors) const {
    Points points;
    for (const Point& start : starts) {
      for (const Lanes& lanes : vectors) points.push_back(start + design_.vectorised->at(lanes.position, lanes.active));
    }
    return points;
  }

  /// Walks the reduced axes, a few steps at a time: vectors of a row, or the taps of a window's innermost dimension.
  void forSteps(const std::function<void(const Points&)>& body) {
    const Point origin{Index(group_.domain.size())};
    if (design_.alongRows) {
      const Tiling row = Tiling::oneBlock(design_.vectorised->extent(), design_.vectors * context_.lanes());
      return forPoints(indexer_, design_.reduced, origin, [&](const Point& start) {
        forVectors(indexer_, row, 0, [&](const auto& vectors) { body(crossed({start}, vectors)); });
      });
    }
    const Expr taps = design_.reduced.empty() ? 0 : design_.reduced.back().extent();
    if (!taps.isConstant() || taps == 0 || taps.value() > kWidestUnrolledWindow) {
      return forPoints(indexer_, design_.reduced, origin, [&](const Point& step) { body({step}); });
    }
    forPoints(indexer_, std::span(design_.reduced).first(design_.reduced.size() - 1), origin, [&](const Point& start) {
      body(mapped(counting(taps.value()),
                  [&](size_t tap) { return start + design_.reduced.back().at(static_cast<int64_t>(tap)); }));
    });
  }

  /// What all these steps of all these rows need in order to matter, such as a window's row lying inside the image.
  Expr sharedGuard(Expr matters, const std::vector<Elements>& rows, const Points& steps) const {
    const auto guardOf = [&](const Elements& row, const Point& step) {
      return conjuncts(row.within(step).here({matters})[0]);
    };
    Exprs shared = filtered(guardOf(rows[0], steps[0]), [&](Expr part) { return !indexer_.varies(part); });
    for (const Elements& row : rows) {
      for (const Point& step : steps) {
        if (shared.empty()) return 1;
        const Exprs parts = guardOf(row, step);
        std::erase_if(shared, [&](Expr part) { return !contains(parts, part); });
      }
    }
    return product(shared);
  }

  void reduce(const Anchor& anchor, std::vector<Elements>& rows) {
    Writer& writer = context_.writer();
    const ScalarOp combine = anchor.node->as<op::Reduce>()->combine;
    const auto combined = [&](Val a, Val b) { return apply(combine, a, b); };
    const Val identity = writer.constant(identityOf(combine, anchor.node->types[0].dtype));
    const Expr matters = mattersOnlyIf(context_, anchor.node->inputs[0], anchor.operandIndex, combine);
    const size_t perRow = design_.alongRows ? design_.vectors : 1;
    const Vals sums = mapped(counting(rows.size() * perRow), [&](size_t) {
      return writer.variable(splat(identity, design_.vectorised ? context_.lanes() : 1));
    });
    forSteps([&](const Points& steps) {
      indexer_.when(sharedGuard(matters, rows, steps), [&] {
        const auto add = [&](size_t k) {
          const size_t step = k / rows.size();
          const size_t row = k % rows.size();
          Val element = rows[row].within(steps[step]).operandOf(anchor);
          if (toKeep_ && &anchor == &group_.anchors.back())
            store(indexer_, keptAt(row, rows[row], steps[step]), element);
          if (steps[step].active != 1) element = select(indexer_.boolean(steps[step].active), element, identity);
          const Val sum = sums[(row * perRow) + (step % perRow)];
          writer.set(sum, combined(writer.get(sum), element));
        };
        // Only along a row does each step have a sum of its own.
        if (design_.alongRows) return interleave(context_, steps.size() * rows.size(), add);
        std::ranges::for_each(counting(steps.size() * rows.size()), add);
      });
    });
    for (size_t row = 0; row < rows.size(); ++row) {
      Val total = writer.get(sums[row * perRow]);
      for (size_t k = 1; k < perRow; ++k) total = combined(total, writer.get(sums[(row * perRow) + k]));
      rows[row].define(anchor.node->result(), design_.alongRows ? reduceLanes(total, combined) : total);
    }
  }

  /// Asks for what these windows' successors, one line of the image on, will touch and they do not.
  void fetchNextLine(const Points& starts) {
    const Dimension taps(group_.domain, group_.reduced);
    const Point step{placed(Index(group_.domain.size()), {design_.kept.back().axes().back()}, {1})};
    for (const auto& [value, index] : activationsOf(context_)) {
      const Expr offset = context_.offsetOf(value, index);
      const auto offsetAt = [&](const Point& point) {
        return indexer_.expanded(substituteIndices(offset, point.position));
      };
      std::unordered_set<Expr> known;
      for (const bool isAhead : {false, true}) {
        for (const Point& start : starts) {
          for (int64_t tap = 0; tap < taps.extent().value(); ++tap) {
            const Expr at = offsetAt(isAhead ? start + taps.at(tap) + step : start + taps.at(tap));
            if (known.insert(at).second && isAhead) prefetch(indexer_, {context_.addressOf(value), at});
          }
        }
      }
    }
  }

  /// For each square of whole vectors.
  void loadCrossing(const Points& starts, const std::vector<Lanes>& vectors, std::vector<Elements>& rows) {
    const size_t side = context_.lanes();
    for (const auto& [value, index] : design_.crossing) {
      for (size_t first = 0; first + side <= starts.size(); first += side) {
        for (const size_t k : filtered(counting(vectors.size()), [&](size_t k) { return vectors[k].active == 1; })) {
          const Vals square = transposed(mapped(counting(side), [&](size_t lane) {
            const Expr column =
                indexer_.alias(vectors[k].first + static_cast<int64_t>(lane), design_.vectorised->extent());
            const Index at = substituteIndices(index, (starts[first] + design_.vectorised->at(column)).position);
            return loadRun(indexer_, context_.locate(value, at, 1), context_.lanes());
          }));
          for (size_t row = 0; row < side; ++row) rows[((first + row) * vectors.size()) + k].define(value, square[row]);
        }
      }
    }
  }

  /// An exponential that a row both sums and stores something of, as softmax does, is kept and not worked out again.
  std::optional<Value> valueToKeep() const {
    if (!design_.alongRows || !design_.reduced.empty() || !storesEachPoint()) return std::nullopt;
    const Value summed = group_.anchors.back().node->inputs[0];
    const bool isCostly = isMap(summed, ScalarOp::Exp) && group_.members.contains(summed);
    return isCostly && !group_.members.at(summed).perRow ? std::optional(summed) : std::nullopt;
  }

  /// Whether it is kept in the result's own place, which spares the cache a row of scratch memory.
  bool keepsInResult() const {
    const Store& to = group_.stores[0];
    return group_.stores.size() == 1 && to.mask == 1 && context_.fused().storedType(to.target) == toKeep_->dtype() &&
           design_.vectorised->strideIn(context_.offsetOf(to.target, to.targetIndex)) == Expr(1);
  }

  Access keptAt(size_t row, const Elements& start, const Point& step) const {
    if (keepsInResult()) {
      const Store& to = group_.stores[0];
      return context_.locate(to.target, start.within(step).here(to.targetIndex), step.active);
    }
    const Dimension& along = *design_.vectorised;
    const Expr position = indexer_.expanded(flatten(picked(step.position, along.axes()), along.shape()));
    return {kept_, static_cast<int64_t>(row) * keptLength() + position, 1, true};
  }
  Expr keptLength() const { return ceilDiv(design_.vectorised->extent(), context_.lanes()) * context_.lanes(); }

  void storeWoven(std::vector<Elements>& rows, const Point& first) {
    const Store& to = group_.stores[0];
    const Vals planes =
        mapped(counting(rows.size()), [&](size_t row) { return splat(rows[row].toStore(to), context_.lanes()); });
    Access run = context_.locate(to.target, substituteIndices(to.targetIndex, first.position), 1);
    for (const Val vector : woven(planes)) {
      storeRun(indexer_, {run.address, indexer_.expanded(run.offset)}, vector);
      run.offset = run.offset + context_.lanes();
    }
  }

  bool storesEachPoint() const {
    return !std::ranges::all_of(group_.stores, [](const Store& store) { return store.placement.perRow; });
  }

  void compute(const Points& tile, const std::vector<Lanes>& vectors) {
    const Points starts = vectors.empty() ? tile : crossed(tile, vectors);
    if (design_.looksAhead) fetchNextLine(starts);
    std::vector<Elements> rows = mapped(starts, [&](const Point& start) { return Elements(context_, start); });
    loadCrossing(tile, vectors, rows);
    for (const Anchor& anchor : group_.anchors) reduce(anchor, rows);
    if (design_.weaves && design_.tiled.extent() == std::ssize(tile) && vectors.size() == 1 && vectors[0].active == 1)
      return storeWoven(
          rows, tile[0] + design_.vectorised->at(indexer_.alias(vectors[0].first, design_.vectorised->extent())));
    interleave(context_, rows.size(), [&](size_t row) { rows[row].storeAll(true); });
    if (!storesEachPoint()) return;
    forSteps([&](const Points& steps) {
      interleave(context_, rows.size() * steps.size(), [&](size_t k) {
        const size_t row = k / steps.size();
        const Point& step = steps[k % steps.size()];
        Elements elements = rows[row].within(step);
        if (toKeep_) elements.define(*toKeep_, load(indexer_, keptAt(row, rows[row], step)));
        elements.storeAll();
      });
    });
  }

  Context& context_;
  const LoopsDesign& design_;
  const Group& group_;
  Indexer& indexer_;
  std::optional<Value> toKeep_;
  /// In scratch memory.
  Val kept_;
};

}  // namespace

LoopsDesign decideLoops(Decider& decider) {
  LoopsDesign design = chooseDimensions(decider);
  chooseTiles(decider, design);
  design.sweep = findSweep(decider, design);
  decider.name(decider.group().anchors.empty() ? "pointwise" : design.alongRows ? "rows" : "columns");
  decider.estimate(estimateOf(design, lanesOf(decider)));
  return design;
}

void write(Context& context, const LoopsDesign& design) { Loops(context, design).write(); }

}  // namespace ingot::kernel::cpu
