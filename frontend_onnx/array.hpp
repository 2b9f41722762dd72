// Values with NumPy's notation, so that an operator's lowering reads like its definition.
#pragma once

#include <variant>

#include "compiler/graph/builder.hpp"

namespace ingot::frontend {

class Operand;

/// A value, and the builder that adds whatever is computed from it.
class Array : public Value {
 public:
  Array(Builder& builder, Value value) : Value(value), builder_(&builder) {}

  Builder& builder() const { return *builder_; }
  Expr size(size_t axis) const { return shape()[axis]; }
  Expr count() const { return product(shape()); }
  /// The sizes of axes [first, end).
  Shape sizes(size_t first, size_t end) const { return {shape().begin() + first, shape().begin() + end}; }
  Shape sizesFrom(size_t first) const { return sizes(first, rank()); }

  Array view(Shape shape, op::View view) const;
  /// The caller has required the element counts to agree.
  Array reshape(const Shape& shape) const { return with(builder_->reshape(*this, shape)); }
  /// Requires it to have `shape`, and gives it those very expressions. `what` names it in the error.
  Array requireShape(const Shape& shape, std::string_view what) const;
  /// Makes two axes of one, the first of size `groups`.
  Array splitAxis(size_t axis, int64_t groups) const;
  /// Makes one axis of [first, end).
  Array mergeAxes(size_t first, size_t end) const;
  Array flattened() const { return reshape({count()}); }
  /// Its one element, as a tensor of rank 0.
  Array scalar() const;
  /// Removes axes of size 1.
  Array without(const Axes& axes) const;
  /// Adds axes of size 1, so that its own begin at `axis` of a tensor of rank `rank`.
  Array alignedAt(size_t axis, size_t rank) const;
  Array transpose(const Axes& order) const { return with(builder_->transpose(*this, order)); }
  Array moveAxis(size_t from, size_t to) const;
  /// Requires that it broadcasts to exactly `shape`.
  Array broadcastTo(const Shape& shape) const;
  Array slice(size_t axis, Expr start, Expr count, Expr step = 1) const {
    return with(builder_->slice(*this, axis, start, count, step));
  }
  /// One position of an axis, which is dropped.
  Array at(size_t axis, Expr position) const { return slice(axis, position, 1).without({axis}); }
  /// Consecutive slices, whose lengths must add up.
  std::vector<Array> split(size_t axis, const Exprs& lengths) const;
  Array reversed(size_t axis) const;
  /// Each element `times` times in a row, up to a new size of the axis.
  Array repeated(size_t axis, Expr times, Expr newSize) const;
  Array pad(const Exprs& before, const Exprs& after, Scalar fill) const {
    return with(builder_->pad(*this, before, after, fill));
  }
  /// With a value that may be learned at run time.
  Array pad(const Exprs& before, const Exprs& after, const Array& fill) const;

  /// As NumPy's take: the axes of `indices` replace `axis`.
  Array take(size_t axis, const Array& indices) const;
  /// As NumPy's take_along_axis: the result has the shape of `indices`.
  Array takeAlong(size_t axis, const Array& indices) const;

  /// Saturates if `type` is a narrow float.
  Array cast(DType type) const;
  /// The same bits as another type of their width.
  Array reinterpret(DType type) const;
  /// As float32, if its own type is for storage only.
  Array widened() const { return isStorageOnly(dtype()) ? cast(DType::F32) : *this; }
  /// Reduced axes stay, with size 1.
  Array reduce(ScalarOp combine, const Axes& axes) const { return with(builder_->reduce(combine, *this, axes)); }
  Array sum(const Axes& axes) const { return reduce(ScalarOp::Add, axes); }
  Array mean(const Axes& axes) const;
  Array scan(ScalarOp combine, size_t axis) const { return with(builder_->scan(combine, *this, axis)); }

  /// Where along `axis` the greatest or least element is. As in NumPy, a NaN beats every number.
  Array positionOf(ScalarOp extreme, size_t axis, bool last = false) const;
  /// The first `count` positions along `axis` in sorted order.
  Array sortedPositions(size_t axis, Expr count, bool descending) const;

  /// Each element's position along an axis, as int64, with size 1 on the other axes.
  Array positions(size_t axis) const;
  /// A number or a size as a tensor of rank 0 and of this one's type.
  Array like(const Operand& number) const;
  /// Another value of the same graph.
  Array with(Value value) const { return {*builder_, value}; }

 private:
  Builder* builder_;
};

using Arrays = std::vector<Array>;

/// An array, or a number or size that takes the type of the array that it meets.
class Operand : public std::variant<Array, double, Expr, Scalar> {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(const Array& array) : variant(array) {}
  Operand(double number) : variant(std::in_place_type<double>, number) {}
  Operand(Expr size) : variant(size) {}
  Operand(Scalar exact) : variant(exact) {}
  // NOLINTEND(google-explicit-constructor)
};

Array apply(ScalarOp function, const Array& x);
Array apply(ScalarOp function, const Operand& a, const Operand& b);
Array combineAll(ScalarOp function, const Arrays& operands);
/// 0, 1, ..., count - 1.
Array arange(Builder& builder, Expr count, DType type = DType::I64);
Array where(const Array& condition, const Operand& ifTrue, const Operand& ifFalse);
Array concat(const Arrays& parts, size_t axis);
/// Joins along a new axis.
Array stack(const Arrays& parts, size_t axis);
/// As NumPy's.
Array matmul(const Array& a, const Array& b);
/// The one element of a tensor, as a condition on symbols.
Expr conditionOf(const Array& flag);
/// Where a list of booleans is true, in order. Their number is a new symbol.
Array truePositions(const Array& mask);

// Expr's operators would otherwise be hidden inside this namespace.
using ingot::operator+, ingot::operator-, ingot::operator*;

inline Array operator+(const Operand& a, const Operand& b) { return apply(ScalarOp::Add, a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return apply(ScalarOp::Sub, a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return apply(ScalarOp::Mul, a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return apply(ScalarOp::Div, a, b); }
inline Array operator%(const Operand& a, const Operand& b) { return apply(ScalarOp::Rem, a, b); }
inline Array operator<(const Operand& a, const Operand& b) { return apply(ScalarOp::Less, a, b); }
inline Array operator<=(const Operand& a, const Operand& b) { return apply(ScalarOp::LessEqual, a, b); }
inline Array operator>(const Operand& a, const Operand& b) { return b < a; }
inline Array operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Array operator&(const Operand& a, const Operand& b) { return apply(ScalarOp::And, a, b); }
inline Array operator|(const Operand& a, const Operand& b) { return apply(ScalarOp::Or, a, b); }
inline Array operator^(const Operand& a, const Operand& b) { return apply(ScalarOp::Xor, a, b); }
inline Array operator-(const Array& x) { return apply(ScalarOp::Neg, x); }
inline Array operator!(const Array& x) { return x ^ 1; }
inline Array equals(const Operand& a, const Operand& b) { return apply(ScalarOp::Equal, a, b); }
inline Array minimum(const Operand& a, const Operand& b) { return apply(ScalarOp::Min, a, b); }
inline Array maximum(const Operand& a, const Operand& b) { return apply(ScalarOp::Max, a, b); }
inline Array clip(const Array& x, const Operand& lo, const Operand& hi) { return minimum(maximum(x, lo), hi); }
inline Array pow(const Operand& a, const Operand& b) { return apply(ScalarOp::Pow, a, b); }
inline Array isNan(const Array& x) { return !equals(x, x); }
inline Array abs(const Array& x) { return apply(ScalarOp::Abs, x); }
inline Array floor(const Array& x) { return apply(ScalarOp::Floor, x); }
inline Array ceil(const Array& x) { return apply(ScalarOp::Ceil, x); }
inline Array round(const Array& x) { return apply(ScalarOp::Round, x); }
inline Array sqrt(const Array& x) { return apply(ScalarOp::Sqrt, x); }
inline Array exp(const Array& x) { return apply(ScalarOp::Exp, x); }
inline Array log(const Array& x) { return apply(ScalarOp::Log, x); }
Array erf(const Array& x);
inline Array sin(const Array& x) { return apply(ScalarOp::Sin, x); }
inline Array cos(const Array& x) { return apply(ScalarOp::Cos, x); }
inline Array atan(const Array& x) { return apply(ScalarOp::Atan, x); }
Array tanh(const Array& x);
inline Array sigmoid(const Array& x) { return 1 / (1 + exp(-x)); }
Array softmax(const Array& x, const Axes& axes);
/// The output of SplitMix64 at step `counter` from the state `key`, which is uint64.
Array splitMix(const Array& key, const Array& counter);
/// log(1 + x) and exp(x) - 1, accurate for small x too.
Array log1p(const Array& x);
Array expm1(const Array& x);
inline Array softplus(const Array& x) { return maximum(x, 0) + log1p(exp(-abs(x))); }

}  // namespace ingot::frontend
