#include "compiler/passes/ragged_rows.hpp"

#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// Thrown at what cannot be done for all rows at once.
struct RowsDiverge {};

Axes shifted(const Axes& axes) {
  return mapped(axes, [](size_t axis) { return axis + 1; });
}

class RowSizes {
 public:
  RowSizes(Expr rows, const std::vector<RaggedSize>& sizes) : rows_(rows), row_(Expr::index(0, rows)), sizes_(sizes) {}

  Expr row() const { return row_; }
  Shape withRows(const Shape& shape) const { return concatenated({rows_}, shape); }

  bool isRagged(Expr a) const {
    return std::ranges::any_of(sizes_, [&](const RaggedSize& size) { return a.mentions(size.symbol); });
  }
  bool isRagged(const Shape& shape) const {
    return std::ranges::any_of(shape, [&](Expr size) { return isRagged(size); });
  }

  /// Whether no row has more of it than the longest has.
  bool grows(Expr size) const {
    using enum AtomKind;
    const auto factorGrows = [&](const Atom* atom) {
      const Exprs& x = atom->operands;
      if (!isRagged(Expr::of(atom)) || atom->kind == Symbol) return atom->bounds.lo >= 0;
      if (atom->kind == FloorDiv) return grows(x[0]) && !isRagged(x[1]);
      return contains(std::array{Min, Max, Broadcast, Bracket}, atom->kind) &&
             std::ranges::all_of(x, [&](Expr operand) { return grows(operand); });
    };
    return std::ranges::all_of(size.terms(), [&](const Term& term) {
      return !isRagged(Expr::of(term)) || (term.coefficient > 0 && std::ranges::all_of(term.factors, factorGrows));
    });
  }

  /// An expression of one sequence, as the row has it at this position.
  Expr own(Expr a, const Index& position = {}) const {
    return substitute(a, [&](const Atom& variable) -> std::optional<Expr> {
      if (variable.kind == AtomKind::Index) return position[variable.number];
      const auto size = std::ranges::find(sizes_, Expr::of(&variable), &RaggedSize::symbol);
      return size != sizes_.end() ? std::optional(perRow(size->column, size->symbol, row_)) : std::nullopt;
    });
  }
  Index own(const Index& index, const Index& position) const {
    return mapped(index, [&](Expr at) { return own(at, position); });
  }

  Index anywhereIn(const Shape& shape) const {
    return mapped(counting(shape.size()), [&](size_t axis) { return Expr::index(axis + 1, shape[axis]); });
  }
  /// Past the row's own part it stays at the last position, at which all that is computed from it is in range.
  Index withinOwnPartOf(const Shape& shape) const {
    Index position = anywhereIn(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (isRagged(shape[axis])) position[axis] = min(position[axis], max(own(shape[axis]) - 1, 0));
    }
    return position;
  }

 private:
  Expr rows_;
  Expr row_;
  const std::vector<RaggedSize>& sizes_;
};

/// Rewrites one node. A value that all rows share keeps its rank.
class NodeAcrossRows {
 public:
  NodeAcrossRows(Rewriter& rewriter, const RowSizes& sizes, const Node& node)
      : rewriter_(rewriter), builder_(rewriter.builder()), sizes_(sizes), node_(node) {}

  std::optional<Value> run() const {
    if (node_.as<op::Check>()) return std::nullopt;
    if (node_.hasEffects() || !std::ranges::all_of(shape(), std::bind_front(&RowSizes::grows, &sizes_)))
      throw RowsDiverge();
    if (!differsByRow()) return std::nullopt;
    return std::visit([&](const auto& operation) { return rewritten(operation); }, node_.operation);
  }

 private:
  const Shape& shape() const { return node_.types[0].shape; }
  bool hasRows(Value old) const { return rewriter_[old].rank() > old.rank(); }
  Value withRows(Value old) const { return builder_.broadcastTo(rewriter_[old], sizes_.withRows(old.shape())); }
  Values inputsWithRows() const { return mapped(node_.inputs, std::bind_front(&NodeAcrossRows::withRows, this)); }
  Value add(Operation operation, Values inputs) const {
    return builder_.add(std::move(operation), std::move(inputs), {node_.types[0].dtype, sizes_.withRows(shape())});
  }
  Index inRowOf(Value old, const Index& index) const {
    return hasRows(old) ? concatenated({sizes_.row()}, index) : index;
  }

  bool differsByRow() const {
    bool differs = false;
    Operation operation = node_.operation;
    forEachExpr(operation, [&](Expr& a) { differs |= sizes_.isRagged(a); });
    const bool isElementwise = node_.as<op::Map>() || node_.as<op::View>();
    return differs || std::ranges::any_of(node_.inputs, [&](Value input) {
             return hasRows(input) || (!isElementwise && sizes_.isRagged(input.shape()));
           });
  }

  /// With `fill` past the row's own part of these axes.
  Value cleared(Value old, const Axes& axes, Scalar fill) const {
    const Index at = sizes_.anywhereIn(old.shape());
    const Expr inside =
        product(mapped(axes, [&](size_t axis) { return less(at[axis], sizes_.own(old.shape()[axis])); }));
    return builder_.view(rewriter_[old], sizes_.withRows(old.shape()), {inRowOf(old, at), inside, fill});
  }

  Value rewritten(const op::Map& map) const { return add(map, inputsWithRows()); }
  Value rewritten(const op::Scan& scan) const { return add(op::Scan{scan.combine, scan.axis + 1}, inputsWithRows()); }

  Value rewritten(const op::Iota& iota) const {
    const bool isMask = node_.types[0].dtype == DType::Bool;
    return add(
        op::Iota{sizes_.own(iota.element, isMask ? sizes_.anywhereIn(shape()) : sizes_.withinOwnPartOf(shape()))}, {});
  }

  Value rewritten(const op::View& view) const {
    const Value input = node_.inputs[0];
    const Index within = sizes_.withinOwnPartOf(shape());
    // A bare position is in range for the longest row, and a load stays a vector's there.
    const Index index = mapped(view.index, [&](Expr at) {
      const bool isBare = view.mask == 1 && at.atom() != nullptr && at.atom()->kind == AtomKind::Index;
      return sizes_.own(at, isBare ? sizes_.anywhereIn(shape()) : within);
    });
    op::View across{inRowOf(input, index), sizes_.own(view.mask, within), view.fill};
    if (view.inverse && hasRows(input) && !sizes_.isRagged(concatenated(shape(), input.shape())))
      across.inverse = concatenated({sizes_.row()}, sizes_.own(*view.inverse, sizes_.anywhereIn(input.shape())));
    return builder_.view(rewriter_[input], sizes_.withRows(shape()), across);
  }

  Value rewritten(const op::Concat& concat) const {
    const size_t axis = concat.axis;
    const Exprs lengths = mapped(node_.inputs, [&](Value part) { return part.shape()[axis]; });
    if (!sizes_.isRagged(Exprs(lengths.begin(), lengths.end() - 1))) return add(op::Concat{axis + 1}, inputsWithRows());
    if (node_.inputs[0].as<op::Parameter>() && !sizes_.isRagged(Exprs(lengths.begin() + 1, lengths.end())))
      return add(op::Concat{axis + 1, sizes_.own(lengths[0])}, inputsWithRows());

    const Index at = sizes_.withinOwnPartOf(shape());
    Value all;
    Expr start = 0;
    for (const Value part : node_.inputs) {
      const Expr place = at[axis] - start;
      const Expr length = sizes_.own(part.shape()[axis]);
      const Value spread =
          builder_.view(rewriter_[part], sizes_.withRows(shape()),
                        {inRowOf(part, placed(at, {axis}, {place})), inRange(place, length), {part.dtype()}});
      all = all ? builder_.map(ScalarOp::Select,
                               {builder_.iota(spread.shape(), lessEqual(0, place), DType::Bool), spread, all})
                : spread;
      start = start + length;
    }
    return all;
  }

  /// `inputs` has a tensor of coordinates for each indirect axis, after the data. One on a ragged axis counts back from
  /// the row's own end.
  void wrapCoordinates(Values& inputs, const Axes& indirect) const {
    for (size_t k = 0; k < indirect.size(); ++k) {
      const Expr size = node_.inputs[0].shape()[indirect[k]];
      if (!sizes_.isRagged(size)) continue;
      Value& given = inputs[k + 1];
      const Value wrapped = builder_.map(ScalarOp::Add, {given, builder_.iota(given.shape(), sizes_.own(size))});
      given = builder_.map(ScalarOp::Select,
                           {builder_.map(ScalarOp::Less, {given, builder_.scalar(DType::I64, 0)}), wrapped, given});
    }
  }

  Value rewritten(const op::Gather& gather) const {
    const Value data = node_.inputs[0];
    Values inputs = mapped(counting(node_.inputs.size()),
                           [&](size_t k) { return k == 0 ? rewriter_[data] : withRows(node_.inputs[k]); });
    op::Addressing addressing = gather.addressing;
    wrapCoordinates(inputs, addressing.indirectAxes);
    addressing.index = inRowOf(data, sizes_.own(addressing.index, sizes_.withinOwnPartOf(shape())));
    if (hasRows(data)) addressing.indirectAxes = shifted(addressing.indirectAxes);
    return add(op::Gather{addressing}, inputs);
  }

  /// Past its own updates, a row writes its last one again.
  Value rewritten(const op::Scatter& scatter) const {
    const Shape& updates = node_.inputs.back().shape();
    const Shape ragged = filtered(updates, [&](Expr size) { return sizes_.isRagged(size); });
    if (!ragged.empty() && (scatter.combine || ragged.size() > 1 || ragged[0].bounds().lo < 1)) throw RowsDiverge();
    const Index within = sizes_.withinOwnPartOf(updates);
    Values inputs = {withRows(node_.inputs[0])};
    for (const Value input : std::span(node_.inputs).subspan(1))
      inputs.push_back(builder_.view(rewriter_[input], sizes_.withRows(updates), {inRowOf(input, within)}));
    wrapCoordinates(inputs, scatter.addressing.indirectAxes);
    const Index index = concatenated({sizes_.row()}, sizes_.own(scatter.addressing.index, within));
    return add(op::Scatter{{index, shifted(scatter.addressing.indirectAxes)}, scatter.combine}, inputs);
  }

  Value rewritten(const op::Reduce& reduce) const {
    const Value input = node_.inputs[0];
    return add(op::Reduce{reduce.combine, shifted(reduce.axes)},
               {cleared(input, reduce.axes, identityOf(reduce.combine, input.dtype()))});
  }

  Value rewritten(const op::Sort& sort) const {
    if (sizes_.isRagged(node_.inputs[0].shape()[sort.axis])) throw RowsDiverge();
    return add(op::Sort{sort.axis + 1, sort.descending}, inputsWithRows());
  }

  Value rewritten(op::Contract contract) const {
    const auto operand = [&](Value old, Axes& axes) {
      const Axes ragged = filtered(counting(axes.size()), [&](size_t k) {
        return axes[k] >= shape().size() && sizes_.isRagged(old.shape()[k]);
      });
      const Value value = ragged.empty() ? rewriter_[old] : cleared(old, ragged, {old.dtype()});
      axes = value.rank() > old.rank() ? concatenated({0}, shifted(axes)) : shifted(axes);
      return value;
    };
    Values inputs = {operand(node_.inputs[0], contract.lhsAxes), operand(node_.inputs[1], contract.rhsAxes)};
    if (!contains(concatenated(contract.lhsAxes, contract.rhsAxes), size_t{0})) {
      inputs[0] = withRows(node_.inputs[0]);
      contract.lhsAxes = concatenated({0}, contract.lhsAxes);
    }
    return add(contract, inputs);
  }

  Value rewritten(op::Attention attention) const {
    if (sizes_.isRagged(node_.inputs[1].shape().back())) throw RowsDiverge();
    if (const Expr keys = node_.inputs[1].shape().end()[-2]; sizes_.isRagged(keys))
      attention.keyCount = sizes_.own(keys);
    return add(attention, inputsWithRows());
  }

  /// The others are in no block, or have effects.
  template <typename Other>
  Value rewritten(const Other& /*operation*/) const {
    throw RowsDiverge();
  }

  Rewriter& rewriter_;
  Builder& builder_;
  const RowSizes& sizes_;
  const Node& node_;
};

}  // namespace

std::optional<Graph> acrossRaggedRows(const Graph& graph, Expr rows, const std::vector<RaggedSize>& sizes) {
  const RowSizes rowSizes(rows, sizes);
  const auto start = [&](Builder& builder, const std::vector<TensorType>& types) {
    return mapped(counting(types.size()), [&](size_t k) {
      return builder.input(graph.inputs[k], {types[k].dtype, rowSizes.withRows(types[k].shape)});
    });
  };
  const auto finish = [&](Builder& builder, const Values& results) {
    return builder.finish(graph.outputNames, mapped(counting(results.size()), [&](size_t k) {
                            return builder.broadcastTo(results[k], rowSizes.withRows(graph.body.results[k].shape()));
                          }));
  };
  try {
    return Rewriter::reframed(graph, {start, finish}, [&](Rewriter& rewriter, const Node& node) {
      return NodeAcrossRows(rewriter, rowSizes, node).run();
    });
  } catch (const RowsDiverge&) {
    return std::nullopt;
  }
}

}  // namespace ingot
