#include "codegen/context.hpp"

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel {

Context::Context(const Group& group, const FusedGraph& fused, int lanes, Chooser chooser)
    : group_(group),
      fused_(fused),
      reads_(readsOf(group, fused)),
      chooser_(std::move(chooser)),
      indexer_(writer_, lanes) {}

int64_t Context::choose(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal) {
  return planned_.launch.options.emplace_back(option, chooser_(preferred, legal)).second;
}

Index Context::tasks(const Shape& counts, Expr cycles) {
  // Less work than this takes longer to hand to another core, and to fetch back from its cache, than to do.
  constexpr int64_t kLeastSharedCycles = 6000;
  planned_.launch.tasks = product(counts);
  planned_.launch.grain = ceilDiv(kLeastSharedCycles, max(cycles, 1));
  const Expr task = indexer_.bind(writer_.pure(Op::Task, {}, {}), product(counts));
  const Index position = unflatten(task, counts);
  return mapped(counting(counts.size()),
                [&](size_t axis) { return indexer_.bind(indexer_.integer(position[axis]), counts[axis]); });
}

Val Context::scratch(DType type, Expr count) {
  const auto size = static_cast<int64_t>(byteSize(type));
  Expr& used = planned_.launch.scratchBytes;
  const Val address = indexer_.advance(writer_.pure(Op::Scratch, {type}, {}), floorDiv(used, size));
  used = used + ceilDiv(count * size, kBufferAlignment) * kBufferAlignment;
  return address;
}

void Context::faultIf(Val condition, const std::string& message) {
  const auto status = static_cast<int64_t>(addUnique(planned_.launch.faults, message)) + 1;
  writer_.branch(any(condition), [&] { writer_.effect(Op::Fault, {}, {}, status); });
}

Val Context::addressOf(const Argument& argument, const std::string& identity, DType type) {
  const size_t position = addUnique(argumentIdentities_, identity);
  if (position == planned_.arguments.size()) planned_.arguments.push_back(argument);
  return writer_.pure(Op::Buffer, {type}, {}, static_cast<int64_t>(position));
}

Val Context::addressOf(const Packing& packing) {
  return addressOf(packing, packing.identity(), packing.constant.dtype());
}

Storage Context::storageOf(Value value) const {
  // A constant has no layout until a kernel asks for one. Loops over memory want it in their own order.
  if (value.as<op::Constant>() && (group_.kind == GroupKind::Pointwise || group_.kind == GroupKind::Reduction)) {
    const auto first = std::ranges::find(reads_.loads, value, &Reads::Load::value);
    if (first != reads_.loads.end()) return storageFollowing(group_, first->index);
  }
  return fused_.storageOf(value);
}

Expr Context::offsetOf(Value value, const Index& index) const {
  return storageOf(value).offsetOf(index, value.shape());
}

Access Context::locate(Value value, const Index& index, Expr mask) {
  const Val address = value.as<op::Constant>()
                          ? addressOf(Packing::transposed(value, storageOf(value).order))
                          : addressOf(value, text(value.node->id, '.', value.result), value.dtype());
  const bool written = std::ranges::find(group_.stores, value, &Store::target) != group_.stores.end();
  return {address, offsetOf(value, index), mask, written};
}

Generated Context::finish(std::string generator) {
  planned_.launch.generator = std::move(generator);
  planned_.launch.scalars = indexer_.scalars();
  return {writer_.finish(), std::move(planned_)};
}

}  // namespace ingot::kernel
