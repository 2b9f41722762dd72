#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {

Data Operator::operator()(const Call& call) const {
  // It only said which inputs could be overwritten.
  if (call.opset() < 6 && call.node().domain.empty()) call.disregard({"consumed_inputs"});
  if (kind != Kind::Arithmetic) return lower(call);
  Data results = lower(call.widened());
  if (!isStorageOnly(call[0].dtype())) return results;
  for (Datum& result : results) {
    auto* tensor = std::get_if<Array>(&result);
    if (tensor != nullptr && tensor->dtype() == DType::F32) *tensor = tensor->cast(call[0].dtype());
  }
  return results;
}

void OperatorTable::add(Entries entries, Operator::Kind kind) {
  for (const auto& [name, lower] : entries) operators_[name] = {lower, kind};
}

const Operator* OperatorTable::find(const std::string& name) const {
  const auto found = operators_.find(name);
  return found == operators_.end() ? nullptr : &found->second;
}

const Operator* findOperator(const std::string& name) {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto addFamily : {addActivations,
                                 addAttention,
                                 addBranches,
                                 addCausalConvolution,
                                 addContribAttention,
                                 addConvolutions,
                                 addEinsum,
                                 addElementwise,
                                 addExperts,
                                 addGenerators,
                                 addGroupedAttention,
                                 addIndexing,
                                 addLoop,
                                 addIteration,
                                 addLinearModels,
                                 addMatrixProducts,
                                 addNormalizations,
                                 addPackedWeights,
                                 addPooling,
                                 addPreprocessing,
                                 addQuantization,
                                 addQuantizedOperators,
                                 addRandom,
                                 addRecurrent,
                                 addReductions,
                                 addReshapes,
                                 addResize,
                                 addRetired,
                                 addSampling,
                                 addSelection,
                                 addSequences,
                                 addSignal,
                                 addSlicing,
                                 addSuppression,
                                 addTreeEnsembles,
                                 addTrigonometry}) {
      addFamily(all);
    }
    return all;
  }();
  return table.find(name);
}

}  // namespace ingot::frontend
