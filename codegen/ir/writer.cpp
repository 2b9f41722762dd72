#include "codegen/ir/writer.hpp"

#include <ranges>
#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

std::vector<Id> idsOf(const Vals& values) {
  return mapped(values, [](Val value) { return value.id; });
}

void dropUnused(Kernel& kernel, Body& body, std::vector<bool>& used) {
  for (const Id id : body | std::views::reverse) {
    Instruction& instruction = kernel.instructions[id];
    if (!used[id] && !hasEffects(instruction.op)) continue;
    used[id] = true;
    for (const Id operand : instruction.operands) used[operand] = true;
    for (Body& nested : instruction.bodies) dropUnused(kernel, nested, used);
  }
  std::erase_if(body, [&](Id id) { return !used[id]; });
}

}  // namespace

Type Val::type() const { return (*writer)[*this].type; }
Val Val::like(double value) const { return writer->constant(Scalar::ofReal(type().element, value)); }

Kernel Writer::finish() {
  kernel_.body = std::move(scopes_.front().body);
  std::vector<bool> used(kernel_.instructions.size());
  dropUnused(kernel_, kernel_.body, used);
  return std::move(kernel_);
}

Val Writer::define(Instruction instruction, size_t depth) {
  kernel_.instructions.push_back(std::move(instruction));
  depths_.push_back(depth);
  return {this, static_cast<Id>(depths_.size() - 1)};
}

Val Writer::append(Instruction instruction, size_t depth) {
  const Val value = define(std::move(instruction), depth);
  scopes_[depth].body.push_back(value.id);
  return value;
}

Val Writer::share(const Instruction& instruction, size_t depth) {
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.shared.find(instruction); found != scope.shared.end()) return {this, found->second};
  }
  const Val value = append(instruction, depth);
  scopes_[depth].shared.emplace(instruction, value.id);
  return value;
}

Val Writer::lift(const Instruction& instruction) {
  if (instruction.operands.empty()) return share(instruction, 0);
  const size_t outermost =
      std::ranges::max(picked(depths_, {instruction.operands.begin(), instruction.operands.end()}));
  invariant(outermost <= depth(), "a value is used outside its body");
  size_t target = depth();
  while (target > outermost && !scopes_[target].isBranch) --target;
  return share(instruction, target);
}

Val Writer::pure(Op op, Type type, const Vals& operands, int64_t immediate) {
  return lift({op, type, idsOf(operands), immediate});
}

Val Writer::read(Op op, Type type, const Vals& operands, int64_t flags) {
  return share({op, type, idsOf(operands), flags | kReadOnly}, depth());
}

Val Writer::effect(Op op, Type type, const Vals& operands, int64_t immediate, std::vector<int> pattern) {
  return append(
      {.op = op, .type = type, .operands = idsOf(operands), .immediate = immediate, .pattern = std::move(pattern)},
      depth());
}

Val Writer::arithmetic(ScalarOp function, Vals operands, DType result, int64_t immediate) {
  int lanes = 1;
  for (const Val operand : operands) lanes = std::max(lanes, operand.type().lanes);
  for (Val& operand : operands) operand = splat(operand, lanes);
  return lift({Op::Arithmetic, {result, lanes}, idsOf(operands), immediate, function});
}

Val Writer::shuffle(Val a, Val b, std::vector<int> pattern) {
  const Type type{a.type().element, static_cast<int>(pattern.size())};
  return lift({.op = Op::Shuffle, .type = type, .operands = {a.id, b.id}, .pattern = std::move(pattern)});
}

Val Writer::variable(Val initial) {
  const Val variable = effect(Op::Variable, initial.type(), {});
  set(variable, initial);
  return variable;
}

void Writer::set(Val variable, Val value) {
  effect(Op::Set, variable.type(), {variable, splat(value, variable.type().lanes)});
}

Body Writer::nested(bool isBranch, const Emit& emit) {
  scopes_.push_back({.isBranch = isBranch});
  if (emit) emit();
  Body body = std::move(scopes_.back().body);
  scopes_.pop_back();
  return body;
}

void Writer::repeat(Val count, const std::function<void(Val)>& body, int unroll) {
  const Val counter = define({Op::Counter, count.type()}, depth() + 1);
  append({.op = Op::For,
          .operands = {counter.id, count.id},
          .immediate = unroll,
          .bodies = {nested(false, [&] { body(counter); })}},
         depth());
}

void Writer::branch(Val condition, const Emit& then, const Emit& otherwise) {
  append({.op = Op::If, .operands = {condition.id}, .bodies = {nested(true, then), nested(true, otherwise)}}, depth());
}

void Writer::interleave(size_t pieces, const std::function<void(size_t)>& piece) {
  const size_t start = scopes_.back().body.size();
  // Each instruction, after its place in its own piece.
  std::vector<std::pair<size_t, Id>> turns;
  for (size_t k = 0; k < pieces; ++k) {
    piece(k);
    const Body& body = scopes_.back().body;
    for (size_t place = 0; start + turns.size() < body.size(); ++place)
      turns.emplace_back(place, body[start + turns.size()]);
  }
  const auto isPlain = [&](Id id) { return kernel_.instructions[id].bodies.empty(); };
  const auto ids = turns | std::views::values;
  if (pieces < 2 || !std::ranges::all_of(ids, isPlain)) return;
  std::set<Id> waiting(ids.begin(), ids.end());
  Body& body = scopes_.back().body;
  body.resize(start);
  // What one piece shares with a later one may be needed before its turn.
  const std::function<void(Id)> take = [&](Id id) {
    if (waiting.erase(id) == 0) return;
    std::ranges::for_each(kernel_.instructions[id].operands, take);
    body.push_back(id);
  };
  std::ranges::sort(turns);
  std::ranges::for_each(ids, take);
}

Val unary(ScalarOp function, Val a) { return a.writer->arithmetic(function, {a}, a.type().element); }

Val binary(ScalarOp function, Val a, Val b) {
  invariant(a.type().element == b.type().element, "operands differ in type");
  return a.writer->arithmetic(function, {a, b}, isComparison(function) ? DType::Bool : a.type().element);
}

Val operator+(Val a, Val b) { return binary(ScalarOp::Add, a, b); }
Val operator-(Val a, Val b) { return binary(ScalarOp::Sub, a, b); }
Val operator*(Val a, Val b) { return binary(ScalarOp::Mul, a, b); }
Val operator/(Val a, Val b) { return binary(ScalarOp::Div, a, b); }
Val operator&(Val a, Val b) { return binary(ScalarOp::And, a, b); }
Val operator|(Val a, Val b) { return binary(ScalarOp::Or, a, b); }
Val operator<<(Val a, int bits) { return binary(ScalarOp::ShiftLeft, a, a.like(bits)); }
Val operator>>(Val a, int bits) { return binary(ScalarOp::ShiftRight, a, a.like(bits)); }
Val operator<(Val a, Val b) { return binary(ScalarOp::Less, a, b); }
Val operator<=(Val a, Val b) { return binary(ScalarOp::LessEqual, a, b); }
Val operator!(Val a) { return binary(ScalarOp::Xor, a, a.like(1)); }
Val equal(Val a, Val b) { return binary(ScalarOp::Equal, a, b); }

Val select(Val condition, Val ifTrue, Val ifFalse) {
  return condition.writer->arithmetic(ScalarOp::Select, {condition, ifTrue, ifFalse}, ifTrue.type().element);
}

Val convert(Val a, DType type) {
  return a.type().element == type ? a : a.writer->arithmetic(ScalarOp::Cast, {a}, type);
}

Val reinterpret(Val a, DType type) { return a.writer->pure(Op::Reinterpret, {type, a.type().lanes}, {a}); }

Val splat(Val a, int lanes) {
  if (a.type().lanes == lanes) return a;
  const Instruction source = (*a.writer)[a];
  const Type type{source.type.element, lanes};
  return source.op == Op::Constant ? a.writer->pure(Op::Constant, type, {}, source.immediate)
                                   : a.writer->pure(Op::Splat, type, {a});
}

Val any(Val condition) {
  return condition.isVector() ? condition.writer->pure(Op::Any, {DType::Bool}, {condition}) : condition;
}

Val laneOf(Val vector, int lane) { return vector.isVector() ? vector.writer->shuffle(vector, vector, {lane}) : vector; }

}  // namespace ingot::kernel
