#include "transfers.hpp"

#include <algorithm>
#include <cstring>

namespace ingot::runtime_v1::webgpu {
namespace {

constexpr uint32_t kWordBytes = 4;

uint32_t wholeWords(uint32_t bytes) { return static_cast<uint32_t>(alignUp(bytes, kWordBytes)); }

}  // namespace

void Transfers::submit() {
  if (!commands_.empty()) gpu_.submit(commands_);
  commands_.clear();
}

void Transfers::await() {
  submit();
  gpu_.await(readback_->object.get(), pieces_);
  forget();
}

void Transfers::forget() {
  commands_.clear();
  pieces_.clear();
  readBytes_ = 0;
}

void Transfers::releaseMemory() {
  stopover_.reset();
  readback_.reset();
}

const Buffer& Transfers::stopover(uint32_t bytes) {
  submit();
  if (!stopover_ || stopover_->bytes < bytes) stopover_.emplace(gpu_, alignUp(bytes, format::kAlignment));
  return *stopover_;
}

void Transfers::copy(const Buffer& from, uint32_t fromOffset, const Buffer& to, uint32_t toOffset, uint32_t bytes) {
  if (&from == &to) {
    const Buffer& between = stopover(bytes);
    copy(from, fromOffset, between, 0, bytes);
    copy(between, 0, to, toOffset, bytes);
  } else if ((fromOffset | toOffset | bytes) % kWordBytes == 0) {
    add({Command::Copy, from.object.get(), to.object.get(), fromOffset, toOffset, bytes});
  } else {
    copyByKernel(from, fromOffset, to, toOffset, bytes);
  }
}

void Transfers::copyByKernel(const Buffer& from, uint32_t fromOffset, const Buffer& to, uint32_t toOffset,
                             uint32_t bytes) {
  constexpr uint32_t kBytesOfAGroup = 256 * kWordBytes;
  constexpr uint32_t kMostGroups = 1024;
  const uint32_t span[] = {fromOffset, toOffset, bytes, 0};
  if (!span_) span_.emplace(gpu_, sizeof span, Usage::Uniform);
  const Owned group(gpu_.createGroup(device_.copier(), {span_->whole(), from.whole(), to.whole()}),
                    {&gpu_, Kind::Group});
  gpu_.write(span_->object.get(), 0, span, sizeof span);
  add({Command::Dispatch, device_.copier(), group.get(), std::min((bytes / kBytesOfAGroup) + 1, kMostGroups), 1, 0});
  submit();
}

void Transfers::write(const void* from, const Buffer& to, uint32_t offset, uint32_t bytes) {
  const bool isAligned = (offset | bytes) % kWordBytes == 0;
  submit();
  const Buffer& first = isAligned ? to : stopover(bytes);
  const uint32_t whole = bytes - (bytes % kWordBytes);
  if (whole > 0) gpu_.write(first.object.get(), isAligned ? offset : 0, from, whole);
  if (isAligned) return;
  uint32_t last = 0;
  std::memcpy(&last, static_cast<const char*>(from) + whole, bytes - whole);
  if (whole < bytes) gpu_.write(first.object.get(), whole, &last, sizeof last);
  copyByKernel(first, 0, to, offset, bytes);
}

void Transfers::read(const Buffer& from, uint32_t offset, void* to, uint32_t bytes) {
  const uint32_t before = offset % kWordBytes;
  const uint32_t moved = wholeWords(before + bytes);
  if (const int64_t needed = int64_t{readBytes_} + moved; !readback_ || readback_->bytes < needed) {
    if (!pieces_.empty()) await();
    const int64_t room = std::min<int64_t>(alignUp(needed, format::kAlignment), gpu_.abilities.largestBuffer);
    readback_.emplace(gpu_, room / kWordBytes * kWordBytes, Usage::Readback);
  }
  add({Command::Copy, from.object.get(), readback_->object.get(), offset - before, readBytes_, moved});
  pieces_.push_back({readBytes_ + before, bytes, to});
  readBytes_ += moved;
}

}  // namespace ingot::runtime_v1::webgpu
