#pragma once

#include "codegen/gpu/feeder.hpp"
#include "codegen/gpu/multiplier.hpp"
#include "codegen/matrix_product.hpp"

namespace ingot::kernel::gpu {

struct ContractionDesign {
  MatrixProduct product;
  ProductShape shape;
  TilePlan plan;
  Feeder::Route left;
  Feeder::Route right;
  /// For plain weights.
  std::optional<Factor::Panels> panels;
  /// For a convolution whose left factor the copy engine can unfold.
  std::optional<Factor::Strided> windows;
  /// Whether neighbouring work-groups take the tiles of one column, rather than of one row.
  bool rowsFastest = false;
  /// Of tiles: in the batch, and along the slower and the faster side.
  Shape counts;
  int64_t residents = 1;
  /// For crews: how many runs of 32 columns have their epilogue's loads under way.
  int64_t visitsAhead = 0;

  /// For the matrices at this position of the batch.
  Factor leftFactor(const Problem& problem, Expr batch) const;
  /// See MatrixProduct::matrixAt.
  Factor rightFactor(const Problem& problem, Expr batch, Expr matrix) const;

  /// Of a tile.
  struct Corner {
    Expr batch;
    Expr row;
    Expr column;
  };

  /// For a position in `counts`.
  Corner cornerAt(const Index& place) const;
  Point pointOf(GpuContext& context, const Multiplier::Result& result, const Corner& corner) const;
  /// The same columns in the product's first row.
  Point topOf(GpuContext& context, const Multiplier::Result& result, const Corner& corner) const;
  /// Starts the loads that the epilogue will need at these places.
  void rehearse(GpuContext& context, const Multiplier::Results& places, const Corner& corner) const;
  /// Takes these sums through the epilogue.
  void finish(GpuContext& context, const Multiplier::Results& results, const Corner& corner) const;
};

ContractionDesign decideContraction(Decider& decider);
void write(GpuContext& context, const ContractionDesign& design);
/// What `write` does for a plan with crews.
void writeWithCrews(GpuContext& context, const ContractionDesign& design);

}  // namespace ingot::kernel::gpu
