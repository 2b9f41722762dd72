#pragma once

#include "codegen/cpu/packed_weights.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

struct CodeProductDesign {
  MatrixProduct product;
  Weights::Decoding decoding;
  PackedWeights weights;
  /// How many steps of the sum share a scale of the left operand, and how many such runs there are.
  int64_t run = 0;
  int64_t runs = 0;
  TileShape tile;
  /// Whether a panel's codes are spread over bytes in scratch memory, rather than by each tile.
  bool decodesFirst = false;
  /// Whether both factors become bfloat16 for a matrix unit, which cannot stop to scale each run.
  bool usesMatrixUnit = false;
  /// Of rows.
  Tiling tiling;
  Expr panelsPerTask;
  /// Over the batch, blocks of rows and runs of panels.
  Tasks tasks;
};

/// Nothing unless the weights are codes with scales, and the model lets the left operand be rounded to bytes.
std::optional<CodeProductDesign> decideCodeProduct(Decider& decider, const MatrixProduct& product);
void write(Context& context, const CodeProductDesign& design);
/// What `write` does for a design with a matrix unit.
void writeForMatrixUnit(Context& context, const CodeProductDesign& design);

/// The task's place, and what both ways of writing it do alike.
class CodeProductTask {
 public:
  CodeProductTask(Context& context, const CodeProductDesign& design);

  Expr block() const { return block_; }
  Point rowAt(Expr row) const { return origin_ + design_.product.rows.at(row); }
  /// Visits the block's rows, each with its number there, unless the task before has left them in scratch memory.
  void forNewRows(const std::function<void(Expr number, const Point& row)>& body);
  void forPanels(const std::function<void(Expr panel)>& body);
  /// A vector of the row's elements from this step of the sum on.
  Val leftAt(const Point& row, Expr step) const;
  /// A vector of a part of the weights, for a step of the sum and the columns from `vector` on.
  Val entryOf(const Weights::Part& part, Expr panel, Expr step, int64_t vector) const;
  /// Asks for the codes and scales that lie some way past this run's.
  void fetchAhead(Expr panel, Expr run) const;
  /// Takes sums through the epilogue.
  void finish(const Point& row, const PanelVectors& vectors, const std::function<Val(int64_t vector)>& sums) const;

 private:
  Context& context_;
  const CodeProductDesign& design_;
  WeightReader weights_;
  Point origin_;
  Expr matrix_;
  Expr block_;
  Expr part_;
};

}  // namespace ingot::kernel::cpu
