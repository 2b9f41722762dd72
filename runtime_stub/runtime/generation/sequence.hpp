#pragma once

#include <ingot/generator.h>

#include <cstdint>
#include <vector>

#include "format.hpp"

namespace ingot::runtime_v1 {

/// A request, from when it is added until it ends.
struct Sequence {
  static constexpr int32_t kWaiting = -1;

  /// Refuses what the model cannot take. `port` is for its encoding, if it has one.
  Sequence(const ingot_request& request, const format::Generation& model, const ingot_port* port);

  int64_t length() const { return static_cast<int64_t>(tokens.size()); }
  bool isPenalised() const { return !seen.empty(); }
  void append(int32_t token);

  int64_t number = 0;
  int32_t slot = kWaiting;
  /// The prompt, and then the new ones.
  std::vector<int32_t> tokens;
  /// How many more it may have.
  int64_t allowance;
  std::vector<int64_t> stops;
  float temperature;
  float topP;
  float penalty;
  int32_t topK;
  /// Of the seed, the prompt and any encoding, and how many earlier sequences have the same.
  uint64_t key = 0;
  uint64_t twins = 0;
  /// A bit for each token of the vocabulary, if there is a penalty.
  std::vector<uint32_t> seen;
  std::vector<char> encoding;
  int64_t frames = 0;
};

}  // namespace ingot::runtime_v1
