// NonMaxSuppression. The candidates of every batch and class are sorted, and then settled a block at a time, until each
// list has enough. Arrays are [batch, class, candidates], and pairs add an axis of earlier candidates before the last.
#include <cmath>

#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

constexpr int64_t kMostInBlock = 64;

/// The low and the high edges along one direction, and then along the other.
using Boxes = Arrays;

Boxes edgesOf(const Array& boxes, bool centered) {
  Boxes edges;
  for (int64_t direction = 0; direction < 2; ++direction) {
    const Array a = boxes.at(3, direction);
    const Array b = boxes.at(3, direction + 2);
    edges.push_back(centered ? a - b / 2 : minimum(a, b));
    edges.push_back(centered ? a + b / 2 : maximum(a, b));
  }
  return edges;
}

/// The intersection over union of each pair.
Array overlaps(const Boxes& earlier, const Boxes& later) {
  const Boxes a = mapped(earlier, [](const Array& edge) { return stack({edge}, 3); });
  const Boxes b = mapped(later, [](const Array& edge) { return stack({edge}, 2); });
  const auto areaOf = [](const Boxes& box) { return (box[1] - box[0]) * (box[3] - box[2]); };
  const auto shared = [&](size_t low) {
    const Array from = where(a[low] < b[low], b[low], a[low]);
    const Array to = where(b[low + 1] < a[low + 1], b[low + 1], a[low + 1]);
    // One use of each keeps them out of memory.
    return maximum(to - from, 0);
  };
  const Array common = shared(0) * shared(2);
  return common / (areaOf(a) + areaOf(b) - common);
}

/// 1 for each later candidate that strikes no earlier one which is kept. Flags are int32, as wide as the boxes'
/// numbers.
Array unstruck(const Array& strikes, const Array& kept) {
  return 1 - maximum((strikes & stack({kept}, 3)).reduce(ScalarOp::Max, {2}).without({2}), 0);
}

Expr anyOf(const Array& flags) { return flags.builder().readSizes(flags.reduce(ScalarOp::Max, {0, 1, 2}), {0, 1})[0]; }

/// A candidate is settled once those before it are, so this ends within a turn for each, and mostly within a few.
Array settled(const Array& strikes, const Array& alive) {
  return buildLoop(alive.builder(), alive.size(2), 1, {alive}, [&](Expr /*turn*/, const Arrays& kept) {
    const Array next = alive & unstruck(strikes, kept[0]);
    return Turn{{next}, {}, anyOf(next ^ kept[0])};
  })[0];
}

struct Candidates {
  Array boxes;
  /// The best has the least. What is no candidate has NaN, which sorts last and at least cost.
  Array ranks;
  Array counts;
  /// How many a list may keep.
  Expr limit;
  Array mostOverlap;
  bool areCentered;
};

/// Looks at the best `most` of each list. The turn carries the result, and continues if others could add to it.
Turn suppressAmongBest(const Candidates& candidates, Expr most) {
  Builder& builder = candidates.boxes.builder();
  const Array& boxes = candidates.boxes;
  const Expr limit = candidates.limit;
  const Array counts = minimum(candidates.counts, most);
  const Array order = candidates.ranks.sortedPositions(2, most, false);
  const Shape lists = counts.sizes(0, 2);
  const Shape sorted = concatenated(lists, {most, 4});
  const Index at = anyIndex(sorted);
  const Array ordered = boxes.with(builder.gather(boxes, {stack({order}, 3)}, {{at[0], 0, at[3]}, {1}}, sorted));
  const Boxes edges = edgesOf(ordered, candidates.areCentered);

  const Expr size = clamp(most, 1, kMostInBlock);
  // What is carried: the places in the order that some list has kept, and which lists did.
  const Arrays none = {counts.like(0.0).broadcastTo({0}), counts.like(0.0).broadcastTo(concatenated(lists, {0}))};
  const Arrays chosen =
      buildLoop(builder, ceilDiv(most, size), less(0, limit), none, [&](Expr turn, const Arrays& carried) {
        const Expr first = clamp(turn * size, 0, most);
        const Array before = carried[1].requireShape(concatenated(lists, carried[0].shape()), "what is settled");
        const Array places = arange(builder, size, DType::I32) + first;
        const Array positions = places.alignedAt(2, 3);
        const auto boxesAt = [&](const Array& which) {
          return mapped(edges, [&](const Array& edge) { return edge.take(2, which); });
        };
        const Boxes block = boxesAt(minimum(places, most - 1));
        const auto strikes = [&](const Boxes& striking) {
          return (overlaps(striking, block) > candidates.mostOverlap).cast(DType::I32);
        };
        const Array alive = (positions < counts).cast(DType::I32) & unstruck(strikes(boxesAt(carried[0])), before);
        const Array isEarlier = (stack({positions}, 3) < stack({positions}, 2)).cast(DType::I32);
        const Array survivors = settled(strikes(block) & isEarlier, alive);
        const Array used = truePositions(survivors.reduce(ScalarOp::Max, {0, 1}).flattened() > 0);
        const Array all = concat({before, survivors.take(2, used)}, 2);
        const Array wantsMore = (all.sum({2}) < limit) & (counts > first + size);
        return Turn{{concat({carried[0], places.take(0, used)}, 0), all}, {}, anyOf(wantsMore.cast(DType::I32))};
      });

  const Array& kept = chosen[1];
  const Array taken = truePositions(((kept > 0) & (kept.scan(ScalarOp::Add, 2) <= limit)).flattened());
  const Array list = taken / kept.size(2);
  const Array place = chosen[0].take(0, taken % kept.size(2)).cast(DType::I64);
  const Array isShort = (kept.sum({2}) < limit) & (candidates.counts > most);
  return {{stack({list / lists[1], list % lists[1], order.flattened().take(0, list * most + place)}, 1)},
          {},
          anyOf(isShort.cast(DType::I32))};
}

Data suppressNonMaxima(const Call& call) {
  Builder& builder = call.builder();
  const Array scores = call.input(1, 3);
  const Expr boxCount = scores.size(2);
  const Array boxes = call[0].requireShape({scores.size(0), boxCount, 4}, "its boxes");
  const Expr limit = clamp(call.hasInput(2) ? call.size(2) : 0, 0, boxCount);
  const Array ranks = call.hasInput(4) ? where(scores > call[4].scalar(), -scores, scores.like(NAN)) : -scores;
  const Array counts = (!isNan(ranks)).cast(DType::I32).sum({2});
  const Expr all = min(builder.readSizes(counts.reduce(ScalarOp::Max, {0, 1}), {0, kMaxDimension})[0], boxCount);

  // A few times the limit mostly suffice, so where that is a small share, the others are sorted only if need be.
  const Expr few = limit * 3 + kMostInBlock;
  const Array none = counts.cast(DType::I64).like(0.0).broadcastTo({0, 3});
  const Array mostOverlap = call.hasInput(3) ? call[3].scalar() : scores.like(0.0);
  const Candidates candidates{boxes, ranks, counts, limit, mostOverlap, call.flag("center_point_box")};
  if (all == 0) return none;
  return buildLoop(builder, 2, 1, {none}, [&](Expr turn, const Arrays& /*result*/) {
    const Expr most = select(both(equal(turn, 0), less(few * 4, all)), few, all);
    return suppressAmongBest(candidates, clamp(most, 0, boxCount));
  })[0];
}

}  // namespace

void addSuppression(OperatorTable& table) { table.addArithmetic({{"NonMaxSuppression", suppressNonMaxima}}); }

}  // namespace ingot::frontend
