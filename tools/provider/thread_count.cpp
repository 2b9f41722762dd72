#include "tools/provider/thread_count.hpp"

#include <ingot/ingot.h>

#include <algorithm>
#include <condition_variable>
#include <thread>

namespace ingot::provider {
namespace {

/// Holds each thread that arrives, until there are `most` or no other has come for a while.
struct RollCall {
  static constexpr std::chrono::milliseconds kPatience{10};

  void answer() {
    std::unique_lock lock(mutex);
    if (isOver) return;
    ++arrived;
    for (int seen = 0; !isOver && seen != arrived && arrived < most;) {
      seen = arrived;
      ended.wait_for(lock, kPatience, [&] { return isOver; });
    }
    isOver = true;
    ended.notify_all();
  }

  int most = std::clamp<int>(std::thread::hardware_concurrency(), 1, INGOT_MAX_THREADS);
  int arrived = 0;
  bool isOver = false;
  std::mutex mutex;
  std::condition_variable ended;
};

}  // namespace

int ThreadCount::in(const Ort::KernelContext& context) {
  std::call_once(counted_, [&] {
    if (count_ != 0) return;
    RollCall roll;
    context.ParallelFor([](void* call, size_t) { static_cast<RollCall*>(call)->answer(); }, roll.most, 0, &roll);
    count_ = roll.arrived;
  });
  return count_;
}

}  // namespace ingot::provider
