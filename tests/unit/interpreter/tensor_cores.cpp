// ldmatrix, mma.sync and wgmma, with the layouts that the PTX manual gives them.
#include <cstring>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/unit/interpreter/work_group.hpp"

namespace ingot::test {
namespace {

constexpr int kWarp = 32;
constexpr int kWarpgroup = 128;

int64_t sizeOf(DType type) { return static_cast<int64_t>(byteSize(type)); }
int64_t depthOf(DType factor) { return 32 / sizeOf(factor); }

/// Element `k` of a 32-bit register.
double factorIn(uint64_t word, DType type, int k) {
  if (type == DType::F32) return Scalar{type, (word + 0x1000) & 0xffffe000}.real();
  return Scalar{type, (word >> (bitWidth(type) * k)) & ((uint64_t{1} << bitWidth(type)) - 1)}.real();
}

}  // namespace

/// Threads 8m to 8m + 7 give the lines of matrix m, and each four threads receive one line, or one column.
uint64_t WorkGroup::loadFragment(const Instruction& instruction, int thread, int lane) {
  const int line = thread % kWarp / 4;
  uint64_t word = 0;
  for (const int half : {0, 1}) {
    const int along = (thread % 4 * 2) + half;
    const auto [row, column] = instruction.immediate != 0 ? std::pair(along, line) : std::pair(line, along);
    const auto address =
        static_cast<int64_t>(bits(instruction.operands[0], (thread / kWarp * kWarp) + (8 * lane) + row));
    invariant(address % 16 == 0, "a fragment's line is misaligned");
    uint16_t element = 0;
    std::memcpy(&element, scratch_.read(thread, {address + (int64_t{2} * column), 2}), 2);
    word |= uint64_t{element} << (16 * half);
  }
  return word;
}

void WorkGroup::addTo(kernel::Id variable, int thread, int lane, double addend) {
  bits(variable, thread, lane) =
      Scalar::ofReal(typeOf(variable).element, scalar(variable, thread, lane).real() + addend).bits;
}

void WorkGroup::multiplyFragments(const Instruction& instruction, int thread) {
  const std::vector<kernel::Id>& x = instruction.operands;
  const DType type = instruction.type.element;
  const int warp = thread / kWarp * kWarp;
  for (const int lower : {0, 1}) {
    for (const int lane : {0, 1}) {
      const int row = thread % kWarp / 4;
      const int column = (thread % 4 * 2) + lane;
      double sum = 0;
      // Four threads hold a word each of both halves of the depth.
      for (int word = 0; word < 8; ++word) {
        const uint64_t lhs = bits(x[0], warp + (4 * row) + (word % 4), (word / 4 * 2) + lower);
        const uint64_t rhs = bits(x[1], warp + (4 * column) + (word % 4), word / 4);
        for (int k = 0; k < 4 / sizeOf(type); ++k)
          sum += factorIn(lhs, type, k) * factorIn(rhs, kernel::rightFactorFor(type), k);
      }
      addTo(x[2 + lower], thread, lane, sum);
    }
  }
}

/// `extent` rows or columns, of one instruction's depth.
std::vector<double> WorkGroup::holdTile(const Instruction& instruction, size_t operand, int thread, int64_t first,
                                        int64_t extent) {
  const auto start = static_cast<int64_t>(bits(instruction.operands[operand], thread));
  const int64_t slabBytes = instruction.pattern[operand];
  const DType type = operand == 0 ? instruction.type.element : kernel::rightFactorFor(instruction.type.element);
  const int64_t size = sizeOf(type);
  invariant(slabBytes == 0 || size == 2, "only 16-bit tiles can be transposed");
  std::vector<double> elements;
  for (int64_t position = first; position < first + extent; ++position) {
    for (int64_t k = 0; k < depthOf(type); ++k) {
      const int64_t offset = slabBytes == 0 ? (position * 128) + (k * size)
                                            : (position / 64 * slabBytes) + (k * 128) + (position % 64 * 2);
      uint16_t element = 0;
      std::memcpy(&element, scratch_.hold(ownMultiplies().back().tiles.emplace_back(swizzled(start + offset), size)),
                  size);
      elements.push_back(factorIn(element, type, 0));
    }
  }
  return elements;
}

/// The rows that these threads hold of a left operand.
std::vector<double> WorkGroup::fragmentsOf(const Instruction& instruction, int first, int count) {
  std::vector<double> elements;
  for (int row = 0; row < count / 2; ++row) {
    for (int k = 0; k < depthOf(instruction.type.element); ++k) {
      const int holder = first + (row / 16 * kWarp) + (row % 8 * 4) + (k / 2 % 4);
      const uint64_t word = bits(instruction.operands[0], holder, (k / 8 * 2) + (row / 8 % 2));
      elements.push_back(factorIn(word, instruction.type.element, k % 2));
    }
  }
  return elements;
}

/// A warp that runs on its own works out its quarter of the warpgroup's rows.
void WorkGroup::multiplyTiles(const Instruction& instruction, const Threads& threads) {
  const int64_t depth = depthOf(instruction.type.element);
  const std::vector<kernel::Id> sums(instruction.operands.begin() + 2, instruction.operands.end());
  Multiplies& batch = ownMultiplies().back();
  for (const kernel::Id sum : sums) {
    invariant(contains(batch.held, sum), "tensor cores start on a sum that was not announced");
    addUnique(batch.sums, sum);
  }
  const int count = std::min(static_cast<int>(threads.size()), kWarpgroup);
  for (int first = threads.front(); first < threads.back(); first += count) {
    const std::vector<double> lhs = instruction.pattern[0] == kernel::kInRegisters
                                        ? fragmentsOf(instruction, first, count)
                                        : holdTile(instruction, 0, first, first % kWarpgroup / 2, count / 2);
    const std::vector<double> rhs = holdTile(instruction, 1, first, 0, 4 * std::ssize(sums));
    for (int thread = 0; thread < count; ++thread) {
      for (int sum = 0; sum < 2 * std::ssize(sums); ++sum) {
        const int row = (thread / kWarp * 16) + (sum / 2 % 2 * 8) + (thread % kWarp / 4);
        const int column = (sum / 4 * 8) + (thread % 4 * 2) + (sum % 2);
        double total = 0;
        for (int k = 0; k < depth; ++k) total += lhs[(row * depth) + k] * rhs[(column * depth) + k];
        if (instruction.immediate != 0) bits(sums[sum / 2], first + thread, sum % 2) = 0;
        addTo(sums[sum / 2], first + thread, sum % 2, total);
      }
    }
  }
}

void WorkGroup::requireIdle(const Instruction& access) {
  for (const Multiplies& batch : ownMultiplies()) {
    invariant(!contains(access.op == kernel::Op::Get ? batch.sums : batch.held, access.operands[0]),
              "a variable is used while tensor cores work on it");
  }
}

void WorkGroup::awaitMultiplies(size_t pending) {
  for (std::deque<Multiplies>& batches = ownMultiplies(); batches.size() > pending + 1; batches.pop_front()) {
    for (const Range range : batches.front().tiles) scratch_.release(range);
  }
}

}  // namespace ingot::test
