// Tells a fault of Ingot's from a model that magnifies rounding, by comparing the model stretch by stretch. Each
// stretch is fed ONNX Runtime's values, and compiled with the free sizes that it has in the whole model.
#pragma once

#include <set>

#include "backends/package/files.hpp"
#include "frontend_onnx/excerpts.hpp"
#include "tools/checking/reference.hpp"
#include "tools/host/workload.hpp"

namespace ingot {

struct Finding {
  ModelExcerpts::Step node;
  size_t position = 0;
  /// The result of that node which differs.
  Agreement value;
  /// Whether it differs only when it is compiled together with the nodes before it.
  bool needsNeighbours = false;
};

struct Diagnosis {
  /// The first node at which Ingot is wrong.
  std::optional<Finding> culprit;
  /// Where rounding, or a random draw, is enough to part two engines.
  std::vector<Finding> sensitive;
  size_t stretches = 0;
};

class Stretches {
 public:
  using Listener = std::function<void(const std::string& activity)>;

  /// With `maxError`, that limit holds for every value, and nothing is excused.
  Stretches(const Workload& workload, const Reference& reference, std::optional<double> maxError, Listener listener);

  /// For these of the model's outputs, which differ.
  Diagnosis diagnose(const std::vector<std::string>& outputs);
  /// Writes the node alone as a case for `ingot test`, with ONNX Runtime's inputs and results.
  void saveCase(const Finding& culprit, const std::filesystem::path& folder) const;

 private:
  using Names = std::vector<std::string>;

  /// A value as both engines give it, and the reference's values at the cuts before it.
  struct Trial {
    NamedTensors cuts;
    NamedTensors ours;
    NamedTensors theirs;
  };

  const ModelExcerpts::Step& stepOf(const std::string& value) const { return excerpts_.steps()[producers_.at(value)]; }
  Finding findingAt(const Agreement& value) const { return {stepOf(value.name), producers_.at(value.name), value}; }
  void indexSteps();
  NamedTensors runReference(const Names& values, const NamedTensors& cuts, const NamedTensors& inputs) const;
  NamedTensors runIngot(const Names& values, const NamedTensors& cuts) const;
  Trial cutAt(const Names& values, const Names& ends, const NamedTensors& cuts, bool isFirst = false);
  Agreement judge(const std::string& name, const Tensor& actual, const Tensor& expected) const;
  std::vector<Agreement> differencesIn(const Trial& trial) const;
  Names middleOf(const std::string& end, const NamedTensors& cuts) const;
  void explain(const Agreement& value, const Trial& trial);
  void lookCloser(const NamedTensors& cuts, size_t firstStep);
  void examine(const Names& outputs, size_t firstStep, const NamedTensors& cuts);
  void lookInside(const Finding& finding);
  bool isIllConditioned(const Agreement& value, const Trial& trial) const;

  const Workload& workload_;
  const Reference& reference_;
  std::optional<double> maxError_;
  Listener listener_;
  ModelExcerpts excerpts_;
  TemporaryFolder scratch_;
  std::map<std::string, size_t> producers_;
  /// What follows from the inputs' shapes alone.
  std::set<std::string> sizes_;
  /// What must stay with its readers, or cannot be fed.
  std::set<std::string> uncut_;
  Diagnosis diagnosis_;
};

}  // namespace ingot
