// The lowering of each ONNX operator, by name. An operator that is not here is expanded from the standard's own
// function body, if it has one.
#pragma once

#include <unordered_map>

#include "frontend_onnx/call.hpp"

namespace ingot::frontend {

using Lowering = Data (*)(const Call&);

struct Operator {
  enum class Kind : uint8_t {
    /// Only moves elements, or sees to its own precision.
    Plain,
    /// Gets float16 and bfloat16 inputs as float32, and has its results rounded back.
    Arithmetic,
    Random,
  };

  Lowering lower = nullptr;
  Kind kind = Kind::Plain;

  Data operator()(const Call& call) const;
};

class OperatorTable {
 public:
  using Entries = std::initializer_list<std::pair<const char*, Lowering>>;

  void add(Entries entries, Operator::Kind kind = Operator::Kind::Plain);
  void addArithmetic(Entries entries) { add(entries, Operator::Kind::Arithmetic); }
  const Operator* find(const std::string& name) const;

 private:
  std::unordered_map<std::string, Operator> operators_;
};

/// `name` has its domain in front, unless that is the standard one.
const Operator* findOperator(const std::string& name);

// One for each file in this folder and in ml/.
void addActivations(OperatorTable& table);
void addAttention(OperatorTable& table);
void addBranches(OperatorTable& table);
void addCausalConvolution(OperatorTable& table);
void addContribAttention(OperatorTable& table);
void addConvolutions(OperatorTable& table);
void addEinsum(OperatorTable& table);
void addElementwise(OperatorTable& table);
void addExperts(OperatorTable& table);
void addGenerators(OperatorTable& table);
void addGroupedAttention(OperatorTable& table);
void addIndexing(OperatorTable& table);
void addLoop(OperatorTable& table);
void addIteration(OperatorTable& table);
void addLinearModels(OperatorTable& table);
void addMatrixProducts(OperatorTable& table);
void addNormalizations(OperatorTable& table);
void addPackedWeights(OperatorTable& table);
void addPooling(OperatorTable& table);
void addPreprocessing(OperatorTable& table);
void addQuantization(OperatorTable& table);
void addQuantizedOperators(OperatorTable& table);
void addRandom(OperatorTable& table);
void addRecurrent(OperatorTable& table);
void addReductions(OperatorTable& table);
void addReshapes(OperatorTable& table);
void addResize(OperatorTable& table);
void addRetired(OperatorTable& table);
void addSampling(OperatorTable& table);
void addSelection(OperatorTable& table);
void addSequences(OperatorTable& table);
void addSignal(OperatorTable& table);
void addSlicing(OperatorTable& table);
void addSuppression(OperatorTable& table);
void addTreeEnsembles(OperatorTable& table);
void addTrigonometry(OperatorTable& table);

}  // namespace ingot::frontend
