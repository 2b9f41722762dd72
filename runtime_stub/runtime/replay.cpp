#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstring>

#include "failure.hpp"
#include "session.hpp"

namespace ingot::runtime_v1 {
namespace {

/// A copy this long takes some microseconds.
constexpr int64_t kCopyGrain = 64 << 10;

/// A kernel whose tasks are bytes.
int32_t copyBytes(void* const* buffers, const int64_t* /*scalars*/, int64_t first, int64_t last, void* /*scratch*/) {
  std::memcpy(static_cast<char*>(buffers[1]) + first, static_cast<char*>(buffers[0]) + first, last - first);
  return 0;
}

int64_t nanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

void Session::replay(format::List<format::Step> steps) {
  using format::StepKind;
  for (const format::Step& step : schedule_[steps]) {
    switch (step.kind) {
      case StepKind::Launch: perform(schedule_.at<format::Launch>(step.offset)); break;
      case StepKind::Copy: perform(schedule_.at<format::Copy>(step.offset)); break;
      case StepKind::Check: perform(schedule_.at<format::Check>(step.offset)); break;
      case StepKind::Read: perform(schedule_.at<format::Read>(step.offset)); break;
      case StepKind::Assign: perform(schedule_.at<format::Assign>(step.offset)); break;
      case StepKind::Allocate: perform(schedule_.at<format::Allocate>(step.offset)); break;
      case StepKind::If: perform(schedule_.at<format::If>(step.offset)); break;
      case StepKind::While: perform(schedule_.at<format::While>(step.offset)); break;
    }
  }
}

void Session::perform(const format::Launch& launch) {
  void** buffer = bufferOperands_.data();
  for (const format::BufferId id : schedule_[launch.buffers]) *buffer++ = addresses_[id];
  int64_t* scalar = scalarOperands_.data();
  for (const format::Slot slot : schedule_[launch.scalars]) *scalar++ = sizes_[slot];

  const int64_t start = hook_ != nullptr ? nanosecondsNow() : 0;
  const int32_t fault = team_.run({model_->kernel(launch.kernel), bufferOperands_.data(), scalarOperands_.data(),
                                   sizes_[launch.tasks], sizes_[launch.grain], sizes_[launch.scratchBytes]});
  if (hook_ != nullptr) {
    const ingot_launch_event event{sizeof event, launch.number, start, nanosecondsNow() - start};
    hook_(hookContext_, &event);
  }
  if (fault == 0) return;
  if (static_cast<uint32_t>(fault) > launch.faults.count) {
    fail(INGOT_BAD_PACKAGE, "launch %u returned the unknown status %d", launch.number, fault);
  }
  fail(INGOT_BAD_INPUT, "%s", schedule_[schedule_[launch.faults][fault - 1]]);
}

void Session::perform(const format::Copy& copy) {
  if (sizes_[copy.bytes] <= 0) return;
  void* const ends[] = {addresses_[copy.from], static_cast<char*>(addresses_[copy.to]) + sizes_[copy.toOffset]};
  team_.run({copyBytes, ends, nullptr, sizes_[copy.bytes], kCopyGrain, 0});
}

void Session::perform(const format::Check& check) const {
  if (sizes_[check.condition] != 0) return;
  setFailureMessage("");
  extendFailureMessage("%s", schedule_[check.message]);
  const char* separator = "; here";
  for (const format::Slot slot : schedule_[check.symbols]) {
    const format::Symbol& symbol = *schedule_.symbolIn(slot);
    extendFailureMessage("%s \"%s\" is %" PRId64, separator, schedule_[symbol.name], sizes_[slot]);
    if (symbol.input != format::kNone) {
      extendFailureMessage(" (axis %u of input \"%s\")", symbol.axis, model_->inputs()[symbol.input].name);
    }
    separator = ",";
  }
  throw Failure{INGOT_BAD_INPUT};
}

void Session::perform(const format::Read& read) {
  const auto* element = static_cast<const int64_t*>(addresses_[read.buffer]);
  for (const format::Slot slot : schedule_[read.symbols]) {
    const format::Symbol& symbol = *schedule_.symbolIn(slot);
    sizes_.set(slot, std::clamp(*element++, symbol.lowest, symbol.highest));
  }
  sizes_.update();
}

void Session::perform(const format::Assign& assign) {
  for (uint32_t k = 0; k < assign.values.count; ++k) scalarOperands_[k] = sizes_[schedule_[assign.values][k]];
  for (uint32_t k = 0; k < assign.symbols.count; ++k) sizes_.set(schedule_[assign.symbols][k], scalarOperands_[k]);
  sizes_.update();
}

void Session::perform(const format::Allocate& allocate) {
  addresses_[allocate.buffer] = blocks_[allocate.buffer].reserve(sizes_[allocate.bytes], allocate.keepContents != 0);
}

void Session::perform(const format::If& branch) {
  replay(sizes_[branch.condition] != 0 ? branch.then : branch.otherwise);
}

void Session::perform(const format::While& loop) {
  while (sizes_[loop.condition] != 0) replay(loop.body);
}

}  // namespace ingot::runtime_v1
