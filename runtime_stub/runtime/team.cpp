#include "team.hpp"

#include <algorithm>

namespace ingot::runtime_v1 {
namespace {

/// A share counts in 32 bits, so a larger job takes several rounds.
constexpr int64_t kTasksPerRound = INT32_MAX;

constexpr uint64_t pack(uint64_t first, uint64_t last) { return first | (last << 32); }

}  // namespace

Team::Team(const ingot_session_options& options)
    : members_(options.threads),
      parallelFor_(options.parallel_for),
      parallelForContext_(options.parallel_for_context) {}

int32_t Team::run(const Job& job) {
  if (job.tasks <= 0) return 0;
  if (job.scratchBytes > scratchStride_) {
    const int64_t stride = alignUp(std::min(job.scratchBytes, kMaxBytes + 1), kSharingDistance);
    scratchStride_ = 0;  // In case there is no room.
    if (!scratch_.holds(stride * size())) scratch_.grow(hostMemory(), stride * size());
    scratchStride_ = stride;
  }
  const int64_t grain = std::clamp<int64_t>(job.grain, 1, kTasksPerRound);
  if (size() == 1 || job.tasks < 2 * grain)
    return job.kernel(job.buffers, job.scalars, 0, job.tasks, scratch_.address().handle());

  job_ = job;
  job_.grain = grain;
  fault_.store(0, std::memory_order_relaxed);
  for (firstTask_ = 0; firstTask_ < job.tasks; firstTask_ += kTasksPerRound) {
    runTogether(static_cast<uint32_t>(std::min(job.tasks - firstTask_, kTasksPerRound)));
  }
  return fault_.load(std::memory_order_relaxed);
}

void Team::runTogether(uint32_t tasks) {
  const auto busy = static_cast<uint32_t>(std::clamp<int64_t>(tasks / job_.grain, 1, size()));
  busyMembers_ = busy;
  for (uint64_t k = 0; k < busy; ++k) {
    members_[k].share.store(pack(tasks * k / busy, tasks * (k + 1) / busy), std::memory_order_relaxed);
  }
  const Worker::Work help = [](void* team, uint32_t member) { static_cast<Team*>(team)->work(member); };
  if (parallelFor_ != nullptr) {
    parallelFor_(parallelForContext_, busy, help, this);
    return;
  }
  for (; presentMembers_ < busy; ++presentMembers_) members_[presentMembers_].worker = ThreadPool::borrow();
  for (uint32_t k = 1; k < busy; ++k) members_[k].worker->offer(help, this, k);
  work(0);
  for (uint32_t k = 1; k < busy; ++k) members_[k].worker->finish();
}

void Team::work(uint32_t member) {
  void* const scratch = (scratch_.address() + (member * scratchStride_)).handle();
  for (uint32_t distance = 0; distance < busyMembers_; ++distance) {
    Member& owner = members_[(member + distance) % busyMembers_];
    for (Range chunk = take(owner, distance == 0); chunk.first < chunk.last; chunk = take(owner, distance == 0)) {
      const int32_t fault =
          job_.kernel(job_.buffers, job_.scalars, firstTask_ + chunk.first, firstTask_ + chunk.last, scratch);
      if (fault != 0) fault_.store(fault, std::memory_order_relaxed);
    }
  }
}

/// Takes half of what is left: few calls of the kernel, and short ones at the end, when threads must finish together.
Team::Range Team::take(Member& owner, bool fromFront) const {
  uint64_t share = owner.share.load(std::memory_order_relaxed);
  while (true) {
    const auto first = static_cast<uint32_t>(share);
    const auto last = static_cast<uint32_t>(share >> 32);
    const uint32_t left = last - first;
    if (left == 0) return {0, 0};
    const uint32_t count = left < 2 * job_.grain ? left : left / 2;
    const uint32_t cut = fromFront ? first + count : last - count;
    const uint64_t rest = fromFront ? pack(cut, last) : pack(first, cut);
    if (owner.share.compare_exchange_weak(share, rest, std::memory_order_relaxed)) {
      return fromFront ? Range{first, cut} : Range{cut, last};
    }
  }
}

void Team::disband() {
  // In reverse, so that the next call gets each worker in the same place.
  while (presentMembers_ > 1) ThreadPool::giveBack(members_[--presentMembers_].worker);
}

}  // namespace ingot::runtime_v1
