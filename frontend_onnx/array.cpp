#include "frontend_onnx/array.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "compiler/graph/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/narrow_types.hpp"

namespace ingot::frontend {
namespace {

/// The operand whose type the other takes.
const Array& arrayAmong(const Operand& a, const Operand& b) {
  return std::get<Array>(std::holds_alternative<Array>(a) ? a : b);
}

}  // namespace

Array Array::view(Shape shape, op::View view) const {
  return with(builder_->view(*this, std::move(shape), std::move(view)));
}

Array Array::requireShape(const Shape& shape, std::string_view what) const {
  if (shape == this->shape()) return *this;
  const std::string message = text(what, " must have the shape [", join(shape), "], not [", join(this->shape()), ']');
  if (shape.size() != rank()) throw UserError(message);
  for (size_t axis = 0; axis < rank(); ++axis) builder_->require(equal(size(axis), shape[axis]), message);
  return view(shape, {.index = anyIndex(shape), .inverse = anyIndex(this->shape())});
}

Array Array::splitAxis(size_t axis, int64_t groups) const {
  builder_->require(groups > 0 ? equal(mod(size(axis), groups), 0) : 0,
                    text("the size ", size(axis), " does not divide into ", groups, " groups"));
  return reshape(joined<Expr>({sizes(0, axis), {groups, floorDiv(size(axis), groups)}, sizesFrom(axis + 1)}));
}

Array Array::mergeAxes(size_t first, size_t end) const {
  return reshape(joined<Expr>({sizes(0, first), {product(sizes(first, end))}, sizesFrom(end)}));
}

Array Array::scalar() const {
  if (rank() > 0) builder_->require(equal(count(), 1), text("expected one element, not ", type()));
  return reshape({});
}

Array Array::without(const Axes& axes) const { return reshape(picked(shape(), otherAxes(rank(), axes))); }

Array Array::alignedAt(size_t axis, size_t rank) const {
  if (axis + this->rank() > rank) throw UserError(text(type(), " does not fit at axis ", axis, " of rank ", rank));
  return reshape(placed(Shape(rank, 1), counting(axis, axis + this->rank()), shape()));
}

Array Array::moveAxis(size_t from, size_t to) const {
  Axes order = otherAxes(rank(), {from});
  order.insert(order.begin() + to, from);
  return transpose(order);
}

Array Array::broadcastTo(const Shape& shape) const {
  for (size_t k = 1; k <= std::min(rank(), shape.size()); ++k) {
    const Expr from = size(rank() - k);
    const Expr to = shape[shape.size() - k];
    if (from == to || from == 1) continue;
    builder_->require(either(equal(from, to), equal(from, 1)),
                      text(type(), " does not broadcast to [", join(shape), ']'));
  }
  return with(builder_->broadcastTo(*this, shape));
}

Arrays Array::split(size_t axis, const Exprs& lengths) const {
  for (const Expr length : lengths) builder_->require(lessEqual(0, length), "the length of a part is negative");
  builder_->requireEqual(std::accumulate(lengths.begin(), lengths.end(), Expr()), size(axis),
                         "the total length of the parts and the size of the axis");
  Expr end = 0;
  return mapped(lengths, [&](Expr length) { return slice(axis, std::exchange(end, end + length), length); });
}

Array Array::reversed(size_t axis) const {
  Index index = anyIndex(shape());
  index[axis] = size(axis) - 1 - index[axis];
  return view(shape(), {.index = index, .inverse = index});
}

Array Array::repeated(size_t axis, Expr times, Expr newSize) const {
  const Shape result = placed(shape(), {axis}, {newSize});
  Index index = anyIndex(result);
  index[axis] = floorDiv(index[axis], times);
  return view(result, {.index = index});
}

Array Array::pad(const Exprs& before, const Exprs& after, const Array& fill) const {
  if (fill.dtype() != dtype()) throw UserError(text("it cannot pad ", dtype(), " with ", fill.dtype()));
  if (const auto known = splatOf(fill)) return pad(before, after, *known);
  const Array inside = with(builder_->full(Scalar::ofInteger(DType::Bool, 1), shape()));
  return where(inside.pad(before, after, Scalar{DType::Bool}), pad(before, after, Scalar{dtype()}), fill);
}

Array Array::take(size_t axis, const Array& indices) const {
  const Shape result = joined({sizes(0, axis), indices.shape(), sizesFrom(axis + 1)});
  Index index = anyIndex(result);
  index.insert(index.erase(index.begin() + axis, index.begin() + axis + indices.rank()), 0);
  return with(builder_->gather(*this, {indices.alignedAt(axis, result.size())}, {index, {axis}}, result));
}

Array Array::takeAlong(size_t axis, const Array& indices) const {
  const Index index = placed(anyIndex(indices.shape()), {axis}, {0});
  return with(builder_->gather(*this, {indices}, {index, {axis}}, indices.shape()));
}

Array Array::cast(DType type) const {
  if (type == dtype()) return *this;
  if (isNarrow(dtype())) return decoded(*this).cast(type);
  return isNarrow(type) ? narrowed(*this, type, {}) : with(builder_->cast(*this, type));
}

Array Array::reinterpret(DType type) const {
  if (type == dtype()) return *this;
  if (dtype() == DType::Bool) return cast(DType::U8).reinterpret(type);
  if (type == DType::Bool) return reinterpret(DType::U8).cast(type);
  return with(builder_->add(op::Map{ScalarOp::Reinterpret}, {*this}, {type, shape()}));
}

Array Array::positionOf(ScalarOp extreme, size_t axis, bool last) const {
  Array found = equals(*this, reduce(extreme, {axis}));
  if (isFloat(dtype())) found = found | isNan(*this);
  return last ? where(found, positions(axis), 0).reduce(ScalarOp::Max, {axis})
              : where(found, positions(axis), size(axis)).reduce(ScalarOp::Min, {axis});
}

Array Array::sortedPositions(size_t axis, Expr count, bool descending) const {
  const Array keys = dtype() == DType::Bool ? cast(DType::U8) : widened();
  return with(builder_->add(op::Sort{axis, descending}, {keys}, {DType::I64, placed(shape(), {axis}, {count})}));
}

Array Array::mean(const Axes& axes) const { return sum(axes) / product(picked(shape(), axes)); }

Array Array::positions(size_t axis) const {
  const Shape line = placed(Shape(rank(), 1), {axis}, {size(axis)});
  return with(builder_->iota(line, Expr::index(axis, size(axis))));
}

Array Array::like(const Operand& number) const {
  if (const auto* real = std::get_if<double>(&number)) return with(builder_->scalar(dtype(), *real));
  if (const auto* size = std::get_if<Expr>(&number)) return with(builder_->iota({}, *size)).cast(dtype());
  if (const auto* exact = std::get_if<Scalar>(&number)) return with(builder_->full(*exact, {}));
  return std::get<Array>(number);
}

Array apply(ScalarOp function, const Array& x) { return x.with(x.builder().map(function, {x})); }

Array apply(ScalarOp function, const Operand& a, const Operand& b) {
  const Array& x = arrayAmong(a, b);
  return x.with(x.builder().map(function, {x.like(a), x.like(b)}));
}

Array combineAll(ScalarOp function, const Arrays& operands) {
  if (operands.empty()) throw UserError("it has nothing to combine");
  Array result = operands[0];
  for (const Array& operand : std::span(operands).subspan(1)) result = apply(function, result, operand);
  return result;
}

Array arange(Builder& builder, Expr count, DType type) {
  return Array(builder, builder.iota({count}, Expr::index(0, count))).cast(type);
}

Array where(const Array& condition, const Operand& ifTrue, const Operand& ifFalse) {
  const Array& x = arrayAmong(ifTrue, ifFalse);
  return x.with(x.builder().map(ScalarOp::Select, {condition, x.like(ifTrue), x.like(ifFalse)}));
}

Array concat(const Arrays& parts, size_t axis) {
  return parts[0].with(parts[0].builder().concat({parts.begin(), parts.end()}, axis));
}

Array stack(const Arrays& parts, size_t axis) {
  const auto withNewAxis = [&](const Array& part) {
    if (axis > part.rank()) throw UserError(text("cannot stack ", parts[0].type(), " and ", part.type()));
    return part.reshape(joined<Expr>({part.sizes(0, axis), {1}, part.sizesFrom(axis)}));
  };
  return concat(mapped(parts, withNewAxis), axis);
}

Array matmul(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0) throw UserError(text("cannot multiply ", a.type(), " by ", b.type()));
  if (a.rank() == 1 || b.rank() == 1) {
    const Array y = a.rank() == 1 ? matmul(stack({a}, 0), b) : matmul(a, stack({b}, 1));
    return y.without({a.rank() == 1 && b.rank() > 1 ? y.rank() - 2 : y.rank() - 1});
  }
  Builder& builder = a.builder();
  const Expr depth = builder.requireEqual(a.shape().back(), b.size(b.rank() - 2), "the inner sizes of a product");
  const Shape batch = builder.broadcast(a.sizes(0, a.rank() - 2), b.sizes(0, b.rank() - 2));
  const Shape domain = concatenated(batch, {a.size(a.rank() - 2), b.shape().back(), depth});
  const size_t row = batch.size();
  const auto axesOf = [&](const Array& x, const Axes& matrix) {
    return concatenated(counting(row + 2 - x.rank(), row), matrix);
  };
  const auto withDepth = [&](const Array& x, size_t axis) { return x.reshape(placed(x.shape(), {axis}, {depth})); };
  return a.with(builder.contract(withDepth(a, a.rank() - 1), axesOf(a, {row, row + 2}), withDepth(b, b.rank() - 2),
                                 axesOf(b, {row + 2, row + 1}), domain, row + 2));
}

Expr conditionOf(const Array& flag) { return flag.builder().readSizes(flag.scalar().cast(DType::Bool), {0, 1})[0]; }

Array truePositions(const Array& mask) {
  Builder& builder = mask.builder();
  const Array ones = mask.cast(DType::I64);
  const Expr count = builder.readSizes(ones.sum({0}), {0, mask.count().bounds().hi})[0];
  // The false positions all land in one extra slot.
  const Array slots = where(mask, ones.scan(ScalarOp::Add, 0) - 1, count);
  const Value room = builder.full({DType::I64}, {count + 1});
  return mask.with(builder.scatter(room, {slots}, mask.positions(0), {{{0}, {0}}})).slice(0, 0, count);
}

Array tanh(const Array& x) {
  if (x.dtype() != DType::F64) return apply(ScalarOp::Tanh, x);
  const Array grown = expm1(minimum(x, 20) * 2);
  return grown / (grown + 2);
}

Array erf(const Array& x) {
  if (x.dtype() != DType::F64) return apply(ScalarOp::Erf, x);
  // A series of positive terms: exp(-x^2) * 2x / sqrt(pi) * sum((2x^2)^n / (2n + 1)!!). Beyond 6, erf rounds to 1.
  constexpr int kTerms = 110;
  const Array bounded = clip(x, -6, 6);
  const Array square = bounded * bounded;
  Array series = x.like(1);
  for (int n = kTerms; n > 0; --n) series = 1 + series * square * (2.0 / ((2 * n) + 1));
  return clip(exp(-square) * series * bounded * (2 * std::numbers::inv_sqrtpi), -1, 1);
}

Array softmax(const Array& x, const Axes& axes) {
  const Array powers = exp(x - x.reduce(ScalarOp::Max, axes));
  return powers / powers.sum(axes);
}

Array splitMix(const Array& key, const Array& counter) {
  const auto word = [](uint64_t bits) { return Scalar{DType::U64, bits}; };
  const auto stir = [](const Array& z, int shift) { return z ^ apply(ScalarOp::ShiftRight, z, shift); };
  const Array state = key + (counter.cast(DType::U64) + 1) * word(0x9e3779b97f4a7c15);
  return stir(stir(stir(state, 30) * word(0xbf58476d1ce4e5b9), 27) * word(0x94d049bb133111eb), 31);
}

Array expm1(const Array& x) {
  const Array power = exp(x);
  return where(equals(power, 1), x, where(abs(x) < 1, (power - 1) * (x / log(power)), power - 1));
}

Array log1p(const Array& x) {
  // The rounding error of 1 + x cancels in the ratio.
  const Array sum = 1 + x;
  return where(equals(sum, 1) | equals(x, HUGE_VAL), x, log(sum) * (x / (sum - 1)));
}

}  // namespace ingot::frontend
