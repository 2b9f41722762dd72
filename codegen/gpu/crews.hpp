// Work-groups whose warps have different jobs. The first warpgroup fetches tiles, and the others multiply them. They
// meet at no barrier, only at signals. Such a work-group stays on its multiprocessor for many tiles.
#pragma once

#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

/// Each takes its number of arrivals to end a phase.
Val makeSignals(GpuContext& context, const std::vector<int64_t>& arrivals);
/// The phase before the first counts as over.
void awaitPhase(GpuContext& context, Val signal, Expr phase);

/// A ring of slots that one side fills and the other empties. Both count their steps round it from 0.
class Handover {
 public:
  /// Each step's filling takes `fillers` arrivals, and its emptying one from each of `emptyingWarps`.
  Handover(GpuContext& context, int64_t slots, int64_t fillers, int64_t emptyingWarps);

  Expr slotOf(Expr step) const { return mod(step, slots_); }
  /// A step that is as good as this one, and small.
  Expr reduced(Expr step) const;

  void awaitEmpty(Expr step) const;
  /// For copies to arrive at.
  Val fullSignal(Expr step) const;
  void awaitFull(Expr step) const;
  /// For a whole warp, all of which is done with the slot.
  void markEmpty(Expr step) const;

 private:
  GpuContext* context_;
  int64_t slots_;
  Val signals_;
};

/// Has the multiplying warpgroups use the tensor cores one after another, so that one's other work hides behind the
/// next one's products.
class Turns {
 public:
  Turns(GpuContext& context, int64_t warpgroups);

  /// Each warpgroup counts its own turns from 0.
  void await(Expr warpgroup, Expr turn) const;
  void pass(Expr warpgroup) const;

 private:
  GpuContext* context_;
  int64_t warpgroups_;
  Val signals_;
};

/// The items that fall to one of the work-groups.
struct Share {
  Expr first;
  Expr stride;
  Expr total;

  Expr count() const { return ceilDiv(total - first, stride); }
  /// The position in `counts`, whose product is the total, of one of its own items.
  Index positionOf(GpuContext& context, Expr turn, const Shape& counts) const;
};

/// Launches a work-group for each multiprocessor, or two small ones, with this many warpgroups that multiply.
Share launchCrews(GpuContext& context, Expr items, int64_t warpgroups, int64_t residents = 1);
/// Parts the threads for good, once all signals exist. `multiply` is told its warpgroup's number among those that do.
/// The fetching warpgroup keeps few registers, and a few more if it `alsoComputes`.
void splitIntoCrews(GpuContext& context, bool alsoComputes, const Emit& fetch,
                    const std::function<void(Expr warpgroup)>& multiply);

}  // namespace ingot::kernel::gpu
