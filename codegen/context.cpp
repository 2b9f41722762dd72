#include "codegen/context.hpp"

#include <utility>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel {

Context::Context(const Problem& problem) : Problem(problem), writer_(problem.target()), indexer_(writer_) {
  indexer_.loadRowsWith(std::bind_front(&Context::loadOfRow, this));
}

/// No launch writes the table, and a row beyond it reads its last. So the load may leave loops, as arithmetic does.
Val Context::loadOfRow(size_t column, Expr row) {
  const Value table = fused().graph->body.parameters[0];
  const Val last = convert(indexer_.integer(table.shape()[0] - 1), DType::I32);
  const Val given = convert(indexer_.integer(row), DType::I32);
  const Val inside = binary(ScalarOp::Max, binary(ScalarOp::Min, given, last), last.like(0));
  const Val offset = (inside * static_cast<double>(table.shape().back().value())) + static_cast<double>(column);
  const Val address = addressOf(table);
  if (offset.isVector()) return writer_.pure(Op::Gather, offset.type(), {address, offset}, kReadOnly);
  return writer_.pure(Op::Load, offset.type(), {writer_.pure(Op::Advance, address.type(), {address, offset})},
                      kReadOnly);
}

void Context::settleCoordinate(const std::vector<const Node*>& gathers, Expr coordinate) {
  for (const Node* gather : gathers) settledCoordinates_[gather] = coordinate;
}

std::optional<Expr> Context::settledCoordinateOf(const Node& gather) const {
  const auto found = settledCoordinates_.find(&gather);
  return found != settledCoordinates_.end() ? std::optional(found->second) : std::nullopt;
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

bool Context::writes(Value value) const { return std::ranges::count(group().stores, value, &Store::target) > 0; }

Val Context::addressOf(Value value) {
  if (value.as<op::Constant>()) return addressOf(packingOf(value));
  return addressOf(value, text(value.node->id, '.', value.result),
                   {fused().storedType(value), writes(value) ? Parameter::Use::Written : Parameter::Use::Read});
}

Access Context::locate(Value value, const Index& index, Expr mask) {
  return {addressOf(value), offsetOf(value, index), mask, writes(value)};
}

Generated Context::finish() {
  planned_.launch.scalars = indexer_.scalars();
  Kernel kernel = writer_.finish();
  kernel.buffers = parameters_;
  kernel.scalars = indexer_.scalars().size();
  kernel.mayFault = !planned_.launch.faults.empty();
  return {std::move(kernel), std::move(planned_)};
}

}  // namespace ingot::kernel
