#include "compiler/sym/program.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {

ExprProgram::Slot ExprProgram::slotOf(Expr a) {
  if (const auto found = slots_.find(a); found != slots_.end()) return found->second;
  const Slot slot = a.atom() != nullptr ? compileAtom(*a.atom()) : compileSum(a);
  slots_.emplace(a, slot);
  return slot;
}

ExprProgram::Slot ExprProgram::append(Instruction instruction) {
  instructions_.push_back(instruction);
  values_.push_back(instruction.constant);
  return static_cast<Slot>(instructions_.size() - 1);
}

ExprProgram::Slot ExprProgram::compileSum(Expr a) {
  if (a.isConstant()) return append({.op = Op::Constant, .constant = a.value()});
  Term last = a.terms().back();
  if (const Expr rest = a - Expr::of(last); rest != 0) return append({Op::Add, slotOf(rest), slotOf(Expr::of(last))});
  const Atom* factor = last.factors.back();
  last.factors.pop_back();
  return append({Op::Multiply, slotOf(Expr::of(last)), slotOf(Expr::of(factor))});
}

ExprProgram::Slot ExprProgram::compileAtom(const Atom& atom) {
  if (atom.isVariable()) return append({.op = Op::Variable});
  const std::vector<Slot> x = mapped(atom.operands, [&](Expr operand) { return slotOf(operand); });
  switch (atom.kind) {
    case AtomKind::FloorDiv: return append({Op::FloorDiv, x[0], x[1]});
    case AtomKind::Mod: return append({Op::Mod, x[0], x[1]});
    case AtomKind::Min: return append({Op::Min, x[0], x[1]});
    case AtomKind::Max: return append({Op::Max, x[0], x[1]});
    case AtomKind::Broadcast: return append({Op::Select, append({Op::Equal, x[0], slotOf(1)}), x[1], x[0]});
    case AtomKind::NonNegative: return append({Op::LessEqual, slotOf(0), x[0]});
    case AtomKind::IsZero: return append({Op::Equal, x[0], slotOf(0)});
    case AtomKind::NonZero: return append({Op::Select, x[0], slotOf(1), slotOf(0)});
    case AtomKind::Select: return append({Op::Select, x[0], x[1], x[2]});
    case AtomKind::Bracket: return x[0];
    case AtomKind::PerRow:
    case AtomKind::Symbol:
    case AtomKind::Index: break;
  }
  internalError("unknown kind of atom");
}

void ExprProgram::run() {
  for (size_t slot = 0; slot < instructions_.size(); ++slot) {
    const Instruction& instruction = instructions_[slot];
    const int64_t a = values_[instruction.a];
    const int64_t b = values_[instruction.b];
    int64_t& result = values_[slot];
    switch (instruction.op) {
      case Op::Constant:
      case Op::Variable: break;
      case Op::Add: result = saturatingAdd(a, b); break;
      case Op::Multiply: result = saturatingMultiply(a, b); break;
      case Op::FloorDiv: result = b > 0 ? divideDown(a, b) : a; break;
      case Op::Mod: result = b > 0 ? a - (divideDown(a, b) * b) : 0; break;
      case Op::Min: result = std::min(a, b); break;
      case Op::Max: result = std::max(a, b); break;
      case Op::LessEqual: result = a <= b ? 1 : 0; break;
      case Op::Equal: result = a == b ? 1 : 0; break;
      case Op::Select: result = a != 0 ? b : values_[instruction.c]; break;
    }
  }
}

}  // namespace ingot
