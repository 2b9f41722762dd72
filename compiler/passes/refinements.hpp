// Passes that come after a plan of format 1 has been matched with the model, since they change which launches it has.
#pragma once

#include "compiler/passes/fused_graph.hpp"

namespace ingot {

/// Writes as maps and views what only looks like more: a product that sums one term, and a concat of two alike slices
/// of one tensor, as rotary embeddings have both. They then fuse, and the angles keep their precision.
Graph dissolveTrivialAnchors(const Graph& graph);

/// Works out once, while compiling, what a model computes from constants that it has repeated for each of a batch.
Graph foldBroadcastConstants(const Graph& graph);

/// Where several heads of one query each share their keys and values, makes them the queries of one head, so that those
/// are read once. Attention with fewer than `leastHeads` heads stays as it is, having too few tasks already.
Graph foldGroupedHeads(const Graph& graph, int64_t leastHeads);

/// Makes one product of those that project one input to attention's queries, keys and values. It copies their weights.
Graph mergeProjections(const Graph& graph);

/// Where float32 layers of one shape take one input and are only added up, adds their weights instead, as one does
/// before deploying a network that was trained with parallel branches.
Graph mergeParallelBranches(const Graph& graph);

/// Where a concat is an earlier one with more parts, as in a dense block, copies that one. Otherwise each part
/// would be written to all the later concats at once, and those would leave the cache.
Graph chainGrowingConcats(const Graph& graph);

enum class ImageSums : uint8_t { Large, OfChannelGroups };
/// These sums over whole images go line by line first, which gives a GPU's threads enough to do, and lets a vector
/// span several groups of channels. A variance is then put together from each line's own mean and variance, so the
/// image is still read once.
Graph splitImageSums(const Graph& graph, ImageSums which);
/// Undoes `lowerPrecision` for the results of those first stages, which may be far larger than any activation.
void keepLineSumsWide(FusedGraph& fused);

/// Where a product sums over attention's heads, or over stacked parts such as a recurrent layer's directions, has them
/// written side by side, so that it reads a matrix.
void layOutPartsForProducts(FusedGraph& fused);
/// After `chooseLayouts`: a small table that pointwise groups read many times over, such as a rotary embedding's
/// sines, runs along their innermost loop.
void layOutTablesForReaders(FusedGraph& fused);

/// Lets a loop scatter into what it carries, with no copy in each turn, if nothing else in the turn reads that.
void scatterInPlace(FusedGraph& fused);

}  // namespace ingot
