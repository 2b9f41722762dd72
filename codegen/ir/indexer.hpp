// Where Exprs meet kernel IR. Generators state loops and positions as Exprs, which simplify with all that is known
// about them, and only what is left becomes instructions.
#pragma once

#include <unordered_map>

#include "codegen/ir/writer.hpp"
#include "compiler/sym/expr.hpp"

namespace ingot::kernel {

class Indexer {
 public:
  explicit Indexer(Writer& writer) : writer_(writer) {}

  Writer& writer() { return writer_; }
  /// Sets the width of the vectors that are written from here on.
  void useLanes(int lanes);
  int lanes() const { return lanes_; }
  /// The index that runs across a vector. An Expr that mentions it has a value in each lane.
  Expr lane() const { return lane_; }
  /// The sizes that the launch must pass.
  const Exprs& scalars() const { return scalars_; }

  /// How to load a `perRow`, given its column and its row.
  using RowLoader = std::function<Val(size_t column, Expr row)>;
  void loadRowsWith(RowLoader loader) { loadRow_ = std::move(loader); }

  /// An index in [0, extent) that stands for a value of the kernel.
  Expr bind(Val value, Expr extent);
  /// An index in [0, extent) that stands for `definition`. Expressions simplify around it, and are written out in the
  /// end, so that neighbouring positions still share their instructions. The claim need hold only where it matters:
  /// lanes that are masked off may break it.
  Expr alias(Expr definition, Expr extent);
  Expr expanded(Expr a) const;

  bool varies(Expr a) const;
  /// Whether `a` depends on a loop that `value` is computed outside of.
  bool changesUnder(Expr a, Val value) const { return depthOf(a) > writer_.depthOf(value) + 1; }
  /// How much `a` grows from one lane to the next, if that is the same throughout.
  std::optional<Expr> laneStride(Expr a) const;
  /// The part of a condition that the enclosing branches have not settled.
  Expr unsettled(Expr condition) const;

  /// An int64, or an int32 if the target prefers that and its bounds allow.
  Val integer(Expr a) { return lower(expanded(a)); }
  Val boolean(Expr condition);
  /// Adds the terms from the outermost to the innermost, and the constant last, to leave the least inside loops.
  Val advance(Val address, Expr elements);

  void loop(Expr count, const std::function<void(Expr)>& body, int unroll = 1);
  void when(Expr condition, const Emit& then, const Emit& otherwise = {});

 private:
  Expr newIndex(Expr extent);
  DType typeFor(Expr a) const;
  Val combine(ScalarOp function, Val a, Val b, DType type);
  Val lower(Expr a);
  Val lower(const Term& term);
  Val lower(const Atom& atom);
  Val test(const Atom& atom);
  Val divide(ScalarOp function, Expr dividend, Expr divisor);
  size_t depthOf(Expr a) const;
  std::vector<Term> outermostFirst(Expr a) const;

  Writer& writer_;
  RowLoader loadRow_;
  int lanes_ = 1;
  /// Keeps alive the atoms that the maps below name.
  Exprs indices_;
  Expr lane_;
  Exprs scalars_;
  Exprs settled_;
  std::unordered_map<const Atom*, Val> bound_;
  std::unordered_map<const Atom*, Expr> aliases_;
};

}  // namespace ingot::kernel
