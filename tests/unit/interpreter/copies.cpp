// Asynchronous copies: cp.async, and the copy engine with its signals.
#include <cstring>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/unit/interpreter/work_group.hpp"

namespace ingot::test {
namespace {

using Coordinates = std::vector<int64_t>;

Coordinates inBox(const KernelArguments::Map& map, Coordinates at, int64_t element) {
  for (size_t axis = 0; axis < at.size(); element /= map.box[axis++]) at[axis] += element % map.box[axis];
  return at;
}

/// The windows start at the given one, and go on from line to line and from image to image.
Coordinates inWindows(const KernelArguments::Map& map, const Coordinates& given, int64_t element) {
  const size_t rank = map.sizes.size();
  Coordinates at(given.begin(), given.begin() + static_cast<ptrdiff_t>(rank));
  at[0] += element % map.box[0];
  int64_t carry = element / map.box[0];
  for (size_t axis = 1; axis + 1 < rank; ++axis) {
    const auto [lower, upper, step] = map.windows[axis - 1];
    invariant(at[axis] >= lower && at[axis] < map.sizes[axis] + upper, "a window starts outside its map");
    const int64_t count = divideUp(map.sizes[axis] + upper - lower, step);
    const int64_t number = ((at[axis] - lower) / step) + carry;
    at[axis] = lower + (number % count * step) + given[rank + axis - 1];
    carry = number / count;
  }
  at.back() += carry;
  return at;
}

}  // namespace

void WorkGroup::copyAsync(const Instruction& instruction, int thread) {
  constexpr int64_t kBytes = 16;
  const std::vector<kernel::Id>& x = instruction.operands;
  const Range to{static_cast<int64_t>(bits(x[0], thread)), kBytes};
  const Range from{static_cast<int64_t>(bits(x[1], thread)), kBytes};
  invariant(to.start % kBytes == 0 && from.start % kBytes == 0, "a copy is misaligned");
  std::byte* const target = scratch_.startCopy(thread, to);
  std::memset(target, 0, kBytes);
  if (bits(x[2], thread) != 0) std::memcpy(target, global(kernel_.originOf(x[1]).immediate, from), kBytes);
  copies_[thread].back().push_back(to);
}

void WorkGroup::awaitCopies(size_t pending, int thread) {
  for (Batches& batches = copies_[thread]; batches.size() > pending + 1; batches.pop_front()) {
    for (const Range range : batches.front()) scratch_.endCopy(thread, range);
  }
}

void WorkGroup::copyTile(const Instruction& instruction, int thread) {
  const std::vector<kernel::Id>& x = instruction.operands;
  const KernelArguments::Map& map = arguments_.maps[instruction.immediate];
  int64_t count = 1;
  for (const int64_t size : map.box) {
    invariant(size <= 256, "a box is too large");
    count *= size;
  }
  const Range to{static_cast<int64_t>(bits(x[0], thread)), count * map.elementBytes};
  invariant(to.start % 1024 == 0 && map.box[0] * map.elementBytes == 128, "a box does not fit the swizzle");
  invariant(std::ranges::all_of(map.strides, [](int64_t stride) { return stride % 16 == 0; }),
            "a stride is misaligned");
  std::byte* const target = scratch_.startCopy(thread, to);
  std::memset(target, 0, to.bytes);
  const auto given = mapped(std::span(x).subspan(2), [&](kernel::Id id) { return scalar(id, thread).integer(); });
  for (int64_t element = 0; element < count; ++element) {
    const std::vector<int64_t> at = map.windows.empty() ? inBox(map, given, element) : inWindows(map, given, element);
    Range from{0, map.elementBytes};
    bool inside = true;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      inside = inside && at[axis] >= 0 && at[axis] < map.sizes[axis];
      from.start += at[axis] * (axis == 0 ? map.elementBytes : map.strides[axis - 1]);
    }
    if (inside) std::memcpy(target + swizzled(element * map.elementBytes), global(map.buffer, from), from.bytes);
  }
  Signal& signal = signalAt(x[1], thread);
  signal.bytesMissing -= to.bytes;
  signal.copies.push_back(to);
  scratch_.tell(signal.told);
}

/// As late as can be, so that a copy stays out of reach for as long as it might on a GPU.
void WorkGroup::endPhaseIfComplete(Signal& signal) {
  if (!signal.isComplete()) return;
  for (const Range range : signal.copies) scratch_.endCopy(ScratchMemory::kSeveral, range);
  signal = {.arrivalsNeeded = signal.arrivalsNeeded, .phase = signal.phase + 1, .ended = signal.told};
}

void WorkGroup::arrive(Signal& signal, int64_t bytes) {
  if (agentCount_ > 1) endPhaseIfComplete(signal);
  ++signal.arrivals;
  signal.bytesMissing += bytes;
  scratch_.tell(signal.told);
}

void WorkGroup::awaitSignal(const Instruction& instruction, int thread) {
  Signal& signal = signalAt(instruction.operands[0], thread);
  const uint64_t parity = bits(instruction.operands[1], thread);
  invariant(agentCount_ > 1 || signal.phase % 2 == parity, "a wait is for a phase that is long over");
  agents_.waitUntil([&] { return (signal.phase + (signal.isComplete() ? 1 : 0)) % 2 != parity; });
  endPhaseIfComplete(signal);
  scratch_.learn(signal.ended);
}

}  // namespace ingot::test
