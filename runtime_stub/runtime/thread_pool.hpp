// The process's one pool of worker threads. A session borrows workers for the length of a call.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>

namespace ingot::runtime_v1 {

/// Keeps what different threads write apart. Some processors fetch cache lines in pairs.
inline constexpr size_t kSharingDistance = 128;

/// A thread that does what its borrower offers. Between offers it spins briefly, then sleeps.
class alignas(kSharingDistance) Worker {
 public:
  using Work = void (*)(void* context, uint32_t member);

  Worker();
  ~Worker();

  /// The worker may start late, or never: the work must be such that the borrower can finish it alone.
  void offer(Work work, void* context, uint32_t member);
  /// Withdraws the offer or, if it was taken, waits until the work is done.
  void finish();

 private:
  friend class ThreadPool;
  enum class State : uint32_t { Spinning, Sleeping, Offered, Working, Dismissed };

  void signal(State state);
  void serve();
  void sleep();

  std::atomic<State> state_{State::Spinning};
  uint32_t member_ = 0;
  Work work_ = nullptr;
  void* context_ = nullptr;
  Worker* nextIdle_ = nullptr;
  std::mutex mutex_;
  std::condition_variable wakeUp_;
  std::thread thread_;
};

/// A claim on the pool. Workers start when they are first needed, and stop when the last claim ends.
class ThreadPool {
 public:
  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The worker that was given back last, which is likely still spinning.
  static Worker* borrow();
  static void giveBack(Worker* worker);
};

}  // namespace ingot::runtime_v1
