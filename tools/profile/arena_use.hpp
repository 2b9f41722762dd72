#pragma once

#include <filesystem>
#include <vector>

#include "compiler/graph/tensor.hpp"

namespace ingot {

/// Where the arena's buffers lie, and when they are in use.
struct ArenaUse {
  struct Span {
    int64_t offset = 0;
    int64_t bytes = 0;
    /// The first and the last launch that touch it.
    size_t first = 0;
    size_t last = 0;
  };

  std::vector<Span> buffers;
  int64_t bytes = 0;
  /// The most that is in use during one launch, which no plan for these kernels can go below.
  int64_t peakLiveBytes = 0;
};

/// For a call without state, by the module of that number.
ArenaUse traceArena(const std::filesystem::path& package, size_t module, const std::vector<Tensor>& inputs);

}  // namespace ingot
