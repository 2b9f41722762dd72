// A graph divided among kernels.
//
// A value is *stored*, and then has a buffer; or a *member* of one group, which computes each element once, in
// registers; or both; or neither, and then it *floats*: whoever reads an element computes it on the spot.
#pragma once

#include <iosfwd>
#include <unordered_map>
#include <unordered_set>

#include "compiler/graph/ir.hpp"
#include "compiler/passes/exact_halves.hpp"
#include "compiler/passes/precision.hpp"
#include "compiler/passes/state.hpp"

namespace ingot {

/// Which element of a value belongs to each position of a group's domain. Every element belongs to exactly one.
struct Placement {
  Index index;
  /// Whether it has one element for a whole row of the reduced axes, as a mean does.
  bool perRow = false;

  bool operator==(const Placement&) const = default;
};

/// target[targetIndex] = source[placement]. They are one value, unless the target is a concat or a scatter.
struct Store {
  Value source;
  Placement placement;
  Value target;
  Index targetIndex;
  /// Where the source is sliced on its way: the positions that the slice has.
  Expr mask = 1;
  /// Which of such a target's inputs it fills in, and where along a concat's axis that starts.
  size_t part = 0;
  Expr partStart;
};

enum class GroupKind : uint8_t { Pointwise, Reduction, Contraction, Attention, Scan, Scatter, Sort, Forest };

/// A node that decides the shape of a kernel's loops.
struct Anchor {
  const Node* node = nullptr;
  /// For a reduce or a scan: the element of its input at each position of the domain.
  Index operandIndex;
};

/// The work of one kernel. Indices in it run over `domain`.
struct Group {
  GroupKind kind = GroupKind::Pointwise;
  Shape domain;
  Axes reduced;
  /// Several for a reduction, in the order they are needed; none for a pointwise group; otherwise one.
  std::vector<Anchor> anchors;
  std::unordered_map<Value, Placement> members;
  std::vector<Store> stores;
  /// The domain's axes, from the outermost loop to the innermost.
  Axes loopOrder;
  /// Whether its members only lead, smoothly, to values that are stored in 16 bits or requantised to bytes, so that
  /// their last bits are free.
  bool isRounded = false;
  /// Whether it multiplies one row by weights, on a GPU.
  bool isVectorProduct = false;
  /// For such a product: the floating reduces that the row depends on, each to one number, in the order they are
  /// needed.
  Values statistics;
};

/// A group, by its position in FusedGraph::groups, or a node that has effects.
using Stage = std::variant<size_t, const Node*>;

/// How a tensor lies in its buffer. Every access goes through `offsetOf`.
struct Storage {
  /// The axes, from the slowest to the fastest.
  Axes order;
  /// The type that the buffer holds, where that is not the value's.
  std::optional<DType> narrowed;
  /// For a cache: an axis, and the size that it has room for.
  std::optional<std::pair<size_t, Expr>> capacity;
  /// For a constant matrix: its faster axis is cut into panels of this width, which lie one after another.
  std::optional<int64_t> panelWidth;
  /// For a cache: see there.
  Expr shift;

  /// In elements.
  Expr offsetOf(const Index& index, const Shape& shape) const;
};

struct FusedGraph {
  /// On the heap because `stages` points at its body.
  std::shared_ptr<const Graph> graph;
  std::vector<Group> groups;
  std::unordered_map<const Block*, std::vector<Stage>> stages;
  std::unordered_set<Value> stored;
  /// The stored values that cross the boundary of a block, and so are row-major.
  std::unordered_set<Value> rowMajor;
  std::unordered_map<Value, Storage> layouts;
  std::vector<Cache> caches;
  /// Scatters that write into their input's buffer.
  std::unordered_set<Value> inPlace;
  /// Whether it has products, and each is of a vector and weights, as in a decoder's step.
  bool streamsWeights = false;
  Precision precision = Precision::Full;
  ExactHalves exactHalves;

  Storage storageOf(Value value) const;
  DType storedType(Value value) const { return storageOf(value).narrowed.value_or(value.dtype()); }
  /// Whether the group gets this value from memory.
  bool isLoaded(Value value, const Group& group) const;
};

/// What a group computes with, traced back to memory. Positions are given for pointwise groups and reductions, and
/// for the stores of the others; a coordinate that comes from a tensor, or from an anchor's own loops, is 0.
struct Reads {
  struct Load {
    Value value;
    Index index;
  };
  std::vector<Load> loads;
  /// Masks and the elements of iotas.
  Exprs formulas;
  /// Whether a coordinate of some load comes from a tensor.
  bool isIndirect = false;
  /// The model's nodes that take part.
  std::vector<std::string> origins;
};

Reads readsOf(const Group& group, const FusedGraph& fused);

/// The layout in which `index` moves through memory most steadily as the group's loops run.
Storage storageFollowing(const Group& group, const Index& index);

/// Throws an InternalError that blames `pass` if a group reads what no earlier one has stored, or an order is
/// incomplete.
void verify(const FusedGraph& fused, std::string_view pass);

std::ostream& operator<<(std::ostream& out, GroupKind kind);
std::ostream& operator<<(std::ostream& out, const FusedGraph& fused);

}  // namespace ingot
