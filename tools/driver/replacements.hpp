// Puts a plan's hand-written kernels into a schedule.
#pragma once

#include "compiler/graph/builder.hpp"
#include "tools/driver/backend.hpp"

namespace ingot {

/// Replaces the launches that the plan names, and supplies each call. It comes before memory is planned.
void applyReplacements(const Plan& plan, const Backend& backend, LoweredModel& model);

/// A node's results, as a call of the first of the plan's kernels for its operator that fits it.
Values callSupplied(const Plan& plan, const std::string& name, Builder& builder, const Values& inputs, size_t outputs,
                    const OperatorAttributes& attributes);

}  // namespace ingot
