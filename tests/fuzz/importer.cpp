#include "frontend_onnx/importer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/verifier.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/fuzz/readers.hpp"

namespace ingot::test {
namespace {

std::vector<int64_t> exampleSizes(const Shape& shape) {
  const auto example = [](const Atom& symbol) { return std::clamp<int64_t>(3, symbol.bounds.lo, symbol.bounds.hi); };
  return mapped(shape, [&](Expr size) { return substitute(size, example).value(); });
}

bool isQuickToEvaluate(const Graph& graph) {
  constexpr double kMostElements = 2000;
  const auto isSmall = [](const Shape& shape) {
    double count = 1;
    for (const int64_t size : exampleSizes(shape)) count *= std::max(1.0, static_cast<double>(size));
    return count <= kMostElements;
  };
  const auto isQuick = [&](const Node* node) {
    if (node->hasEffects()) return node->as<op::Check>() != nullptr;
    return isSmall(node->as<op::Contract>() ? domainOf(*node) : node->types[0].shape);
  };
  return std::ranges::all_of(graph.inputs, isSmall, &Input::shape) && std::ranges::all_of(graph.body.nodes, isQuick);
}

}  // namespace

bool acceptsModel(std::string_view bytes) {
  static const int file = memfd_create("model", MFD_CLOEXEC);
  invariant(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes), "no memory");
  try {
    const Graph graph = importModel(text("/proc/self/fd/", file));
    verify(graph, "import");
    // The evaluator notices a view that reaches outside its input, which in a kernel would be a stray read.
    if (!isQuickToEvaluate(graph)) return true;
    evaluate(graph, mapped(counting(graph.inputs.size()), [&](size_t k) {
               return Tensor(graph.body.parameters[k].dtype(), exampleSizes(graph.inputs[k].shape));
             }));
    return true;
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace ingot::test
