#include "compiler/schedule/state.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

Port takePort(std::vector<Port>& ports, const std::string& name, const char* role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end()) {
    throw UserError(text("--state names the ", role, ' ', quote(name), ", which the model lacks or another state has"),
                    "see the names with: ingot inspect MODEL");
  }
  Port port = std::move(*found);
  ports.erase(found);
  return port;
}

void requireAlike(const Port& input, const Port& output) {
  const auto conflict = [&](size_t axis) {
    return input.shape[axis].isConstant() && output.shape[axis].isConstant() && input.shape[axis] != output.shape[axis];
  };
  if (input.dtype == output.dtype && input.shape.size() == output.shape.size() &&
      std::ranges::none_of(counting(input.shape.size()), conflict))
    return;
  throw UserError(text("output ", quote(output.name), " is ", output.dtype, " [", join(output.shape),
                       "], so it cannot become input ", quote(input.name), ", which is ", input.dtype, " [",
                       join(input.shape), ']'));
}

/// The axes whose size only the state remembers, and which a call may change.
Axes changingAxes(const State& state, const Schedule& schedule) {
  Axes axes;
  for (size_t axis = 0; axis < state.input.shape.size(); ++axis) {
    const Expr size = state.input.shape[axis];
    const bool isFed =
        std::ranges::any_of(schedule.inputs, [&](const Port& input) { return contains(input.shape, size); });
    if (!size.isConstant() && !isFed && state.output.shape[axis] != size) axes.push_back(axis);
  }
  return axes;
}

/// Whether a call adds nothing to a state once the first one, a decoder's own cache, has rows.
bool isWrittenOnce(const State& state, const State& first) {
  if (!state.axis || !first.axis || !first.input.shape[*first.axis].atom()) return false;
  const Expr added = state.output.shape[*state.axis] - state.input.shape[*state.axis];
  const Expr later = Expr::symbol("later", {1, kMaxDimension}, 1);
  return added != 0 && substitute(added, first.input.shape[*first.axis], later) == 0;
}

/// An axis grows if the output adds to it an amount that does not depend on it. Behind a branch that cannot be seen,
/// and a decoder lists its own cache before the encoder's, so there it is the axis that the first state has.
void findGrowth(Schedule& schedule) {
  std::optional<Expr> firstLength;
  for (State& state : schedule.states) {
    const Axes axes = changingAxes(state, schedule);
    if (axes.size() != 1) continue;
    const Expr length = state.input.shape[axes[0]];
    const Expr added = state.output.shape[axes[0]] - length;
    const bool appends = !contains(added.variables(), length.atom());
    if (!firstLength && (appends || state.output.sizedDuringCall)) firstLength = length;
    if (appends || (state.output.sizedDuringCall && length == firstLength)) state.axis = axes[0];
    state.survivesRewind = state.axis || state.output.sizedDuringCall;
    state.isWrittenOnce = isWrittenOnce(state, schedule.states.front());
  }
}

}  // namespace

void separateStates(Schedule& schedule, const std::vector<StateNames>& pairs, const std::vector<Cache>& caches) {
  for (const auto& [input, output] : pairs) {
    schedule.states.push_back(
        {takePort(schedule.inputs, input, "input"), takePort(schedule.outputs, output, "output")});
    requireAlike(schedule.states.back().input, schedule.states.back().output);
  }
  findGrowth(schedule);
  for (State& state : schedule.states) {
    const auto cache = std::ranges::find(caches, state.input.name, &Cache::name);
    if (cache != caches.end())
      state = {state.input, state.output, cache->axis, cache->capacity, true, state.isWrittenOnce};
  }
}

}  // namespace ingot
