#include "tests/unit/interpreter/scratch_memory.hpp"

#include <algorithm>

#include "compiler/support/error.hpp"

namespace ingot::test {

template <typename Visit>
std::byte* ScratchMemory::forBytes(Range range, Visit visit) {
  invariant(range.start >= 0 && range.start + range.bytes <= std::ssize(contents_),
            "an access is outside scratch memory");
  for (int64_t k = range.start; k < range.start + range.bytes; ++k) visit(history_[k]);
  return &contents_[range.start];
}

ScratchMemory::ScratchMemory(int64_t bytes, int64_t threads, const Agents& agents, int agentCount)
    : agents_(agents),
      known_(agentCount, Knowledge(agentCount)),
      readTicks_(bytes * agentCount),
      contents_(bytes),
      history_(bytes),
      published_(threads) {
  for (int agent = 0; agent < agentCount; ++agent) known_[agent][agent] = 1;
}

void ScratchMemory::tell(Knowledge& signal) {
  Knowledge& own = known_[agents_.current()];
  signal.resize(own.size());
  std::ranges::transform(signal, own, signal.begin(), std::ranges::max);
  ++own[agents_.current()];
}

void ScratchMemory::learn(const Knowledge& signal) {
  Knowledge& own = known_[agents_.current()];
  std::ranges::transform(signal, own, own.begin(), std::ranges::max);
}

std::span<int> ScratchMemory::readTicksOf(const History& byte) {
  return std::span(readTicks_).subspan((&byte - history_.data()) * known_.size(), known_.size());
}

void ScratchMemory::noteRead(History& byte, int thread) {
  if (byte.readEpoch < epoch_) std::ranges::fill(readTicksOf(byte), 0);
  int& tick = readTicksOf(byte)[agents_.current()];
  byte.reader = tick == 0 || byte.reader == thread ? thread : kSeveral;
  byte.readEpoch = epoch_;
  tick = ownTick();
}

const std::byte* ScratchMemory::read(int thread, Range range) {
  return forBytes(range, [&](History& byte) {
    invariant(!byte.inFlight, "scratch memory is read before its copy is awaited");
    invariant(byte.writeEpoch >= 0, "scratch memory is read before it is written");
    const bool isOwn = byte.writer == thread || (byte.writer == kSeveral && byte.writingAgent == agents_.current());
    invariant(byte.writeEpoch < epoch_ || isOwn || follows(byte.writingAgent, byte.writeTick),
              "a read races with a write");
    noteRead(byte, thread);
  });
}

std::byte* ScratchMemory::write(int thread, Range range) {
  return forBytes(range, [&](History& byte) {
    invariant(!byte.inFlight && byte.holds == 0, "scratch memory is written while a copy or a multiplication uses it");
    const std::span<int> reads = readTicksOf(byte).first(byte.readEpoch < epoch_ ? 0 : known_.size());
    for (int agent = 0; agent < std::ssize(reads); ++agent) {
      const bool isOwn = agent == agents_.current() && byte.reader == thread;
      invariant(reads[agent] == 0 || isOwn || follows(agent, reads[agent]), "a write races with a read");
    }
    // A copy that others have awaited and read has ended.
    const bool isRefill = byte.writer == kSeveral && known_.size() > 1;
    invariant(
        byte.writeEpoch < epoch_ || byte.writer == thread || isRefill || follows(byte.writingAgent, byte.writeTick),
        "two writes race");
    byte.writer = thread;
    byte.writeEpoch = epoch_;
    byte.writeTime = clock_;
    byte.writingAgent = agents_.current();
    byte.writeTick = ownTick();
  });
}

std::byte* ScratchMemory::startCopy(int thread, Range range) {
  write(thread, range);
  return forBytes(range, [](History& byte) { byte.inFlight = true; });
}

void ScratchMemory::endCopy(int thread, Range range) {
  forBytes(range, [&](History& byte) {
    byte = {.writer = thread,
            .writeEpoch = epoch_,
            .writeTime = clock_,
            .writingAgent = byte.writingAgent,
            .writeTick = byte.writeTick};
  });
}

const std::byte* ScratchMemory::hold(Range range) {
  read(kSeveral, range);
  return forBytes(range, [&](History& byte) {
    invariant(byte.writer == kSeveral || byte.writeTime < published_[byte.writer],
              "tensor cores read an unpublished write");
    ++byte.holds;
  });
}

void ScratchMemory::release(Range range) {
  forBytes(range, [&](History& byte) {
    --byte.holds;
    noteRead(byte, kSeveral);
  });
}

}  // namespace ingot::test
