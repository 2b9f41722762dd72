#include <algorithm>
#include <cinttypes>

#include "failure.hpp"
#include "session.hpp"

namespace ingot::runtime_v1 {
namespace {

int64_t roomIn(const ingot_tensor& tensor) { return std::min<size_t>(tensor.capacity, kMaxBytes); }

}  // namespace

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

void Session::dropLeadingAxes(Outputs outputs) const {
  for (const format::PortNote& note : schedule_[schedule_.notes()]) {
    const size_t position = note.port - root_.inputs.count;
    if (note.rank == format::kNone || position >= outputs.count) continue;
    ingot_tensor& output = outputs[position];
    if (output.shape[0] == INGOT_UNKNOWN_SIZE) continue;
    const auto rank = static_cast<int32_t>(std::clamp<int64_t>(sizes_[note.rank], 0, output.rank));
    for (int32_t axis = 0; axis < rank; ++axis) output.shape[axis] = output.shape[axis + output.rank - rank];
    output.rank = rank;
  }
}

void Session::requireRoom(const format::Port& port, const ingot_tensor& output) const {
  if (output.capacity > 0 && output.capacity < static_cast<uint64_t>(sizes_[port.bytes])) {
    fail(INGOT_BUFFER_TOO_SMALL, "output \"%s\" needs %" PRId64 " bytes, and its buffer has %zu", schedule_[port.name],
         sizes_[port.bytes], output.capacity);
  }
}

/// Kernels write straight to the caller's buffer if they can reach it, its size is known and nothing in it has yet to
/// be read.
void Session::placeOutput(size_t position, Outputs outputs) {
  const format::Port& port = schedule_[root_.outputs][position];
  ingot_tensor& output = outputs[position];
  const bool hasBuffer = output.capacity > 0;
  const Address given = addressOf(output);
  requireUsable("output", port, output, roomIn(output));
  for (size_t other = 0; other < position; ++other) {
    if (overlap(given, roomIn(output), addressOf(outputs[other]), roomIn(outputs[other]))) {
      fail(INGOT_INVALID_ARGUMENT, "the buffers of outputs \"%s\" and \"%s\" overlap", model_->outputs()[other].name,
           schedule_[port.name]);
    }
  }

  int64_t bytes = 0;
  if (port.sizedDuringCall == 0) {
    describe(port, output);
    requireRoom(port, output);
    bytes = sizes_[port.bytes];
    if (hasBuffer && kernelsReach(output) && !overlapsAnInput(given, bytes)) {
      addresses_[port.buffer] = given;
      return;
    }
  }
  Block& block = blocks_[port.buffer];
  if (overlapsAnInput(block.address(), block.capacity())) {
    std::swap(block, spares_[position]);
    if (overlapsAnInput(block.address(), block.capacity())) {
      fail(INGOT_INVALID_ARGUMENT, "an input is output \"%s\" of a call before the last, which is no longer valid",
           schedule_[port.name]);
    }
  }
  addresses_[port.buffer] = reserve(block, device_, bytes);
}

void Session::deliverOutputs(Outputs outputs) {
  const Span<format::Port> ports = schedule_[root_.outputs];
  for (size_t k = 0; k < outputs.count; ++k) describe(ports[k], outputs[k]);
  dropLeadingAxes(outputs);
  for (size_t k = 0; k < outputs.count; ++k) requireRoom(ports[k], outputs[k]);
  for (size_t k = 0; k < outputs.count; ++k) {
    ingot_tensor& output = outputs[k];
    const Address result = addresses_[ports[k].buffer];
    const int64_t bytes = sizes_[ports[k].bytes];
    if (output.capacity == 0) {
      output.data =
          (device_.isHost() || isOnGpu(output) ? result : reserve(hostCopies_[k], hostMemory(), bytes)).handle();
    }
    if (output.data == result.handle() || bytes == 0) continue;
    isOnGpu(output) ? queue_->copy(result, addressOf(output), bytes) : queue_->read(result, output.data, bytes);
  }
}

}  // namespace ingot::runtime_v1
