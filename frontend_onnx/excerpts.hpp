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
  };

  explicit ModelExcerpts(const std::filesystem::path& file);
  ~ModelExcerpts();

  /// Those that the outputs need, in an order of execution, apart from constants.
  const std::vector<Step>& steps() const { return steps_; }
  /// What the first `count` steps hand to the later ones and to the caller, oldest first.
  Names handedOn(size_t count) const;

  // These put large weights in a file beside the model.

  /// The first `count` steps, with the model's inputs.
  void writePrefix(size_t count, const Names& outputs, const std::filesystem::path& file) const;
  /// One step, whose inputs get the types and shapes of these values.
  void writeStep(size_t step, const std::map<std::string, Tensor>& values, const std::filesystem::path& file) const;
  /// The whole model, with each element that is about to be quantized first multiplied by a random number within
  /// `spread` of 1. Writes nothing, and returns false, if the model quantizes nothing as it runs.
  bool writeJittered(float spread, const std::filesystem::path& file) const;
  /// The whole model, without its leave to compute MatMulNBits coarsely. Writes nothing, and returns false, if it
  /// gives none.
  bool writeAtFullAccuracy(const std::filesystem::path& file) const;

 private:
  struct Source;
  std::unique_ptr<Source> source_;
  std::vector<Step> steps_;
};

}  // namespace ingot
