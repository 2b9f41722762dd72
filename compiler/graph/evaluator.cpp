#include "compiler/graph/evaluator.hpp"

#include <array>
#include <cmath>
#include <unordered_map>

#include "compiler/graph/random_key.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/sym/program.hpp"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;
using Integers = std::vector<int64_t>;

Scalar combine(ScalarOp op, Scalar a, Scalar b) { return applyScalar(op, std::array{a, b}, a.type); }
Scalar convert(Scalar a, DType type) { return applyScalar(ScalarOp::Cast, std::array{a}, type); }
/// Sums are kept wide, so that the oracle's own rounding does not count against a kernel.
DType accumulatorFor(DType type) { return isFloat(type) ? DType::F64 : type; }

bool sortsBefore(Scalar a, Scalar b) {
  return std::isnan(b.real()) ? !std::isnan(a.real())
                              : applyScalar(ScalarOp::Less, std::array{a, b}, DType::Bool).bits != 0;
}

Tensor filled(const Integers& shape, Scalar value) {
  Tensor tensor(value.type, shape);
  for (int64_t p = 0; p < tensor.count(); ++p) tensor.set(p, value);
  return tensor;
}

Tensor converted(const Tensor& source, DType type) {
  Tensor tensor(type, source.shape());
  for (int64_t p = 0; p < tensor.count(); ++p) tensor.set(p, convert(source.get(p), type));
  return tensor;
}

class Evaluator {
 public:
  explicit Evaluator(Arithmetic arithmetic = {}) : arithmetic_(std::move(arithmetic)) {}

  void bindShape(const Shape& shape, const Integers& sizes) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Atom* atom = shape[axis].atom();
      if (atom != nullptr && atom->kind == AtomKind::Symbol) symbols_[atom] = sizes[axis];
    }
  }

  Tensors runBlock(const Block& block, const Tensors& arguments) {
    for (size_t k = 0; k < arguments.size(); ++k) results_[block.parameters[k].node] = {arguments[k]};
    for (const Node* node : block.nodes) results_[node] = runNode(*node);
    return tensorsOf(block.results);
  }

  Tensors runNode(const Node& node) {
    const Tensors inputs = tensorsOf(node.inputs);
    if (!arithmetic_ || node.hasEffects()) return runPlainly(node, inputs);
    return {
        arithmetic_(node, inputs, [&](const Node& any, const Tensors& given) { return runPlainly(any, given)[0]; })};
  }

 private:
  Tensors runPlainly(const Node& node, const Tensors& inputs) {
    return std::visit([&](const auto& operation) -> Tensors { return {run(operation, node, inputs)}; }, node.operation);
  }

  Tensors tensorsOf(const Values& values) {
    return mapped(values, [&](Value value) {
      const auto found = results_.find(value.node);
      return (found != results_.end() ? found->second : runNode(*value.node))[value.result];
    });
  }

  /// Calls `visit(position, values of the expressions)` at each index of `sizes`, in row-major order.
  template <typename Visit>
  void sweep(const Integers& sizes, const Exprs& expressions, Visit visit) const {
    ExprProgram program;
    const auto slots = mapped(expressions, [&](Expr a) { return program.slotOf(a); });
    std::vector<std::pair<ExprProgram::Slot, size_t>> indexSlots;
    for (const Expr expression : expressions) {
      for (const Atom* variable : expression.variables()) {
        const ExprProgram::Slot slot = program.slotOf(Expr::of(variable));
        if (variable->kind == AtomKind::Index) indexSlots.emplace_back(slot, variable->number);
        if (variable->kind == AtomKind::Symbol) program.set(slot, symbols_.at(variable));
      }
    }
    Integers index(sizes.size());
    Integers values(slots.size());
    const int64_t count = std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, saturatingMultiply);
    for (int64_t position = 0; position < count; ++position) {
      for (const auto& [slot, axis] : indexSlots) program.set(slot, index[axis]);
      program.run();
      for (size_t k = 0; k < slots.size(); ++k) values[k] = program[slots[k]];
      visit(position, values);
      for (size_t axis = index.size(); axis-- > 0 && ++index[axis] == sizes[axis];) index[axis] = 0;
    }
  }

  Integers valuesOf(const Exprs& expressions) const {
    Integers result;
    sweep({}, expressions, [&](int64_t, const Integers& values) { result = values; });
    return result;
  }

  Tensor resultOf(const Node& node) const { return {node.types[0].dtype, valuesOf(node.types[0].shape)}; }

  /// Calls `visit(position in the coordinate tensors, position in the data)` for each element.
  template <typename Visit>
  void sweepAddresses(const op::Addressing& addressing, const Integers& sizes, const Tensors& inputs, Visit visit) {
    const Integers& extents = inputs[0].shape();
    sweep(sizes, addressing.index, [&](int64_t position, Integers index) {
      for (size_t k = 0; k < addressing.indirectAxes.size(); ++k) {
        const int64_t extent = extents[addressing.indirectAxes[k]];
        const int64_t coordinate = inputs[k + 1].get(position).integer();
        if (coordinate < -extent || coordinate >= extent) {
          throw UserError(text("index ", coordinate, " is out of range for an axis of size ", extent));
        }
        index[addressing.indirectAxes[k]] = coordinate < 0 ? coordinate + extent : coordinate;
      }
      int64_t address = 0;
      for (size_t axis = 0; axis < extents.size(); ++axis) address = (address * extents[axis]) + index[axis];
      visit(position, address);
    });
  }

  static Tensor run(const op::Parameter& /*parameter*/, const Node& /*node*/, const Tensors& /*inputs*/) {
    internalError("a parameter has no value");
  }

  static Tensor run(const op::Constant& constant, const Node& /*node*/, const Tensors& /*inputs*/) {
    return constant.tensor;
  }

  Tensor run(const op::Iota& iota, const Node& node, const Tensors& /*inputs*/) {
    Tensor result = resultOf(node);
    sweep(result.shape(), {iota.element},
          [&](int64_t p, const Integers& values) { result.set(p, Scalar::ofInteger(result.type(), values[0])); });
    return result;
  }

  Tensor run(const op::Map& map, const Node& node, const Tensors& inputs) {
    Tensor result = resultOf(node);
    std::vector<Scalar> operands(inputs.size());
    for (int64_t p = 0; p < result.count(); ++p) {
      for (size_t k = 0; k < inputs.size(); ++k) operands[k] = inputs[k].get(p);
      result.set(p, applyScalar(map.function, operands, result.type()));
    }
    return result;
  }

  Tensor run(const op::View& view, const Node& node, const Tensors& inputs) {
    Tensor result = resultOf(node);
    const Integers& extents = inputs[0].shape();
    sweep(result.shape(), concatenated(view.index, {view.mask}), [&](int64_t p, const Integers& values) {
      if (values.back() == 0) return result.set(p, view.fill);
      int64_t address = 0;
      for (size_t axis = 0; axis < extents.size(); ++axis) {
        invariant(values[axis] >= 0 && values[axis] < extents[axis], "a view reaches outside its input");
        address = (address * extents[axis]) + values[axis];
      }
      result.set(p, inputs[0].get(address));
    });
    return result;
  }

  Tensor run(const op::Concat& concat, const Node& node, const Tensors& inputs) {
    Tensor result = resultOf(node);
    Expr start = 0;
    for (const Tensor& part : inputs) {
      Index index = anyIndex(shapeOf(part.shape()));
      index[concat.axis] = index[concat.axis] + start;
      sweep(part.shape(), {flatten(index, shapeOf(result.shape()))},
            [&](int64_t p, const Integers& address) { result.set(address[0], part.get(p)); });
      start = start + part.shape()[concat.axis];
    }
    return result;
  }

  Tensor run(const op::Gather& gather, const Node& node, const Tensors& inputs) {
    Tensor result = resultOf(node);
    sweepAddresses(gather.addressing, result.shape(), inputs,
                   [&](int64_t p, int64_t address) { result.set(p, inputs[0].get(address)); });
    return result;
  }

  Tensor run(const op::Scatter& scatter, const Node& /*node*/, const Tensors& inputs) {
    Tensor result = converted(inputs[0], inputs[0].type());
    const Tensor& updates = inputs.back();
    sweepAddresses(scatter.addressing, updates.shape(), inputs, [&](int64_t p, int64_t address) {
      const Scalar update = updates.get(p);
      result.set(address, scatter.combine ? combine(*scatter.combine, result.get(address), update) : update);
    });
    return result;
  }

  Tensor run(const op::Reduce& reduce, const Node& node, const Tensors& inputs) {
    const DType wide = accumulatorFor(inputs[0].type());
    Tensor result = filled(valuesOf(node.types[0].shape), identityOf(reduce.combine, wide));
    const Index kept = placed(anyIndex(node.inputs[0].shape()), reduce.axes, Index(reduce.axes.size()));
    sweep(inputs[0].shape(), {flatten(kept, node.types[0].shape)}, [&](int64_t p, const Integers& address) {
      result.set(address[0], combine(reduce.combine, result.get(address[0]), convert(inputs[0].get(p), wide)));
    });
    return converted(result, inputs[0].type());
  }

  Tensor run(const op::Scan& scan, const Node& node, const Tensors& inputs) {
    Tensor result = converted(inputs[0], accumulatorFor(inputs[0].type()));
    const Shape& shape = node.types[0].shape;
    const Expr stride = product(std::span(shape).subspan(scan.axis + 1));
    sweep(result.shape(), {anyIndex(shape)[scan.axis], stride}, [&](int64_t p, const Integers& values) {
      if (values[0] > 0) result.set(p, combine(scan.combine, result.get(p - values[1]), result.get(p)));
    });
    return converted(result, inputs[0].type());
  }

  Tensor run(const op::Sort& sort, const Node& node, const Tensors& inputs) {
    Tensor result = resultOf(node);
    const Shape from = shapeOf(inputs[0].shape());
    const Shape to = shapeOf(result.shape());
    const Shape rows = placed(from, {sort.axis}, {1});
    const int64_t stride = product(std::span(from).subspan(sort.axis + 1)).value();
    sweep(staticSizes(rows), {flatten(anyIndex(rows), from), flatten(anyIndex(rows), to)},
          [&](int64_t, const Integers& starts) {
            const auto key = [&](size_t k) { return inputs[0].get(starts[0] + (k * stride)); };
            std::vector<size_t> order = counting(from[sort.axis].value());
            std::ranges::stable_sort(order, [&](size_t a, size_t b) {
              return sort.descending ? sortsBefore(key(b), key(a)) : sortsBefore(key(a), key(b));
            });
            for (int64_t k = 0; k < to[sort.axis].value(); ++k)
              result.set(starts[1] + (k * stride), {DType::I64, order[k]});
          });
    return result;
  }

  Tensor run(const op::Forest& forest, const Node& node, const Tensors& inputs) {
    using enum op::Forest::Input;
    const auto at = [&](size_t input, int64_t row, int64_t column) {
      return inputs[input].get((row * inputs[input].shape().back()) + column);
    };
    const auto leafOf = [&](int64_t row, int64_t bundle, int64_t tree) {
      int64_t place = at(kBundles, bundle, tree).integer();
      for (int64_t steps = at(kBundles, bundle, 0).integer(); steps > 0; --steps) {
        const int64_t link = at(kNodes, place, 1).integer();
        const uint64_t key = at(kKeys, row, link & ((1 << forest.columnBits) - 1)).bits;
        place = (link >> forest.columnBits) + (key > at(kNodes, place, 0).bits ? 1 : 0);
      }
      return at(kNodes, place, 0).integer();
    };
    Tensor result = resultOf(node);
    const Integers& sizes = inputs[kBundles].shape();
    const int64_t width = result.shape()[2];
    for (int64_t p = 0; p < result.count(); ++p) {
      const int64_t group = p / width % sizes[0];
      Scalar total = identityOf(forest.combine, result.type());
      for (int64_t bundle = group * sizes[1]; bundle < (group + 1) * sizes[1]; ++bundle) {
        for (int64_t tree = 1; tree < sizes[2]; ++tree)
          total = combine(forest.combine, total, at(kLeaves, leafOf(p / width / sizes[0], bundle, tree), p % width));
      }
      result.set(p, total);
    }
    return result;
  }

  Tensor run(const op::Contract& contract, const Node& node, const Tensors& inputs) {
    const Shape& shape = node.types[0].shape;
    const Index index = anyIndex(domainOf(node));
    const DType wide = accumulatorFor(node.types[0].dtype);
    const Tensor lhs = converted(inputs[0], wide);
    const Tensor rhs = converted(inputs[1], wide);
    Tensor result(wide, valuesOf(shape));
    const Exprs addresses = {flatten(picked(index, contract.lhsAxes), node.inputs[0].shape()),
                             flatten(picked(index, contract.rhsAxes), node.inputs[1].shape()), flatten(index, shape)};
    sweep(valuesOf(domainOf(node)), addresses, [&](int64_t, const Integers& at) {
      const Scalar term = combine(ScalarOp::Mul, lhs.get(at[0]), rhs.get(at[1]));
      result.set(at[2], combine(ScalarOp::Add, result.get(at[2]), term));
    });
    return converted(result, node.types[0].dtype);
  }

  static Scalar applySteps(const op::Attention& attention, Scalar score, const Tensors& inputs, int64_t position) {
    size_t next = 3;
    for (const op::Attention::Step step : attention.steps) {
      const auto operand = [&](size_t k) { return k == step.position ? score : inputs[next++].get(position); };
      score = applyScalar(step.function, mapped(counting(arityOf(step.function)), operand), score.type);
    }
    return score;
  }

  Tensor run(const op::Attention& attention, const Node& node, const Tensors& inputs) {
    Tensor result = resultOf(node);
    const int64_t queries = result.shape().end()[-2];
    const int64_t width = result.shape().back();
    const int64_t keys = inputs[1].shape().end()[-2];
    const int64_t depth = inputs[1].shape().back();
    for (int64_t row = 0; row * width < result.count(); ++row) {
      const int64_t firstKey = row / queries * keys;
      std::vector<double> scores;
      double peak = -HUGE_VAL;
      for (int64_t key = 0; key < keys; ++key) {
        double dot = 0;
        for (int64_t d = 0; d < depth; ++d) {
          dot += inputs[0].get((row * depth) + d).real() * inputs[1].get(((firstKey + key) * depth) + d).real();
        }
        scores.push_back(applySteps(attention, Scalar::ofReal(result.type(), dot), inputs, (row * keys) + key).real());
        peak = std::max(peak, scores.back());
      }
      double total = 0;
      for (const double score : scores) total += std::exp(score - peak);
      using enum op::Attention::ZeroedRows;
      const bool isHidden = std::ranges::count(scores, -HUGE_VAL) == keys;
      const bool isZeroed =
          attention.zeroedRows == All ? std::isnan(total) : attention.zeroedRows == Hidden && isHidden;
      for (int64_t column = 0; column < width; ++column) {
        double sum = 0;
        for (int64_t key = 0; key < keys; ++key) {
          sum += std::exp(scores[key] - peak) / total * inputs[2].get(((firstKey + key) * width) + column).real();
        }
        result.set((row * width) + column, Scalar::ofReal(result.type(), isZeroed ? 0 : sum));
      }
    }
    return result;
  }

  Tensors run(const op::If& branch, const Node& node, const Tensors& /*inputs*/) {
    Tensors results = runBlock(valuesOf({branch.condition})[0] != 0 ? branch.then : branch.otherwise, {});
    for (size_t k = 0; k < results.size(); ++k) bindShape(node.types[k].shape, results[k].shape());
    return results;
  }

  Tensors run(const op::Loop& loop, const Node& node, Tensors carried) {
    const size_t carriedCount = carried.size();
    std::vector<Tensors> turns;
    for (bool running = valuesOf({loop.enter})[0] != 0;;) {
      symbols_[loop.turn.atom()] = std::ssize(turns);
      for (size_t k = 0; k < carriedCount; ++k) bindShape(node.types[k].shape, carried[k].shape());
      if (!running) break;
      turns.push_back(runBlock(loop.body, carried));
      running = valuesOf({loop.repeat})[0] != 0;
      std::copy_n(turns.back().begin(), carriedCount, carried.begin());
    }
    for (size_t k = carriedCount; k < node.types.size(); ++k) {
      Tensor stack(turns.empty() ? node.types[k].dtype : turns[0][k].type(), valuesOf(node.types[k].shape));
      std::byte* end = stack.data();
      for (const Tensors& turn : turns) end = std::copy_n(turn[k].data(), turn[k].bytes(), end);
      carried.push_back(stack);
    }
    return carried;
  }

  Tensors run(const op::BindSize& bind, const Node& /*node*/, const Tensors& inputs) {
    for (int64_t k = 0; k < inputs[0].count(); ++k) {
      const Atom* symbol = bind.symbols[k].atom();
      symbols_[symbol] = std::clamp(inputs[0].get(k).integer(), symbol->bounds.lo, symbol->bounds.hi);
    }
    return {};
  }

  Tensors run(const op::Call& /*call*/, const Node& node, const Tensors& /*inputs*/) {
    throw UserError("only a plan's own kernel can compute " + join(node.origins));
  }

  Tensors run(const op::Check& check, const Node& /*node*/, const Tensors& /*inputs*/) {
    if (valuesOf({check.condition})[0] == 0) throw UserError(check.message);
    return {};
  }

  Arithmetic arithmetic_;
  std::unordered_map<const Atom*, int64_t> symbols_{{randomKey().atom(), 0}};
  std::unordered_map<const Node*, Tensors> results_;
};

}  // namespace

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs, const Arithmetic& arithmetic) {
  Evaluator evaluator(arithmetic);
  for (size_t k = 0; k < inputs.size(); ++k) evaluator.bindShape(graph.inputs[k].shape, inputs[k].shape());
  return evaluator.runBlock(graph.body, inputs);
}

Tensor evaluateConstant(const Node& node) { return Evaluator().runNode(node)[0]; }

}  // namespace ingot
