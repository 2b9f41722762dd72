#pragma once

#include "codegen/decider.hpp"
#include "codegen/matrix_product.hpp"

namespace ingot::kernel::cpu {

/// A product's weights as register tiles take them: each part in panels of columns, as narrow as it is.
struct PackedWeights {
  struct Form {
    int64_t panelWidth = 1;
    /// The type in which to keep plain float32 weights.
    std::optional<DType> narrowed;
    /// Whether to keep that type in words, for Dot. The innermost dimension of the sum then ends with a whole word.
    bool inWords = false;
    /// Whether codes lie in words so that a mask leaves four consecutive steps, a byte each, and a shift the next four.
    bool codesByBytes = false;
  };

  struct Table {
    /// What a load from it stands for: a part's constant, or the widening of that.
    Value value;
    Packing packing;
    /// How many steps of the sum share a row, unless it is in words.
    int64_t block = 1;
  };

  static bool canHold(const MatrixProduct& product);
  static PackedWeights of(Decider& decider, const MatrixProduct& product, Form form);

  double bytes() const;

  Form form;
  Value operand;
  /// One for each part.
  std::vector<Table> tables;
  /// The table that has a row of `panelWidth` elements for each of the panel's, if there is one.
  std::optional<size_t> largest;
  int64_t panels = 0;
  int64_t stepsPerRow = 1;
  /// Whether reading an element takes more than a load.
  bool needsDecoding = false;
};

/// Loads packed weights, and decodes them in registers.
class WeightReader {
 public:
  /// A row of a panel holds `stepsPerRow` steps of the sum.
  struct Place {
    Expr batch;
    Expr panel;
    Expr row;
    Expr column;
  };

  WeightReader(Context& context, const PackedWeights& weights);
  WeightReader(const WeightReader&) = delete;
  WeightReader& operator=(const WeightReader&) = delete;

  /// In the operand's type; or a whole word, if the form says so.
  Val at(const Place& place, int64_t stepInRow = 0) const { return read_(place, stepInRow); }
  /// What a part's table holds there: a whole word of codes, or else one element.
  Val entryOf(const Weights::Part& part, const Place& place) const;
  /// In the largest table.
  std::optional<Val> addressOf(const Place& place) const;

 private:
  using Read = std::function<Val(const Place&, int64_t stepInRow)>;

  Read readOf(Value value);
  Val fromTable(size_t number, Place place, int64_t step) const;
  Expr offsetIn(size_t number, const Place& place) const;

  Context& context_;
  const PackedWeights& weights_;
  /// Of the tables.
  Vals addresses_;
  Read read_;
};

}  // namespace ingot::kernel::cpu
