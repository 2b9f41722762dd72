#include "codegen/ir/kernel.hpp"

#include <array>
#include <ostream>

#include "compiler/support/text.hpp"

namespace ingot::kernel {
namespace {

constexpr std::array kOpNames = {"constant", "ramp",    "task",       "scalar",      "buffer",   "scratch",  "zeros",
                                 "advance",  "either",  "arithmetic", "reinterpret", "splat",    "shuffle",  "any",
                                 "load",     "store",   "gather",     "scatter",     "prefetch", "variable", "get",
                                 "set",      "counter", "for",        "if",          "fault"};
static_assert(kOpNames.size() == static_cast<size_t>(Op::Fault) + 1);

void print(std::ostream& out, const Kernel& kernel, const Body& body, const std::string& indent) {
  for (const Id id : body) {
    const Instruction& instruction = kernel.instructions[id];
    const Type type = instruction.type;
    out << indent << '%' << id << " = ";
    instruction.op == Op::Arithmetic ? out << instruction.function
                                     : out << kOpNames[static_cast<size_t>(instruction.op)];
    if (instruction.bodies.empty()) out << ' ' << type.element << (type.lanes > 1 ? text('x', type.lanes) : "");
    for (const Id operand : instruction.operands) out << " %" << operand;
    if (instruction.op == Op::Constant) {
      out << ' ' << Scalar{type.element, static_cast<uint64_t>(instruction.immediate)};
    } else if (instruction.immediate != 0) {
      out << " #" << instruction.immediate;
    }
    if (!instruction.pattern.empty()) out << " [" << join(instruction.pattern) << ']';
    out << '\n';
    for (const Body& nested : instruction.bodies) {
      if (&nested != instruction.bodies.data() && !nested.empty()) out << indent << "else\n";
      print(out, kernel, nested, indent + "  ");
    }
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Kernel& kernel) {
  print(out, kernel, kernel.body, "");
  return out;
}

}  // namespace ingot::kernel
