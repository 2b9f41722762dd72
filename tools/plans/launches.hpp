#pragma once

#include "backends/package/json.hpp"
#include "compiler/schedule/signature.hpp"

namespace ingot {

/// What a package records of a launch, beyond its manifest.
struct LaunchRecord {
  /// See Operand::Tensor.
  struct ModelTensor {
    std::string name;
    std::vector<std::string> graphs;
    Declaration declaration;
  };

  struct Buffer {
    /// The same wherever a launch of the same block has the same value.
    std::string value;
    std::string note;
    bool isImage = false;
    /// Whether more than launches need it, as an output of the model.
    bool isKept = false;
    /// For a constant: where it starts among the weights.
    uint64_t offset = 0;
    /// See Operand.
    std::optional<std::pair<std::string, std::string>> room;
    std::optional<ModelTensor> whole;
    std::optional<ModelTensor> part;
  };

  /// See Supply.
  struct Supplied {
    size_t entry = 0;
    size_t kernel = 0;
    op::Call::Purpose purpose = op::Call::Purpose::Run;
  };

  Signature signature;
  std::vector<Buffer> buffers;
  /// The outputs whose earlier contents matter.
  std::vector<size_t> updated;
  /// The same for the launches of one branch or loop body.
  size_t block = 0;
  /// See step::Launch.
  size_t variant = 0;
  /// Conditions that its kernel takes for granted.
  std::vector<std::string> when;
  std::optional<Supplied> supplied;
};

/// A name in the formulas of launches.
struct RecordedSymbol {
  Interval bounds;
  /// Whether it is one of the model's free dimensions.
  bool isDimension = false;
};

struct SourceFile {
  std::string name;
  std::string text;
};

/// One module of a package.
class Launches {
 public:
  Launches(std::filesystem::path package, size_t module);

  /// In the manifest's order.
  const std::vector<LaunchRecord>& records() const { return records_; }
  const std::map<std::string, RecordedSymbol>& symbols() const { return symbols_; }
  /// Packages of the first release do not.
  bool namesTensors() const { return namesTensors_; }
  /// The constant that a launch has in one of its buffers.
  Tensor constantOf(size_t launch, size_t buffer) const;
  /// A file that holds one generated kernel, as `kernel_0`.
  SourceFile sourceOf(size_t function) const;

 private:
  std::filesystem::path package_;
  size_t module_;
  std::vector<LaunchRecord> records_;
  std::map<std::string, RecordedSymbol> symbols_;
  bool namesTensors_ = false;
  std::vector<std::pair<std::string, std::string>> listings_;
};

/// Generated function number `function` of a module that is text, from its first line to its closing brace; or nothing.
std::string functionIn(const std::string& module, size_t function);

}  // namespace ingot
