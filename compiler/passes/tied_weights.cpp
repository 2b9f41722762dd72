// Exporters write a tied embedding twice: as a table, and transposed for the last matmul.
#include <atomic>
#include <cstring>

#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/parallel.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

constexpr int64_t kSmallestTable = 1 << 12;

bool isTransposeOf(const Tensor& a, const Tensor& b) {
  constexpr int64_t kBand = 64;
  if (a.type() != b.type() || a.shape() != std::vector{b.shape()[1], b.shape()[0]}) return false;
  const size_t size = byteSize(a.type());
  const int64_t rows = b.shape()[0];
  const int64_t columns = b.shape()[1];
  const auto agreeInBand = [&](int64_t first) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(first + kBand, rows); ++row) {
        if (std::memcmp(a.data() + (((column * rows) + row) * size), b.data() + (((row * columns) + column) * size),
                        size) != 0)
          return false;
      }
    }
    return true;
  };
  std::atomic<bool> agree = true;
  inParallel(divideUp(rows, kBand), kBand * columns, [&](int64_t first, int64_t end) {
    for (int64_t band = first; band < end && agree; ++band) {
      if (!agreeInBand(band * kBand)) agree = false;
    }
  });
  return agree;
}

}  // namespace

Values lookupTablesOf(const Graph& graph) {
  Values tables;
  forEachNode(graph.body, [&](const Node& node) {
    if (!node.as<op::Gather>() || node.inputs[0].rank() != 2) return;
    const auto* constant = node.inputs[0].as<op::Constant>();
    if (constant != nullptr && constant->tensor.count() >= kSmallestTable) addUnique(tables, node.inputs[0]);
  });
  return tables;
}

Graph shareTiedWeights(const Graph& graph) {
  const Values tables = lookupTablesOf(graph);
  if (tables.empty()) return graph;
  return Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<Value> {
    const auto* weights = node.as<op::Contract>() ? node.inputs[1].as<op::Constant>() : nullptr;
    for (const Value table : tables) {
      if (weights == nullptr || !isTransposeOf(weights->tensor, table.as<op::Constant>()->tensor)) continue;
      Builder& builder = rewriter.builder();
      return builder.add(node.operation, {rewriter[node.inputs[0]], builder.transpose(rewriter[table], {1, 0})},
                         node.types[0]);
    }
    return std::nullopt;
  });
}

}  // namespace ingot
