#include <array>
#include <cmath>

#include "frontend_onnx/loops.hpp"
#include "tools/plans/migration/old_lowerings/old_lowerings.hpp"

namespace ingot::version_1 {
using namespace frontend;
namespace {

/// The edges of boxes along one direction, as [batch, 1, boxes].
struct Extent {
  Array low;
  Array high;
};

Extent extentOf(const Array& boxes, int64_t direction, bool centered) {
  const Array a = stack({boxes.at(2, direction)}, 1);
  const Array b = stack({boxes.at(2, direction + 2)}, 1);
  return centered ? Extent{a - b / 2, a + b / 2} : Extent{minimum(a, b), maximum(a, b)};
}

/// The intersection over union of each box with the `chosen` one of its batch and class.
Array overlaps(const std::array<Extent, 2>& extents, const Array& chosen, const Shape& shape) {
  Array area = extents[0].low.like(1.0);
  Array chosenArea = area;
  Array common = area;
  for (const auto& [low, high] : extents) {
    const Array chosenLow = low.broadcastTo(shape).takeAlong(2, chosen);
    const Array chosenHigh = high.broadcastTo(shape).takeAlong(2, chosen);
    area = area * (high - low);
    chosenArea = chosenArea * (chosenHigh - chosenLow);
    common = common * maximum(minimum(high, chosenHigh) - maximum(low, chosenLow), 0);
  }
  return common / (area + chosenArea - common);
}

}  // namespace

/// Each turn takes the best box left in every batch and class at once, and strikes out those that it overlaps.
Data oldSuppression(const Call& call) {
  Builder& builder = call.builder();
  const Array scores = call.input(1, 3);
  const Expr boxCount = scores.size(2);
  const Array boxes = call[0].requireShape({scores.size(0), boxCount, 4}, "its boxes");
  const bool centered = call.flag("center_point_box");
  const std::array extents = {extentOf(boxes, 0, centered), extentOf(boxes, 1, centered)};
  const Expr limit = min(call.hasInput(2) ? call.size(2) : 0, boxCount);
  const Array mostOverlap = call.hasInput(3) ? call[3].scalar() : scores.like(0.0);
  const Array candidates = call.hasInput(4) ? scores > call[4].scalar() : !isNan(scores);

  const Array picks =
      buildLoop(builder, limit, 1, {candidates},
                [&](Expr /*turn*/, const Arrays& carried) {
                  const Array& left = carried[0];
                  const Array isBest = left & equals(scores, where(left, scores, -HUGE_VAL).reduce(ScalarOp::Max, {2}));
                  const Array pick = where(isBest, scores.positions(2), boxCount).reduce(ScalarOp::Min, {2});
                  const Array struck = overlaps(extents, minimum(pick, boxCount - 1), scores.shape()) > mostOverlap;
                  const Array next = left & !struck & !equals(scores.positions(2), pick);
                  return Turn{{next}, {pick}, builder.readSizes(next.reduce(ScalarOp::Max, {0, 1, 2}), {0, 1})[0]};
                })[1]
          .without({3})
          .moveAxis(0, 2);

  const Array taken = truePositions((picks < boxCount).flattened());
  const Array list = taken / picks.size(2);
  return stack({list / picks.size(1), list % picks.size(1), picks.flattened().take(0, taken)}, 1);
}

}  // namespace ingot::version_1
