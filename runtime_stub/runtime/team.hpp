#pragma once

#include <ingot/ingot.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "kernel.hpp"
#include "memory.hpp"
#include "thread_pool.hpp"

namespace ingot::runtime_v1 {

struct Job {
  KernelFunction kernel;
  void* const* buffers;
  const int64_t* scalars;
  int64_t tasks;
  /// The fewest tasks in a call of the kernel, unless the job has fewer.
  int64_t grain;
  int64_t scratchBytes;
};

/// The threads that run one session's launches: the caller and workers borrowed from the pool, or else the
/// application's own.
///
/// Member k starts on the k-th of equal shares of the tasks, so that in consecutive launches it meets data that its own
/// cache holds. It works through its share from the front, and then helps the others from the backs of theirs.
class Team {
 public:
  explicit Team(const ingot_session_options& options);

  int32_t size() const { return static_cast<int32_t>(members_.size()); }
  /// Returns when every task is done, with 0 or one of the faults that the kernel returned.
  int32_t run(const Job& job);
  /// Gives the workers back. Every call of the session ends with this.
  void disband();

 private:
  struct Range {
    uint32_t first;
    uint32_t last;
  };
  struct Member {
    /// What is left of its share: a Range, packed so that both ends change in one step.
    alignas(kSharingDistance) std::atomic<uint64_t> share{0};
    alignas(kSharingDistance) Worker* worker = nullptr;
  };

  void runTogether(uint32_t tasks);
  void work(uint32_t member);
  Range take(Member& owner, bool fromFront) const;

  /// What the workers read during a launch.
  alignas(kSharingDistance) Job job_{};
  int64_t firstTask_ = 0;
  uint32_t busyMembers_ = 0;
  std::atomic<int32_t> fault_{0};
  int64_t scratchStride_ = 0;
  Block scratch_;
  std::vector<Member> members_;

  ingot_parallel_for parallelFor_;
  void* parallelForContext_;
  uint32_t presentMembers_ = 1;
  ThreadPool pool_;
};

}  // namespace ingot::runtime_v1
