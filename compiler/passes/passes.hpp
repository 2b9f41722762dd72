// The passes, one file each. tools/driver/pipeline.cpp calls them in order.
#pragma once

#include "compiler/passes/fused_graph.hpp"
#include "compiler/passes/usage.hpp"

namespace ingot {

/// Replaces contract, maps, softmax, contract with one attention node.
Graph recogniseAttention(const Graph& graph);

/// Makes a constant operand the right one, which kernels read packed. A contraction whose right operand has no axis of
/// its own, such as a depthwise convolution, has no tile to reuse and becomes a product and a sum.
Graph orientContractions(const Graph& graph);

/// Makes a matmul by the transpose of a lookup table read the table.
Graph shareTiedWeights(const Graph& graph);
/// The large constant matrices that gathers read.
Values lookupTablesOf(const Graph& graph);

/// A graph that serves the calls for which a condition on the inputs' sizes holds.
struct Specialised {
  Expr condition;
  Graph graph;
};
/// For a decoder: the same graph for one new token of one sequence, in which products are of a matrix and a vector, and
/// then for one new token of each of several. Nothing for another model.
std::vector<Specialised> specialiseForOneToken(const Graph& graph);
/// The same graph for calls in which an input that is a product's right operand has one column. The product is then a
/// sum along each row, which fills its vectors.
std::optional<Specialised> specialiseForOneColumn(const Graph& graph);
/// The same graph for calls in which the inputs' sizes that might broadcast are equal, if it has any.
std::optional<Specialised> specialiseForEqualSizes(const Graph& graph);

/// Divides the nodes among kernels, and so decides which values reach memory. No node joins a kernel that might then
/// have more than `mostBuffers`.
FusedGraph fuse(const Graph& graph, Usages usages, const std::vector<Cache>& caches, size_t mostBuffers = SIZE_MAX);

/// The axes of a concat that this part of it spans with one element.
Axes stackedAxesOf(const Store& store);
/// The layout that follows a group's loops.
Storage storageForWriter(const Group& group, const Store& store);
using StorageRule = Storage (*)(const Group&, const Store&);
/// Orders each group's loops to follow what it reads, and lays out what it writes.
void chooseLayouts(FusedGraph& fused, StorageRule storageFor = storageForWriter);

/// For a GPU: marks the products of a vector and a matrix of weights, and has them do the norms that only they read.
void findVectorProducts(FusedGraph& fused);

/// Lets products round their factors, and stores the activations between them in 16 bits. Kernels still compute in
/// float32, so the graph itself does not change.
void lowerPrecision(FusedGraph& fused, Precision precision);

}  // namespace ingot
