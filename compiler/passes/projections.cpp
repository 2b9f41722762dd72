// The merged product goes on through what its parts each do next, such as adding a bias, so that those stay its
// epilogue. Then each part is a slice of it.
#include <map>
#include <unordered_set>

#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

bool haveOneOperation(const Values& values) {
  const auto* map = values[0].as<op::Map>();
  return std::ranges::all_of(values, [&](Value value) {
    return value.dtype() == values[0].dtype() && value.node->operation.index() == values[0].node->operation.index() &&
           (map == nullptr || value.as<op::Map>()->function == map->function);
  });
}

bool agreeApartFrom(const Values& values, size_t axis) {
  const auto rest = [&](Value value) { return placed(value.shape(), {axis}, {0}); };
  return std::ranges::all_of(values, [&](Value value) {
    return value.rank() == values[0].rank() && value.shape()[axis].isConstant() && rest(value) == rest(values[0]);
  });
}

/// The axis of a view's input that `axis` is, whole and alone.
std::optional<size_t> sourceAxisOf(Value viewed, size_t axis) {
  const op::View& view = *viewed.as<op::View>();
  const Expr at = anyIndex(viewed.shape())[axis];
  const size_t source = positionOf(view.index, at);
  const auto mentions = std::ranges::count_if(view.index, [&](const Expr& each) { return each.mentions(at); });
  const bool isWhole =
      mentions == 1 && source < view.index.size() && viewed.input(0).shape()[source] == viewed.shape()[axis];
  return isWhole && view.mask == 1 ? std::optional(source) : std::nullopt;
}

Values inputsOf(const Values& values, size_t position) {
  return mapped(values, [&](Value value) { return value.input(position); });
}

bool areOneSplat(const Values& values) {
  return std::ranges::all_of(values,
                             [&](Value value) { return splatOf(value) && splatOf(value) == splatOf(values[0]); });
}

/// Whether these follow alike from constants, which can be laid side by side so that they are along `axis`.
bool canJoin(const Values& values, size_t axis) {
  if (!agreeApartFrom(values, axis)) return false;
  if (areOneSplat(values)) return true;
  if (!haveOneOperation(values)) return false;
  if (values[0].as<op::Map>()) {
    return std::ranges::all_of(counting(values[0].node->inputs.size()),
                               [&](size_t k) { return canJoin(inputsOf(values, k), axis); });
  }
  if (!values[0].as<op::View>()) return values[0].as<op::Constant>() != nullptr;
  const std::optional<size_t> source = sourceAxisOf(values[0], axis);
  const auto isAlike = [&](Value value) {
    const auto rest = [&](Value each) { return placed(each.as<op::View>()->index, {*source}, {0}); };
    return sourceAxisOf(value, axis) == source && rest(value) == rest(values[0]);
  };
  return source && std::ranges::all_of(values, isAlike) && canJoin(inputsOf(values, 0), *source);
}

Shape joinedShape(const Values& values, size_t axis) {
  return placed(values[0].shape(), {axis}, {total(mapped(values, [&](Value value) { return value.shape()[axis]; }))});
}

Tensor sideBySide(const Values& constants, size_t axis) {
  Tensor whole(constants[0].dtype(), staticSizes(joinedShape(constants, axis)));
  const int64_t runs = product(std::span(constants[0].shape()).first(axis)).value();
  std::byte* to = whole.data();
  for (int64_t run = 0; run < runs; ++run) {
    for (const Value constant : constants) {
      const Tensor& part = constant.as<op::Constant>()->tensor;
      const size_t bytes = part.bytes() / runs;
      to = std::copy_n(part.data() + (run * bytes), bytes, to);
    }
  }
  return whole;
}

/// A float32 for each column, if the operand is a constant that depends on nothing else.
std::optional<std::vector<Scalar>> columnsOf(Value operand) {
  const auto* view = operand.as<op::View>();
  const Value source = view != nullptr ? operand.input(0) : operand;
  if (!source.as<op::Constant>() || operand.dtype() != DType::F32 || (view != nullptr && view->mask != 1))
    return std::nullopt;
  const Index at = anyIndex(operand.shape());
  const Expr offset = flatten(view != nullptr ? view->index : at, source.shape());
  if (offset != 0 && offset != at.back()) return std::nullopt;
  return mapped(counting(operand.shape().back().value()), [&](size_t k) {
    return source.as<op::Constant>()->tensor.get(offset == 0 ? 0 : static_cast<int64_t>(k));
  });
}

class Merger {
 public:
  explicit Merger(const Graph& graph) : outermost_(graph.body.nodes.begin(), graph.body.nodes.end()) {
    forEachNode(graph.body, [&](const Node& node) {
      for (const Value input : node.inputs) readers_[input].push_back(&node);
      if (node.as<op::Attention>())
        std::ranges::for_each(std::span(node.inputs).first(3), [&](Value x) { noteProjections(x); });
    });
    std::vector<Values> families;
    for (const Node* node : graph.body.nodes) {
      if (node->types.size() != 1 || !node->as<op::Contract>() || !feedAttention_.contains(node->result()) ||
          !isProjection(*node))
        continue;
      const auto family =
          std::ranges::find_if(families, [&](const Values& each) { return areSiblings(*each[0].node, *node); });
      (family == families.end() ? families.emplace_back() : *family).push_back(node->result());
    }
    for (const Values& products : families) {
      if (products.size() > 1) plan(products);
    }
  }

  bool hasWork() const { return !families_.empty(); }

  std::optional<Value> rewrite(Rewriter& rewriter, const Node& node) {
    const auto found = ends_.find(&node);
    if (found == ends_.end()) return std::nullopt;
    Family& family = families_[found->second];
    if (!family.merged) family.merged = merge(rewriter, family);
    Expr start = 0;
    for (size_t k = 0; family.ends[k].node != &node; ++k) start = start + family.ends[k].shape().back();
    return rewriter.builder().slice(family.merged, family.merged.rank() - 1, start, node.types[0].shape.back());
  }

 private:
  /// A cast, or a sum or a product with a number for each column.
  struct Step {
    ScalarOp function;
    DType type;
    std::vector<Scalar> columns;
  };

  struct Family {
    Values products;
    std::vector<Step> steps;
    /// What each product has become after those.
    Values ends;
    Value merged;
  };

  void noteProjections(Value value) {
    if (!feedAttention_.insert(value).second || value.as<op::Contract>() || value.node->hasEffects()) return;
    for (const Value input : value.node->inputs) noteProjections(input);
  }

  static size_t columnAxisOf(const Node& node) {
    return positionOf(node.as<op::Contract>()->rhsAxes, node.types[0].shape.size() - 1);
  }

  static bool isProjection(const Node& node) {
    const op::Contract& contract = *node.as<op::Contract>();
    const size_t rank = node.types[0].shape.size();
    return rank > 0 && contract.summed.size() == 1 && contract.rhsAxes.size() == 2 && columnAxisOf(node) < 2 &&
           contains(contract.rhsAxes, rank) && !contains(contract.lhsAxes, rank - 1) &&
           node.types[0].dtype == DType::F32;
  }

  static bool areSiblings(const Node& a, const Node& b) {
    const auto traitsOf = [](const Node& node) {
      const op::Contract& own = *node.as<op::Contract>();
      return std::tie(node.inputs[0], own.lhsAxes, own.rhsAxes, own.summed, own.keepsInputsNarrow, own.halfSumSteps);
    };
    return traitsOf(a) == traitsOf(b) && canJoin({a.inputs[1], b.inputs[1]}, columnAxisOf(a));
  }

  /// The step that the value's only reader is, if it is one.
  std::optional<Step> stepAfter(Value value) {
    const std::vector<const Node*>& readers = readers_[value];
    const auto* map = readers.size() == 1 ? readers[0]->as<op::Map>() : nullptr;
    if (map == nullptr || !outermost_.contains(readers[0])) return std::nullopt;
    const Node& reader = *readers[0];
    if (map->function == ScalarOp::Cast) return Step{map->function, reader.types[0].dtype};
    if (map->function != ScalarOp::Add && map->function != ScalarOp::Mul) return std::nullopt;
    const auto columns = columnsOf(reader.inputs[reader.inputs[0] == value ? 1 : 0]);
    return columns ? std::optional(Step{map->function, DType::F32, *columns}) : std::nullopt;
  }

  /// Parts that lack a sum or a product take one that changes nothing. A cast they must all have.
  bool advance(Family& family) {
    const auto steps = mapped(family.ends, [&](Value end) { return stepAfter(end); });
    const auto leader = std::ranges::min_element(steps, {}, [](const auto& step) {
      return !step ? 2 : step->columns.empty() ? 1 : 0;
    });
    if (!*leader) return false;
    Step step{(*leader)->function, (*leader)->type};
    const auto takesPart = [&](const auto& own) {
      return own && own->function == step.function && own->type == step.type;
    };
    if (step.function == ScalarOp::Cast && !std::ranges::all_of(steps, takesPart)) return false;
    for (size_t k = 0; k < steps.size(); ++k) {
      const Scalar neutral = Scalar::ofReal(DType::F32, step.function == ScalarOp::Add ? -0.0 : 1);
      if (step.function != ScalarOp::Cast) {
        step.columns = concatenated(step.columns, takesPart(steps[k])
                                                      ? steps[k]->columns
                                                      : std::vector(family.ends[k].shape().back().value(), neutral));
      }
      if (takesPart(steps[k])) family.ends[k] = readers_[family.ends[k]][0]->result();
    }
    family.steps.push_back(std::move(step));
    return true;
  }

  void plan(const Values& products) {
    Family family{products, {}, products};
    while (advance(family)) {
    }
    for (const Value end : family.ends) ends_[end.node] = families_.size();
    families_.push_back(std::move(family));
  }

  Value join(Builder& builder, const Values& values, size_t axis) {
    const Shape shape = joinedShape(values, axis);
    if (areOneSplat(values)) return builder.full(*splatOf(values[0]), shape);
    if (const auto* constant = values[0].as<op::Constant>()) {
      // Layers may share their weights.
      Value& joined = constants_[{mapped(values, [](Value value) { return value.node; }), axis}];
      if (!joined) joined = builder.constant(sideBySide(values, axis), constant->isEncoded);
      return joined;
    }
    if (const auto* view = values[0].as<op::View>()) {
      const size_t source = *sourceAxisOf(values[0], axis);
      return builder.view(join(builder, inputsOf(values, 0), source), shape,
                          {.index = placed(view->index, {source}, {anyIndex(shape)[axis]})});
    }
    const Values inputs = mapped(counting(values[0].node->inputs.size()),
                                 [&](size_t k) { return join(builder, inputsOf(values, k), axis); });
    return builder.add(values[0].node->operation, inputs, {values[0].dtype(), shape});
  }

  Value merge(Rewriter& rewriter, const Family& family) {
    Builder& builder = rewriter.builder();
    const Node& first = *family.products[0].node;
    const Value lhs = rewriter[first.inputs[0]];
    builder.setOrigin(originsOf(concatenated(family.products, family.ends)));
    const Shape shape = joinedShape(family.products, family.products[0].rank() - 1);
    Value merged = builder.add(first.operation, {lhs, join(builder, inputsOf(family.products, 1), columnAxisOf(first))},
                               {DType::F32, shape});
    for (const Step& step : family.steps) {
      Tensor columns(DType::F32, {std::ssize(step.columns)});
      for (int64_t k = 0; k < columns.count(); ++k) columns.set(k, step.columns[k]);
      merged = step.function == ScalarOp::Cast ? builder.cast(merged, step.type)
                                               : builder.map(step.function, {merged, builder.constant(columns)});
    }
    return merged;
  }

  /// What one branch computes, another cannot take a slice of.
  std::unordered_set<const Node*> outermost_;
  std::unordered_map<Value, std::vector<const Node*>> readers_;
  std::unordered_set<Value> feedAttention_;
  std::vector<Family> families_;
  std::unordered_map<const Node*, size_t> ends_;
  std::map<std::pair<std::vector<const Node*>, size_t>, Value> constants_;
};

}  // namespace

Graph mergeProjections(const Graph& graph) {
  Merger merger(graph);
  return merger.hasWork() ? Rewriter::apply(graph, std::bind_front(&Merger::rewrite, &merger)) : graph;
}

}  // namespace ingot
