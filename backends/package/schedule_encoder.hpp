#pragma once

#include <string>

#include "backends/package/manifest.hpp"
#include "backends/package/weights_file.hpp"

namespace ingot {

/// The contents of schedule.bin.
std::string encodeSchedule(const CompiledModel& model, const Manifest& manifest, const WeightsLayout& weights);

}  // namespace ingot
