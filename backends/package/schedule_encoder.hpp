#pragma once

#include <string>

#include "backends/package/manifest.hpp"
#include "backends/package/weights_file.hpp"

namespace ingot {

/// The contents of schedule.bin. It has checksums of the files that `code` names, which are in `folder` by now.
std::string encodeSchedule(const Schedule& schedule, const Manifest::Code& code, const std::filesystem::path& folder,
                           const WeightsLayout& weights);

}  // namespace ingot
