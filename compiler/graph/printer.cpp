#include "compiler/graph/printer.hpp"

#include <array>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::string describeAddressing(const op::Addressing& addressing) {
  std::vector<std::string> coordinates = mapped(addressing.index, [](Expr a) { return text(a); });
  for (const size_t axis : addressing.indirectAxes) coordinates[axis] = "?";
  return text('[', join(coordinates), ']');
}

void printBlock(std::ostream& out, const Block& block, const std::string& indent) {
  for (const Value parameter : block.parameters) out << indent << *parameter.node << '\n';
  for (const Node* node : block.nodes) {
    out << indent << *node << '\n';
    for (const Block* nested : node->blocks()) printBlock(out, *nested, indent + "  ");
  }
  out << indent << "yield " << join(block.results) << '\n';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << type.dtype << '[' << join(type.shape) << ']';
}

std::ostream& operator<<(std::ostream& out, Value value) {
  if (value.as<op::Constant>()) {
    if (const auto scalar = splatOf(value)) return out << *scalar;
    return out << '@' << value.node->id << ':' << value.type();
  }
  out << '%' << value.node->id;
  return value.node->types.size() > 1 ? out << '.' << value.result : out;
}

std::string describe(const Operation& operation) {
  return std::visit(
      Overloaded{
          [](const op::Parameter&) { return text("parameter"); },
          [](const op::Constant&) { return text("constant"); },
          [](const op::Iota& iota) { return text("iota{", iota.element, '}'); },
          [](const op::Map& map) { return text(map.function); },
          [](const op::View& view) {
            return text("view{[", join(view.index), ']',
                        view.mask == 1 ? "" : text(" if ", view.mask, " else ", view.fill), '}');
          },
          [](const op::Concat& concat) {
            return text("concat{", concat.axis, concat.firstLength ? text(" after ", *concat.firstLength) : "", '}');
          },
          [](const op::Gather& gather) { return text("gather{", describeAddressing(gather.addressing), '}'); },
          [](const op::Scatter& scatter) {
            return text("scatter{", describeAddressing(scatter.addressing),
                        scatter.combine ? text(' ', *scatter.combine) : "", '}');
          },
          [](const op::Reduce& reduce) { return text("reduce{", reduce.combine, " over ", join(reduce.axes), '}'); },
          [](const op::Scan& scan) { return text("scan{", scan.combine, " along ", scan.axis, '}'); },
          [](const op::Sort& sort) { return text("sort{", sort.descending ? "down " : "up ", sort.axis, '}'); },
          [](const op::Forest& forest) { return text("forest{", forest.combine, ", ", forest.columnBits, " bits}"); },
          [](const op::Contract& contract) {
            return text("contract{[", join(contract.lhsAxes), "] * [", join(contract.rhsAxes), "] summing [",
                        join(contract.summed), ']', contract.keepsInputsNarrow ? " of halves" : "",
                        contract.halfSumSteps != 0 ? text(", ", contract.halfSumSteps, " at a time in float16") : "",
                        contract.mayRoundToBytes ? " in bytes if need be" : "", '}');
          },
          [](const op::Attention& attention) {
            const auto step = [](op::Attention::Step s) { return text(s.function, '@', s.position); };
            constexpr std::array kZeroed = {"", "; hidden rows are 0", "; undefined rows are 0"};
            return text("attention{", join(mapped(attention.steps, step)),
                        kZeroed[static_cast<size_t>(attention.zeroedRows)],
                        attention.keyCount ? text("; ", *attention.keyCount, " keys") : "", '}');
          },
          [](const op::If& branch) { return text("if{", branch.condition, '}'); },
          [](const op::Loop& loop) {
            return text("loop{", loop.turn, " if ", loop.enter, " while ", loop.repeat, '}');
          },
          [](const op::Call& call) { return text("call{", call.supplier, '}'); },
          [](const op::BindSize& bind) { return text("bind{", join(bind.symbols), '}'); },
          [](const op::Check& check) { return text("check{", check.condition, '}'); },
      },
      operation);
}

std::ostream& operator<<(std::ostream& out, const Node& node) {
  if (!node.types.empty()) out << '%' << node.id << ": " << join(node.types) << " = ";
  out << describe(node.operation);
  if (!node.inputs.empty()) out << '(' << join(node.inputs) << ')';
  if (!node.origins.empty()) out << "  // " << join(mapped(node.origins, quote));
  return out;
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  out << "graph(" << join(mapped(graph.inputs, [](const Input& input) { return quote(input.name); })) << ") -> "
      << join(mapped(graph.outputNames, quote)) << '\n';
  printBlock(out, graph.body, "  ");
  return out;
}

}  // namespace ingot
