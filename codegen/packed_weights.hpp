#pragma once

#include "codegen/matrix_product.hpp"

namespace ingot::kernel {

/// The right operand of a product, where it follows from constants alone: plain weights, or codes with their scales and
/// zero points. Each constant is packed in panels of columns, as narrow as it is, and decoded as it is read.
class PackedWeights {
 public:
  struct Form {
    int64_t panelWidth = 1;
    /// The type in which to keep plain float32 weights.
    std::optional<DType> narrowed;
    /// Whether to keep that type in words, for Dot. The innermost dimension of the sum then ends with a whole word.
    bool inWords = false;
  };

  /// A row of a panel holds `stepsPerRow` steps of the sum.
  struct Place {
    Expr batch;
    Expr panel;
    Expr row;
    Expr column;
  };

  static bool canHold(const MatrixProduct& product);
  PackedWeights(Context& context, const MatrixProduct& product, const Form& form);
  PackedWeights(const PackedWeights&) = delete;
  PackedWeights& operator=(const PackedWeights&) = delete;

  int64_t stepsPerRow() const { return stepsPerRow_; }
  /// Whether reading an element takes more than a load.
  bool needsDecoding() const { return needsDecoding_; }
  /// In the operand's type; or a whole word, if the form says so.
  Val at(const Place& place, int64_t stepInRow = 0) const { return read_(place, stepInRow); }
  /// In the constant that has a row of `panelWidth` elements for each of the panel's, if there is one.
  std::optional<Val> addressOf(const Place& place) const;

 private:
  using Reader = std::function<Val(const Place&, int64_t stepInRow)>;
  struct Table {
    Val address;
    Expr rows;
  };

  Reader readerOf(Value value, const Index& index);
  Reader constantReader(Value constant, const Index& index);
  Reader wordReader(Value constant, const Index& index);
  Table pack(Value constant, const Index& index, const Shape& rows, int64_t fields,
             const std::function<Expr(const Index&)>& stepAt);
  Expr offsetIn(const Table& table, const Place& place) const;

  Context& context_;
  Form form_;
  Expr batch_;
  Expr depth_;
  Expr columns_;
  /// The extent of the sum's innermost dimension.
  Expr run_;
  int64_t stepsPerRow_ = 1;
  bool needsDecoding_ = false;
  std::optional<Table> largest_;
  Reader read_;
};

}  // namespace ingot::kernel
