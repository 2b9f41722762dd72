#include "thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "float_mode.hpp"
#include "platform.hpp"

namespace ingot::runtime_v1 {
namespace {

using Clock = std::chrono::steady_clock;

/// After this long, a thread that waits lets others have its core: the one it waits for may be among them.
constexpr std::chrono::microseconds kYieldAfter(50);
/// Waking a sleeper takes tens of microseconds, which is little beside a gap of this length.
constexpr std::chrono::microseconds kSleepAfter(1000);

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
      platform::pause();
    }
  }
  return false;
}

std::mutex poolMutex;
Crew* idleCrews = nullptr;
ThreadPool* claims = nullptr;

/// A forked child has none of its parent's threads, so it forgets them and starts its own.
bool surviveForks() {
  const auto inChild = [] {
    idleCrews = nullptr;
    poolMutex.unlock();
  };
  platform::aroundForks([] { poolMutex.lock(); }, [] { poolMutex.unlock(); }, inChild);
  return true;
}

}  // namespace

Crew::~Crew() {
  isDismissed_ = true;
  alarm_.ring();
  for (platform::Thread& thread : threads_) thread.join();
}

int32_t Crew::run(const Job& job) {
  // Before the tasks are dealt, in case a thread cannot start.
  while (threads_.size() + 1 < std::min<uint64_t>(shares_.size(), job.tasks / job.grain))
    threads_.emplace_back([this, member = static_cast<uint32_t>(threads_.size() + 1)] { serve(member); });
  shares_.deal(job);
  // Both sides exchange, so either a worker sees its share before it sleeps, or this sees that it sleeps.
  if (hasSleepers_.exchange(false)) alarm_.ring();
  shares_.work(0);
  spinUntil(Clock::duration::max(), [&] { return shares_.isDone(); });
  return shares_.fault();
}

void Crew::serve(uint32_t member) {
  const DefaultFloatMode mode;
  while (!isDismissed_) {
    const bool isWanted = spinUntil(kSleepAfter, [&] { return shares_.hasWork(member) || isDismissed_; });
    isWanted ? shares_.work(member) : sleep(member);
  }
}

void Crew::sleep(uint32_t member) {
  const uint32_t heard = alarm_.rings();
  hasSleepers_.exchange(true);
  if (!shares_.hasWork(member) && !isDismissed_) alarm_.await(heard);
}

ThreadPool::ThreadPool(uint32_t members) : members_(members) {
  [[maybe_unused]] static const bool survives = surviveForks();
  const std::lock_guard<std::mutex> lock(poolMutex);
  next_ = std::exchange(claims, this);
}

ThreadPool::~ThreadPool() {
  const std::lock_guard<std::mutex> lock(poolMutex);
  ThreadPool** link = &claims;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  for (const ThreadPool* other = claims; other != nullptr; other = other->next_) {
    if (other->members_ == members_) return;
  }
  while (const Crew* const crew = takeIdle()) delete crew;
}

Crew* ThreadPool::takeIdle() const {
  Crew** link = &idleCrews;
  while (*link != nullptr && (*link)->shares_.size() != members_) link = &(*link)->nextIdle_;
  return *link != nullptr ? std::exchange(*link, (*link)->nextIdle_) : nullptr;
}

Crew* ThreadPool::borrow() const {
  const std::lock_guard<std::mutex> lock(poolMutex);
  Crew* const idle = takeIdle();
  return idle != nullptr ? idle : new Crew(members_);
}

void ThreadPool::giveBack(Crew* crew) {
  const std::lock_guard<std::mutex> lock(poolMutex);
  crew->nextIdle_ = std::exchange(idleCrews, crew);
}

}  // namespace ingot::runtime_v1
