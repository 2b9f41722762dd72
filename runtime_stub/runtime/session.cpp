#include "session.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "failure.hpp"

namespace ingot::runtime_v1 {
namespace {

void requireCount(const char* what, size_t given, uint32_t expected) {
  if (given != expected) fail(INGOT_INVALID_ARGUMENT, "the model has %u %s, and the call %zu", expected, what, given);
}

}  // namespace

Session::Session(std::shared_ptr<const Model> model, const ingot_session_options& options)
    : team_(options),
      model_(std::move(model)),
      schedule_(model_->schedule()),
      root_(schedule_.root()),
      sizes_(schedule_[root_.program]),
      addresses_(root_.bufferCount),
      arenaEnds_(root_.bufferCount),
      blocks_(root_.bufferCount),
      spares_(root_.outputs.count),
      bufferOperands_(root_.mostOperands),
      scalarOperands_(root_.mostOperands) {
  for (const format::Weight& weight : schedule_[root_.weights]) {
    addresses_[weight.buffer] = const_cast<std::byte*>(model_->weights() + weight.offset);
  }
}

void Session::inferShapes(Inputs inputs, Outputs outputs) {
  bindShapes(inputs);
  requireCount("outputs", outputs.count, root_.outputs.count);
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
}

void Session::run(Inputs inputs, Outputs outputs) {
  bindShapes(inputs);
  requireCount("outputs", outputs.count, root_.outputs.count);
  for (size_t k = 0; k < inputs.count; ++k) bindData(schedule_[root_.inputs][k], inputs[k]);
  for (size_t k = 0; k < outputs.count; ++k) placeOutput(k, outputs);
  if (!arenaIsLaidOut_) layOutArena();
  const std::unique_ptr<Team, void (*)(Team*)> disbandAtEnd(&team_, [](Team* team) { team->disband(); });
  replay(root_.steps);
  deliverOutputs(outputs);
}

int64_t Session::arenaBytes(Inputs inputs) {
  bindShapes(inputs);
  return measureArena();
}

void Session::setArena(void* arena, size_t bytes) {
  if (!isAligned(arena, INGOT_ALIGNMENT)) {
    fail(INGOT_INVALID_ARGUMENT, "the arena must start at a multiple of %d bytes", INGOT_ALIGNMENT);
  }
  givenArena_ = static_cast<std::byte*>(arena);
  givenArenaBytes_ = bytes;
  ownArena_ = Block();
  arenaIsLaidOut_ = false;
}

void Session::bindShapes(Inputs inputs) {
  requireCount("inputs", inputs.count, root_.inputs.count);
  for (uint32_t k = 0; k < inputs.count; ++k) bindShape(k, inputs[k]);
  sizes_.update();
  replay(root_.shapeChecks);
}

int64_t Session::startInArena(const format::Placement& placement) const {
  int64_t start = 0;
  for (const format::BufferId below : schedule_[placement.above]) start = std::max(start, arenaEnds_[below]);
  return start;
}

int64_t Session::measureArena() {
  int64_t bytes = 0;
  for (const format::Placement& placement : schedule_[root_.arena]) {
    // A buffer of a branch that is not taken may have a negative size. A block refuses one past the limit.
    const int64_t size = alignUp(std::clamp<int64_t>(sizes_[placement.bytes], 0, kMaxBytes + 1), format::kAlignment);
    arenaEnds_[placement.buffer] = std::min(startInArena(placement) + size, kMaxBytes + 1);
    bytes = std::max(bytes, arenaEnds_[placement.buffer]);
  }
  return bytes;
}

void Session::layOutArena() {
  const int64_t bytes = measureArena();
  if (givenArena_ != nullptr && givenArenaBytes_ < static_cast<size_t>(bytes)) {
    fail(INGOT_BUFFER_TOO_SMALL, "the call needs an arena of %" PRId64 " bytes, and the one given has %zu", bytes,
         givenArenaBytes_);
  }
  std::byte* base = givenArena_ != nullptr ? givenArena_ : ownArena_.reserve(bytes);
  for (const format::Placement& placement : schedule_[root_.arena]) {
    addresses_[placement.buffer] = base + startInArena(placement);
  }
  arenaIsLaidOut_ = true;
}

void Session::describe(const format::Port& port, ingot_tensor& output) const {
  output.type = port.type;
  output.rank = 0;
  for (const format::Slot size : schedule_[port.shape]) {
    if (sizes_[size] < 0) {
      fail(INGOT_BAD_INPUT, "the inputs are too small: axis %d of output \"%s\" would have size %" PRId64, output.rank,
           schedule_[port.name], sizes_[size]);
    }
    output.shape[output.rank++] = sizes_[size];
  }
}

void Session::requireRoom(const format::Port& port, const ingot_tensor& output) const {
  if (output.capacity > 0 && output.capacity < static_cast<size_t>(sizes_[port.bytes])) {
    fail(INGOT_BUFFER_TOO_SMALL, "output \"%s\" needs %" PRId64 " bytes, and its buffer has %zu", schedule_[port.name],
         sizes_[port.bytes], output.capacity);
  }
}

/// Kernels write straight to the caller's buffer if its size is known and nothing in it has yet to be read.
void Session::placeOutput(size_t position, Outputs outputs) {
  const format::Port& port = schedule_[root_.outputs][position];
  ingot_tensor& output = outputs[position];
  const bool hasBuffer = output.capacity > 0;
  if (hasBuffer && (output.data == nullptr || !isAligned(output.data, port.elementBytes))) {
    fail(INGOT_INVALID_ARGUMENT, "output \"%s\": its buffer is null or not aligned to its elements",
         schedule_[port.name]);
  }
  const auto roomIn = [](const ingot_tensor& tensor) { return std::min<size_t>(tensor.capacity, kMaxBytes); };
  for (size_t other = 0; hasBuffer && other < position; ++other) {
    if (overlap(output.data, roomIn(output), outputs[other].data, roomIn(outputs[other]))) {
      fail(INGOT_INVALID_ARGUMENT, "the buffers of outputs \"%s\" and \"%s\" overlap", model_->outputs()[other].name,
           schedule_[port.name]);
    }
  }

  int64_t bytes = 0;
  if (port.sizedDuringCall == 0) {
    describe(port, output);
    requireRoom(port, output);
    bytes = sizes_[port.bytes];
    if (hasBuffer && !overlapsAnInput(output.data, bytes)) {
      addresses_[port.buffer] = output.data;
      return;
    }
  }
  Block& block = blocks_[port.buffer];
  if (overlapsAnInput(block.data(), block.capacity())) {
    std::swap(block, spares_[position]);
    if (overlapsAnInput(block.data(), block.capacity())) {
      fail(INGOT_INVALID_ARGUMENT, "an input is output \"%s\" of a call before the last, which is no longer valid",
           schedule_[port.name]);
    }
  }
  addresses_[port.buffer] = block.reserve(bytes);
}

void Session::deliverOutputs(Outputs outputs) {
  const Span<format::Port> ports = schedule_[root_.outputs];
  for (size_t k = 0; k < outputs.count; ++k) describe(ports[k], outputs[k]);
  for (size_t k = 0; k < outputs.count; ++k) requireRoom(ports[k], outputs[k]);
  for (size_t k = 0; k < outputs.count; ++k) {
    void* result = addresses_[ports[k].buffer];
    if (outputs[k].capacity == 0) outputs[k].data = result;
    if (outputs[k].data != result) std::memmove(outputs[k].data, result, sizes_[ports[k].bytes]);
  }
}

}  // namespace ingot::runtime_v1
