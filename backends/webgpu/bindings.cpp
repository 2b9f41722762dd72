#include "backends/webgpu/bindings.hpp"

#include <array>
#include <bit>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::wgsl {
namespace {

using kernel::Instruction;
using kernel::Op;
using Use = kernel::Parameter::Use;

/// WebGPU's default limit.
constexpr size_t kMostStorageBuffers = 8;
constexpr size_t kSpill = SIZE_MAX - 1;
constexpr size_t kScratch = SIZE_MAX;

void forEachAccess(const kernel::Kernel& kernel, const kernel::Body& body,
                   const std::function<void(const Instruction&)>& visit) {
  for (const kernel::Id id : body) {
    const Instruction& instruction = kernel.instructions[id];
    if (contains(std::array{Op::Load, Op::Gather, Op::Store, Op::Scatter}, instruction.op)) visit(instruction);
    for (const kernel::Body& nested : instruction.bodies) forEachAccess(kernel, nested, visit);
  }
}

}  // namespace

Text Storage::unitType() const { return isAtomic ? "atomic<u32>" : words == 1 ? "u32" : text("vec", words, "<u32>"); }

bool movesLanesApart(const kernel::Kernel& kernel, const Instruction& access) {
  if (access.op == Op::Gather || access.op == Op::Scatter || (access.immediate & kernel::kAligned) == 0) return true;
  const bool isMasked = access.operands.size() > (access.op == Op::Load ? 1 : 2);
  const size_t bytes = access.type.lanes * byteSize(access.type.element);
  return bytes < 4 || !std::has_single_bit(bytes) ||
         (isMasked && (access.op == Op::Store || kernel.instructions[access.operands.back()].type.lanes > 1));
}

int stepBytesOf(const kernel::Kernel& kernel, const Instruction& access) {
  const auto bytes = static_cast<int>(byteSize(access.type.element));
  return movesLanesApart(kernel, access) ? bytes : std::min(bytes * access.type.lanes, 16);
}

Bindings::Bindings(const kernel::Kernel& kernel) : kernel_(kernel) {
  for (const kernel::Parameter& buffer : kernel.buffers) uses_ += buffer.use == Use::Written ? 'w' : 'r';
  spillExcess();
  for (const size_t k : counting(uses_.size())) {
    Storage& storage = storages_[isSpilled(k) ? kSpill : k];
    storage.name = isSpilled(k) ? "spill" : text("buffer", k);
    storage.isWritten |= kernel.buffers[k].use == Use::Written;
  }
  storages_[kScratch] = {"scratch", true};
  chooseUnits();
}

/// Constants go first, since they are copied only once; and of those the last, which are seldom the large ones.
void Bindings::spillExcess() {
  const size_t room = kMostStorageBuffers - (kernel_.mayFault ? 1 : 0);
  size_t excess = uses_.size() > room ? uses_.size() + 1 - room : 0;
  for (const auto& [use, letter] : {std::pair(Use::Constant, 'c'), {Use::Read, 'i'}, {Use::Written, 'o'}}) {
    for (size_t k = uses_.size(); k-- > 0 && excess > 0;) {
      if (kernel_.buffers[k].use != use) continue;
      uses_[k] = letter;
      --excess;
    }
  }
}

size_t Bindings::keyOf(const Instruction& origin) const {
  return origin.op == Op::Scratch ? kScratch : isSpilled(origin.immediate) ? kSpill : origin.immediate;
}

void Bindings::chooseUnits() {
  std::map<size_t, int> narrowestStore;
  forEachAccess(kernel_, kernel_.body, [&](const Instruction& access) {
    const size_t key = keyOf(kernel_.originOf(access.operands[0]));
    const int words = stepBytesOf(kernel_, access) / 4;
    storages_.at(key).words = std::max(storages_.at(key).words, words);
    if (access.op != Op::Store && access.op != Op::Scatter) return;
    int& narrowest = narrowestStore.emplace(key, words).first->second;
    narrowest = std::min(narrowest, words);
  });
  for (const auto& [key, words] : narrowestStore) {
    storages_.at(key).words = std::max(words, 1);
    storages_.at(key).isAtomic = words == 0;
  }
}

Text Bindings::declarations() const {
  size_t binding = 0;
  const auto declare = [&](const Text& variable) {
    return text("@group(0) @binding(", binding++, ") var", variable, ";\n");
  };
  const size_t pairs = 2 + kernel_.scalars + (storages_.contains(kSpill) ? uses_.size() : 0);
  Text lines = declare(text("<uniform> numbers: array<vec4<u32>, ", (pairs + 1) / 2, '>'));
  for (const auto& [key, storage] : storages_) {
    if (key == kScratch) continue;
    lines += declare(text("<storage, read", storage.isWritten ? "_write" : "", "> ", storage.name, ": array<",
                          storage.unitType(), '>'));
  }
  if (kernel_.mayFault) lines += declare("<storage, read_write> status: vec2<u32>");
  const Storage& scratch = storages_.at(kScratch);
  if (const int64_t bytes = kernel_.workGroup.scratchBytes; bytes > 0)
    lines += text("var<workgroup> scratch: array<", scratch.unitType(), ", ", bytes / 4 / scratch.words, ">;\n");
  return lines;
}

}  // namespace ingot::wgsl
