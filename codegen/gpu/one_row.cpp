// The product of a vector and a matrix, as in a decoder's step. A team of threads splits the sum for a few columns, and
// the weights go straight to registers: where they fit there, before the launch that writes the vector has finished.
#include "codegen/gpu/factor.hpp"
#include "codegen/gpu/generators.hpp"
#include "codegen/gpu/tile_plan.hpp"
#include "codegen/ir/math.hpp"
#include "codegen/matrix_product.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kVectorBytes = 16;
constexpr int64_t kLineBytes = 128;
/// How many vectors of weights a thread has on their way at once.
constexpr int64_t kMostInFlight = 24;

class OneRow {
 public:
  explicit OneRow(GpuContext& context)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        product_(context),
        sum_(product_.sum()),
        depth_(sum_.extent().value()),
        matrix_(context, product_.node.inputs[1], product_.columns.extent(), depth_,
                [this](Expr column, Expr k) { return product_.rhsIndex(product_.columns.at(column) + sum_.at(k)); }) {
    // These are the panels that tensor cores take, so the variants of a decoder share their weights.
    const DType type = packedTypeOf(context, product_.node);
    const auto size = static_cast<int64_t>(byteSize(type));
    lanes_ = static_cast<int>(kVectorBytes / size);
    if (std::optional<Packing> packing = product_.packedRhs(product_.columns, sum_, kLineBytes / size)) {
      packing->element = type;
      matrix_.usePacking(*packing, 0, true);
    } else if (isEncoded(product_.node.inputs[1])) {
      // A word of 4-bit codes.
      lanes_ = 8;
    }
  }

  void write() {
    indexer_.useLanes(lanes_);
    launch();
    loadConstants();
    context_.awaitInputs();

    Elements elements(context_, ownColumn());
    for (const Value statistic : context_.group().statistics) elements.define(statistic, reduce(elements, statistic));
    const Vals sums = mapped(counting(columns_), [&](size_t) { return variableOf(zero()); });
    indexer_.loop(turns_, [&](Expr turn) { addProducts(elements, turn, sums); });
    Val own = total(sums[0], std::plus<>());
    for (int64_t k = 1; k < columns_; ++k)
      own = select(indexer_.boolean(equal(member_, k)), total(sums[k], std::plus<>()), own);
    elements.define(product_.node.result(), own);
    elements.storeAll();
  }

 private:
  void launch() {
    const int64_t vectors = divideUp(depth_, lanes_);
    const auto length = static_cast<double>(vectors);
    // A warp sums without a barrier, so only a long sum gets a larger team.
    const int64_t team =
        vectors > 4 * kWarp ? powerOfTwoWithin(length / 3, 256) : powerOfTwoWithin(std::max(length / 2, 8.0), kWarp);
    team_.size = context_.choose("team", team, {8, 16, 32, 64, 128, 256});
    // A thread's columns share its part of the vector, as long as threads enough remain to fill the GPU.
    const int64_t steps = divideUp(vectors, team_.size);
    const int64_t spare = product_.columns.extent().value() * team_.size / (context_.gpu().multiprocessors * 256);
    columns_ = context_.choose(
        "columns", powerOfTwoWithin(static_cast<double>(std::min(spare, kMostInFlight / steps)), 8), {1, 2, 4, 8});
    turns_ = divideUp(steps, kMostInFlight / columns_);
    unrolled_ = divideUp(steps, turns_);
    const int64_t threads = std::max(team_.size, context_.choose("threads", 128, {64, 128, 256}));
    const int64_t teams = threads / team_.size;
    const Expr block = context_.workGroups({ceilDiv(product_.columns.extent(), teams * columns_)}, threads)[0];
    first_ = (block * teams + floorDiv(context_.thread(), team_.size)) * columns_;
    member_ = mod(context_.thread(), team_.size);
  }

  Point ownColumn() const {
    return product_.columns.at(first_ + member_,
                               both(less(member_, columns_), less(first_ + member_, product_.columns.extent())));
  }

  Val zero() { return writer_.constant({product_.node.types[0].dtype, 0}); }
  Val widened(Val factor) const { return apply(ScalarOp::Cast, {factor}, product_.node.types[0].dtype); }
  Val variableOf(Val initial) { return writer_.variable(splat(initial, lanes_)); }
  Run runAt(Expr step, Expr extent) { return context_.runFrom((step * team_.size + member_) * lanes_, extent); }
  Val total(Val variable, const std::function<Val(Val, Val)>& combine) {
    return context_.combineAcross(team_, reduceLanes(writer_.get(variable), combine), combine);
  }
  Val valueIn(Elements& elements, Value value, const Index& index, const Run& run, Val otherwise) {
    const Val element = elements.at(value, index, run.active);
    return run.active == 1 ? element : select(indexer_.boolean(run.active), element, otherwise);
  }

  Val reduce(Elements& elements, Value statistic) {
    const ScalarOp function = statistic.as<op::Reduce>()->combine;
    const auto combine = [&](Val a, Val b) { return apply(function, a, b); };
    const Value row = statistic.input(0);
    const Expr length = product(row.shape());
    const Val identity = writer_.constant(identityOf(function, DType::F32));
    const Val partial = variableOf(identity);
    indexer_.loop(ceilDiv(length, unrolled_ * team_.size * lanes_), [&](Expr turn) {
      for (int64_t step = 0; step < unrolled_; ++step) {
        const Run run = runAt(turn * unrolled_ + step, length);
        const Val element = valueIn(elements, row, unflatten(run.position, row.shape()), run, identity);
        writer_.set(partial, combine(writer_.get(partial), element));
      }
    });
    return total(partial, combine);
  }

  Val factorAt(Elements& elements, Expr step) {
    const Run run = runAt(step, depth_);
    const Value vector = product_.node.inputs[0];
    return widened(valueIn(elements, vector, product_.lhsIndex(sum_.at(run.position)), run,
                           writer_.constant({vector.dtype(), 0})));
  }

  Val weightsAt(Expr step, int64_t column) {
    const Run run = runAt(step, matrix_.depth());
    // Spare teams repeat the last column, so that they reach every barrier.
    const Expr count = product_.columns.extent();
    return matrix_.at(indexer_.bind(indexer_.integer(min(first_ + column, count - 1)), count), run.position,
                      run.active);
  }

  void loadConstants() {
    const bool isConstant = matrix_.isPacked() || isEncoded(product_.node.inputs[1]);
    Elements rehearsal = Elements::rehearsal(context_, ownColumn());
    for (int64_t step = 0; step < unrolled_ && turns_ == 1; ++step) {
      for (int64_t k = 0; k < columns_ && isConstant; ++k) weightsAt(step, k);
      factorAt(rehearsal, step);
    }
    rehearsal.define(product_.node.result(), zero());
    rehearsal.computeAll();
  }

  void addProducts(Elements& elements, Expr turn, const Vals& sums) {
    for (int64_t step = 0; step < unrolled_; ++step) {
      const Val factor = factorAt(elements, turn * unrolled_ + step);
      for (int64_t k = 0; k < columns_; ++k) {
        const Val weights = widened(weightsAt(turn * unrolled_ + step, k));
        writer_.set(sums[k], writer_.get(sums[k]) + (factor * weights));
      }
    }
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  MatrixProduct product_;
  Dimension sum_;
  int64_t depth_;
  Factor matrix_;
  int lanes_ = 1;

  Team team_;
  int64_t columns_ = 1;
  int64_t turns_ = 1;
  int64_t unrolled_ = 1;
  Expr first_;
  Expr member_;
};

}  // namespace

void writeOneRow(GpuContext& context) { OneRow(context).write(); }

}  // namespace ingot::kernel::gpu
