#include "frontend_onnx/census.hpp"

#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"
#include "frontend_onnx/standard_functions.hpp"

namespace ingot::frontend {
namespace {

class Census {
 public:
  explicit Census(const Model& model) : model_(model) { count(model.graph, model.opsets, 0); }

  std::vector<UnsupportedOperator> unsupported() const {
    auto list = mapped(unsupported_, [](const auto& entry) { return UnsupportedOperator{entry.first, entry.second}; });
    std::ranges::stable_sort(list, std::greater(), &UnsupportedOperator::count);
    return list;
  }

 private:
  void count(const GraphDef& graph, const Opsets& opsets, size_t depth) {
    if (depth > kMaxNesting) {
      throw UserError(text("graphs and functions are nested over ", kMaxNesting, " deep, or a function calls itself"));
    }
    if (const int64_t opset = opsetOf({}, opsets); opset > kNewestOpset) {
      throw UserError(text("the model uses opset ", opset, ", and the newest supported is ", kNewestOpset),
                      "export it with an older opset");
    }
    for (const NodeDef& node : graph.nodes) {
      if (++nodes_ > kMaxNodes) throw UserError(text("the model has over ", kMaxNodes, " nodes"));
      for (const GraphDef* nested : node.subgraphs()) count(*nested, opsets, depth + 1);
      if (const FunctionDef* function = model_.functionCalledBy(node)) {
        count(function->body, function->opsets, depth + 1);
      } else if (findOperator(node.qualifiedType()) == nullptr && !hasStandardBody(node, opsetOf(node, opsets))) {
        ++unsupported_[node.qualifiedType()];
      }
    }
  }

  const Model& model_;
  int64_t nodes_ = 0;
  std::map<std::string, size_t> unsupported_;
};

}  // namespace

std::vector<UnsupportedOperator> unsupportedOperatorsOf(const Model& model) { return Census(model).unsupported(); }

}  // namespace ingot::frontend
