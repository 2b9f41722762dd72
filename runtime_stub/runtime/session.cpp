#include "session.hpp"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "failure.hpp"
#include "platform.hpp"

namespace ingot::runtime_v1 {
namespace {

void requireCount(const char* what, size_t given, uint32_t expected) {
  if (given != expected) fail(INGOT_INVALID_ARGUMENT, "the model has %u %s, and the call %zu", expected, what, given);
}

}  // namespace

Session::Session(std::shared_ptr<const Model> model, const ingot_session_options& options)
    : model_(std::move(model)),
      device_(model_->device()),
      schedule_(model_->schedule()),
      root_(schedule_.root()),
      sizes_(schedule_[root_.program]),
      threads_(options.threads),
      queue_(device_.openQueue(options)),
      addresses_(model_->addresses()),
      arenaEnds_(root_.bufferCount),
      blocks_(root_.bufferCount),
      spares_(root_.outputs.count),
      hostCopies_(root_.outputs.count),
      kept_(root_.states.count),
      values_(root_.mostOperands) {
  for (format::Slot slot = 0; slot < root_.symbols.count; ++slot) {
    const format::Symbol& symbol = *schedule_.symbolIn(slot);
    if (symbol.axis == format::kThreads)
      sizes_.set(slot, std::clamp<int64_t>(device_.workersFor(threads_), symbol.lowest, symbol.highest));
    if (symbol.axis == format::kRandomKey) randomKey_ = slot;
  }
}

void Session::inferShapes(Inputs inputs, Outputs outputs) {
  bindShapes(inputs);
  requireCount("outputs", outputs.count, model_->outputCount());
  for (size_t k = 0; k < outputs.count; ++k) {
    const format::Port& port = schedule_[root_.outputs][k];
    if (port.sizedDuringCall == 0) {
      describe(port, outputs[k]);
    } else {
      outputs[k].type = port.type;
      outputs[k].rank = static_cast<int32_t>(port.shape.count);
      std::fill_n(outputs[k].shape, port.shape.count, INGOT_UNKNOWN_SIZE);
    }
  }
  dropLeadingAxes(outputs);
}

void Session::run(Inputs inputs, Outputs outputs, bool mustWait) {
  queue_->cancellation().beginCall();
  callWaits_ = mustWait || device_.isHost();
  for (size_t k = 0; k < inputs.count && !callWaits_; ++k) callWaits_ = !isOnGpu(inputs[k]);
  for (size_t k = 0; k < outputs.count && !callWaits_; ++k) callWaits_ = !isOnGpu(outputs[k]);
  // So that a fault of this call is not taken for an earlier one's, which would have spoiled the state.
  if (callWaits_ && hasEnqueued_ && root_.states.count > 0) wait();
  requireSoundState();

  bindRandomKey();
  bindShapes(inputs);
  requireCount("outputs", outputs.count, model_->outputCount());
  for (size_t k = 0; k < inputs.count; ++k) bindData(schedule_[root_.inputs][k], inputOrFallback(inputs, k));
  placeStates();
  for (size_t k = 0; k < outputs.count; ++k) placeOutput(k, outputs);
  if (!arenaIsLaidOut_) layOutArena();
  try {
    replay(root_.steps);
    checkNewStates();
    deliverOutputs(outputs);
    callWaits_ ? wait() : queue_->submit();
    if (!device_.isHost()) stopIfCancelled();
  } catch (const Failure& failure) {
    // What was drawn may be the cause, and then the same key would fail again.
    if (failure.status != INGOT_CANCELLED) draws_.advance();
    throw;
  }
  draws_.advance();
  if (!callWaits_ && !std::exchange(hasEnqueued_, true)) soundLength_ = length();
  keepNewStates();
}

void Session::bindRandomKey() {
  if (randomKey_ != format::kNone)
    sizes_.set(randomKey_, static_cast<int64_t>(draws_.key()) & schedule_.symbolIn(randomKey_)->highest);
}

void Session::stopIfCancelled() {
  if (queue_->cancellation().poll()) fail(INGOT_CANCELLED, "the call was cancelled");
}

void Session::wait() {
  const bool wasSpoiled = isSpoiled_;
  // Unless it succeeds.
  isSpoiled_ |= std::exchange(hasEnqueued_, false) && hasState_ && root_.states.count > 0;
  queue_->finish();
  isSpoiled_ = wasSpoiled;
  pace_.catchUp();
}

void Session::recover() noexcept {
  queue_->abandon(hasEnqueued_ ? Queue::Faults::Keep : Queue::Faults::Forget);
  pace_.catchUp();
}

void Session::setQueue(void* queue, bool mustWait) {
  if (queue == givenQueue_) return;
  if (mustWait) wait();
  queue_->moveTo(queue);
  givenQueue_ = queue;
}

void Session::releaseMemory() {
  wait();
  queue_->releaseMemory();
  releaseMemoryButState();
  for (Block& block : spares_) block = Block();
  for (Block& block : hostCopies_) block = Block();
  releaseArena();
  platform::returnFreedPages();
}

void Session::releaseArena() {
  ownArena_ = Block();
  for (Block& level : levels_) level = Block();
  arenaIsLaidOut_ = false;
}

int64_t Session::arenaBytes(Inputs inputs) {
  bindShapes(inputs);
  return measureArena();
}

void Session::setArena(void* arena, size_t bytes) {
  if (arena != nullptr && !device_.takesParts())
    fail(INGOT_INVALID_ARGUMENT, "%s cannot keep intermediate values in one buffer", device_.description().name);
  if (!device_.addressOf(arena).isAligned(INGOT_ALIGNMENT)) {
    fail(INGOT_INVALID_ARGUMENT, "the arena must start at a multiple of %d bytes", INGOT_ALIGNMENT);
  }
  if (arena != nullptr && !device_.holds(arena, std::min<size_t>(bytes, kMaxBytes))) {
    fail(INGOT_INVALID_ARGUMENT, "the arena is not a buffer of %zu bytes on %s", bytes, device_.description().name);
  }
  wait();
  givenArena_ = arena;
  givenArenaBytes_ = bytes;
  releaseArena();
}

void Session::bindShapes(Inputs inputs) {
  requireCount("inputs", inputs.count, model_->inputCount());
  for (uint32_t k = 0; k < inputs.count; ++k) bindShape(k, inputOrFallback(inputs, k));
  bindStateShapes();
  sizes_.update();
  for (const format::Step& step : schedule_[root_.shapeChecks]) perform(schedule_.at<format::Check>(step.offset));
  bindCapacities();
}

int64_t Session::startInArena(const format::Placement& placement) const {
  int64_t start = 0;
  for (const format::BufferId below : schedule_[placement.above]) start = std::max(start, arenaEnds_[below]);
  return start;
}

int64_t Session::measureArena() {
  int64_t bytes = 0;
  for (const format::Placement& placement : schedule_[root_.arena]) {
    const int64_t size = bytesInArena(sizes_[placement.bytes]);
    arenaEnds_[placement.buffer] = std::min(startInArena(placement) + size, kMaxBytes + 1);
    bytes = std::max(bytes, arenaEnds_[placement.buffer]);
  }
  return bytes;
}

void Session::layOutArena() {
  const int64_t bytes = measureArena();
  if (givenArena_ != nullptr && givenArenaBytes_ < static_cast<uint64_t>(bytes)) {
    fail(INGOT_BUFFER_TOO_SMALL, "the call needs an arena of %" PRId64 " bytes, and the one given has %zu", bytes,
         givenArenaBytes_);
  }
  if (!device_.takesParts() || (givenArena_ == nullptr && bytes > device_.largestAllocation() && !device_.isHost()))
    return layOutLevels();
  const Address base = givenArena_ != nullptr ? device_.addressOf(givenArena_) : reserve(ownArena_, device_, bytes);
  for (const format::Placement& placement : schedule_[root_.arena]) {
    addresses_[placement.buffer] = base + startInArena(placement);
  }
  arenaIsLaidOut_ = true;
}

/// For a device that cannot take the arena whole. A buffer is one level above the highest that it lies on, so those of
/// a level are never needed together, and share an allocation.
void Session::layOutLevels() {
  const Span<format::Placement> placements = schedule_[root_.arena];
  std::vector<int64_t> levels(root_.bufferCount);
  std::vector<int64_t> bytes(placements.count);
  for (const format::Placement& placement : placements) {
    int64_t& level = levels[placement.buffer];
    for (const format::BufferId below : schedule_[placement.above]) level = std::max(level, levels[below] + 1);
    bytes[level] = std::max(bytes[level], bytesInArena(sizes_[placement.bytes]));
  }
  if (levels_.empty()) levels_ = std::vector<Block>(placements.count);
  for (const format::Placement& placement : placements) {
    const int64_t level = levels[placement.buffer];
    addresses_[placement.buffer] = reserve(levels_[level], device_, bytes[level]);
  }
  arenaIsLaidOut_ = true;
}

Address Session::reserve(Block& block, const Memory& memory, int64_t bytes, format::Storage storage) {
  if (!block.holds(bytes)) {
    // Work in the queue may still use the old memory.
    if (block.holds(0)) wait();
    block.grow(memory, bytes, storage);
  }
  return block.address();
}

}  // namespace ingot::runtime_v1
