// The process's one pool of worker threads. A session borrows a crew of them for the length of a call.
#pragma once

#include <list>

#include "platform/threads.hpp"
#include "shares.hpp"

namespace ingot::runtime_v1 {

/// Threads that each watch a share of the tasks. Between jobs they spin briefly, then sleep.
class Crew {
 public:
  /// The first member is whoever calls `run`.
  explicit Crew(uint32_t members) : shares_(members) {}
  ~Crew();

  /// Returns when every task is done, with 0 or a fault.
  int32_t run(const Job& job);

 private:
  friend class ThreadPool;

  void serve(uint32_t member);
  void sleep(uint32_t member);

  Shares shares_;
  std::atomic<bool> isDismissed_{false};
  alignas(kSharingDistance) std::atomic<bool> hasSleepers_{false};
  platform::Alarm alarm_;
  std::list<platform::Thread> threads_;
  Crew* nextIdle_ = nullptr;
};

/// A claim on the pool's crews of one size. Threads start when they are first needed, and stop when the last such claim
/// ends.
class ThreadPool {
 public:
  explicit ThreadPool(uint32_t members);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The crew that was given back last, which is likely still spinning.
  Crew* borrow() const;
  static void giveBack(Crew* crew);

 private:
  Crew* takeIdle() const;

  uint32_t members_;
  ThreadPool* next_;
};

}  // namespace ingot::runtime_v1
