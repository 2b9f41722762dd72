#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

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

  ScratchMemory(int64_t bytes, int64_t threads) : contents_(bytes), history_(bytes), published_(threads) {}

  const std::byte* read(int thread, Range range);
  std::byte* write(int thread, Range range);
  void barrier() { ++epoch_; }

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
    int holds = 0;
    bool inFlight = false;
  };

  template <typename Visit>
  std::byte* forBytes(Range range, Visit visit);

  std::vector<std::byte> contents_;
  std::vector<History> history_;
  std::vector<int> published_;
  /// Counts barriers.
  int epoch_ = 0;
  /// Orders writes and their publication.
  int clock_ = 0;
};

}  // namespace ingot::test
