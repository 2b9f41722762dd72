#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tests/unit/interpreter/agents.hpp"

namespace ingot::test {

/// A work-group's scratch memory. It refuses any access whose result would depend on timing on a real GPU.
class ScratchMemory {
 public:
  /// In place of a thread: a whole warp, a warpgroup or the copy engine.
  static constexpr int kSeveral = -1;

  struct Range {
    int64_t start = 0;
    int64_t bytes = 0;
  };

  /// For each agent, the last of its ticks that something is known to come after.
  using Knowledge = std::vector<int>;

  ScratchMemory(int64_t bytes, int64_t threads, const Agents& agents, int agentCount);

  const std::byte* read(int thread, Range range);
  std::byte* write(int thread, Range range);
  void barrier() { ++epoch_; }
  /// Through a signal, one agent's accesses so far come before another's later ones.
  void tell(Knowledge& signal);
  void learn(const Knowledge& signal);

  /// A copy's bytes are out of reach until it ends. Those of the copy engine are then visible to all who waited.
  std::byte* startCopy(int thread, Range range);
  void endCopy(int thread, Range range);

  /// The tensor cores read until they are awaited, and see only what has been published.
  const std::byte* hold(Range range);
  void release(Range range);
  void publish(int thread) { published_[thread] = ++clock_; }

 private:
  struct History {
    int writer = kSeveral;
    int reader = kSeveral;
    int writeEpoch = -1;
    int readEpoch = -1;
    int writeTime = 0;
    int writingAgent = 0;
    int writeTick = 0;
    int holds = 0;
    bool inFlight = false;
  };

  template <typename Visit>
  std::byte* forBytes(Range range, Visit visit);
  void noteRead(History& byte, int thread);
  /// Whether what an agent did at that tick is known to the running one. Its own threads know nothing of each other.
  bool follows(int agent, int tick) const {
    return agent != agents_.current() && tick <= known_[agents_.current()][agent];
  }
  int ownTick() const { return known_[agents_.current()][agents_.current()]; }
  /// Of each agent's last read of a byte since a barrier, or 0.
  std::span<int> readTicksOf(const History& byte);

  const Agents& agents_;
  std::vector<Knowledge> known_;
  std::vector<int> readTicks_;
  std::vector<std::byte> contents_;
  std::vector<History> history_;
  std::vector<int> published_;
  /// Counts barriers.
  int epoch_ = 0;
  /// Orders writes and their publication.
  int clock_ = 0;
};

}  // namespace ingot::test
