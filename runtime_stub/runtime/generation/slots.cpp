#include "slots.hpp"

#include <cstring>

#include "../failure.hpp"
#include "../platform.hpp"

namespace ingot::runtime_v1 {

Slots::Layout Slots::layoutOf(size_t cache, const Room& room) const {
  const size_t input = format::kFirstCache + cache;
  const ingot_port& port = model_.inputs()[input];
  const char* const name = port.dimension_names[2];
  const int64_t length = name == nullptr                                  ? 1
                         : std::strcmp(name, format::kFrameCapacity) == 0 ? room.frames
                                                                          : room.tokens;
  const ScheduleFile& schedule = model_.schedule();
  return {port.shape[1], length, port.shape[3] * schedule[schedule.root().inputs][input].elementBytes};
}

double Slots::bytesOf(size_t cache, const Room& room) const {
  const auto [lines, length, entryBytes] = layoutOf(cache, room);
  return static_cast<double>(room.slots * lines) * static_cast<double>(length) * static_cast<double>(entryBytes);
}

double Slots::bytesFor(const Room& room) const {
  double bytes = 0;
  for (size_t cache = 0; cache < model_.inputCount() - format::kFirstCache; ++cache) bytes += bytesOf(cache, room);
  return bytes;
}

Block Slots::moved(size_t cache, const Room& room) {
  const auto [lines, length, entryBytes] = layoutOf(cache, room);
  Block block(model_.device(), static_cast<int64_t>(std::min(bytesOf(cache, room), 2.0 * kMaxBytes)));
  // Kernels may read past a length and give what they find no weight, so it must not be a NaN.
  if (!model_.device().isHost() || !clearLazily(block)) session_.fillWithZeros(block.address(), block.capacity());
  const int64_t oldLength = layoutOf(cache, room_).length;
  for (int64_t slot = 0; slot < std::min(room_.slots, room.slots); ++slot) {
    const Slot& held = slots_[slot];
    if (!room.holds({1, held.length(), held.frames})) continue;
    const int64_t used = held.tokens.empty() ? 0 : layoutOf(cache, {1, held.length(), held.frames}).length * entryBytes;
    for (int64_t line = slot * lines; line < (slot + 1) * lines && used > 0; ++line) {
      session_.queue().copy(blocks_[cache].address() + (line * oldLength * entryBytes),
                            block.address() + (line * length * entryBytes), used);
    }
  }
  return block;
}

void Slots::resize(const Room& room) {
  slots_.reserve(room.slots);
  std::vector<Block> blocks;
  try {
    for (size_t cache = 0; cache < model_.inputCount() - format::kFirstCache; ++cache)
      blocks.push_back(moved(cache, room));
    session_.wait();
  } catch (...) {
    session_.recover();
    throw;
  }
  blocks_ = std::move(blocks);
  slots_.resize(room.slots);
  for (Slot& slot : slots_) {
    if (!room.holds({1, slot.length(), slot.frames})) slot = {};
  }
  room_ = room;
}

void Slots::release() {
  blocks_.clear();
  slots_.clear();
  room_ = {};
  platform::returnFreedPages();
}

void Slots::describe(std::vector<ingot_tensor>& inputs) const {
  for (size_t cache = 0; cache < blocks_.size(); ++cache) {
    ingot_tensor& tensor = inputs[format::kFirstCache + cache];
    tensor.shape[0] = room_.slots;
    tensor.shape[2] = layoutOf(cache, room_).length;
    tensor.data = blocks_[cache].address().handle();
    tensor.location = INGOT_DEVICE;
  }
}

}  // namespace ingot::runtime_v1
