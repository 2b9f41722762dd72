#include "codegen/context.hpp"

#include <utility>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel {

Context::Context(const Group& group, const FusedGraph& fused, Architecture architecture, Chooser chooser)
    : group_(group),
      fused_(fused),
      reads_(readsOf(group, fused)),
      chooser_(std::move(chooser)),
      writer_(architecture),
      indexer_(writer_) {}

int64_t Context::choose(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal) {
  return planned_.launch.options.emplace_back(option, chooser_(option, preferred, legal)).second;
}

Index Context::tasks(const Shape& counts, Expr cycles) {
  // Less work than this takes longer to hand to another core, and to fetch back from its cache, than to do.
  constexpr int64_t kLeastSharedCycles = 6000;
  planned_.launch.tasks = product(counts);
  planned_.launch.grain = ceilDiv(kLeastSharedCycles, max(cycles, 1));
  return unravel(indexer_.bind(writer_.pure(Op::Task, {}, {}), product(counts)), counts);
}

Index Context::unravel(Expr position, const Shape& counts) {
  const Index coordinates = unflatten(position, counts);
  return mapped(counting(counts.size()),
                [&](size_t axis) { return indexer_.bind(indexer_.integer(coordinates[axis]), counts[axis]); });
}

Expr Context::reserveScratch(Expr bytes) {
  Expr& used = planned_.launch.scratchBytes;
  return std::exchange(used, used + ceilDiv(bytes, kBufferAlignment) * kBufferAlignment);
}

Val Context::scratchAt(DType type, Expr start) {
  return indexer_.advance(writer_.pure(Op::Scratch, {type}, {}), floorDiv(start, static_cast<int64_t>(byteSize(type))));
}

void Context::faultIf(Val condition, const std::string& message) {
  const auto status = static_cast<int64_t>(addUnique(planned_.launch.faults, message)) + 1;
  writer_.branch(any(condition), [&] { writer_.effect(Op::Fault, {}, {}, status); });
}

Val Context::addressOf(const Argument& argument, const std::string& identity, Parameter parameter) {
  const size_t position = addUnique(argumentIdentities_, identity);
  if (position == parameters_.size()) {
    planned_.arguments.push_back(argument);
    parameters_.push_back(parameter);
  }
  return writer_.pure(Op::Buffer, {parameter.type}, {}, static_cast<int64_t>(position));
}

Val Context::addressOf(const Packing& packing) {
  return addressOf(packing, packing.identity(),
                   {packing.inWords ? DType::U32 : packing.element, Parameter::Use::Constant});
}

Storage Context::storageOf(Value value) const {
  // A constant has no layout until a kernel asks for one. Loops over memory want it in their own order.
  if (value.as<op::Constant>() && !fused_.layouts.contains(value) &&
      (group_.kind == GroupKind::Pointwise || group_.kind == GroupKind::Reduction)) {
    const auto first = std::ranges::find(reads_.loads, value, &Reads::Load::value);
    if (first != reads_.loads.end()) return storageFollowing(group_, first->index);
  }
  return fused_.storageOf(value);
}

Expr Context::offsetOf(Value value, const Index& index) const {
  return storageOf(value).offsetOf(index, value.shape());
}

Access Context::locate(Value value, const Index& index, Expr mask) {
  const bool written = std::ranges::find(group_.stores, value, &Store::target) != group_.stores.end();
  const Parameter parameter{fused_.storedType(value), written ? Parameter::Use::Written : Parameter::Use::Read};
  const Val address = value.as<op::Constant>() ? addressOf(Packing::of(value, storageOf(value)))
                                               : addressOf(value, text(value.node->id, '.', value.result), parameter);
  return {address, offsetOf(value, index), mask, written};
}

Generated Context::finish(std::string generator) {
  planned_.launch.generator = std::move(generator);
  planned_.launch.scalars = indexer_.scalars();
  Kernel kernel = writer_.finish();
  kernel.buffers = parameters_;
  kernel.scalars = indexer_.scalars().size();
  kernel.mayFault = !planned_.launch.faults.empty();
  return {std::move(kernel), std::move(planned_)};
}

}  // namespace ingot::kernel
