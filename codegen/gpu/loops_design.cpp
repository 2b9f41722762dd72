#include <cmath>

#include "codegen/gpu/costs.hpp"
#include "codegen/gpu/loops.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kWidestWindow = 7;

/// The powers of two up to `most`.
std::vector<int64_t> powersOfTwo(int64_t most) {
  std::vector<int64_t> powers = {1};
  while (powers.back() * 2 <= most) powers.push_back(powers.back() * 2);
  return powers;
}

class Designer {
 public:
  explicit Designer(Decider& decider)
      : decider_(decider),
        group_(decider.group()),
        sizes_(decider.sizes()),
        addressing_(addressingOf(decider)),
        results_(sizes_.countOf(picked(group_.domain, otherAxes(group_.domain.size(), group_.reduced)))),
        busyThreads_(static_cast<double>(busyThreads(decider.target()))),
        mostThreads_(mostThreads(decider.target())),
        design_{{group_.domain, axes(true)}, {group_.domain, {}}, {group_.domain, {}}},
        reduced_(coalesce(group_.domain, axes(true), addressing_)) {}

  LoopsDesign run() && {
    chooseDimensions();
    chooseLanes();
    chooseWindows();
    chooseTeam();
    chooseUnrolling();
    chooseWorkGroups();
    decider_.name(group_.anchors.empty() ? "pointwise" : design_.alongRows ? "rows" : "columns");
    decider_.estimate(estimate());
    return std::move(design_);
  }

 private:
  Axes axes(bool reduced) const {
    return filtered(group_.loopOrder, [&](size_t axis) { return contains(group_.reduced, axis) == reduced; });
  }
  /// The lanes of a vector, along the sum and along the kept axes.
  int64_t rowLanes() const { return design_.alongRows ? design_.lanes : 1; }
  int64_t columnLanes() const { return design_.alongRows ? 1 : design_.lanes; }
  double threadsInAll() const { return sizes_.countOf(design_.counts) * static_cast<double>(design_.team.size); }

  bool prefersRows() const {
    const auto depthOf = [&](const Dimension& last) { return positionOf(group_.loopOrder, last.axes().back()); };
    return depthOf(reduced_.back()) > depthOf(design_.kept.back()) &&
           sizes_.of(reduced_.back().extent()) > kWidestWindow;
  }

  void chooseDimensions() {
    std::vector<Dimension>& kept = design_.kept = coalesce(group_.domain, axes(false), addressing_);
    design_.alongRows = !reduced_.empty() && (kept.empty() || decider_.chooseWhether("along rows", prefersRows()));
    const auto takeLast = [&](Dimension& dimension) {
      if (design_.alongRows || kept.empty()) return;
      dimension = kept.back();
      kept.pop_back();
    };
    takeLast(design_.vectorised);
    if (!reduced_.empty()) takeLast(design_.tiled);
  }

  void chooseLanes() {
    const Dimension& inner = design_.alongRows ? reduced_.back() : design_.vectorised;
    size_t narrowest = 4;
    for (const Reads::Load& load : decider_.reads().loads) {
      narrowest = std::min(narrowest, byteSize(decider_.fused().storedType(load.value)));
    }
    const auto legal =
        filtered(powersOfTwo(narrowest < 4 ? 8 : 4), [&](int64_t n) { return mod(inner.extent(), n) == 0; });
    const bool contiguous = std::ranges::any_of(addressing_, [&](Expr a) { return inner.strideIn(a) == Expr(1); });
    // Gains and weights are float32, and a window wants its registers for neighbours and for loads in flight.
    const int64_t wanted = reduced_.empty() ? 8 : design_.alongRows || results_ > 256 * busyThreads_ ? 4 : 2;
    const int64_t preferred = contiguous ? std::min(wanted, legal.back()) : 1;
    design_.lanes = static_cast<int>(decider_.choose("lanes", preferred, legal));
  }

  void chooseWindows() {
    const Dimension& tiled = design_.tiled;
    const Expr count = tiled.extent();
    const int64_t likely = std::max<int64_t>(sizes_.of(count), 1);
    if (count.bounds().hi <= 1) return;
    const auto overlap = [&](Expr a) {
      return tiled.strideIn(a) != Expr(0) && tiled.strideIn(a) == reduced_.back().strideIn(a);
    };
    // A few long threads take longer than many short ones.
    const double spare = results_ / design_.lanes / busyThreads_ * sizes_.countOf({reduced_.back().extent()}) / 3;
    const auto most = std::ranges::any_of(addressing_, overlap) ? static_cast<int64_t>(std::clamp(spare, 1.0, 7.0)) : 1;
    const auto legal = filtered<int64_t>({1, 2, 3, 4, 7}, [&](int64_t n) { return n <= count.bounds().hi; });
    design_.windows = decider_.choose("windows", divideUp(likely, divideUp(likely, most)), legal);
  }

  void chooseTeam() {
    if (reduced_.empty()) return;
    const double items = results_ / static_cast<double>(columnLanes() * design_.windows);
    const double steps = sizes_.countOf({design_.sum.extent()}) / static_cast<double>(rowLanes());
    // A window's loads are all in flight at once, and those of a longer sum wait for each other.
    const double threads = steps > kWidestWindow * kWidestWindow ? busyThreads_ * 2 : busyThreads_ / 4;
    // A row's team reads it in a few coalesced steps. A column's only makes up for a lack of columns.
    const double wanted = design_.alongRows
                              ? std::max({steps / 3, std::min(steps, 4.0), std::min(steps * 1.5, busyThreads_ / items)})
                              : std::min(steps / 6, threads / items);
    // Each reduction may take two rounds through scratch memory, with a vector for each thread.
    int64_t boardBytes = 0;
    for (const Anchor& anchor : group_.anchors) {
      const auto elementBytes = static_cast<int64_t>(std::max<size_t>(byteSize(anchor.node->types[0].dtype), 4));
      boardBytes += design_.windows * 2 * mostThreads_ * elementBytes * columnLanes();
    }
    const bool fits = boardBytes <= decider_.target().workGroupScratchBytes;
    const int64_t most = fits ? (design_.alongRows ? mostThreads_ : 32) : 1;
    design_.team.size = decider_.choose("team", powerOfTwoWithin(wanted, most), powersOfTwo(most));
  }

  void chooseUnrolling() {
    const Expr steps = ceilDiv(design_.sum.extent(), design_.team.size * rowLanes());
    const bool window = !design_.alongRows && design_.team.size == 1 && !reduced_.empty();
    const Expr taps = window ? reduced_.back().extent() : 0;
    if (steps.isConstant() && steps.value() * design_.windows * design_.lanes <= (window ? 690 : 64)) {
      design_.unrolled = std::max<int64_t>(steps.value(), 1);
    } else {
      design_.unrolled = taps.isConstant() && Interval{1, kWidestWindow}.contains(taps.value()) ? taps.value()
                         : design_.alongRows                                                    ? 4
                                                                                                : 8;
    }
    design_.turns = ceilDiv(steps, design_.unrolled);
  }

  void chooseWorkGroups() {
    design_.counts = concatenated(
        mapped(design_.kept, std::mem_fn(&Dimension::extent)),
        {ceilDiv(design_.tiled.extent(), design_.windows), floorDiv(design_.vectorised.extent(), columnLanes())});
    const double wanted = threadsInAll();
    // The columns of a work-group should fill a sector of memory between them.
    const int64_t forSector = design_.alongRows ? 1 : std::min(design_.team.size * 16 / design_.lanes, mostThreads_);
    const bool isShort = reduced_.empty() && wanted >= 8 * busyThreads_;
    const int64_t preferred = std::max<int64_t>(wanted < 2 * busyThreads_ ? 64 : isShort ? 256 : 128, forSector);
    design_.threads = std::max(design_.team.size, decider_.choose("threads", std::min(preferred, mostThreads_),
                                                                  allowedThreads(decider_.target(), {64, 128, 256})));
    design_.team.stride = design_.alongRows ? 1 : design_.threads / design_.team.size;
    // A launch that cannot fill the GPU may spend many registers, to have all its loads in flight.
    design_.residents = std::max<int64_t>(powerOfTwoWithin(256 * wanted / busyThreads_, 512) / design_.threads, 1);
  }

  /// Threads wait for memory, and take turns to issue their instructions.
  Estimate estimate() const {
    constexpr double kInstructionsOfStart = 60;
    constexpr double kInstructionsOfLoad = 6;
    constexpr double kThreadsIssuedPerCycle = 128;
    constexpr double kCyclesToStartWorkGroup = 150;
    // A warp alone takes this long for each of its instructions.
    constexpr double kCyclesOfLoneInstruction = 4;
    const auto tensors = mapped(activationsOf(decider_), [&](const Reads::Load& access) {
      return std::pair(access.value.shape(), static_cast<double>(byteSize(decider_.fused().storedType(access.value))));
    });
    // A loop passes over the row again for each reduction, and once more to store.
    const double passes = design_.turns == 1 ? 1 : static_cast<double>(group_.anchors.size() + 1);
    const double perStep = static_cast<double>(design_.windows * design_.lanes * (2 + std::ssize(group_.anchors))) +
                           (kInstructionsOfLoad * (1 + (static_cast<double>(design_.windows) / 3)));
    const double perThread =
        kInstructionsOfStart +
        static_cast<double>(design_.windows * design_.lanes) * static_cast<double>(group_.members.size()) +
        (12 * std::log2(design_.team.size) * static_cast<double>(group_.anchors.size()));
    return [=, target = decider_.target(), design = design_, domain = group_.domain](const Sizes& sizes) {
      double bytes = 0;
      for (const auto& [shape, size] : tensors) bytes += std::min(sizes.countOf(shape), sizes.countOf(domain)) * size;
      const double threads = sizes.countOf(design.counts) * static_cast<double>(design.team.size);
      const double turns = sizes.countOf({design.turns});
      const double instructions = perThread + (turns * static_cast<double>(design.unrolled) * perStep);
      const double issuers = threads / static_cast<double>(target.multiprocessors) / kThreadsIssuedPerCycle;
      const double workGroups = threads / static_cast<double>(design.threads * target.multiprocessors);
      return std::hypot(streamingCycles(target, threads, passes * turns, bytes),
                        instructions * std::max(issuers, kCyclesOfLoneInstruction),
                        workGroups * kCyclesToStartWorkGroup);
    };
  }

  Decider& decider_;
  const Group& group_;
  const Sizes& sizes_;
  Exprs addressing_;
  double results_;
  double busyThreads_;
  int64_t mostThreads_;
  LoopsDesign design_;
  std::vector<Dimension> reduced_;
};

}  // namespace

LoopsDesign decideLoops(Decider& decider) { return Designer(decider).run(); }

}  // namespace ingot::kernel::gpu
