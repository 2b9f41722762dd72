#pragma once

#include <cstdint>
#include <vector>

#include "require.h"

/// Enough that every launch is shared between threads.
inline constexpr int64_t kLargeBatch = 256;

inline const float* images() {
  static const std::vector<float> pixels = [] {
    std::vector<float> values(kLargeBatch * 64);
    for (size_t k = 0; k < values.size(); ++k) values[k] = static_cast<float>(k * k % 17) / 16;
    return values;
  }();
  return pixels.data();
}

/// The probabilities of the first `batch` images.
template <typename Outputs, typename Session>
std::vector<float> classify(Session& session, int64_t batch) {
  Outputs outputs;
  REQUIRE(session.run({{images(), {batch, 1, 8, 8}}}, outputs).ok());
  return {outputs.probabilities.data, outputs.probabilities.data + outputs.probabilities.size()};
}
