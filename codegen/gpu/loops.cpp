// Pointwise groups and reductions. Neighbouring threads take neighbouring vectors of the innermost dimension.
//
// Where that dimension is reduced, as in a softmax, a team of threads shares each *row*, and keeps it in registers from
// one reduction to the next if it is short enough. Otherwise each lane is a *column* with a sum of its own, as in
// pooling and depthwise convolution, and a thread takes a few neighbouring windows, which share their loads.
#include "codegen/dimensions.hpp"
#include "codegen/gpu/generators.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kMostThreads = 256;
constexpr int64_t kWidestWindow = 7;

/// The powers of two up to `most`.
std::vector<int64_t> powersOfTwo(int64_t most) {
  std::vector<int64_t> powers = {1};
  while (powers.back() * 2 <= most) powers.push_back(powers.back() * 2);
  return powers;
}

class Loops {
 public:
  explicit Loops(GpuContext& context)
      : context_(context),
        group_(context.group()),
        indexer_(context.indexer()),
        addressing_(addressingOf(context)),
        sum_(group_.domain, filtered(group_.loopOrder, [&](size_t axis) { return contains(group_.reduced, axis); })),
        kept_(coalesce(group_.domain,
                       filtered(group_.loopOrder, [&](size_t axis) { return !contains(group_.reduced, axis); }),
                       addressing_)),
        reduced_(coalesce(group_.domain, sum_.axes(), addressing_)),
        alongRows_(!reduced_.empty() && (kept_.empty() || context.choose("along rows", prefersRows(), {0, 1}) != 0)),
        across_(takeKept(!alongRows_)),
        tiled_(takeKept(!alongRows_ && !reduced_.empty())),
        results_(typicalCount(picked(group_.domain, otherAxes(group_.domain.size(), group_.reduced)))),
        // Enough to give every scheduler a few warps.
        busyThreads_(static_cast<double>(context.gpu().multiprocessors) * 256) {}

  std::string write() {
    chooseLanes();
    chooseWindows();
    chooseTeam();
    chooseUnrolling();
    const int64_t lanes = alongRows_ ? 1 : context_.lanes();
    const Shape outer = mapped(kept_, [](const Dimension& dimension) { return dimension.extent(); });
    const Index item =
        claim(concatenated(outer, {ceilDiv(tiled_.extent(), windows_), floorDiv(across_.extent(), lanes)}));

    Point origin = across_.at(item.back() * lanes + (alongRows_ ? 0 : indexer_.lane()));
    for (size_t k = 0; k < kept_.size(); ++k) origin = origin + kept_[k].at(item[k]);
    Expr first = item[kept_.size()] * windows_;
    // The last tile moves back to end with the row, and repeats a few of its neighbour's results.
    if (const Expr last = tiled_.extent() - windows_; mod(last, windows_) != 0) {
      first = indexer_.bind(indexer_.integer(min(first, last)), last + 1);
    }
    for (int64_t k = 0; k < windows_; ++k) rows_.emplace_back(context_, origin + tiled_.at(first + k));

    for (const Anchor& anchor : group_.anchors) reduce(anchor);
    indexer_.when(isReal_, [&] { storeAll(); });
    return group_.anchors.empty() ? "pointwise" : alongRows_ ? "rows" : "columns";
  }

 private:
  /// One point for each of the thread's rows.
  struct Step {
    Expr active;
    std::vector<Elements> points;
  };
  using Steps = std::vector<Step>;

  Dimension takeKept(bool wanted) {
    if (!wanted || kept_.empty()) return {group_.domain, {}};
    Dimension last = kept_.back();
    kept_.pop_back();
    return last;
  }

  bool prefersRows() const {
    const auto depthOf = [&](const Dimension& last) { return positionOf(group_.loopOrder, last.axes().back()); };
    return depthOf(reduced_.back()) > depthOf(kept_.back()) && typicalValue(reduced_.back().extent()) > kWidestWindow;
  }

  void chooseLanes() {
    const Dimension& inner = alongRows_ ? reduced_.back() : across_;
    size_t narrowest = 4;
    for (const Reads::Load& load : context_.reads().loads) {
      narrowest = std::min(narrowest, byteSize(context_.fused().storedType(load.value)));
    }
    const auto legal =
        filtered(powersOfTwo(narrowest < 4 ? 8 : 4), [&](int64_t n) { return mod(inner.extent(), n) == 0; });
    const bool contiguous = std::ranges::any_of(addressing_, [&](Expr a) { return inner.strideIn(a) == Expr(1); });
    // Gains and weights are float32, and a window wants its registers for neighbours and for loads in flight.
    const int64_t wanted = reduced_.empty() ? 8 : alongRows_ || results_ > 256 * busyThreads_ ? 4 : 2;
    const int64_t preferred = contiguous ? std::min(wanted, legal.back()) : 1;
    indexer_.useLanes(static_cast<int>(context_.choose("lanes", preferred, legal)));
  }

  void chooseWindows() {
    const Expr count = tiled_.extent();
    if (!count.isConstant() || count.value() <= 1) return;
    const auto overlap = [&](Expr a) {
      return tiled_.strideIn(a) != Expr(0) && tiled_.strideIn(a) == reduced_.back().strideIn(a);
    };
    // A few long threads take longer than many short ones.
    const double spare = results_ / context_.lanes() / busyThreads_ * typicalCount({reduced_.back().extent()}) / 3;
    const auto most = std::ranges::any_of(addressing_, overlap) ? static_cast<int64_t>(std::clamp(spare, 1.0, 7.0)) : 1;
    const auto legal = filtered<int64_t>({1, 2, 3, 4, 7}, [&](int64_t n) { return n <= count.value(); });
    windows_ = context_.choose("windows", divideUp(count.value(), divideUp(count.value(), most)), legal);
  }

  void chooseTeam() {
    if (reduced_.empty()) return;
    const double items = results_ / static_cast<double>(alongRows_ ? 1 : context_.lanes() * windows_);
    const double steps = typicalCount({sum_.extent()}) / (alongRows_ ? context_.lanes() : 1);
    // A row's team reads it in a few coalesced steps. A column's only makes up for a lack of columns.
    const double wanted = alongRows_
                              ? std::max({steps / 3, std::min(steps, 4.0), std::min(steps * 1.5, busyThreads_ / items)})
                              : std::min(steps / 6, busyThreads_ / items / 4);
    // Each reduction may take two rounds through scratch memory, with a vector of the widest type for each thread.
    const int64_t boardBytes =
        std::ssize(group_.anchors) * windows_ * 2 * kMostThreads * 8 * (alongRows_ ? 1 : context_.lanes());
    const int64_t most = boardBytes <= context_.gpu().scratchBytes ? (alongRows_ ? kMostThreads : 16) : 1;
    team_.size = context_.choose("team", powerOfTwoWithin(wanted, most), powersOfTwo(most));
  }

  void chooseUnrolling() {
    const int64_t width = team_.size * (alongRows_ ? context_.lanes() : 1);
    const Expr steps = ceilDiv(sum_.extent(), width);
    const bool window = !alongRows_ && team_.size == 1 && !reduced_.empty();
    const Expr taps = window ? reduced_.back().extent() : 0;
    if (steps.isConstant() && steps.value() * windows_ * context_.lanes() <= (window ? 700 : 64)) {
      unrolled_ = std::max<int64_t>(steps.value(), 1);
    } else {
      unrolled_ = taps.isConstant() && Interval{1, kWidestWindow}.contains(taps.value()) ? taps.value() : 4;
    }
    turns_ = ceilDiv(steps, unrolled_);
  }

  /// Launches a team for each position in `counts`, and returns this thread's.
  Index claim(const Shape& counts) {
    const double wanted = typicalCount(counts) * static_cast<double>(team_.size);
    const int64_t threads =
        std::max<int64_t>(team_.size, context_.choose("threads", wanted < 2 * busyThreads_ ? 64 : 128, {64, 128, 256}));
    const int64_t teams = threads / team_.size;
    // A launch that cannot fill the GPU may spend many registers, to have all its loads in flight.
    const int64_t residents = std::max<int64_t>(powerOfTwoWithin(256 * wanted / busyThreads_, 512) / threads, 1);
    const Expr count = product(counts);
    const Expr first = context_.workGroups({ceilDiv(count, teams)}, threads, residents)[0] * teams;
    const Expr thread = context_.thread();
    team_.stride = alongRows_ ? 1 : teams;
    member_ = mod(floorDiv(thread, team_.stride), team_.size);
    const Expr item = first + (alongRows_ ? floorDiv(thread, team_.size) : mod(thread, teams));
    // Spare threads repeat the last item, so that they reach every barrier without masks.
    isReal_ = less(item, count);
    const Index position = context_.unravel(indexer_.bind(indexer_.integer(min(item, count - 1)), count), counts);
    context_.awaitInputs();
    return position;
  }

  Steps stepsOf(Expr turn) {
    return mapped(counting(unrolled_), [&](size_t k) {
      const Expr number = (turn * unrolled_ + static_cast<int64_t>(k)) * team_.size + member_;
      const Run run = alongRows_ ? context_.runFrom(number * context_.lanes(), sum_.extent())
                                 : Run{number, less(number, sum_.extent())};
      return Step{run.active,
                  mapped(rows_, [&](const Elements& row) { return row.within(sum_.at(run.position, run.active)); })};
    });
  }

  void forSteps(const std::function<void(Steps&)>& body) {
    if (turns_ == 1) {
      if (remembered_.empty()) remembered_ = stepsOf(0);
      return body(remembered_);
    }
    indexer_.loop(turns_, [&](Expr turn) {
      Steps steps = stepsOf(turn);
      body(steps);
    });
  }

  void reduce(const Anchor& anchor) {
    Writer& writer = context_.writer();
    const Value result = anchor.node->result();
    const ScalarOp combine = anchor.node->as<op::Reduce>()->combine;
    const auto combined = [&](Val a, Val b) { return apply(combine, a, b); };
    const Val identity = writer.constant(identityOf(combine, result.dtype()));
    const Vals sums =
        mapped(rows_, [&](const Elements&) { return writer.variable(splat(identity, context_.lanes())); });
    forSteps([&](Steps& steps) {
      for (Step& step : steps) {
        for (size_t row = 0; row < rows_.size(); ++row) {
          Val element = step.points[row].operandOf(anchor);
          if (step.active != 1) element = select(indexer_.boolean(step.active), element, identity);
          writer.set(sums[row], combined(writer.get(sums[row]), element));
        }
      }
    });
    for (size_t row = 0; row < rows_.size(); ++row) {
      const Val own = writer.get(sums[row]);
      const Val total = context_.combineAcross(team_, alongRows_ ? reduceLanes(own, combined) : own, combined);
      rows_[row].define(result, total);
      for (Step& step : remembered_) step.points[row].define(result, total);
    }
  }

  void storeAll() {
    for (Elements& row : rows_) row.computeAll(true);
    indexer_.when(equal(member_, 0), [&] {
      for (Elements& row : rows_) row.storeAll(true);
    });
    if (std::ranges::all_of(group_.stores, [](const Store& store) { return store.placement.perRow; })) return;
    forSteps([&](Steps& steps) {
      for (const auto phase : {&Elements::computeAll, &Elements::storeAll}) {
        for (Step& step : steps) {
          for (Elements& point : step.points) (point.*phase)(false);
        }
      }
    });
  }

  GpuContext& context_;
  const Group& group_;
  Indexer& indexer_;
  Exprs addressing_;
  /// All the reduced axes as one.
  Dimension sum_;
  std::vector<Dimension> kept_;
  std::vector<Dimension> reduced_;
  bool alongRows_;
  /// The kept dimension that runs across a vector, and the one that a thread's windows lie along.
  Dimension across_;
  Dimension tiled_;
  double results_;
  double busyThreads_;

  int64_t windows_ = 1;
  Team team_;
  int64_t unrolled_ = 1;
  Expr turns_;
  Expr member_;
  Expr isReal_;
  std::vector<Elements> rows_;
  /// The thread's steps, if there is no loop over them. They keep what earlier reductions computed.
  Steps remembered_;
};

}  // namespace

std::string writeLoops(GpuContext& context) { return Loops(context).write(); }

}  // namespace ingot::kernel::gpu
