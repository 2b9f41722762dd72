#pragma once

#include <filesystem>
#include <vector>

#include "compiler/schedule/schedule.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"

namespace ingot {

struct WeightsLayout {
  /// Where each weight starts.
  std::vector<uint64_t> offsets;
  runtime_v1::format::WeightsTrailer trailer{};
};

/// Packs and writes one weight at a time, so that only the largest is ever in memory.
WeightsLayout writeWeights(const std::vector<Weight>& weights, const std::filesystem::path& file);

}  // namespace ingot
