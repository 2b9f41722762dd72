#include <algorithm>
#include <cinttypes>

#include "failure.hpp"
#include "session.hpp"

namespace ingot::runtime_v1 {

void Session::replay(format::List<format::Step> steps) {
  using format::StepKind;
  for (const format::Step& step : schedule_[steps]) {
    switch (step.kind) {
      case StepKind::Launch: perform(device_.launches()[step.offset]); break;
      case StepKind::Copy: perform(schedule_.at<format::Copy>(step.offset)); break;
      case StepKind::Check: perform(schedule_.at<format::Check>(step.offset)); break;
      case StepKind::Read: perform(schedule_.at<format::Read>(step.offset)); break;
      case StepKind::Assign: perform(schedule_.at<format::Assign>(step.offset)); break;
      case StepKind::Allocate: perform(schedule_.at<format::Allocate>(step.offset)); break;
      case StepKind::If: perform(schedule_.at<format::If>(step.offset)); break;
      case StepKind::While: perform(schedule_.at<format::While>(step.offset)); break;
    }
    // Before anything reads what a cancelled launch left undone.
    stopIfCancelled();
  }
}

void Session::perform(const format::Launch& launch) {
  if (interceptor_ != nullptr) return interceptor_->launch(launch, addresses_.data(), sizes_);
  queue_->launch(launch, addresses_.data(), sizes_);
  if (device_.isHost() || !callWaits_) return;
  pace_.add(launch, sizes_);
  // On CUDA a wait here would cut the graph in two, so only loops keep pace.
  if (pace_.isFarAhead() && device_.description().target != INGOT_CUDA) wait();
}

void Session::perform(const format::Copy& copy) {
  if (sizes_[copy.bytes] > 0)
    queue_->copy(addresses_[copy.from], addresses_[copy.to] + sizes_[copy.toOffset], sizes_[copy.bytes]);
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
  if (read.symbols.count == 0) return;
  queue_->read(addresses_[read.buffer], values_.data(), read.symbols.count * sizeof(int64_t));
  wait();
  const int64_t* element = values_.data();
  for (const format::Slot slot : schedule_[read.symbols]) {
    const format::Symbol& symbol = *schedule_.symbolIn(slot);
    sizes_.set(slot, std::clamp(*element++, symbol.lowest, symbol.highest));
  }
  sizes_.update();
}

void Session::perform(const format::Assign& assign) {
  for (uint32_t k = 0; k < assign.values.count; ++k) values_[k] = sizes_[schedule_[assign.values][k]];
  for (uint32_t k = 0; k < assign.symbols.count; ++k) sizes_.set(schedule_[assign.symbols][k], values_[k]);
  sizes_.update();
}

void Session::perform(const format::Allocate& allocate) {
  Block& block = blocks_[allocate.buffer];
  const int64_t bytes = sizes_[allocate.bytes];
  if (allocate.keepContents != 0 && block.holds(0) && !block.holds(bytes)) {
    Block larger(device_, std::max(bytes, 2 * block.capacity()));
    queue_->copy(block.address(), larger.address(), block.capacity());
    wait();
    block = std::move(larger);
  }
  addresses_[allocate.buffer] = reserve(block, device_, bytes, allocate.storage);
}

// A submission on each side of a branch and of a turn keeps the number of distinct ones small. Short branches, such as
// the variants of a launch, follow the same few sizes, and so stay in one.
void Session::perform(const format::If& branch) {
  constexpr uint32_t kFewSteps = 4;
  const format::List<format::Step> taken = sizes_[branch.condition] != 0 ? branch.then : branch.otherwise;
  if (taken.count > kFewSteps) queue_->submit();
  replay(taken);
  if (taken.count > kFewSteps) queue_->submit();
}

void Session::perform(const format::While& loop) {
  for (queue_->submit(); sizes_[loop.condition] != 0; queue_->submit()) {
    replay(loop.body);
    if (pace_.isFarAhead()) wait();
  }
}

}  // namespace ingot::runtime_v1
