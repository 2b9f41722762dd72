// The product of a vector and a matrix, as in a decoder's step. A team of threads splits the sum for a few columns, and
// the weights go straight to registers: where they fit there, before the launch that writes the vector has finished.
// A few rows each get work-groups of their own, which find the weights in the cache.
#include "codegen/gpu/one_row.hpp"

#include "codegen/gpu/costs.hpp"
#include "codegen/gpu/statistics.hpp"
#include "codegen/gpu/tile_plan.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kVectorBytes = 16;
/// How many vectors of weights a thread has on their way at once.
constexpr int64_t kMostInFlight = 24;

/// With a selector, those of the whole batch.
Expr rowsOf(const MatrixProduct& product) { return product.batch.extent() * product.rows.extent(); }

void chooseWeights(Decider& decider, OneRowDesign& design) {
  const MatrixProduct& product = design.product;
  const DType type = packedTypeOf(decider);
  const auto size = static_cast<int64_t>(byteSize(type));
  design.lanes = static_cast<int>(kVectorBytes / size);
  if (product.hasPlainWeights()) {
    // These are the panels that tensor cores take, so the variants of a decoder share their weights.
    design.panels = {product.panelsOfWeights(product.columns, product.sum(), TileLayout::kLineBytes / size)};
    design.panels->packing.element = type;
    decider.pack({design.panels->packing});
  } else if (product.weights && (product.weights->isEncoded || product.selector)) {
    // A word of 4-bit codes.
    design.lanes = 8;
  }
  design.loadsEarly = product.weights && !product.selector && (product.weights->isPlain || product.weights->isEncoded);
}

void chooseTeams(Decider& decider, OneRowDesign& design) {
  const int64_t vectors = divideUp(design.product.sum().extent().value(), design.lanes);
  const auto length = static_cast<double>(vectors);
  const Target& target = decider.target();
  // Each column and each statistic takes its rounds through scratch memory.
  const int64_t most = std::min(mostThreads(target), isCramped(target) ? int64_t{128} : INT64_MAX);
  // A warp sums without a barrier, so only a long sum gets a larger team.
  const int64_t team =
      vectors > 4 * kWarp ? powerOfTwoWithin(length / 3, most) : powerOfTwoWithin(std::max(length / 2, 8.0), kWarp);
  design.team.size = decider.choose("team", team, allowedThreads(target, {8, 16, 32, 64, 128, 256}, most));
  // A thread's columns share its part of the vector, as long as threads enough remain to fill the GPU.
  const int64_t steps = divideUp(vectors, design.team.size);
  const int64_t spare = decider.sizes().of(rowsOf(design.product) * design.product.columns.extent()) *
                        design.team.size / busyThreads(decider.target());
  design.columns = decider.choose(
      "columns", powerOfTwoWithin(static_cast<double>(std::min(spare, kMostInFlight / steps)), 8), {1, 2, 4, 8});
  design.turns = divideUp(steps, kMostInFlight / design.columns);
  design.unrolled = divideUp(steps, design.turns);
  design.threads = std::max(design.team.size, decider.choose("threads", std::min<int64_t>(128, most),
                                                             allowedThreads(target, {64, 128, 256}, most)));
}

/// Tiles take longer to start, but pass over the weights only once.
bool choosesRowByRow(Decider& decider, const MatrixProduct& product) {
  constexpr double kMostRows = 32;
  constexpr double kMostProducts = 4 << 20;
  if (product.selector)
    return product.weights && product.rows.extent() == 1 && product.sumType() == DType::F32 &&
           !contains(product.domain, Expr(0));
  const std::optional<DType> tensorCores = tensorCoreType(decider, product.node->inputs);
  // Only tensor cores take the same panels.
  if (!tensorCores || !product.hasPlainWeights() || product.batch.extent() != 1 || contains(product.domain, Expr(0)) ||
      product.node->as<op::Contract>()->halfSumSteps != 0) {
    return false;
  }
  const double rows = decider.sizes().countOf({product.rows.extent()});
  const bool isSmall = rows <= kMostRows && decider.sizes().countOf(product.domain) <= kMostProducts;
  return decider.chooseWhether("by rows", rows <= 1 || isSmall);
}

Factor matrixOf(const Problem& problem, const OneRowDesign& design, const Point& origin, Expr number) {
  const MatrixProduct& product = design.product;
  const Factor matrix(problem, product.node->inputs[1], product.columns.extent(), product.sum().extent(),
                      [&product, origin, sum = product.sum()](Expr column, Expr k) {
                        return product.rhsIndex(origin + product.columns.at(column) + sum.at(k));
                      });
  return design.panels ? matrix.packedAs(*design.panels, number) : matrix;
}

class OneRow {
 public:
  OneRow(GpuContext& context, const OneRowDesign& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        design_(design),
        product_(design.product),
        sum_(product_.sum()) {}

  void write() {
    indexer_.useLanes(design_.lanes);
    const Expr batch = launch();
    // An earlier launch chooses such weights.
    if (product_.selector) context_.awaitInputs();
    matrix_.emplace(context_,
                    matrixOf(context_, design_, product_.batch.at(batch), product_.matrixAt(context_, batch)));
    if (!product_.selector) {
      loadConstants();
      context_.awaitInputs();
    }

    Elements elements(context_, ownColumn());
    defineStatistics(context_, elements, design_.team, design_.unrolled);
    const Vals sums = mapped(counting(design_.columns), [&](size_t) { return variableOf(zero()); });
    indexer_.loop(design_.turns, [&](Expr turn) { addProducts(elements, turn, sums); });
    Val own = total(sums[0], std::plus<>());
    for (int64_t k = 1; k < design_.columns; ++k)
      own = select(indexer_.boolean(equal(member_, k)), total(sums[k], std::plus<>()), own);
    elements.define(product_.node->result(), own);
    elements.storeAll();
  }

 private:
  /// Gives the position in the batch.
  Expr launch() {
    const int64_t teams = design_.threads / design_.team.size;
    const Index place = context_.workGroups(
        {ceilDiv(product_.columns.extent(), teams * design_.columns), rowsOf(product_)}, design_.threads);
    const Index row = unflatten(place[1], {product_.batch.extent(), product_.rows.extent()});
    row_ = product_.batch.at(row[0]) + product_.rows.at(row[1]);
    first_ = (place[0] * teams + floorDiv(context_.thread(), design_.team.size)) * design_.columns;
    member_ = mod(context_.thread(), design_.team.size);
    return row[0];
  }

  Point ownColumn() const {
    return row_ + product_.columns.at(first_ + member_, both(less(member_, design_.columns),
                                                             less(first_ + member_, product_.columns.extent())));
  }

  Val zero() { return writer_.constant({product_.sumType(), 0}); }
  Val widened(Val factor) const { return apply(ScalarOp::Cast, {factor}, product_.sumType()); }
  Val variableOf(Val initial) { return writer_.variable(splat(initial, design_.lanes)); }
  Run runAt(Expr step, Expr extent) {
    return context_.runFrom((step * design_.team.size + member_) * design_.lanes, extent);
  }
  Val total(Val variable, const std::function<Val(Val, Val)>& combine) {
    return context_.combineAcross(design_.team, reduceLanes(writer_.get(variable), combine), combine);
  }
  Val valueIn(Elements& elements, Value value, const Index& index, const Run& run, Val otherwise) {
    const Val element = elements.at(value, index, run.active);
    return run.active == 1 ? element : select(indexer_.boolean(run.active), element, otherwise);
  }

  Val factorAt(Elements& elements, Expr step) {
    const Run run = runAt(step, sum_.extent());
    const Value vector = product_.node->inputs[0];
    return widened(valueIn(elements, vector, product_.lhsIndex(row_ + sum_.at(run.position)), run,
                           writer_.constant({vector.dtype(), 0})));
  }

  Val weightsAt(Expr step, int64_t column) {
    const Run run = runAt(step, matrix_->factor().depth());
    // Spare teams repeat the last column, so that they reach every barrier.
    const Expr count = product_.columns.extent();
    return matrix_->at(indexer_.bind(indexer_.integer(min(first_ + column, count - 1)), count), run.position,
                       run.active);
  }

  void loadConstants() {
    Elements rehearsal = Elements::rehearsal(context_, ownColumn(), Loadable::Constants);
    for (int64_t step = 0; step < design_.unrolled && design_.turns == 1; ++step) {
      for (int64_t k = 0; k < design_.columns && design_.loadsEarly; ++k) weightsAt(step, k);
      factorAt(rehearsal, step);
    }
    rehearsal.computeAll();
  }

  void addProducts(Elements& elements, Expr turn, const Vals& sums) {
    for (int64_t step = 0; step < design_.unrolled; ++step) {
      const Val factor = factorAt(elements, turn * design_.unrolled + step);
      for (int64_t k = 0; k < design_.columns; ++k) {
        const Val weights = widened(weightsAt(turn * design_.unrolled + step, k));
        writer_.set(sums[k], writer_.get(sums[k]) + (factor * weights));
      }
    }
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  const OneRowDesign& design_;
  const MatrixProduct& product_;
  Dimension sum_;

  std::optional<FactorReader> matrix_;
  Point row_;
  Expr first_;
  Expr member_;
};

}  // namespace

std::optional<OneRowDesign> decideOneRow(Decider& decider) {
  OneRowDesign design{MatrixProduct(decider)};
  if (!decider.group().isVectorProduct && !choosesRowByRow(decider, design.product)) return std::nullopt;
  chooseWeights(decider, design);
  chooseTeams(decider, design);
  const MatrixProduct& product = design.product;
  const int64_t teams = divideUp(product.columns.extent().value(), design.columns);
  const bool hasCodes = product.weights && product.weights->isEncoded && !product.weights->isPlain;
  const int64_t weightBits = hasCodes ? product.weights->codeBits : 8 * kVectorBytes / design.lanes;
  const Expr rows = rowsOf(product);
  decider.estimate(streamingEstimate(
      decider.target(), {rows, teams * design.team.size}, design.turns + std::ssize(decider.group().statistics) + 1,
      {rows, product.columns.extent(), ceilDiv(product.sum().extent() * weightBits, 8)}));
  return design;
}

void write(GpuContext& context, const OneRowDesign& design) { OneRow(context, design).write(); }

}  // namespace ingot::kernel::gpu
