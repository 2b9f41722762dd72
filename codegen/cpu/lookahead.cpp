#include "codegen/cpu/lookahead.hpp"

#include <ranges>

#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr int64_t kMostLinesInTurn = 4;

bool hasFewWeights(const Block& block) {
  // In float32 they fill the largest second-level caches. Where that is smaller the third level keeps them, and gains
  // little from prefetches.
  constexpr int64_t kMostWeights = 1 << 19;
  int64_t count = 0;
  for (const Node* node : block.nodes) {
    if (!node->as<op::Contract>()) continue;
    count += typicalValue(product(node->inputs[1].shape()));
    if (count > kMostWeights || !followsFromConstants(node->inputs[1])) return false;
  }
  return true;
}

}  // namespace

bool outgrowsCache(const Decider& decider) {
  constexpr double kCachedBytes = 1 << 20;
  Values tensors;
  for (const Reads::Load& load : decider.reads().loads) addUnique(tensors, load.value);
  for (const Store& store : decider.group().stores) addUnique(tensors, store.target);
  // A loop's turn takes only a slice of its sequence.
  const double mostTouched = 16 * decider.sizes().sampleOf(decider.group().domain);
  double bytes = 0;
  for (const Value tensor : tensors) {
    if (!tensor.as<op::Constant>())
      bytes += std::min(decider.sizes().sampleOf(tensor.shape()), mostTouched) *
               static_cast<double>(byteSize(decider.fused().storedType(tensor)));
  }
  return bytes > kCachedBytes;
}

bool findsWeightsCached(const Problem& problem) {
  const FusedGraph& fused = problem.fused();
  for (const Block* block : fused.stages | std::views::keys) {
    const bool isTurn = block != &fused.graph->body && !block->parameters.empty();
    if (isTurn && std::ranges::count(block->nodes, &problem.anchor()) > 0) return hasFewWeights(*block);
  }
  return false;
}

Lookahead::Lookahead(Context& context, const MatrixProduct& product, Plan plan)
    : context_(context), product_(product), plan_(std::move(plan)) {
  const auto lhs = product.storedLhs(context);
  if (lhs && !lhs->value.as<op::Constant>() && !addStream(lhs->value, product.lhs.offset, product.sum().extent())) {
    const std::vector<Dimension> rows = coalesce(product.domain, product.rows.axes(), {product.lhs.offset});
    if (!rows.empty() && rows.back().strideIn(product.lhs.offset) == Expr(1)) planes_ = context.addressOf(lhs->value);
  }
  for (const Reads::Load& access : activationsOf(context)) {
    const Expr offset = context.offsetOf(access.value, access.index);
    if (product.columns.strideIn(offset) != Expr(1) || product.rows.strideIn(offset) == Expr(0)) continue;
    if (!plan_.hasSmallBlocks || !addStream(access.value, offset, product.columns.extent())) others_.push_back(access);
  }
}

bool Lookahead::addStream(Value value, Expr offset, Expr used) {
  if (product_.rows.strideIn(offset) != used) return false;
  const Val address = context_.addressOf(value);
  streams_.push_back({{address, substituteIndices(offset, plan_.origin.position)}, used.value()});
  return true;
}

void Lookahead::beforeTile(const std::vector<Point>& rows, Expr panel, Expr condition) {
  context_.indexer().when(others_.empty() ? 0 : condition, [&] {
    for (const auto& [value, index] : others_) {
      for (const Point& row : rows) {
        const Access first = context_.locate(value, substituteIndices(index, row.position), 1);
        fetchRun({first}, panel * plan_.panelWidth, plan_.panelWidth);
      }
    }
  });
}

void Lookahead::duringTurn(Expr block, Expr panel, const Tile& rows, Expr turn, const Point& firstFactor) {
  if (planes_) {
    const Expr offset = substituteIndices(product_.lhs.offset, firstFactor.position);
    prefetch(context_.indexer(), {*planes_, offset + 2 * elementsInLine(*planes_)});
  }
  const Tiling& tiling = plan_.tiling;
  // Small blocks spread the next block over all their panels, and large ones the next tile over this one.
  const int64_t passes = plan_.hasSmallBlocks ? divideUp(product_.columns.extent().value(), plan_.panelWidth) : 1;
  for (const Stream& stream : streams_) {
    const int64_t share = divideUp(tiling.tileSize * stream.rowSize, passes * plan_.turns.value());
    const Expr row =
        block * tiling.blockSize() + (plan_.hasSmallBlocks ? tiling.blockSize() : rows.start + tiling.tileSize);
    const Expr tilesBefore =
        plan_.hasSmallBlocks ? panel * tiling.tilesPerBlock + floorDiv(rows.start, tiling.tileSize) : 0;
    if (share <= kMostLinesInTurn * elementsInLine(stream.firstRow.address))
      fetchRun(stream, row * stream.rowSize + (tilesBefore * plan_.turns + turn) * share, share);
  }
}

void Lookahead::fetchRun(const Stream& stream, Expr first, int64_t count) {
  for (int64_t k = 0; k < count; k += elementsInLine(stream.firstRow.address))
    prefetch(context_.indexer(), {stream.firstRow.address, stream.firstRow.offset + first + k});
}

}  // namespace ingot::kernel::cpu
