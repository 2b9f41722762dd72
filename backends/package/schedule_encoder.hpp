#pragma once

#include <string>

#include "backends/package/package.hpp"
#include "backends/package/weights_file.hpp"

namespace ingot {

/// schedule.bin, but for its seal. It has checksums of the files of code, which `package` holds by now.
std::string encodeSchedule(const Schedule& schedule, const Manifest::Code& code, const Package& package,
                           const std::vector<uint64_t>& weightOffsets);
/// Ties it to its weights, and sets its own checksum.
std::string sealSchedule(std::string encoded, const runtime_v1::format::WeightsTrailer& weights);

}  // namespace ingot
