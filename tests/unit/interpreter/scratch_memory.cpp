#include "tests/unit/interpreter/scratch_memory.hpp"

#include "compiler/support/error.hpp"

namespace ingot::test {

template <typename Visit>
std::byte* ScratchMemory::forBytes(Range range, Visit visit) {
  invariant(range.start >= 0 && range.start + range.bytes <= std::ssize(contents_),
            "an access is outside scratch memory");
  for (int64_t k = range.start; k < range.start + range.bytes; ++k) visit(history_[k]);
  return &contents_[range.start];
}

const std::byte* ScratchMemory::read(int thread, Range range) {
  return forBytes(range, [&](History& byte) {
    invariant(!byte.inFlight, "scratch memory is read before its copy is awaited");
    invariant(byte.writeEpoch >= 0, "scratch memory is read before it is written");
    invariant(byte.writeEpoch < epoch_ || byte.writer == thread || byte.writer == kSeveral,
              "a read races with a write");
    byte.reader = byte.readEpoch < epoch_ || byte.reader == thread ? thread : kSeveral;
    byte.readEpoch = epoch_;
  });
}

std::byte* ScratchMemory::write(int thread, Range range) {
  return forBytes(range, [&](History& byte) {
    invariant(!byte.inFlight && byte.holds == 0, "scratch memory is written while a copy or a multiplication uses it");
    invariant(byte.readEpoch < epoch_ || byte.reader == thread, "a write races with a read");
    invariant(byte.writeEpoch < epoch_ || byte.writer == thread, "two writes race");
    byte.writer = thread;
    byte.writeEpoch = epoch_;
    byte.writeTime = clock_;
  });
}

std::byte* ScratchMemory::startCopy(int thread, Range range) {
  write(thread, range);
  return forBytes(range, [](History& byte) { byte.inFlight = true; });
}

void ScratchMemory::endCopy(int thread, Range range) {
  forBytes(range, [&](History& byte) { byte = {.writer = thread, .writeEpoch = epoch_, .writeTime = clock_}; });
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
    byte.reader = kSeveral;
    byte.readEpoch = epoch_;
  });
}

}  // namespace ingot::test
