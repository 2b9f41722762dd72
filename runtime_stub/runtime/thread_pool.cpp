#include "thread_pool.hpp"

#include <pthread.h>

#include <chrono>
#include <utility>

namespace ingot::runtime_v1 {
namespace {

using Clock = std::chrono::steady_clock;

/// After this long, a thread that waits lets others have its core: the one it waits for may be among them.
constexpr std::chrono::microseconds kYieldAfter(50);
/// Waking a sleeper takes tens of microseconds, which is little beside a gap of this length.
constexpr std::chrono::microseconds kSleepAfter(1000);

void pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("yield");
#endif
}

/// Whether `ready` came to hold within the limit.
template <typename Condition>
bool spinUntil(Clock::duration limit, Condition ready) {
  constexpr int kSpinsPerClockReading = 32;
  if (ready()) return true;
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < limit; waited = Clock::now() - start) {
    if (waited > kYieldAfter) std::this_thread::yield();
    for (int spin = 0; spin < kSpinsPerClockReading; ++spin) {
      if (ready()) return true;
      pause();
    }
  }
  return false;
}

std::mutex poolMutex;
Worker* idleWorkers = nullptr;
size_t claims = 0;

/// A forked child has none of its parent's threads, so it forgets them and starts its own.
void surviveForks() {
  const auto inChild = [] {
    idleWorkers = nullptr;
    poolMutex.unlock();
  };
  pthread_atfork([] { poolMutex.lock(); }, [] { poolMutex.unlock(); }, inChild);
}

}  // namespace

Worker::Worker() : thread_([this] { serve(); }) {}

Worker::~Worker() {
  signal(State::Dismissed);
  thread_.join();
}

void Worker::offer(Work work, void* context, uint32_t member) {
  work_ = work;
  context_ = context;
  member_ = member;
  signal(State::Offered);
}

void Worker::finish() {
  // Looking first leaves the line shared with a worker that is about to write to it.
  State seen = state_.load(std::memory_order_acquire);
  if (seen == State::Offered && state_.compare_exchange_strong(seen, State::Spinning)) return;
  spinUntil(Clock::duration::max(), [&] { return state_.load(std::memory_order_acquire) != State::Working; });
}

void Worker::signal(State state) {
  if (state_.exchange(state) != State::Sleeping) return;
  // The worker holds the mutex from before it says that it sleeps until it does.
  mutex_.lock();
  mutex_.unlock();
  wakeUp_.notify_one();
}

void Worker::serve() {
  while (true) {
    State seen = State::Spinning;
    if (!spinUntil(kSleepAfter, [&] { return (seen = state_.load(std::memory_order_acquire)) != State::Spinning; })) {
      sleep();
    } else if (seen == State::Dismissed) {
      return;
    } else if (state_.compare_exchange_strong(seen, State::Working)) {
      work_(context_, member_);
      state_.store(State::Spinning, std::memory_order_release);
    }
  }
}

void Worker::sleep() {
  std::unique_lock<std::mutex> lock(mutex_);
  State expected = State::Spinning;
  if (state_.compare_exchange_strong(expected, State::Sleeping)) {
    wakeUp_.wait(lock, [&] { return state_.load() != State::Sleeping; });
  }
}

ThreadPool::ThreadPool() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, surviveForks);
  const std::lock_guard<std::mutex> lock(poolMutex);
  ++claims;
}

ThreadPool::~ThreadPool() {
  const std::lock_guard<std::mutex> lock(poolMutex);
  if (--claims > 0) return;
  while (idleWorkers != nullptr) delete std::exchange(idleWorkers, idleWorkers->nextIdle_);
}

Worker* ThreadPool::borrow() {
  const std::lock_guard<std::mutex> lock(poolMutex);
  return idleWorkers != nullptr ? std::exchange(idleWorkers, idleWorkers->nextIdle_) : new Worker;
}

void ThreadPool::giveBack(Worker* worker) {
  const std::lock_guard<std::mutex> lock(poolMutex);
  worker->nextIdle_ = std::exchange(idleWorkers, worker);
}

}  // namespace ingot::runtime_v1
