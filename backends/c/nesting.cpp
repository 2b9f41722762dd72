#include "backends/c/nesting.hpp"

#include <map>
#include <ranges>

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::Id;
using kernel::Instruction;
using kernel::Op;

/// Keeps a statement to about one line.
constexpr int kMostLevels = 3;

bool computes(const Instruction& instruction, std::initializer_list<ScalarOp> functions) {
  return instruction.op == Op::Arithmetic && contains(functions, instruction.function);
}

/// C would promote a narrower integer, and so lose the step that cuts it short.
bool keepsItsWidth(kernel::Type type) { return type.element != DType::Bool && byteSize(type.element) >= 4; }

bool isInfix(const Instruction& instruction) {
  using enum ScalarOp;
  return computes(instruction, {Add, Sub, Mul, Div, Rem}) && keepsItsWidth(instruction.type);
}

bool isRealProduct(const Instruction& instruction) {
  return computes(instruction, {ScalarOp::Mul}) && isFloat(instruction.type.element);
}

bool movesWhole(const Instruction& access) {
  return (access.op == Op::Load && access.operands.size() == 1) ||
         (access.op == Op::Store && access.operands.size() == 2);
}

class Nesting {
 public:
  explicit Nesting(const kernel::Kernel& kernel)
      : instructions_(kernel.instructions), uses_(instructions_.size()), levels_(instructions_.size()) {
    countUses(kernel.body);
    nest(kernel.body);
  }

  std::vector<bool> result() const {
    std::vector<bool> nested(levels_.size());
    for (size_t id = 0; id < levels_.size(); ++id) nested[id] = levels_[id] > 0;
    return nested;
  }

 private:
  void countUses(const kernel::Body& body) {
    for (const Id id : body) {
      for (const Id operand : instructions_[id].operands) ++uses_[operand];
      for (const kernel::Body& inner : instructions_[id].bodies) countUses(inner);
    }
  }

  static bool fitsInto(const Instruction& value, const Instruction& user) {
    // A compiler may fuse a product with what is written around it, which only a sum may do.
    if (isRealProduct(value)) return computes(user, {ScalarOp::Add});
    if (value.op == Op::Advance) return user.op == Op::Advance || movesWhole(user);
    if (value.op == Op::Get) return user.bodies.empty();
    // These write each operand once.
    return (isInfix(value) || value.op == Op::Splat) && (isInfix(user) || user.op == Op::Advance || user.op == Op::Set);
  }

  /// From the end, so that each user is settled before its operands.
  void nest(const kernel::Body& body) {
    struct Use {
      Id user;
      /// Where the statement that it is written in stands.
      size_t statement;
    };
    std::map<Id, Use> uses;
    std::map<Id, size_t> nextSet;
    size_t nextBlock = body.size();
    for (const size_t position : counting(body.size()) | std::views::reverse) {
      const Id id = body[position];
      const Instruction& instruction = instructions_[id];
      size_t statement = position;
      if (const auto found = uses.find(id); found != uses.end() && uses_[id] == 1) {
        const Use use = found->second;
        const auto set = instruction.op == Op::Get ? nextSet.find(instruction.operands[0]) : nextSet.end();
        const bool goesStale = nextBlock < use.statement || (set != nextSet.end() && set->second < use.statement);
        if (!goesStale && levels_[use.user] < kMostLevels && fitsInto(instruction, instructions_[use.user])) {
          levels_[id] = levels_[use.user] + 1;
          statement = use.statement;
        }
      }
      for (const Id operand : instruction.operands) uses[operand] = {id, statement};
      // A sum writes out the factors of its product again, wherever that stands.
      if (isRealProduct(instruction) && levels_[id] == 0) {
        for (const Id operand : instruction.operands) uses.erase(operand);
      }
      if (instruction.op == Op::Set) nextSet[instruction.operands[0]] = position;
      if (!instruction.bodies.empty()) nextBlock = position;
      for (const kernel::Body& inner : instruction.bodies) nest(inner);
    }
  }

  const std::vector<Instruction>& instructions_;
  std::vector<int> uses_;
  /// How deep inside its statement each value stands.
  std::vector<int> levels_;
};

}  // namespace

std::vector<bool> nestedValues(const kernel::Kernel& kernel) { return Nesting(kernel).result(); }

}  // namespace ingot
