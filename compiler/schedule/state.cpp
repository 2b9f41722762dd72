#ifndef __clang__
// gcc 15 warns, wrongly, about copying a variant that holds a string.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "compiler/schedule/state.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {

void separateStates(Schedule& schedule, const std::vector<Growth>& states) {
  schedule.states = mapped(states, [&](const Growth& state) {
    return State{
        schedule.inputs[state.input], schedule.outputs[state.output], state.axis, state.capacity, state.survivesRewind,
        state.isWrittenOnce};
  });
  const auto without = [&](const std::vector<Port>& ports, size_t Growth::* position) {
    return picked(ports, otherAxes(ports.size(), mapped(states, std::mem_fn(position))));
  };
  schedule.inputs = without(schedule.inputs, &Growth::input);
  schedule.outputs = without(schedule.outputs, &Growth::output);
}

void adoptInterface(Schedule& schedule, const Interface& interface) {
  schedule.interface = interface;
  const auto isLearned = [](const Atom* symbol) { return symbol->number != 0; };
  for (Port& output : schedule.outputs) {
    const auto rank = interface.ranks.find(output.name);
    output.sizedDuringCall |= rank != interface.ranks.end() && std::ranges::any_of(rank->second.variables(), isLearned);
  }
}

}  // namespace ingot
