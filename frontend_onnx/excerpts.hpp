// Altered copies of a model, for finding where two engines part ways.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/graph/tensor.hpp"

namespace ingot {

class ModelExcerpts {
 public:
  using Names = std::vector<std::string>;

  /// A node of the main graph.
  struct Step {
    std::string name;
    std::string type;
    /// The inputs of the model and results of other steps that it or its subgraphs read.
    Names reads;
    Names writes;
    /// Whether its results are codes that it rounds to.
    bool quantizes = false;
    /// Whether it draws random numbers, or one of its subgraphs does.
    bool draws = false;
    bool hasSubgraphs = false;
    /// For an If.
    std::string condition;
  };

  /// Calls of the model's own functions are written out, unless they are among `keptFunctions`.
  explicit ModelExcerpts(const std::filesystem::path& file, const Names& keptFunctions = {});
  ~ModelExcerpts();

  /// Those that the outputs need, in an order of execution, apart from constants.
  const std::vector<Step>& steps() const { return steps_; }

  /// Appends steps that do what a step's subgraph does in its first run: the first turn, or the branch that
  /// `condition` picks. Gives that run's results.
  Names addFirstRun(size_t step, bool condition);

  // These put large weights in a file beside the model.

  using Values = std::map<std::string, Tensor>;
  enum class Engine : uint8_t {
    /// Its products of bytes are exact.
    Reference,
    /// A cut value gets the free sizes of the one that it stands for, so the steps that decide those stay.
    Ingot,
  };
  struct Call {
    Values feed;
    Names outputs;
  };

  /// The steps that give `values` from the model's `inputs` and from the `cuts`, which their readers get in place of
  /// what the model computes. A value may be a cut too. Returns how to call it.
  Call writeStretch(const Names& values, const Values& inputs, const Values& cuts, Engine engine,
                    const std::filesystem::path& file) const;
  /// One step, whose inputs get the types and shapes of these values.
  void writeStep(size_t step, const Values& values, const std::filesystem::path& file) const;
  /// The whole model, with each element that is about to be quantized first multiplied by a random number within
  /// `spread` of 1. Writes nothing, and returns false, if the model quantizes nothing as it runs.
  bool writeJittered(float spread, const std::filesystem::path& file) const;
  /// The whole model, in a form whose products of bytes ONNX Runtime computes exactly on any processor. Writes nothing,
  /// and returns false, if it has that form.
  bool writeWithExactProducts(const std::filesystem::path& file) const;
  /// The whole model, without its leave to compute MatMulNBits coarsely. Writes nothing, and returns false, if it
  /// gives none.
  bool writeAtFullAccuracy(const std::filesystem::path& file) const;

 private:
  struct Source;
  void addSteps();

  std::unique_ptr<Source> source_;
  std::vector<Step> steps_;
};

}  // namespace ingot
