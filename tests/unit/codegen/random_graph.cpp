#include "tests/unit/codegen/random_graph.hpp"

#include <array>
#include <map>

#include "compiler/graph/builder.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "frontend_onnx/array.hpp"

namespace ingot::test {
namespace {

using enum ScalarOp;

constexpr std::array<int64_t, 12> kSizes = {1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 35, 70};
constexpr int64_t kLargestFreeSize = 19;
constexpr double kMostElements = 40'000;

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Graph run(Repertoire repertoire) {
    constexpr std::array kSteps = {
        &Generator::unaryMap,    &Generator::binaryMap,        &Generator::binaryMap,     &Generator::mask,
        &Generator::transpose,   &Generator::reshape,          &Generator::slice,         &Generator::pad,
        &Generator::concat,      &Generator::reduce,           &Generator::normalise,     &Generator::softmax,
        &Generator::matmul,      &Generator::matmul,           &Generator::convolve,      &Generator::pool,
        &Generator::attend,      &Generator::gather,           &Generator::scatter,       &Generator::scan,
        &Generator::sort,        &Generator::quantisedProduct, &Generator::narrowWeights, &Generator::attend,
        &Generator::appendSlice, &Generator::projectRow,       &Generator::convolveImage};
    constexpr std::array kWideSteps = {&Generator::branch,     &Generator::loop,        &Generator::compress,
                                       &Generator::integers,   &Generator::doubles,     &Generator::halves,
                                       &Generator::wrapAround, &Generator::takeExtremes};
    for (const char* name : {"a", "b", "c"}) freeSizes_.push_back(Expr::symbol(name, {0, kLargestFreeSize}));
    input(freeSizes_);
    if (repertoire == Repertoire::Images) return builder_.finish({"y"}, {layers()});
    values_ = {input(randomShape(1 + below(4)))};
    for (size_t count = 1 + below(7); count > 0; --count) {
      const Value from = oneIn(4) ? anyOf(values_) : values_.back();
      const Value made =
          (this->*(repertoire == Repertoire::Wide && oneIn(3) ? anyOf(kWideSteps) : anyOf(kSteps)))(from);
      if (largestCount(made.shape()) <= kMostElements && made.rank() > 0 && made.rank() <= 5) values_.push_back(made);
    }
    Values outputs = {values_.back()};
    if (oneIn(2)) outputs.push_back(anyOf(values_));
    return builder_.finish(mapped(counting(outputs.size()), [](size_t k) { return text('y', k); }), outputs);
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  int64_t number(int64_t lo, int64_t hi) { return lo + static_cast<int64_t>(below(hi - lo + 1)); }
  bool oneIn(size_t odds) { return below(odds) == 0; }
  template <typename Items>
  Items::value_type anyOf(const Items& items) {
    return items[below(items.size())];
  }

  static double largestCount(const Shape& shape) {
    double count = 1;
    for (const Expr size : shape) count *= static_cast<double>(std::max<int64_t>(size.bounds().hi, 1));
    return count;
  }

  Expr randomSize() { return oneIn(3) ? anyOf(freeSizes_) : anyOf(kSizes); }

  Shape randomShape(size_t rank) {
    const Shape shape = mapped(counting(rank), [&](size_t) { return randomSize(); });
    return largestCount(shape) <= kMostElements / 4 ? shape : randomShape(rank);
  }

  /// An input's sizes are plain, so one for a derived size is fed in a single slice and broadcast.
  Value input(const Shape& shape, DType type = DType::F32) {
    const Shape fed = mapped(shape, [&](Expr n) { return n.isConstant() || contains(freeSizes_, n) ? n : 1; });
    return builder_.broadcastTo(builder_.input({text('x', inputCount_++), fed}, {type, fed}), shape);
  }

  Value operand(const Shape& shape) {
    if (isStatic(shape) && !oneIn(3)) return builder_.constant(randomTensor(DType::F32, staticSizes(shape), random_));
    return input(shape);
  }

  Value scalar(double value) { return builder_.scalar(DType::F32, value); }
  Value map(ScalarOp function, const Values& operands) { return builder_.map(function, operands); }
  /// Keeps sums near 1, where one tolerance suits them all.
  Value scaled(Value sum, const Shape& summed) { return map(Mul, {sum, scalar(1 / std::sqrt(largestCount(summed)))}); }

  Axes randomAxes(Value x) {
    const Axes axes = filtered(counting(x.rank()), [&](size_t) { return oneIn(3); });
    return axes.empty() ? Axes{x.rank() - 1} : axes;
  }

  Value unaryMap(Value x) {
    if (oneIn(4)) return map(Max, {x, scalar(0)});
    return map(anyOf(std::array{Neg, Abs, Tanh, Erf}), {x});
  }

  Value binaryMap(Value x) {
    const Values alike = filtered(values_, [&](Value y) { return y.shape() == x.shape(); });
    const Value y = oneIn(2) && !alike.empty() ? anyOf(alike)
                                               : operand(mapped(x.shape(), [&](Expr n) { return oneIn(2) ? n : 1; }));
    return map(anyOf(std::array{Add, Sub, Mul, Min, Max}), oneIn(2) ? Values{x, y} : Values{y, x});
  }

  Value mask(Value x) {
    const Index index = anyIndex(x.shape());
    const Expr bound = anyOf(index) + number(-1, 2);
    const Value keep = oneIn(2) ? builder_.iota(x.shape(), lessEqual(anyOf(index), bound), DType::Bool)
                                : map(Less, {input(x.shape()), scalar(0.25)});
    return map(Select, {keep, x, scalar(-1)});
  }

  Value transpose(Value x) {
    Axes order = counting(x.rank());
    for (size_t k = 1; k < order.size(); ++k) std::swap(order[k], order[below(k + 1)]);
    return builder_.transpose(x, order);
  }

  Value reshape(Value x) {
    Shape shape = x.shape();
    const auto at = shape.begin() + static_cast<ptrdiff_t>(below(shape.size()));
    const int64_t factor = anyOf(std::array{2, 4, 5, 7});
    if (const auto quotient = exactQuotient(*at, factor)) {
      *at = factor;
      shape.insert(at + number(0, 1), *quotient);
    } else if (at + 1 != shape.end()) {
      *at = *at * *(at + 1);
      shape.erase(at + 1);
    }
    return builder_.reshape(x, shape);
  }

  Value slice(Value x) {
    const size_t axis = below(x.rank());
    const Expr size = x.shape()[axis];
    if (oneIn(3)) return builder_.slice(x, axis, size - 1, size, -1);
    const Expr start = min(number(0, 2), size);
    const int64_t step = number(1, 2);
    return builder_.slice(x, axis, start, ceilDiv(size - start, step), step);
  }

  Value pad(Value x) {
    const auto amounts = [&] { return mapped(x.shape(), [&](Expr) { return Expr(oneIn(2) ? 0 : number(1, 2)); }); };
    const Exprs before = amounts();
    const Exprs after = amounts();
    return builder_.pad(x, before, after, Scalar::ofReal(DType::F32, oneIn(2) ? 0 : 0.5));
  }

  Value concat(Value x) {
    const size_t axis = below(x.rank());
    const Value y = oneIn(2) ? unaryMap(x) : operand(placed(x.shape(), {axis}, {randomSize()}));
    return builder_.concat(oneIn(2) ? Values{x, y} : Values{y, x, y}, axis);
  }

  /// As a decoder's projection is split among its caches.
  Value appendSlice(Value x) {
    const Value part = transpose(reshape(slice(matmul(x))));
    const size_t axis = below(part.rank());
    return builder_.concat({operand(placed(part.shape(), {axis}, {randomSize()})), part}, axis);
  }

  Value reduce(Value x) {
    const Axes axes = randomAxes(x);
    if (oneIn(2)) return map(Max, {builder_.reduce(Max, x, axes), scalar(-2)});
    return scaled(builder_.reduce(Add, x, axes), picked(x.shape(), axes));
  }

  Value normalise(Value x) {
    const Axes axes = randomAxes(x);
    const Value share = scalar(1 / largestCount(picked(x.shape(), axes)));
    const Value centred = map(Sub, {x, map(Mul, {builder_.reduce(Add, x, axes), share})});
    const Value variance = map(Mul, {builder_.reduce(Add, map(Mul, {centred, centred}), axes), share});
    return map(Div, {centred, map(Sqrt, {map(Add, {variance, scalar(0.5)})})});
  }

  Value softmaxAlong(Value x, const Axes& axes) {
    const Value powers = map(Exp, {map(Sub, {x, builder_.reduce(Max, x, axes)})});
    return map(Div, {powers, builder_.reduce(Add, powers, axes)});
  }

  Value softmax(Value x) { return softmaxAlong(x, randomAxes(x)); }

  /// Over the last two axes. The right operand is a matrix, or has the same leading axes.
  Value multiply(Value lhs, Value rhs) {
    const size_t rank = lhs.rank();
    const Shape domain = concatenated(placed(lhs.shape(), {rank - 1}, {rhs.shape().back()}), {lhs.shape().back()});
    const Axes rhsAxes = concatenated(counting(rhs.rank() - 2), {rank, rank - 1});
    return builder_.contract(lhs, concatenated(counting(rank - 1), {rank}), rhs, rhsAxes, domain, rank);
  }

  Value swapLastAxes(Value x) {
    return builder_.transpose(x, concatenated(counting(x.rank() - 2), {x.rank() - 1, x.rank() - 2}));
  }

  Value matricesLike(Value x, Expr rows, Expr columns) {
    const Shape batch = oneIn(2) ? Shape{} : picked(x.shape(), counting(x.rank() - 2));
    return oneIn(2) ? operand(concatenated(batch, {rows, columns}))
                    : swapLastAxes(operand(concatenated(batch, {columns, rows})));
  }

  Value matmul(Value x) {
    if (x.rank() < 2 || largestCount(x.shape()) > kMostElements / 8) return x;
    const Expr depth = x.shape().back();
    return scaled(multiply(x, oneIn(5) ? swapLastAxes(x) : matricesLike(x, depth, randomSize())), {depth});
  }

  /// As a decoder's step does.
  Value projectRow(Value x) {
    if (!isStatic(x.shape()) || largestCount(x.shape()) > kMostElements / 16) return x;
    const Value row = oneIn(4) ? x : normalise(builder_.reshape(x, {product(x.shape())}));
    return matmul(builder_.reshape(row, {1, product(x.shape())}));
  }

  Value randomCodes(DType type, const Shape& shape) {
    Tensor codes(type, staticSizes(shape));
    for (int64_t k = 0; k < codes.count(); ++k) codes.set(k, {type, below(size_t{1} << bitWidth(type))});
    return builder_.constant(codes);
  }

  /// A matmul or a convolution of bytes. They come from an input, since rounding could change computed ones.
  Value quantisedProduct(Value x) {
    if (x.rank() < 2 || largestCount(x.shape()) > kMostElements / 8) return x;
    const Value bytes = builder_.cast(map(Mul, {map(Abs, {input(x.shape())}), scalar(255)}), DType::U8);
    const auto weights = [&](const Shape& shape) {
      return isStatic(shape) ? randomCodes(DType::I8, shape) : input(shape, DType::I8);
    };
    const Value sums = x.rank() > 2 && oneIn(2)
                           ? convolved(windows(bytes, {DType::U8, below(2) * 9}), x.rank(), weights)
                           : multiply(bytes, weights({x.shape().back(), anyOf(kSizes)}));
    return map(Tanh, {map(Mul, {builder_.cast(sums, DType::F32), scalar(0x1p-16)})});
  }

  /// Codes with a scale for each block of the sum.
  Value narrowWeights(Value x) {
    if (x.rank() < 2 || largestCount(x.shape()) > kMostElements / 8) return x;
    const Expr depth = anyOf(std::array{64, 72, 75});
    const Shape shape = {depth, 70};
    const Value codes = randomCodes(anyOf(std::array{DType::U2, DType::U4, DType::U8}), shape);
    const Value bytes = builder_.add(op::Map{Reinterpret}, {codes}, {DType::U8, shape});
    const int64_t block = anyOf(std::array{4, 32, 75});
    const Index at = anyIndex(shape);
    const Value scales =
        builder_.view(operand({ceilDiv(depth, block), 70}), shape, {.index = {floorDiv(at[0], block), at[1]}});
    const Value weights = map(Mul, {builder_.cast(bytes, DType::F32), scales});
    const Value wide = scaled(multiply(x, matricesLike(x, x.shape().back(), depth)), {x.shape().back()});
    return scaled(multiply(wide, weights), {depth, 1 << (2 * bitWidth(codes.dtype()))});
  }

  Value attend(Value x) {
    if (x.rank() < 2 || largestCount(x.shape()) > kMostElements / 8) return x;
    const Expr keys = oneIn(3) ? number(60, 200) : randomSize();
    if (oneIn(4) && x.shape()[x.rank() - 2].bounds().lo > 0) x = builder_.slice(x, x.rank() - 2, 0, 1);
    Value scores = scaled(multiply(x, matricesLike(x, x.shape().back(), keys)), {x.shape().back()});
    if (oneIn(2)) scores = mask(scores);
    if (oneIn(2)) {
      // Causal, and the first queries may see nothing.
      const Index at = anyIndex(scores.shape());
      const Value visible =
          builder_.iota(scores.shape(), lessEqual(at.back(), at[at.size() - 2] * 3 + number(-4, 70)), DType::Bool);
      scores = map(Add, {scores, map(Select, {visible, scalar(0), scalar(-3e38)})});
    }
    return multiply(softmaxAlong(scores, {x.rank() - 1}), matricesLike(x, keys, randomSize()));
  }

  /// Turns [n, c, sizes...] into [n, c, positions..., taps...].
  Value windows(Value x, Scalar fill, bool isPlain = false) {
    Exprs before(x.rank());
    Exprs after(x.rank());
    Shape shape = x.shape();
    std::vector<std::pair<int64_t, int64_t>> steps;
    for (size_t axis = 2; axis < x.rank(); ++axis) {
      const int64_t taps = isPlain ? 3 : anyOf(std::array{1, 2, 3, 3});
      const auto [stride, dilation] =
          steps.emplace_back(isPlain ? std::pair<int64_t, int>{1, 1} : std::pair{number(1, 2), oneIn(4) ? 2 : 1});
      before[axis] = number(0, (taps - 1) * dilation);
      after[axis] = (taps - 1) * dilation - before[axis];
      shape[axis] = ceilDiv(shape[axis], stride);
      shape.emplace_back(taps);
    }
    const Index position = anyIndex(shape);
    Index index = picked(position, counting(x.rank()));
    for (size_t k = 0; k < steps.size(); ++k) {
      index[2 + k] = index[2 + k] * steps[k].first + position[x.rank() + k] * steps[k].second;
    }
    return builder_.view(builder_.pad(x, before, after, fill), shape, {.index = index});
  }

  Value pool(Value x) {
    if (x.rank() < 3) return x;
    const ScalarOp combine = oneIn(2) ? Max : Add;
    const Value taps = windows(x, identityOf(combine, DType::F32));
    const Value pooled = map(Max, {builder_.reduce(combine, taps, counting(x.rank(), taps.rank())), scalar(-2)});
    return builder_.reshape(pooled, picked(taps.shape(), counting(x.rank())));
  }

  Value convolve(Value x) { return convolveBy(x, false); }

  Value layers() {
    const auto side = [&] { return oneIn(2) ? anyOf(freeSizes_) : number(5, 19); };
    Value x = input({number(1, 3), number(3, 20), side(), side()});
    for (size_t count = 2 + below(4); count > 0; --count) {
      const Value pixels = builder_.transpose(x, {0, 2, 3, 1});
      const Value mixed = scaled(multiply(pixels, operand({x.shape()[1], number(3, 20)})), {x.shape()[1]});
      x = builder_.transpose(oneIn(3) ? softmaxAlong(mixed, {3}) : mixed, {0, 3, 1, 2});
      if (!oneIn(3)) x = oneIn(2) ? pool(x) : convolve(x);
    }
    return x;
  }

  /// With 3 x 3 taps at stride 1.
  Value convolveImage(Value x) {
    if (x.rank() > 4) return x;
    const Shape shape = concatenated(x.rank() == 1 ? Shape{1, 17} : Shape{}, x.shape());
    return convolveBy(map(Mul, {x, input(concatenated(randomShape(4 - shape.size()), shape))}), true);
  }

  Value convolveBy(Value x, bool isPlain) {
    if (x.rank() < 3 || largestCount(x.shape()) > kMostElements / 8) return x;
    const Value sum = convolved(windows(x, {}, isPlain), x.rank(), [&](const Shape& shape) { return operand(shape); });
    const auto* contract = sum.as<op::Contract>();
    return contract == nullptr ? sum : scaled(sum, contract->summed);
  }

  Value convolved(Value taps, size_t rank, const std::function<Value(const Shape&)>& weights) {
    const bool depthwise = oneIn(3);
    // The domain is that of the windows with the output's channels in place of the input's, which are summed last.
    const Shape domain =
        depthwise ? taps.shape() : concatenated(placed(taps.shape(), {1}, {anyOf(kSizes)}), {taps.shape()[1]});
    const Axes lhsAxes = placed(counting(taps.rank()), {1}, {depthwise ? 1 : taps.rank()});
    const Axes rhsAxes = concatenated({1}, counting(rank, domain.size()));
    return builder_.contract(taps, lhsAxes, weights(picked(domain, rhsAxes)), rhsAxes, domain, rank);
  }

  /// Positions along an axis, for a tensor of this shape.
  Value coordinates(const Shape& shape, Expr size) {
    const Shape fed = mapped(shape, [&](Expr n) { return oneIn(2) ? n : 1; });
    const Value spread = builder_.iota(shape, mod(anyOf(anyIndex(shape)) * 3, max(size, 1)));
    return map(Add, {input(fed, DType::I64), spread});
  }

  Value gather(Value x) {
    const size_t axis = below(x.rank());
    if (x.shape()[axis].bounds().lo <= 0) return x;
    const Shape shape = placed(x.shape(), {axis}, {randomSize()});
    return builder_.gather(x, {coordinates(shape, x.shape()[axis])}, {anyIndex(shape), {axis}}, shape);
  }

  Value scatter(Value x) {
    const size_t axis = below(x.rank());
    if (x.shape()[axis].bounds().lo <= 0) return x;
    const Shape shape = placed(x.shape(), {axis}, {number(1, 3)});
    const Value places = coordinates(shape, x.shape()[axis]);
    const Value updates = operand(shape);
    return builder_.scatter(x, {places}, updates,
                            {{anyIndex(shape), {axis}}, oneIn(2) ? std::optional(Add) : std::nullopt});
  }

  Value scan(Value x) {
    const size_t axis = below(x.rank());
    return scaled(builder_.scan(Add, x, axis), {x.shape()[axis]});
  }

  /// The keys are inputs, since rounding could reorder computed ones.
  Value sort(Value x) {
    const size_t axis = below(x.rank());
    const Expr size = x.shape()[axis];
    const Shape shape = placed(x.shape(), {axis}, {oneIn(2) ? size : min(size, randomSize())});
    const Value keys = input(x.shape());
    const Value order = builder_.add(op::Sort{axis, oneIn(2)}, {keys}, {DType::I64, shape});
    return builder_.gather(x, {order}, {anyIndex(shape), {axis}}, shape);
  }

  Value keepingShape(Value x) {
    return (this->*anyOf(std::array{&Generator::binaryMap, &Generator::mask, &Generator::normalise, &Generator::softmax,
                                    &Generator::scan, &Generator::scatter}))(x);
  }

  Value keepingRank(Value x) {
    return (this->*anyOf(std::array{&Generator::keepingShape, &Generator::slice, &Generator::pad, &Generator::reduce,
                                    &Generator::matmul, &Generator::branch, &Generator::compress}))(x);
  }

  /// 0 or 1, from a size or from data.
  Expr condition() {
    return oneIn(2) ? equal(mod(anyOf(freeSizes_), 2), 0)
                    : builder_.readSizes(map(Less, {input({}), scalar(0)}), {0, 1})[0];
  }

  Value branch(Value x) {
    const auto arm = [&] {
      return builder_.block({}, [&](const Values&) { return Values{oneIn(5) ? x : keepingRank(x)}; });
    };
    op::If choice{condition(), arm(), arm()};
    Shape shape = choice.then.results[0].shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Expr other = choice.otherwise.results[0].shape()[axis];
      if (other != shape[axis])
        shape[axis] = builder_.newSymbol("either", {0, hull(other.bounds(), shape[axis].bounds()).hi});
    }
    return builder_.addWithEffects(std::move(choice), {}, {{DType::F32, shape}})[0];
  }

  /// Carries a value, which may grow, or stacks one.
  Value loop(Value x) {
    constexpr int64_t kMostTurns = 3;
    const Expr limit = oneIn(2) ? min(anyOf(freeSizes_), kMostTurns) : condition() * 2;
    op::Loop turns{.turn = builder_.newSymbol("turn", {0, kMostTurns}), .enter = less(0, limit)};
    turns.repeat = less(turns.turn + 1, limit);
    const size_t axis = below(x.rank());
    const bool grows = oneIn(3);
    TensorType carried = x.type();
    if (grows) carried.shape[axis] = builder_.newSymbol("grown", {0, x.shape()[axis].bounds().hi + kMostTurns});
    turns.body = builder_.block({carried}, [&](const Values& last) {
      const Value next =
          map(Tanh, {map(Add, {keepingShape(last[0]), builder_.cast(builder_.iota({}, turns.turn), DType::F32)})});
      const Exprs none(x.rank());
      return grows ? Values{builder_.pad(next, none, placed(none, {axis}, {1}), {})}
                   : Values{next, oneIn(2) ? next : last[0]};
    });
    std::vector<TensorType> types = {carried};
    if (!grows) types.push_back({DType::F32, concatenated({turns.turn}, x.shape())});
    return anyOf(builder_.addWithEffects(std::move(turns), {x}, types));
  }

  // What follows compares and rounds only inputs, since rounding could change a decision about a computed value.

  Value compress(Value x) {
    const size_t axis = below(x.rank());
    const frontend::Array kept(builder_, map(Less, {input({x.shape()[axis]}), scalar(0.25)}));
    return kept.with(x).take(axis, truePositions(kept));
  }

  Value takeExtremes(Value x) {
    const size_t axis = below(x.rank());
    if (x.shape()[axis].bounds().lo <= 0) return x;
    const frontend::Array keys(builder_, input(x.shape()));
    const ScalarOp extreme = oneIn(2) ? Min : Max;
    return keys.with(x).takeAlong(axis, keys.positionOf(extreme, axis, oneIn(2)));
  }

  Value integers(Value x) {
    const DType type =
        anyOf(std::array{DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U32, DType::I64});
    const auto whole = [&](double most) { return builder_.cast(map(Mul, {input(x.shape()), scalar(most)}), type); };
    const ScalarOp function = anyOf(std::array{Add, Sub, Mul, Div, Rem, Min, And, Xor});
    Value y = map(function, {whole(200), whole(9)});
    const ScalarOp combine = anyOf(std::array{Add, Mul, Max});
    if (oneIn(2)) y = oneIn(2) ? builder_.reduce(combine, y, randomAxes(y)) : builder_.scan(Add, y, below(y.rank()));
    return map(Add, {x, map(Tanh, {map(Mul, {builder_.cast(y, DType::F32), scalar(1.0 / 128)})})});
  }

  Value doubles(Value x) {
    const Value wide = builder_.cast(x, DType::F64);
    if (x.rank() < 2 || largestCount(x.shape()) > kMostElements / 8 || oneIn(2))
      return builder_.cast(softmax(wide), DType::F32);
    const Value weights = builder_.cast(matricesLike(x, x.shape().back(), randomSize()), DType::F64);
    return scaled(builder_.cast(multiply(wide, weights), DType::F32), {x.shape().back()});
  }

  /// Inputs are sixteenths, which both types hold exactly.
  Value halves(Value x) {
    const size_t axis = below(x.rank());
    const Value narrow = builder_.cast(input(x.shape()), oneIn(2) ? DType::F16 : DType::BF16);
    const Value stored = builder_.concat({narrow, frontend::Array(builder_, narrow).reversed(axis)}, axis);
    return map(Mul,
               {x, builder_.cast(builder_.slice(stored, axis, min(1, x.shape()[axis]), x.shape()[axis]), DType::F32)});
  }

  /// As Tile, a roll and a repeat of each element do.
  Value wrapAround(Value x) {
    const size_t axis = below(x.rank());
    const Expr size = x.shape()[axis];
    const Shape shape = placed(x.shape(), {axis}, {size * 2});
    Index index = anyIndex(shape);
    index[axis] = oneIn(3) ? floorDiv(index[axis], 2) : mod(index[axis] + number(0, 2), size);
    return builder_.view(x, shape, {.index = index});
  }

  std::mt19937_64 random_;
  Builder builder_;
  Shape freeSizes_;
  Values values_;
  size_t inputCount_ = 0;
};

}  // namespace

Tensor randomTensor(DType type, const std::vector<int64_t>& shape, std::mt19937_64& random) {
  Tensor tensor(type, shape);
  for (int64_t k = 0; k < tensor.count(); ++k) {
    if (type == DType::U8 || type == DType::I8) {
      tensor.set(k, {type, random() % 256});
      continue;
    }
    // An index of -1 or 0 is valid in any table that is not empty.
    const double value =
        isFloat(type) ? (static_cast<double>(random() % 33) / 16) - 1 : -static_cast<double>(random() % 2);
    tensor.set(k, Scalar::ofReal(type, value));
  }
  return tensor;
}

Graph randomGraph(uint64_t seed, Repertoire repertoire) { return Generator(seed).run(repertoire); }

std::vector<Tensor> randomInputs(const Graph& graph, std::mt19937_64& random) {
  std::map<Expr, int64_t, Expr::Order> sizes;
  return mapped(counting(graph.inputs.size()), [&](size_t k) {
    const auto shape = mapped(graph.inputs[k].shape, [&](Expr size) {
      if (size.isConstant()) return size.value();
      const uint64_t choices = random() % 4 == 0 ? 2 : kLargestFreeSize + 1;
      return sizes.emplace(size, random() % choices).first->second;
    });
    return randomTensor(graph.body.parameters[k].dtype(), shape, random);
  });
}

}  // namespace ingot::test
