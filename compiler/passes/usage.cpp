#include "compiler/passes/usage.hpp"

#include <ranges>
#include <utility>

#include "compiler/graph/queries.hpp"
#include "compiler/graph/selector.hpp"
#include "compiler/passes/precision.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

bool isFreeToRead(Usages& usages, Value value) { return value.as<op::View>() || usages[value].isDecoded; }

void noteRead(Usages& usages, const Node& reader, Value value, bool reread) {
  for (; isFreeToRead(usages, value); value = value.input(0)) {
    reread = reread || typicalCount(value.shape()) > typicalCount(value.input(0).shape());
  }
  usages[value].readers.insert(&reader);
  usages[value].reread |= reread;
}

/// A contraction reads its left operand once for each panel of the right, so that operand comes from memory.
/// Padding is tested once for each unpadded run of the sum; where runs are short or strided, a padded copy is cheaper.
void noteLeftOperand(Usages& usages, const Node& contraction) {
  constexpr double kShortestRun = 16;
  const Shape domain = domainOf(contraction);
  Index index = picked(anyIndex(domain), contraction.as<op::Contract>()->lhsAxes);
  Value value = contraction.inputs[0];
  for (; value.as<op::View>(); value = value.input(0)) {
    const op::View& view = *value.as<op::View>();
    const Expr mask = substituteIndices(view.mask, index);
    const Axes unpadded = filtered(counting(contraction.types[0].shape.size(), domain.size()),
                                   [&](size_t axis) { return !mask.mentions(Expr::index(axis, domain[axis])); });
    const bool slow = typicalCount(picked(domain, unpadded)) < kShortestRun || viewedValue(value).as<op::Parameter>();
    if (mask != 1 && (slow || view.fill.bits != 0)) break;
    index = substituteIndices(view.index, index);
  }
  if (contraction.as<op::Contract>()->keepsInputsNarrow && isWidening(value)) value = value.input(0);
  usages[value].needsBuffer = true;
}

/// Padding at the end of a line, which is there to align the lines, does so only in a copy. That pays if each tile is
/// copied many times.
void noteCopiedOperand(Usages& usages, const Node& contraction) {
  constexpr double kManyColumns = 512;
  Value value = contraction.inputs[0];
  const double count = typicalCount(value.shape());
  const bool copiedOften = typicalCount(domainOf(contraction)) >= kManyColumns * count;
  for (; value.as<op::View>() || isWidening(value); value = value.input(0)) {
    const auto* view = value.as<op::View>();
    const bool padsLines = view != nullptr && value.rank() > 0 && view->mask.mentions(anyIndex(value.shape()).back());
    if (copiedOften && padsLines && typicalCount(value.shape()) == count) break;
  }
  usages[value].needsBuffer = true;
}

void noteScoreMask(Usages& usages, Value value, const Index& index, const Shape& scores, int depth) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest || !variesWithQueryAndKey(index, scores)) return;
  if (const auto* view = value.as<op::View>()) {
    return noteScoreMask(usages, value.input(0), substituteIndices(view->index, index), scores, depth + 1);
  }
  const auto* map = value.as<op::Map>();
  if (map != nullptr ? isTranscendental(map->function) : !value.as<op::Gather>()) return;
  if (std::exchange(usages[value].masksScores, true)) return;
  for (const Value input : value.node->inputs | std::views::drop(map != nullptr ? 0 : 1)) {
    noteScoreMask(usages, input, index, scores, depth + 1);
  }
}

/// Marks what a mask computes from positions alone, which costs less to work out again than to load. Says whether the
/// value is such.
bool notePositions(Usages& usages, Value value, int depth) {
  constexpr int kDeepest = 12;
  if (value.as<op::Iota>() || splatOf(value)) return true;
  if (depth > kDeepest || (!value.as<op::View>() && !value.as<op::Map>())) return false;
  bool isPositional = !isFloat(value.dtype());
  for (const Value input : value.node->inputs) isPositional &= notePositions(usages, input, depth + 1);
  if (isPositional) usages[value].masksScores = true;
  return isPositional;
}

void noteChosenWeights(Usages& usages, Value value) {
  if (std::exchange(usages[value].isChosenWeights, true)) return;
  for (const Value input :
       value.node->inputs | std::views::take(value.as<op::Gather>() ? 1 : value.node->inputs.size()))
    noteChosenWeights(usages, input);
}

void noteBoundary(Usages& usages, Value value) {
  usages[value].needsBuffer = usages[value].rowMajor = true;
  // A stored view reads its input as a kernel would.
  if (isFreeToRead(usages, value)) noteRead(usages, *value.node, value, false);
}

void noteBlock(Usages& usages, const Block& block, OperandAccess access) {
  for (const Node* node : block.nodes) {
    if (isFreeToRead(usages, node->result())) continue;
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      noteRead(usages, *node, node->inputs[k], node->as<op::Sort>() || (node->as<op::Gather>() && k == 0));
      if (node->as<op::Forest>() && k == op::Forest::kKeys)
        usages[node->inputs[k]].needsBuffer = usages[node->inputs[k]].rowMajor = true;
      if (node->as<op::Gather>() && k == 0 && isPaddedTable(node->inputs[k])) usages[node->inputs[k]].rowMajor = true;
      if (node->as<op::Attention>() && k >= 3) {
        const Shape& scores = node->inputs[k].shape();
        noteScoreMask(usages, node->inputs[k], anyIndex(scores), scores, 0);
      }
      if (node->hasEffects()) noteBoundary(usages, node->inputs[k]);
    }
    if (node->as<op::Contract>()) {
      access == OperandAccess::ByTiles ? noteCopiedOperand(usages, *node) : noteLeftOperand(usages, *node);
      if (Selector::of(*node, 1)) noteChosenWeights(usages, node->inputs[1]);
    }
    for (const Block* nested : node->blocks()) noteBlock(usages, *nested, access);
  }
  for (const Value result : block.results) noteBoundary(usages, result);
}

}  // namespace

bool isPaddedTable(Value value) {
  const auto* concat = value.as<op::Concat>();
  if (concat == nullptr || value.node->inputs.size() != 2 || concat->axis + 2 != value.rank()) return false;
  const std::optional<Scalar> last = splatOf(value.input(1));
  return last && last->bits == 0 && value.input(1).shape()[concat->axis] == 1;
}

Usages analyseUsage(const Graph& graph, OperandAccess access, bool (*isFixed)(Value)) {
  Usages usages;
  forEachNode(graph.body, [&](const Node& node) {
    if (node.as<op::Map>()) usages[node.result()].isDecoded = isDecoding(node.result(), isFixed);
  });
  noteBlock(usages, graph.body, access);
  return usages;
}

void leaveScaledConstantsToReaders(const Graph& graph, Usages& usages) {
  const auto isOneNumber = [](Value value) { return product(viewedValue(value).shape()) == 1; };
  forEachNode(graph.body, [&](const Node& node) {
    if (!node.as<op::Map>() || !isMap(node.result(), ScalarOp::Mul) || isOneNumber(node.result())) return;
    if (std::ranges::any_of(node.inputs, viewsConstant) &&
        std::ranges::any_of(node.inputs, [&](Value input) { return isOneNumber(input) && !viewsConstant(input); }))
      usages[node.result()].reread = false;
  });
}

void storeOperandsOfAttention(const Graph& graph, Usages& usages) {
  forEachNode(graph.body, [&](const Node& node) {
    const size_t rank = node.as<op::Attention>() ? node.inputs[0].rank() : 0;
    if (rank == 0 || node.inputs[0].shape()[rank - 2].bounds().hi <= kFewQueries) return;
    for (const Value operand : node.inputs | std::views::drop(3)) notePositions(usages, operand, 0);
    for (const size_t k : counting(3)) {
      Value value = node.inputs[k];
      for (;;) {
        const std::optional<Scaling> scaling = k < 2 ? scalingOf(value) : std::nullopt;
        if (!scaling && !value.as<op::View>() && !isWidening(value)) break;
        if (scaling) usages[value].reread = false;
        value = scaling ? scaling->input : value.input(0);
      }
      if (value.as<op::Map>() || value.as<op::Gather>()) usages[value].needsBuffer = true;
    }
  });
}

}  // namespace ingot
