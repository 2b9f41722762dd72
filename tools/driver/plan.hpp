// What a plan asks of a compile. It speaks of the model's nodes and tensors, and never of launches.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "backends/hand_written/adapt.hpp"
#include "compiler/precision/forms.hpp"
#include "compiler/schedule/signature.hpp"
#include "tools/driver/model_identity.hpp"

namespace ingot {

/// Values for some of a kernel's options. The cost model settles the rest.
using Settings = std::map<std::string, int64_t>;

/// Settings for the kernels that start at a node, which hold if they lead to this generator.
struct Hint {
  std::string node;
  std::string generator;
  /// Where the node starts several kernels of one kind under one condition: which of them. Without a value, each.
  std::optional<size_t> position;
  Settings settings;
  /// A formula. It picks the kernels that run only where it holds.
  std::string when;
  /// By free dimension. With any, it is for calls near those sizes, which get a variant of their own.
  std::map<std::string, int64_t> sizes;
};

using OperatorAttribute = std::variant<std::string, std::vector<int64_t>, std::vector<float>>;
using OperatorAttributes = std::map<std::string, OperatorAttribute>;

struct SuppliedKernel {
  hand_written::Source source;
  Signature signature;
};

/// A part of the model. Each map is by the name of a buffer.
struct ModelRegion {
  /// See SuppliedRegion.
  std::string graph;
  std::map<std::string, std::string> reads;
  std::map<std::string, std::string> writes;
  /// Constants that are no tensor of the model.
  std::map<std::string, Tensor> contents;
};

/// Hand-written kernels, and what they stand for: regions, or each node of an operator that has these attributes.
struct Replacement {
  /// Names the entry in messages.
  std::string place;
  std::vector<ModelRegion> regions;
  std::string operatorName;
  OperatorAttributes attributes;
  /// Names for formulas, each of which may use those before it.
  std::vector<std::pair<std::string, std::string>> sizes;
  /// Conditions for a region. Calls that do not meet them get generated kernels.
  std::vector<std::string> when;
  /// They run in order, and share the buffers that they declare alike.
  std::vector<SuppliedKernel> kernels;

  bool suppliesOperator() const { return !operatorName.empty(); }
};

class Migration;

struct Plan {
  /// For messages.
  std::string file;
  /// Without one, it is for any model.
  std::optional<ModelIdentity> model;
  /// Which of the package's modules its hints are for.
  size_t module = 0;
  std::vector<Hint> hints;
  /// Stands for --compute: `withPlan` makes it the options' precision.
  std::optional<Precision> compute;
  LayerForms layers;
  std::vector<Replacement> replacements;
  /// For a file in an earlier format, whose meaning depends on the model.
  std::shared_ptr<const Migration> migration;
};

}  // namespace ingot
