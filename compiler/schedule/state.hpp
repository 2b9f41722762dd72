#pragma once

#include "compiler/passes/state_growth.hpp"
#include "compiler/schedule/schedule.hpp"

namespace ingot {

/// Moves each state's ports from the schedule's inputs and outputs to its states.
void separateStates(Schedule& schedule, const std::vector<Growth>& states);
void adoptInterface(Schedule& schedule, const Interface& interface);

}  // namespace ingot
