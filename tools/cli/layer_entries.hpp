// The "layers" of a plan file.
#pragma once

#include "compiler/precision/forms.hpp"
#include "tools/cli/plan_fields.hpp"

namespace ingot::cli {

std::optional<Precision> readCompute(const PlanField& owner);
LayerForm readLayerEntry(const PlanField& entry);
Json layerEntriesJson(const LayerForms& forms);

}  // namespace ingot::cli
