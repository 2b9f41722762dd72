#include <ranges>

#include "codegen/gpu/contraction.hpp"
#include "codegen/gpu/windows.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

double epilogueInstructionsOf(const Problem& problem) {
  // An address, a conversion and a store for each vector.
  double count = 2 + static_cast<double>(activationsOf(problem).size());
  for (const Value member : problem.group().members | std::views::keys) {
    if (const auto* map = member.as<op::Map>())
      count += map->function == ScalarOp::Erf ? 9 : isTranscendental(map->function) ? 4 : 1;
  }
  return count;
}

bool takesCopyEngine(const Problem& problem, const Factor& factor, bool alongDepth, bool isRight) {
  const std::optional<DType> type = tensorCoreType(problem, problem.anchor().inputs);
  if (!type || !problem.target().hasCopyEngine) return false;
  const TilePlan plan{.engine = kWarpgroup, .columns = kWarpgroupRows, .depth = 128, .factorType = *type};
  const TileLayout layout = isRight ? plan.rightLayout(alongDepth) : plan.layoutFor(kWarpgroupRows, alongDepth);
  return Feeder::routeFor(factor, layout, Feeder::kCopyEngine).method == Feeder::kCopyEngine;
}

ProductShape shapeOf(const Problem& problem, const MatrixProduct& product, const Factor& lhs, const Factor& rhs) {
  const bool isForThreads = problem.target().storesVectorsWhole;
  const bool lhsAlongDepth = lhs.prefersDepth(isForThreads ? 4 : 8);
  const bool rhsAlongDepth = product.hasPlainWeights() ? tensorCoreType(problem, product.node->inputs).has_value()
                                                       : rhs.prefersDepth(isForThreads ? 4 : 8);
  return {.batch = product.batch.extent(),
          .rows = lhs.extent(),
          .columns = rhs.extent(),
          .depth = lhs.depth(),
          .lhsAlongDepth = lhsAlongDepth,
          .rhsAlongDepth = rhsAlongDepth,
          .lhsIsGathered = !lhs.runs(true, 4) && !lhs.runs(false, 4),
          .takesCopyEngine = !product.selector && takesCopyEngine(problem, lhs, lhsAlongDepth, false) &&
                             (product.hasPlainWeights() || takesCopyEngine(problem, rhs, rhsAlongDepth, true)),
          .epilogueInstructions = epilogueInstructionsOf(problem)};
}

/// For float32: the columns of a panel, or 0 for those of a tile. Variants with other tiles can share any but that.
int64_t choosePanelWidth(Decider& decider, const MatrixProduct& product) {
  if (!product.hasPlainWeights() || tensorCoreType(decider, product.node->inputs)) return 0;
  // A GPU with tensor cores may split the factors in one module and not in another.
  const bool hasOneTile = product.rows.extent().isConstant() && !decider.target().multipliesInWarps;
  return decider.choose(kPanelOption, hasOneTile ? 0 : 32, {0, 16, 32, 64});
}

/// A panel holds the lines of one tile, or of one slab of it, unless it is given a width.
Factor::Panels packWeights(Decider& decider, const MatrixProduct& product, const TileLayout& tile, int64_t width) {
  Packing packing = tile.alongDepth
                        ? product.panelsOfWeights(product.columns, product.sum(), tile.lineLength())
                        : product.panelsOfWeights(product.sum(), product.columns, width > 0 ? width : tile.extent);
  packing.element = packedTypeOf(decider);
  decider.pack({packing});
  return {packing, tile.alongDepth};
}

Feeder::Method chooseBestMethod(Decider& decider, const TilePlan& plan) {
  if (!decider.target().copiesAsynchronously || plan.splits()) return Feeder::kThroughRegisters;
  if (plan.crews > 0) return Feeder::kCopyEngine;
  const bool mayUseEngine = decider.target().hasCopyEngine && plan.engine == kWarpgroup;
  return mayUseEngine && decider.chooseWhether("copy engine", true) ? Feeder::kCopyEngine : Feeder::kAsync;
}

int64_t chooseVisitsAhead(Decider& decider, const TilePlan& plan) {
  // Beside the sums, and what the visit at hand takes.
  constexpr int64_t kSpareRegisters = 190;
  const int64_t height = plan.rows / plan.engineRows;
  Values factors;
  for (const Value input : decider.anchor().inputs) {
    if (const auto stored = traceToMemory(decider, input, anyIndex(input.shape()), 1)) factors.push_back(stored->value);
  }
  int64_t each = 1;
  for (const Reads::Load& load : decider.reads().loads) {
    if (contains(factors, load.value) || splatOf(load.value)) continue;
    const int64_t vector = 2 * static_cast<int64_t>(byteSize(decider.fused().storedType(load.value)));
    each += load.value.as<op::Constant>() ? vector : vector * height / 32;
  }
  const int64_t fitting = ((kSpareRegisters - (height * plan.columns / kWarpgroupThreads)) / each) - 1;
  return decider.choose("loads ahead", std::clamp<int64_t>(fitting, 0, 4), {0, 1, 2, 3, 4});
}

/// Neighbouring work-groups share their tile of the larger factor, which then comes from memory only once.
void arrangeWorkGroups(const Decider& decider, ContractionDesign& design) {
  constexpr int64_t kMostResidentThreads = 512;
  const ProductShape& shape = design.shape;
  const TilePlan& plan = design.plan;
  const Expr rowBlocks = ceilDiv(shape.rows, plan.rows);
  const Expr columnBlocks = ceilDiv(shape.columns, plan.columns);
  design.rowsFastest = decider.sizes().of(shape.rows) < decider.sizes().of(shape.columns);
  design.counts =
      design.rowsFastest ? Shape{shape.batch, columnBlocks, rowBlocks} : Shape{shape.batch, rowBlocks, columnBlocks};
  design.residents = std::min(residentsOf(plan, shape, decider.target()), kMostResidentThreads / plan.threads());
  // Threads need every register that they can get, to hold the next tile while they multiply.
  if (plan.engine == kThread) {
    design.residents = std::clamp<int64_t>(
        divideUp(decider.sizes().of(product(design.counts)), decider.target().multiprocessors), 1, design.residents);
  }
}

}  // namespace

Factor ContractionDesign::leftFactor(const Problem& problem, Expr batch) const {
  const Factor factor(problem, product.node->inputs[0], product.rows.extent(), product.sum().extent(),
                      [this, origin = product.batch.at(batch), sum = product.sum()](Expr row, Expr k) {
                        return product.lhsIndex(origin + product.rows.at(row) + sum.at(k));
                      });
  return windows ? factor.withWindows(*windows) : factor;
}

Factor ContractionDesign::rightFactor(const Problem& problem, Expr batch, Expr matrix) const {
  Factor factor(problem, product.node->inputs[1], product.columns.extent(), product.sum().extent(),
                [this, origin = product.batch.at(batch), sum = product.sum()](Expr column, Expr k) {
                  return product.rhsIndex(origin + product.columns.at(column) + sum.at(k));
                });
  if (!panels) return factor;
  const Factor packed = factor.packedAs(*panels, matrix);
  return plan.ordersColumns ? packed.inOrderOfSums(plan.columns) : packed;
}

ContractionDesign decideContraction(Decider& decider) {
  ContractionDesign design{MatrixProduct(decider)};
  const MatrixProduct& product = design.product;
  const Expr anyBatch = Expr::index(Factor::kOwnIndices, product.batch.extent());
  if (decider.target().hasCopyEngine && tensorCoreType(decider, product.node->inputs) &&
      !design.leftFactor(decider, anyBatch).strided(true))
    design.windows = windowsOf(decider, product);
  if (design.windows && !decider.chooseWhether("unfold", true)) design.windows.reset();
  const Factor lhs = design.leftFactor(decider, anyBatch);
  design.shape = shapeOf(decider, product, lhs, design.rightFactor(decider, anyBatch, anyBatch));
  const int64_t panelWidth = choosePanelWidth(decider, product);
  TilePlan& plan = design.plan = chooseTilePlan(decider, design.shape);
  plan.ordersColumns = plan.crews > 0 && product.hasPlainWeights() && mod(design.shape.columns, kColumnsOfQuad) == 0;

  const TileLayout right = plan.rightLayout(design.shape.rhsAlongDepth);
  if (product.hasPlainWeights()) design.panels = packWeights(decider, product, right, panelWidth);
  const Feeder::Method most = chooseBestMethod(decider, plan);
  design.left = Feeder::routeFor(lhs, plan.layoutFor(plan.rows, design.shape.lhsAlongDepth), most);
  design.right = Feeder::routeFor(design.rightFactor(decider, anyBatch, anyBatch), right, most);
  if (plan.crews > 0) design.visitsAhead = chooseVisitsAhead(decider, plan);
  arrangeWorkGroups(decider, design);
  decider.estimate(estimateOf(decider.target(), plan, design.shape));
  return design;
}

}  // namespace ingot::kernel::gpu
