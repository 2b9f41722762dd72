#include "compiler/passes/state.hpp"

#include "compiler/graph/queries.hpp"
#include "compiler/passes/state_growth.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// A bound below this is the user's, and so is the capacity.
constexpr int64_t kLargestFixedCapacity = 1 << 17;

/// What a result is made of, if on every path it is `past` with or without new rows.
std::optional<Values> appendsOf(Value result, Value past) {
  if (result == past) return Values{};
  if (result.as<op::Concat>()) return result.input(0) == past ? std::optional(Values{result}) : std::nullopt;
  if (!result.as<op::If>()) return std::nullopt;
  Values all = {result};
  for (const Block* branch : result.node->blocks()) {
    const std::optional<Values> values = appendsOf(branch->results[result.result], past);
    if (!values) return std::nullopt;
    all = concatenated(all, *values);
  }
  return all;
}

/// Sizes are read, and loops carry values, from dense buffers.
bool crossesBoundary(const Block& block, const Values& values) {
  const auto isAmong = [&](Value value) { return contains(values, value); };
  return std::ranges::any_of(block.nodes, [&](const Node* node) {
    if (node->hasEffects() && std::ranges::any_of(node->inputs, isAmong)) return true;
    return std::ranges::any_of(node->blocks(), [&](const Block* nested) {
      for (size_t k = 0; k < nested->results.size(); ++k) {
        if (isAmong(nested->results[k]) && !(node->as<op::If>() && isAmong(node->result(k)))) return true;
      }
      return crossesBoundary(*nested, values);
    });
  });
}

size_t takePort(std::vector<std::optional<std::string>>& names, const std::string& name, const char* role) {
  const size_t position = positionOf(names, std::optional(name));
  if (position == names.size()) {
    throw UserError(text("--state names the ", role, ' ', quote(name), ", which the model lacks or another state has"),
                    "see the names with: ingot inspect MODEL");
  }
  names[position].reset();
  return position;
}

class StateAnalysis {
 public:
  StateAnalysis(const std::vector<const Graph*>& copies, const std::vector<StateNames>& pairs)
      : copies_(copies), graph_(*copies[0]) {
    auto inputs = mapped(graph_.inputs, [](const Input& input) { return std::optional(input.name); });
    auto outputs = mapped(graph_.outputNames, [](const std::string& name) { return std::optional(name); });
    for (const auto& [input, output] : pairs) {
      states_.push_back({takePort(inputs, input, "input"), takePort(outputs, output, "output")});
      requireAlike(states_.back());
    }
    fed_ = picked(graph_.inputs, filtered(counting(inputs.size()), [&](size_t k) { return inputs[k].has_value(); }));
  }

  std::vector<Growth> run() && {
    for (Growth& state : states_) {
      findAxis(state);
      state.isWrittenOnce = isWrittenOnce(state);
    }
    return std::move(states_);
  }

 private:
  const Shape& declared(const Growth& state) const { return graph_.inputs[state.input].shape; }
  Value past(const Growth& state) const { return graph_.body.parameters[state.input]; }
  Value present(const Growth& state) const { return graph_.body.results[state.output]; }
  Expr added(const Growth& state, size_t axis) const { return present(state).shape()[axis] - declared(state)[axis]; }

  void requireAlike(const Growth& state) const {
    const Shape& before = declared(state);
    const Shape& after = present(state).shape();
    const auto conflict = [&](size_t axis) {
      return before[axis].isConstant() && after[axis].isConstant() && before[axis] != after[axis];
    };
    if (past(state).dtype() == present(state).dtype() && before.size() == after.size() &&
        std::ranges::none_of(counting(before.size()), conflict))
      return;
    throw UserError(text("output ", quote(graph_.outputNames[state.output]), " is ", present(state).dtype(), " [",
                         join(after), "], so it cannot become input ", quote(graph_.inputs[state.input].name),
                         ", which is ", past(state).dtype(), " [", join(before), ']'));
  }

  bool appendsInPlace(const Growth& state, size_t axis) const {
    // Special sizes can turn a view that stood between the state and a boundary into nothing.
    const auto staysInPlace = [&](const Graph* copy) {
      const Block& body = copy->body;
      const std::optional<Values> appends = appendsOf(body.results[state.output], body.parameters[state.input]);
      if (!appends) return false;
      const Values values = concatenated(*appends, {body.parameters[state.input]});
      return std::ranges::count_if(body.results, [&](Value result) { return contains(values, result); }) == 1 &&
             !crossesBoundary(body, values);
    };
    return !past(state).shape()[axis].isConstant() && followsFrom(present(state).shape()[axis], graph_.inputs) &&
           std::ranges::all_of(copies_, staysInPlace);
  }

  /// An axis grows if the output adds to it an amount that does not depend on it. Behind a branch that cannot be seen,
  /// and a decoder lists its own cache before the encoder's, so there it is the axis that the first state has.
  void findAxis(Growth& state) {
    const Shape& after = present(state).shape();
    Axes axes = filtered(counting(after.size()), [&](size_t axis) { return after[axis] != past(state).shape()[axis]; });
    const bool inPlace = axes.size() == 1 && appendsInPlace(state, axes[0]);
    // Otherwise it must be a size that only the state remembers.
    const auto isKnown = [&](size_t axis) {
      return declared(state)[axis].isConstant() || isFed(declared(state)[axis], fed_);
    };
    if (!inPlace) std::erase_if(axes, isKnown);
    if (axes.size() != 1) return;

    const Expr length = declared(state)[axes[0]];
    const bool appends = inPlace || !added(state, axes[0]).mentions(length);
    const bool isHidden = !std::ranges::all_of(after, [&](Expr size) { return followsFrom(size, graph_.inputs); });
    state.survivesRewind = appends || isHidden;
    if (!firstLength_ && state.survivesRewind) firstLength_ = length;
    if (appends || (isHidden && length == firstLength_)) state.axis = axes[0];
    if (!inPlace) return;
    const int64_t bound = length.bounds().hi;
    state.capacity =
        bound <= kLargestFixedCapacity ? bound : Expr::symbol(length.atom()->name + " capacity", {1, bound}, 1);
  }

  /// Whether a call adds nothing to a state once the first one, a decoder's own cache, has rows.
  bool isWrittenOnce(const Growth& state) const {
    const Growth& first = states_.front();
    if (!state.axis || !first.axis) return false;
    const Expr rows = added(state, *state.axis);
    const Expr later = Expr::symbol("later", {1, kMaxDimension}, 1);
    return rows != 0 && substitute(rows, declared(first)[*first.axis], later) == 0;
  }

  const std::vector<const Graph*>& copies_;
  const Graph& graph_;
  std::vector<Growth> states_;
  /// The inputs that are no state.
  std::vector<Input> fed_;
  std::optional<Expr> firstLength_;
};

}  // namespace

std::vector<Growth> analyseStates(const std::vector<const Graph*>& copies, const std::vector<StateNames>& states) {
  return StateAnalysis(copies, states).run();
}

std::vector<Cache> cachesAmong(const std::vector<Growth>& states, const Graph& graph) {
  return mapped(filtered(states, [](const Growth& state) { return state.capacity.has_value(); }),
                [&](const Growth& state) {
                  return Cache{graph.inputs[state.input].name, state.input, state.output, *state.axis, *state.capacity};
                });
}

Values valuesIn(const Cache& cache, const Graph& graph) {
  const Value past = graph.body.parameters[cache.input];
  if (cache.shiftOfOutput) return {graph.body.results[cache.output], past};
  return concatenated(appendsOf(graph.body.results[cache.output], past).value(), {past});
}

}  // namespace ingot
