#pragma once

#include "compiler/schedule/schedule.hpp"

namespace ingot {

/// The names of an input, and of the output that becomes it in the next call.
using StateNames = std::pair<std::string, std::string>;

/// Moves each pair from the schedule's inputs and outputs to its states.
void separateStates(Schedule& schedule, const std::vector<StateNames>& pairs);

}  // namespace ingot
