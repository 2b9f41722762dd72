// The lossy choices for a layer, and their spelling in flags, plans and manifests.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/passes/precision.hpp"

namespace ingot {

struct WeightForm {
  enum class Kind : uint8_t { F32, F16, Bf16, Int8, Int4, Mxfp8, Mxfp4, Ternary, LowRank };

  Kind kind = Kind::F32;
  /// How many consecutive weights of a sum share a scale; 0 for all of them.
  int64_t block = 0;
  bool affine = false;
  int64_t rank = 0;
  /// Whether to list the ternary weights that are not 0. Without a value, their share decides.
  std::optional<bool> sparse;

  static WeightForm parse(std::string_view spelling);
  /// Of a dense matrix with its scales, before any padding.
  int64_t bytesFor(int64_t lines, int64_t depth) const;
  bool operator==(const WeightForm&) const = default;
};

struct Accumulation {
  /// As op::Contract has it.
  int64_t halfSumSteps = 0;

  static Accumulation parse(std::string_view spelling);
  bool operator==(const Accumulation&) const = default;
};

/// The values that a layer's input takes.
struct Range {
  float lo = 0;
  float hi = 0;

  bool operator==(const Range&) const = default;
};

/// What is left out follows the whole model's flags.
struct LayerForm {
  std::optional<WeightForm> weights;
  std::optional<Precision> compute;
  std::optional<Accumulation> accumulate;
  /// Fixes the scale of int8 activations, which is otherwise found in each call.
  std::optional<Range> range;
  /// Of each input channel, if they are known. Int8 layers add what rounding their weights takes from such an input.
  std::vector<float> means;

  bool operator==(const LayerForm&) const = default;
};

/// By layer id.
using LayerForms = std::map<std::string, LayerForm>;

/// A layer as it was compiled.
struct LayerRecord {
  std::string id;
  bool isLookup = false;
  int64_t channels = 0;
  int64_t depth = 0;
  /// Its lossy choices.
  LayerForm form;
  /// What it computes in unless those say.
  Precision usualCompute = Precision::Full;
};

Precision parsePrecision(std::string_view spelling);

std::ostream& operator<<(std::ostream& out, const WeightForm& form);
std::ostream& operator<<(std::ostream& out, Accumulation accumulation);
std::ostream& operator<<(std::ostream& out, Precision precision);

}  // namespace ingot
