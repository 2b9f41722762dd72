// Tensors that stay in the session. Their ports follow those of the caller's tensors.
//
// A state lives in its input's block. Either kernels update it there, or they write its output's block and the two
// change places. Its shape changes only once a call has succeeded.
#include <algorithm>
#include <cinttypes>

#include "failure.hpp"
#include "session.hpp"

namespace ingot::runtime_v1 {
namespace {

constexpr int64_t kLeastCapacity = 64;

/// Saturates a little past what a block can hold.
int64_t productOf(const int64_t* first, const int64_t* last, int64_t product) {
  for (; first != last; ++first)
    product = *first != 0 && product > kMaxBytes / *first ? kMaxBytes + 1 : product * *first;
  return product;
}

bool isShortened(const format::State& state) {
  return state.axis != format::kNone && state.rewind != format::Rewind::Keeps;
}

}  // namespace

Session::StateView Session::stateAt(uint32_t number) {
  const uint32_t position = model_->inputCount() + number;
  return {schedule_[root_.states][number], schedule_[root_.inputs][position],
          schedule_[root_.outputs][model_->outputCount() + number], position, kept_[number]};
}

void Session::requireSoundState() const {
  if (!isSpoiled_) return;
  fail(INGOT_BAD_INPUT,
       "an enqueued call failed after it had changed the state; reset the session, or rewind it to length %" PRId64,
       soundLength_);
}

void Session::releaseMemoryButState() {
  zeros_ = Block();
  for (format::BufferId id = 0; id < root_.bufferCount; ++id) {
    bool isKept = false;
    for (uint32_t k = 0; hasState_ && k < root_.states.count; ++k) isKept |= stateAt(k).input.buffer == id;
    if (!isKept) blocks_[id] = Block();
  }
  for (const format::State& state : schedule_[root_.states]) {
    if (!hasState_ && schedule_.symbolIn(state.capacity) != nullptr) sizes_.set(state.capacity, 0);
  }
}

/// At first a state has the sizes that earlier inputs bind, and is otherwise as small as it may be.
void Session::bindStateShapes() {
  for (uint32_t k = 0; k < root_.states.count; ++k) {
    const StateView state = stateAt(k);
    for (uint32_t axis = 0; axis < state.input.shape.count; ++axis) {
      const format::Slot slot = schedule_[state.input.shape][axis];
      const format::Symbol* symbol = schedule_.symbolIn(slot);
      const bool bindsIt = symbol != nullptr && symbol->input == state.position && symbol->axis == axis;
      if (!hasState_) state.kept.shape[axis] = bindsIt ? symbol->lowest : sizes_[slot];
      try {
        bindSize(state.position, axis, state.kept.shape[axis]);
      } catch (const Failure&) {
        extendFailureMessage("; it is state, so reset the session first");
        throw;
      }
    }
  }
}

void Session::bindCapacities() {
  for (uint32_t k = 0; k < root_.states.count; ++k) {
    const StateView state = stateAt(k);
    if (state.output.sizedDuringCall == 0) requireKeepable(state);
    if (state.layout.capacity == format::kNone) continue;
    const int64_t length = sizes_[schedule_[state.output.shape][state.layout.axis]];
    const format::Symbol* symbol = schedule_.symbolIn(state.layout.capacity);
    int64_t capacity = sizes_[state.layout.capacity];
    if (symbol != nullptr) {
      for (capacity = std::max(capacity, kLeastCapacity); capacity < std::min(length, kMaxBytes);) capacity *= 2;
      capacity = std::clamp(capacity, symbol->lowest, symbol->highest);
      if (sizes_.set(state.layout.capacity, capacity)) arenaIsLaidOut_ = false;
    }
    if (length > capacity) {
      fail(INGOT_BAD_INPUT, "state \"%s\" would have length %" PRId64 ", and has room for %" PRId64,
           schedule_[state.input.name], length, capacity);
    }
  }
  sizes_.update();
}

/// The next call must accept what this one leaves.
void Session::requireKeepable(const StateView& state) const {
  for (uint32_t axis = 0; axis < state.input.shape.count; ++axis) {
    const format::Slot slot = schedule_[state.input.shape][axis];
    const format::Symbol* symbol = schedule_.symbolIn(slot);
    const int64_t lowest = symbol != nullptr ? symbol->lowest : sizes_[slot];
    const int64_t highest = symbol != nullptr ? symbol->highest : sizes_[slot];
    const int64_t size = sizes_[schedule_[state.output.shape][axis]];
    if (size >= lowest && size <= highest) continue;
    fail(INGOT_BAD_INPUT,
         "state \"%s\": axis %u would have size %" PRId64 ", but it must be from %" PRId64 " to %" PRId64,
         schedule_[state.input.name], axis, size, lowest, highest);
  }
}

Session::Rows Session::rowsOf(const StateView& state) {
  const int64_t* const shape = state.kept.shape;
  const int64_t* const axis = shape + state.layout.axis;
  return {productOf(shape, axis, 1), productOf(axis + 1, shape + state.input.shape.count, state.input.elementBytes)};
}

void Session::fillWithZeros(Address address, int64_t bytes) {
  constexpr int64_t kPieceBytes = 1 << 20;
  if (bytes == 0 || queue_->fillWithZeros(address, bytes)) return;
  if (zeros_.capacity() == 0) zeros_ = Block(hostMemory(), kPieceBytes, {}, std::vector<char>(kPieceBytes).data());
  for (int64_t start = 0; start < bytes; start += kPieceBytes) {
    queue_->write(zeros_.address().handle(), address + start, std::min(kPieceBytes, bytes - start));
  }
}

/// Moves the first `length` entries of the state's axis to a new block, which has room for `capacity`.
void Session::repackState(const StateView& state, int64_t length, int64_t capacity) {
  const Rows rows = rowsOf(state);
  const int64_t extents[] = {rows.count, capacity};
  Block& block = blocks_[state.input.buffer];
  Block repacked(device_, productOf(std::begin(extents), std::end(extents), rows.entryBytes));
  const bool isInPlace = state.layout.capacity != format::kNone;
  const int64_t oldCapacity = isInPlace ? state.kept.capacity : state.kept.shape[state.layout.axis];
  // Kernels may read past the length and give what they find no weight, so it must not be a NaN.
  if (isInPlace) fillWithZeros(repacked.address(), repacked.capacity());
  for (int64_t row = 0; row < rows.count && length * rows.entryBytes > 0; ++row) {
    queue_->copy(block.address() + (row * oldCapacity * rows.entryBytes),
                 repacked.address() + (row * capacity * rows.entryBytes), length * rows.entryBytes);
  }
  wait();
  block = std::move(repacked);
  state.kept.capacity = capacity;
}

void Session::placeStates() {
  for (uint32_t k = 0; k < root_.states.count; ++k) {
    const StateView state = stateAt(k);
    Block& block = blocks_[state.input.buffer];
    const bool hasCapacity = state.layout.capacity != format::kNone;
    const int64_t capacity = hasCapacity ? sizes_[state.layout.capacity] : 0;
    if (!hasState_) {
      int64_t extents[INGOT_MAX_RANK];
      std::copy_n(state.kept.shape, INGOT_MAX_RANK, extents);
      if (hasCapacity) extents[state.layout.axis] = capacity;
      const int64_t bytes = productOf(extents, extents + state.input.shape.count, state.input.elementBytes);
      fillWithZeros(reserve(block, device_, bytes), bytes);
      state.kept.capacity = capacity;
    } else if (hasCapacity && state.kept.capacity != capacity) {
      repackState(state, state.kept.shape[state.layout.axis], capacity);
    }
    addresses_[state.input.buffer] = block.address();
    if (state.output.buffer == state.input.buffer) continue;
    const int64_t bytes = state.output.sizedDuringCall != 0 ? 0 : sizes_[state.output.bytes];
    addresses_[state.output.buffer] = reserve(blocks_[state.output.buffer], device_, bytes);
  }
}

void Session::checkNewStates() {
  for (uint32_t k = 0; k < root_.states.count; ++k) {
    if (const StateView state = stateAt(k); state.output.sizedDuringCall != 0) requireKeepable(state);
  }
}

void Session::keepNewStates() {
  for (uint32_t k = 0; k < root_.states.count; ++k) {
    const StateView state = stateAt(k);
    for (uint32_t axis = 0; axis < state.output.shape.count; ++axis)
      state.kept.shape[axis] = sizes_[schedule_[state.output.shape][axis]];
    if (state.output.buffer != state.input.buffer) std::swap(blocks_[state.input.buffer], blocks_[state.output.buffer]);
  }
  hasState_ = true;
}

int64_t Session::length() const {
  for (uint32_t k = 0; hasState_ && k < root_.states.count; ++k) {
    if (const format::State& state = schedule_[root_.states][k]; isShortened(state)) return kept_[k].shape[state.axis];
  }
  return 0;
}

void Session::rewind(int64_t length) {
  if (length < 0 || length > this->length()) {
    fail(INGOT_BAD_INPUT, "cannot rewind to length %" PRId64 ": the state has length %" PRId64, length, this->length());
  }
  if (length > soundLength_) requireSoundState();
  if (length == 0) {
    hasState_ = isSpoiled_ = false;
    soundLength_ = 0;
    return;
  }
  const int64_t lost = this->length() - length;
  for (uint32_t k = 0; (lost > 0 || isSpoiled_) && k < root_.states.count; ++k) {
    const StateView state = stateAt(k);
    const bool grows = isShortened(state.layout);
    if (state.layout.rewind == format::Rewind::Refused ||
        (grows && state.kept.shape[state.layout.axis] != this->length())) {
      fail(INGOT_BAD_INPUT, "cannot rewind: state \"%s\" does not grow with the length, so its earlier value is gone",
           schedule_[state.input.name]);
    }
  }
  // If memory runs out part way, no state is better than states of two lengths.
  hasState_ = isSpoiled_ = false;
  soundLength_ = std::min(soundLength_, length);
  for (uint32_t k = 0; lost > 0 && k < root_.states.count; ++k) {
    const StateView state = stateAt(k);
    if (!isShortened(state.layout)) continue;
    if (state.layout.capacity == format::kNone) repackState(state, length, length);
    state.kept.shape[state.layout.axis] = length;
  }
  hasState_ = true;
}

}  // namespace ingot::runtime_v1
