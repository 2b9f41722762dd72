#include "compiler/graph/verifier.hpp"

#include <unordered_set>

#include "compiler/graph/printer.hpp"
#include "compiler/graph/random_key.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

class Verifier {
 public:
  explicit Verifier(std::string_view pass) : pass_(pass) {}

  void verifyGraph(const Graph& graph) {
    expect(graph.inputs.size() == graph.body.parameters.size(), "every parameter needs an input");
    expect(graph.outputNames.size() == graph.body.results.size(), "every result needs a name");
    for (const Input& input : graph.inputs) bind(input.shape);
    bind({randomKey()});
    verifyBlock(graph.body);
  }

 private:
  void expect(bool holds, std::string_view rule) const {
    if (!holds) internalError(text("invalid graph after ", pass_, ": ", rule, node_ ? text(", at ", *node_) : ""));
  }

  void bind(const Exprs& sizes) {
    for (const Expr size : sizes) bound_.insert(size.atom());
  }

  void expectDefined(const Values& values) const {
    for (const Value value : values) {
      expect(value.as<op::Constant>() || visible_.contains(value.node), "a value is used before its definition");
    }
  }

  /// Symbols must be bound, and indices must be those of `shape`.
  void expectOver(const Exprs& expressions, const Shape& shape) const {
    for (const Expr expression : expressions) {
      for (const Atom* variable : expression.variables()) {
        if (variable->kind == AtomKind::Symbol) {
          expect(bound_.contains(variable), "a symbol is used before it is bound");
        } else {
          expect(variable->number < shape.size() && variable->operands[0] == shape[variable->number],
                 "an index belongs to another shape");
        }
      }
    }
  }

  void verifyBlock(const Block& block) {
    for (const Value parameter : block.parameters) {
      visible_.insert(parameter.node);
      bind(parameter.shape());
    }
    for (const Node* node : block.nodes) {
      node_ = node;
      expectDefined(node->inputs);
      expect(node->hasEffects() || node->types.size() == 1, "it must have one result");
      std::visit([&](const auto& operation) { verifyRule(operation, *node); }, node->operation);
      for (const TensorType& type : node->types) expectOver(type.shape, {});
      visible_.insert(node);
    }
    node_ = nullptr;
    expectDefined(block.results);
    for (const Node* node : block.nodes) visible_.erase(node);
    for (const Value parameter : block.parameters) visible_.erase(parameter.node);
  }

  void expectInputs(const Node& node, size_t count) const { expect(node.inputs.size() == count, "wrong input count"); }

  void expectSameElements(const Node& node, size_t input) const {
    expect(node.inputs[input].dtype() == node.types[0].dtype, "an input's element type differs from the result's");
  }

  void verifyAddressing(const op::Addressing& addressing, const Node& node, const Shape& shape) const {
    expect(addressing.index.size() == node.inputs[0].rank(), "it needs a coordinate for each axis of the data");
    expectOver(addressing.index, shape);
    expectSameElements(node, 0);
    for (size_t k = 0; k < addressing.indirectAxes.size(); ++k) {
      expect(node.inputs[k + 1].type() == TensorType{DType::I64, shape}, "coordinates have the wrong type");
    }
  }

  void verifyRule(const op::Parameter& /*parameter*/, const Node& /*node*/) const { expect(false, "it is in a block"); }
  void verifyRule(const op::Constant& /*constant*/, const Node& /*node*/) const { expect(false, "it is in a block"); }

  void verifyRule(const op::Iota& iota, const Node& node) const {
    expect(!isFloat(node.types[0].dtype), "it cannot make floats");
    expectOver({iota.element}, node.types[0].shape);
  }

  void verifyRule(const op::Map& map, const Node& node) const {
    expectInputs(node, arityOf(map.function));
    const DType operandType = node.inputs.back().dtype();
    expect(acceptsOperand(map.function, operandType), "the function does not take this type");
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      const DType expected = map.function == ScalarOp::Select && k == 0 ? DType::Bool : operandType;
      expect(node.inputs[k].type() == TensorType{expected, node.types[0].shape}, "an input has the wrong type");
    }
    const DType type = node.types[0].dtype;
    if (map.function == ScalarOp::Cast || map.function == ScalarOp::Reinterpret) {
      expect(acceptsOperand(map.function, type) &&
                 (map.function == ScalarOp::Cast || byteSize(type) == byteSize(operandType)),
             "the function does not give this type");
    } else {
      expect(type == (isComparison(map.function) ? DType::Bool : operandType), "the result has the wrong element type");
    }
  }

  void verifyRule(const op::View& view, const Node& node) const {
    expectInputs(node, 1);
    expectSameElements(node, 0);
    expect(view.index.size() == node.inputs[0].rank(), "it needs a coordinate for each axis of the input");
    expectOver(concatenated(view.index, {view.mask}), node.types[0].shape);
    expect(view.mask == 1 || view.fill.type == node.types[0].dtype, "the fill has the wrong type");
    if (!view.inverse) return;
    expect(view.mask == 1 && view.inverse->size() == node.types[0].shape.size(), "it has no such inverse");
    expectOver(*view.inverse, node.inputs[0].shape());
  }

  void verifyRule(const op::Concat& concat, const Node& node) const {
    Exprs lengths;
    for (const Value part : node.inputs) {
      TensorType expected = node.types[0];
      expect(part.rank() == expected.shape.size() && concat.axis < part.rank(), "a part has the wrong rank");
      expected.shape[concat.axis] = part.shape()[concat.axis];
      expect(part.type() == expected, "a part has the wrong type");
      lengths.push_back(part.shape()[concat.axis]);
    }
    expect(withoutBrackets(total(lengths)) == withoutBrackets(node.types[0].shape[concat.axis]),
           "the parts do not add up");
  }

  void verifyRule(const op::Gather& gather, const Node& node) const {
    expectInputs(node, 1 + gather.addressing.indirectAxes.size());
    verifyAddressing(gather.addressing, node, node.types[0].shape);
  }

  void verifyRule(const op::Scatter& scatter, const Node& node) const {
    expectInputs(node, 2 + scatter.addressing.indirectAxes.size());
    verifyAddressing(scatter.addressing, node, node.inputs.back().shape());
    expectSameElements(node, node.inputs.size() - 1);
    expect(node.inputs[0].type() == node.types[0], "the result must have the data's type");
  }

  void verifyRule(const op::Reduce& reduce, const Node& node) const {
    expectInputs(node, 1);
    TensorType expected = node.inputs[0].type();
    expect(std::ranges::is_sorted(reduce.axes) && !reduce.axes.empty() && reduce.axes.back() < expected.shape.size(),
           "axes must be sorted and in range");
    for (const size_t axis : reduce.axes) expected.shape[axis] = 1;
    expect(node.types[0] == expected && acceptsOperand(reduce.combine, expected.dtype),
           "the result has the wrong type");
  }

  void verifyRule(const op::Scan& scan, const Node& node) const {
    expectInputs(node, 1);
    expect(node.inputs[0].type() == node.types[0] && scan.axis < node.inputs[0].rank(),
           "the result has the wrong type");
  }

  void verifyRule(const op::Sort& sort, const Node& node) const {
    expectInputs(node, 1);
    const Value keys = node.inputs[0];
    const TensorType& type = node.types[0];
    expect(acceptsOperand(ScalarOp::Less, keys.dtype()), "its keys have no order");
    expect(sort.axis < keys.rank() && type.shape.size() == keys.rank() &&
               type == TensorType{DType::I64, placed(keys.shape(), {sort.axis}, {type.shape[sort.axis]})},
           "the result has the wrong type");
  }

  void verifyRule(const op::Forest& forest, const Node& node) const {
    expectInputs(node, 4);
    const auto [keys, nodes, bundles, leaves] =
        std::tie(node.inputs[0], node.inputs[1], node.inputs[2], node.inputs[3]);
    expect(keys.rank() == 2 && nodes.rank() == 2 && bundles.rank() == 3 && leaves.rank() == 2, "a rank is wrong");
    expect((keys.dtype() == DType::U32 || keys.dtype() == DType::U64) && nodes.dtype() == keys.dtype() &&
               bundles.dtype() == keys.dtype(),
           "its keys and positions must have one unsigned type");
    expect(isConstant(nodes) && isConstant(bundles), "its tables must be constants");
    expect(acceptsOperand(forest.combine, leaves.dtype()) &&
               node.types[0] == TensorType{leaves.dtype(), {keys.shape()[0], bundles.shape()[0], leaves.shape()[1]}},
           "the result has the wrong type");
  }

  void verifyRule(const op::Contract& contract, const Node& node) const {
    expectInputs(node, 2);
    expect(sumTypeOf(node.inputs[0].dtype(), node.inputs[1].dtype()) == node.types[0].dtype,
           "the result has the wrong element type");
    expect(node.inputs[0].shape() == picked(domainOf(node), contract.lhsAxes) &&
               node.inputs[1].shape() == picked(domainOf(node), contract.rhsAxes),
           "an input does not fit the domain");
  }

  void verifyRule(const op::Attention& attention, const Node& node) const {
    size_t operands = 3;
    for (const op::Attention::Step step : attention.steps) operands += arityOf(step.function) - 1;
    expectInputs(node, operands);
    const Shape& result = node.types[0].shape;
    const auto matrices = [&](Expr rows, Expr columns) {
      return concatenated(Shape(result.begin(), result.end() - 2), {rows, columns});
    };
    const Expr queries = result.end()[-2];
    const Expr keys = node.inputs[1].shape().end()[-2];
    const Expr depth = node.inputs[1].shape().back();
    const std::vector<Shape> expected = {matrices(queries, depth), matrices(keys, depth), matrices(keys, result.back()),
                                         matrices(queries, keys)};
    for (size_t k = 0; k < operands; ++k) {
      expect(node.inputs[k].shape() == expected[std::min<size_t>(k, 3)], "an input has the wrong shape");
    }
  }

  /// Where `target` differs from `source`, it must have a symbol to assign.
  void expectAssignable(const TensorType& source, const TensorType& target) {
    expect(source.dtype == target.dtype && source.shape.size() == target.shape.size(), "a value changes its type");
    for (size_t axis = 0; axis < source.shape.size(); ++axis) {
      if (source.shape[axis] == target.shape[axis]) continue;
      const Atom* size = target.shape[axis].atom();
      expect(size != nullptr && size->kind == AtomKind::Symbol, "a size that changes must be a symbol");
      bound_.insert(size);
    }
  }

  void verifyRule(const op::If& branch, const Node& node) {
    expectOver({branch.condition}, {});
    for (const Block* block : node.blocks()) {
      verifyBlock(*block);
      node_ = &node;
      expect(block->results.size() == node.types.size(), "a branch has the wrong number of results");
      for (size_t k = 0; k < node.types.size(); ++k) expectAssignable(block->results[k].type(), node.types[k]);
    }
  }

  void verifyRule(const op::Loop& loop, const Node& node) {
    const Block& body = loop.body;
    expectInputs(node, body.parameters.size());
    expectOver({loop.enter}, {});
    bind({loop.turn});
    verifyBlock(body);
    node_ = &node;
    expectOver({loop.repeat}, {});
    expect(body.results.size() == node.types.size(), "the body has the wrong number of results");
    for (size_t k = 0; k < node.types.size(); ++k) {
      const Value next = body.results[k];
      if (k >= body.parameters.size()) {
        expect(node.types[k] == TensorType{next.dtype(), concatenated({loop.turn}, next.shape())}, "bad stack type");
        continue;
      }
      expect(node.types[k] == body.parameters[k].type(), "a result must have its parameter's type");
      expectAssignable(node.inputs[k].type(), node.types[k]);
      expectAssignable(next.type(), node.types[k]);
    }
  }

  void verifyRule(const op::Call& call, const Node& node) const {
    expect(node.types.empty() == (call.purpose != op::Call::Purpose::Run), "only a call that runs has results");
  }

  void verifyRule(const op::BindSize& bindSize, const Node& node) {
    expectInputs(node, 1);
    expect(node.inputs[0].dtype() == DType::I64 && product(node.inputs[0].shape()) == std::ssize(bindSize.symbols),
           "it needs an int64 for each symbol");
    bind(bindSize.symbols);
  }

  void verifyRule(const op::Check& check, const Node& /*node*/) const { expectOver({check.condition}, {}); }

  std::string_view pass_;
  const Node* node_ = nullptr;
  std::unordered_set<const Node*> visible_;
  std::unordered_set<const Atom*> bound_;
};

}  // namespace

void verify(const Graph& graph, std::string_view pass) { Verifier(pass).verifyGraph(graph); }

}  // namespace ingot
