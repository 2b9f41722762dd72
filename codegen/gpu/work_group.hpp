// What a GPU generator works with beyond a Context: the threads of a work-group, and what they do together.
#pragma once

#include "codegen/elements.hpp"

namespace ingot::kernel::gpu {

inline constexpr int64_t kWarp = 32;
inline constexpr int64_t kWarpgroupThreads = 4 * kWarp;

/// With more, a thread would have too few registers.
inline int64_t mostThreads(const Target& target) { return std::min<int64_t>(target.workGroupThreads, 256); }
/// Whether scratch memory is too small for the usual tiles.
inline bool isCramped(const Target& target) { return target.workGroupScratchBytes < (32 << 10); }
/// Those of these sizes of a work-group or a team that the target allows.
std::vector<int64_t> allowedThreads(const Target& target, const std::vector<int64_t>& sizes, int64_t most = INT64_MAX);

/// Threads that work on one result. Their numbers lie `stride` apart, and both figures are powers of two.
struct Team {
  int64_t size = 1;
  int64_t stride = 1;
};

/// A vector of consecutive positions, of which those past an extent are off.
struct Run {
  Expr position;
  Expr active;
};

class GpuContext : public Context {
 public:
  using Context::Context;

  int64_t threads() const { return workGroup_.threads; }
  int64_t residents() const { return workGroup_.residents; }
  Expr thread() const { return thread_; }

  /// Launches a work-group for each position in `counts`, and returns this one's.
  Index workGroups(const Shape& counts, int64_t threads, int64_t residents = 1);
  /// A thread for each position.
  Index tasks(const Shape& counts, Expr cycles) override;
  /// Every kernel calls this once, before it touches anything but constants.
  void awaitInputs();
  void barrier() { writer().effect(Op::Barrier, {}, {}); }
  /// Gives the members of a team that want it the combination of all their values. The whole work-group must take part.
  Val combineAcross(Team team, Val value, const std::function<Val(Val, Val)>& combine, Expr isWanted = 1);
  /// An index below `extent` for an int32 that is the same throughout the warp, all of which must take part.
  Expr uniform(Val value, Expr extent) {
    return indexer().bind(writer().effect(Op::Uniform, value.type(), {value}), extent);
  }
  /// The vector that starts at `first`, a multiple of its width.
  Run runFrom(Expr first, Expr extent);
  /// Returns its number.
  int64_t addTensorMap(const TensorMap& map);

  Generated finish() override;

 private:
  WorkGroup workGroup_;
  Expr thread_;
};

}  // namespace ingot::kernel::gpu
