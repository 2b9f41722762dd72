#include "team.hpp"

#include <algorithm>
#include <utility>

#include "float_mode.hpp"

namespace ingot::runtime_v1 {
namespace {

/// A share counts in 32 bits, so a larger job takes several rounds.
constexpr int64_t kTasksPerRound = INT32_MAX;

}  // namespace

Team::Team(const ingot_session_options& options)
    : shares_(options.threads),
      parallelFor_(options.parallel_for),
      parallelForContext_(options.parallel_for_context),
      pool_(options.threads) {}

int32_t Team::run(const Job& job) {
  if (job.tasks <= 0) return 0;
  const int64_t size = shares_.size();
  if (job.scratchBytes > scratchStride_) {
    const int64_t stride = alignUp(std::min(job.scratchBytes, kMaxBytes + 1), kSharingDistance);
    scratchStride_ = 0;  // In case there is no room.
    if (!scratch_.holds(stride * size)) scratch_.grow(hostMemory(), stride * size);
    scratchStride_ = stride;
  }
  const DefaultFloatMode mode;
  Job round = job;
  round.grain = std::clamp<int64_t>(job.grain, 1, kTasksPerRound);
  round.scratch = static_cast<char*>(scratch_.address().handle());
  round.scratchBytes = scratchStride_;
  if (size == 1 || job.tasks < 2 * round.grain) return round.run(0, job.tasks, 0);

  int32_t fault = 0;
  for (; round.firstTask < job.tasks && fault == 0; round.firstTask += kTasksPerRound) {
    round.tasks = std::min(job.tasks - round.firstTask, kTasksPerRound);
    fault = runTogether(round);
  }
  return fault;
}

int32_t Team::runTogether(const Job& job) {
  if (parallelFor_ == nullptr) {
    if (crew_ == nullptr) crew_ = pool_.borrow();
    return crew_->run(job);
  }
  const auto work = [](void* shares, uint32_t member) {
    const DefaultFloatMode mode;
    static_cast<Shares*>(shares)->work(member);
  };
  parallelFor_(parallelForContext_, shares_.deal(job), work, &shares_);
  return shares_.fault();
}

void Team::releaseMemory() {
  scratch_ = Block();
  scratchStride_ = 0;
}

void Team::disband() {
  if (crew_ != nullptr) ThreadPool::giveBack(std::exchange(crew_, nullptr));
}

}  // namespace ingot::runtime_v1
