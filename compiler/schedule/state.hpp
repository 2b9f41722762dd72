#pragma once

#include "compiler/passes/state.hpp"
#include "compiler/schedule/schedule.hpp"

namespace ingot {

/// Moves each pair from the schedule's inputs and outputs to its states.
void separateStates(Schedule& schedule, const std::vector<StateNames>& pairs, const std::vector<Cache>& caches);

}  // namespace ingot
