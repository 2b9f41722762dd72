// Pointwise groups and reductions. Neighbouring threads take neighbouring vectors of the innermost dimension.
//
// Where that dimension is reduced, as in a softmax, a team of threads shares each *row*, and keeps it in registers from
// one reduction to the next if it is short enough. Otherwise each lane is a *column* with a sum of its own, as in
// pooling and depthwise convolution, and a thread takes a few neighbouring windows, which share their loads.
#include "codegen/gpu/loops.hpp"

#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

class Loops {
 public:
  Loops(GpuContext& context, const LoopsDesign& design)
      : context_(context), design_(design), group_(context.group()), indexer_(context.indexer()) {}

  void write() {
    indexer_.useLanes(design_.lanes);
    const int64_t lanes = design_.alongRows ? 1 : context_.lanes();
    const Index item = claim();

    Point origin = design_.vectorised.at(item.back() * lanes + (design_.alongRows ? 0 : indexer_.lane()));
    for (size_t k = 0; k < design_.kept.size(); ++k) origin = origin + design_.kept[k].at(item[k]);
    Expr first = item[design_.kept.size()] * design_.windows;
    // The last tile moves back to end with the row, and repeats a few of its neighbour's results. A row of a free
    // length may be too short for that.
    const Expr length = design_.tiled.extent();
    if (const Expr last = length - design_.windows; last.isConstant() && mod(last, design_.windows) != 0) {
      first = indexer_.bind(indexer_.integer(min(first, last)), last + 1);
    }
    for (int64_t k = 0; k < design_.windows; ++k) {
      const Expr exists = k == 0 || length.isConstant() ? 1 : less(first + k, length);
      rows_.emplace_back(context_, origin + design_.tiled.at(first + k, exists));
    }

    for (const Anchor& anchor : group_.anchors) reduce(anchor);
    indexer_.when(isReal_, [&] { storeAll(); });
  }

 private:
  /// One point for each of the thread's rows.
  struct Step {
    Expr active;
    std::vector<Elements> points;
  };
  using Steps = std::vector<Step>;

  /// Launches the teams, and returns the position of this thread's.
  Index claim() {
    const Shape& counts = design_.counts;
    const int64_t teams = design_.threads / design_.team.size;
    const Expr count = product(counts);
    const Expr first = context_.workGroups({ceilDiv(count, teams)}, design_.threads, design_.residents)[0] * teams;
    const Expr thread = context_.thread();
    member_ = mod(floorDiv(thread, design_.team.stride), design_.team.size);
    const Expr item = first + (design_.alongRows ? floorDiv(thread, design_.team.size) : mod(thread, teams));
    // Spare threads repeat the last item, so that they reach every barrier without masks.
    isReal_ = less(item, count);
    const Index position = context_.unravel(indexer_.bind(indexer_.integer(min(item, count - 1)), count), counts);
    context_.awaitInputs();
    return position;
  }

  Steps stepsOf(Expr turn) {
    return mapped(counting(design_.unrolled), [&](size_t k) {
      const Expr number = (turn * design_.unrolled + static_cast<int64_t>(k)) * design_.team.size + member_;
      const Run run = design_.alongRows ? context_.runFrom(number * context_.lanes(), design_.sum.extent())
                                        : Run{number, less(number, design_.sum.extent())};
      return Step{run.active, mapped(rows_, [&](const Elements& row) {
                    return row.within(design_.sum.at(run.position, run.active));
                  })};
    });
  }

  void forSteps(const std::function<void(Steps&)>& body) {
    if (design_.turns == 1) {
      if (remembered_.empty()) remembered_ = stepsOf(0);
      return body(remembered_);
    }
    indexer_.loop(design_.turns, [&](Expr turn) {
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
      const Val total =
          context_.combineAcross(design_.team, design_.alongRows ? reduceLanes(own, combined) : own, combined);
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
  const LoopsDesign& design_;
  const Group& group_;
  Indexer& indexer_;

  Expr member_;
  Expr isReal_;
  std::vector<Elements> rows_;
  /// The thread's steps, if there is no loop over them. They keep what earlier reductions computed.
  Steps remembered_;
};

}  // namespace

void write(GpuContext& context, const LoopsDesign& design) { Loops(context, design).write(); }

}  // namespace ingot::kernel::gpu
