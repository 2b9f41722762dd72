// Packs the arena once, at typical sizes, and keeps only the order that results. The runtime stacks the buffers in
// that order at their real sizes.
#include "compiler/schedule/lowering.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// The first and last step at which a buffer's contents matter.
struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;

  bool overlaps(Lifetime other) const { return first <= other.last && other.first <= last; }
};

void traceLifetimes(const Steps& steps, size_t& now, std::vector<Lifetime>& lifetimes) {
  const auto touch = [&](const std::vector<BufferId>& buffers) {
    for (const BufferId buffer : buffers) lifetimes[buffer] = {std::min(lifetimes[buffer].first, now), now};
  };
  for (const Step& step : steps) {
    const size_t start = ++now;
    std::visit(Overloaded{[&](const step::Launch& launch) {
                            touch(launch.buffers);
                            for (const step::Launch& fallback : launch.fallbacks) touch(fallback.buffers);
                          },
                          [&](const step::Copy& copy) { touch({copy.from, copy.to}); },
                          [&](const step::Read& read) { touch({read.buffer}); },
                          [&](const step::If& branch) {
                            traceLifetimes(branch.then, now, lifetimes);
                            traceLifetimes(branch.otherwise, now, lifetimes);
                          },
                          [&](const step::While& loop) {
                            traceLifetimes(loop.body, now, lifetimes);
                            // What one turn reads from before the loop, the next reads again.
                            for (Lifetime& lifetime : lifetimes) {
                              if (lifetime.first < start && lifetime.last > start) lifetime.last = now;
                            }
                          },
                          [](const auto&) {}},
               step.action);
  }
}

}  // namespace

void planMemory(Schedule& schedule) {
  std::vector<Buffer>& buffers = schedule.buffers;
  std::vector<Lifetime> lifetimes(buffers.size());
  size_t now = 0;
  traceLifetimes(schedule.steps, now, lifetimes);

  const std::vector<double> sizes = mapped(buffers, [](const Buffer& b) { return typicalCount({b.bytes}) + 1; });
  std::vector<BufferId> largestFirst =
      filtered(counting(buffers.size()), [&](BufferId id) { return buffers[id].region == Region::Arena; });
  std::ranges::stable_sort(largestFirst, std::greater<>(), [&](BufferId id) { return sizes[id]; });

  std::vector<double> offsets(buffers.size());
  const auto offsetOf = [&](BufferId id) { return offsets[id]; };
  std::vector<BufferId>& order = schedule.arenaOrder;
  for (const BufferId id : largestFirst) {
    for (const BufferId other : order) {
      if (!lifetimes[id].overlaps(lifetimes[other])) continue;
      if (offsets[id] + sizes[id] <= offsets[other]) break;
      offsets[id] = std::max(offsets[id], offsets[other] + sizes[other]);
    }
    order.insert(std::ranges::upper_bound(order, offsets[id], {}, offsetOf), id);
  }
  for (auto upper = order.begin(); upper != order.end(); ++upper) {
    std::copy_if(order.begin(), upper, std::back_inserter(buffers[*upper].above),
                 [&](BufferId lower) { return lifetimes[*upper].overlaps(lifetimes[lower]); });
  }
}

}  // namespace ingot
