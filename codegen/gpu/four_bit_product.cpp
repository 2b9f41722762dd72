// A few rows times 4-bit weights. The codes go from memory straight to registers, become float16 there two at a time,
// and are the *left* operand of the tensor cores, so that eight rows fill the right one. Warps split the sum. For one
// row the codes are only masked, and the sums are scaled.
//
// A fragment wants certain steps of the sum in each thread. But any order of a sum will do, so a thread takes the codes
// as they lie, and puts the rows' elements in the order in which those come out of a word.
#include "codegen/gpu/four_bit_product.hpp"

#include <numeric>

#include "codegen/gpu/statistics.hpp"
#include "codegen/ir/math.hpp"

namespace ingot::kernel::gpu {
namespace {

using Design = FourBitProductDesign;

class FourBitProduct {
 public:
  FourBitProduct(GpuContext& context, const Design& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        design_(design),
        product_(design.product),
        depth_(product_.sum().extent()),
        columns_(product_.columns.extent()),
        rows_(product_.rows.extent()) {}

  void write() {
    // In registers, of each thread.
    const int64_t mostWords = rows_ == 1 && design_.columns > 32 ? 32 : 64;
    launch();
    const int64_t steps = design_.stepsOfWarp();
    const int64_t wordsInStep = design_.words * design_.columns / Design::kColumnsOfBlock;
    const int64_t turns = divideUp(steps, std::max<int64_t>(mostWords / wordsInStep / rowFragments(), 1));
    const int64_t unrolled = divideUp(steps, turns);
    // These weights are on their way before the launch that writes the rows has finished.
    const std::vector<Step> early = turns == 1 ? loadSteps(0, unrolled) : std::vector<Step>();
    if (rows_ == 1) loadWeightsOfNorm();
    rehearseEpilogue(Loadable::Constants);
    context_.awaitInputs();
    rehearseEpilogue(Loadable::Inputs);
    if (rows_ == 1) stageRow();
    sums_ = mapped(counting(design_.columns / Design::kColumnsOfBlock * rowFragments()),
                   [&](size_t) { return writer_.variable(splat(writer_.constant({DType::F32, 0}), 2)); });
    indexer_.loop(turns, [&](Expr turn) {
      for (const Step& step : turns == 1 ? early : loadSteps(turn * unrolled, unrolled))
        rows_ == 1 ? multiplyOneRow(step) : multiply(step);
    });
    for (const Val sum : rows_ == 1 ? sums_ : Vals())
      writer_.set(sum, splat(context_.combineAcross({kQuad}, laneOf(writer_.get(sum), 0), std::plus<>()), 2));
    finish();
  }

 private:
  /// This thread's part of a column, for one step.
  struct Column {
    Val words;
    Val zero;
    Val scale;
    Val offset;
  };

  struct Step {
    Expr first;
    Expr exists;
    /// The upper and the lower of each fragment.
    std::vector<Column> columns;
  };

  int64_t rowFragments() const { return design_.rows / Design::kRows; }
  Expr quad() const { return floorDiv(mod(context_.thread(), kWarp), kQuad); }
  Expr member() const { return mod(context_.thread(), kQuad); }
  Expr slice() const { return floorDiv(context_.thread(), kWarp); }
  static Val widened(Val x) { return apply(ScalarOp::Cast, {x}, DType::F32); }
  Val asWords(Val halves) { return writer_.pure(Op::Reinterpret, {DType::U32, halves.type().lanes / 2}, {halves}); }

  void launch() {
    indexer_.useLanes(Design::kCodesInWord);
    const Index place =
        context_.workGroups({ceilDiv(columns_, design_.columns), ceilDiv(rows_, design_.rows)}, design_.slices * kWarp,
                            design_.rows > Design::kRows || design_.slices > 8 ? 1 : 2);
    firstColumn_ = place[0] * design_.columns;
    firstRow_ = place[1] * design_.rows;
  }

  std::vector<Step> loadSteps(Expr first, int64_t count) {
    return mapped(counting(count), [&](size_t k) {
      const Expr own = first + static_cast<int64_t>(k);
      const Expr start = (slice() * design_.stepsOfWarp() + own) * design_.stepDepth() +
                         member() * (design_.words * Design::kCodesInWord);
      Step step{start, both(less(own, design_.stepsOfWarp()), less(start, depth_))};
      for (int64_t column = 0; column < design_.columns; column += Design::kColumnsOfBlock)
        step.columns.push_back(load(firstColumn_ + column + quad(), step));
      return step;
    });
  }

  /// Spare columns repeat the last.
  Column load(Expr position, const Step& step) {
    const Expr column =
        indexer_.alias(mod(columns_, design_.columns) == 0 ? position : min(position, columns_ - 1), columns_);
    const auto partAt = [&](const std::optional<Weights::Part>& part, double otherwise) {
      if (!part) return writer_.constant(Scalar::ofReal(DType::F32, otherwise));
      const Index index = substituteIndices(part->index, Index{0, step.first, column});
      const Val element = Elements(context_, {}).at(part->constant, index, step.exists);
      return part->constant.dtype() == DType::U4 ? apply(ScalarOp::Reinterpret, {element}, DType::U8) : element;
    };
    const Expr word = floorDiv(column * depth_ + step.first, Design::kCodesInWord);
    const Weights::Decoding& decoding = design_.decoding;
    return {loadRun(indexer_, {context_.addressOf(decoding.codes.constant), word, step.exists},
                    static_cast<int>(design_.words)),
            partAt(decoding.zeros, decoding.zero), partAt(decoding.scales, 1), partAt(decoding.offsets, 0)};
  }

  /// Codes k and k + 4 of a word lie 16 bits apart. Under the exponent at which its last bit counts 1, a code becomes a
  /// float16 without a conversion.
  Val decode(const Column& column, int word) {
    const auto pairOf = [&](Val x) { return narrow(splat(widened(x), 2), DType::F16); };
    const auto multiplyAdd = [&](Val a, Val b, Val c) { return writer_.pure(Op::Dot, a.type(), {c, a, b}); };
    const auto half = [&](double value) { return splat(writer_.constant(Scalar::ofReal(DType::F16, value)), 2); };
    const Vals pairs = mapped(counting(4), [&](size_t k) {
      const Val codes = k < 2 ? laneOf(column.words, word) : laneOf(column.words, word) >> 8;
      const double bias = k % 2 == 0 ? 1024 : 64;
      const auto biasBits = static_cast<double>(Scalar::ofReal(DType::F16, bias).bits * 0x10001);
      const Val biased = (codes & codes.like(k % 2 == 0 ? 0x000f000f : 0x00f000f0)) | codes.like(biasBits);
      const Val exact = multiplyAdd(writer_.pure(Op::Reinterpret, {DType::F16, 2}, {biased}), half(1),
                                    pairOf((widened(column.zero) * -1) + -bias));
      return multiplyAdd(exact, pairOf(column.scale), pairOf(column.offset));
    });
    const auto joinedAt = [&](size_t k) { return writer_.shuffle(pairs[k], pairs[k + 1], {0, 1, 2, 3}); };
    const Val lower = joinedAt(0);
    return asWords(writer_.shuffle(lower, joinedAt(2), {0, 1, 2, 3, 4, 5, 6, 7}));
  }

  /// A word's worth of a row, as float16 and in the order of `decode`.
  Val elementsAt(Elements& elements, Expr row, Expr first, Expr exists) {
    const Point point = product_.rows.at(row) + product_.sum().at(first + indexer_.lane());
    const Value lhs = product_.node->inputs[0];
    const Index index = product_.lhsIndex(point);
    const std::optional<StoredElement> stored = traceToMemory(context_, lhs, index, exists);
    const bool isReady = stored && context_.fused().storedType(stored->value) == DType::F16 && !splatOf(stored->value);
    const Expr mask = isReady ? stored->mask : exists;
    Val halves = isReady ? kernel::load(indexer_, context_.locate(stored->value, stored->index, mask))
                         : narrow(elements.at(lhs, index, mask), DType::F16);
    halves = splat(halves, context_.lanes());
    if (mask != 1 && (!isReady || indexer_.varies(mask)))
      halves = select(indexer_.boolean(mask), halves, halves.like(0));
    return writer_.shuffle(halves, halves, {0, 4, 1, 5, 2, 6, 3, 7});
  }

  /// A thread's part of the one row, and how much of that it takes at a time.
  int64_t vectorsOfRow() const { return divideUp(depth_.value(), context_.lanes() * context_.threads()); }
  int64_t vectorsOfTurn() const { return std::min<int64_t>(vectorsOfRow(), 4); }
  Exprs startsAt(Expr turn) const {
    return mapped(counting(vectorsOfTurn()), [&](size_t k) {
      return ((turn * vectorsOfTurn() + static_cast<int64_t>(k)) * context_.threads() + context_.thread()) *
             context_.lanes();
    });
  }

  void loadWeightsOfNorm() {
    if (context_.group().statistics.empty() || vectorsOfRow() > vectorsOfTurn()) return;
    Elements rehearsal = Elements::rehearsal(context_, resultAt(0), Loadable::Constants);
    for (const Expr& start : startsAt(0)) elementsAt(rehearsal, 0, start, less(start, depth_));
  }

  /// One row is worked out just once, since it may need a norm.
  void stageRow() {
    Elements elements(context_, {});
    defineStatistics(context_, elements, {context_.threads()}, vectorsOfTurn());
    staged_ = context_.scratch(DType::F16, depth_);
    totals_ = context_.scratch(DType::F32, floorDiv(depth_, Design::kCodesInWord));
    indexer_.loop(divideUp(vectorsOfRow(), vectorsOfTurn()), [&](Expr turn) {
      const Exprs starts = startsAt(turn);
      const Vals loaded =
          mapped(starts, [&](Expr start) { return elementsAt(elements, 0, start, less(start, depth_)); });
      for (size_t k = 0; k < starts.size(); ++k) {
        const Expr exists = less(starts[k], depth_);
        storeRun(indexer_, {staged_, starts[k], exists}, loaded[k]);
        storeRun(indexer_, {totals_, floorDiv(starts[k], Design::kCodesInWord), exists},
                 reduceLanes(widened(loaded[k]), std::plus<>()));
      }
    });
    context_.barrier();
  }

  Val rightOperand(const Step& step, int word, int64_t fragment) {
    const Expr first = step.first + word * Design::kCodesInWord;
    const Expr row = firstRow_ + fragment * Design::kRows + quad();
    Elements elements(context_, {});
    return asWords(elementsAt(elements, row, first, both(step.exists, less(row, rows_))));
  }

  /// Of a thread's two rows, in the column that is this many eighths into the tile.
  Val sumsAt(size_t eighth, int64_t fragment) const { return sums_[(eighth * rowFragments()) + fragment]; }

  void multiply(const Step& step) {
    for (int word = 0; word < design_.words; ++word) {
      const Vals right = mapped(counting(rowFragments()), [&](size_t k) { return rightOperand(step, word, k); });
      for (size_t eighth = 0; eighth < step.columns.size(); eighth += 2) {
        const Val upper = decode(step.columns[eighth], word);
        const Val lower = decode(step.columns[eighth + 1], word);
        for (const int k : {0, 2}) {
          const Val left = writer_.shuffle(upper, lower, {k, k + 4, k + 1, k + 5});
          for (int64_t fragment = 0; fragment < rowFragments(); ++fragment) {
            writer_.effect(Op::MultiplyFragments, {DType::F16},
                           {left, writer_.shuffle(right[fragment], right[fragment], {k, k + 1}),
                            sumsAt(eighth, fragment), sumsAt(eighth + 1, fragment)});
          }
        }
      }
    }
  }

  /// Masked out of their word, codes are subnormal float16 as they stand. The row's elements for each thread of a quad
  /// go into a row of their own, so each thread gets the sum under its own scale, and scales only that.
  void multiplyOneRow(const Step& step) {
    const auto zeros = [&](size_t) { return writer_.variable(splat(writer_.constant({DType::F32, 0}), 2)); };
    // Of the lower and of the upper half of each byte.
    const std::array halves = {mapped(counting(sums_.size()), zeros), mapped(counting(sums_.size()), zeros)};
    const Expr isOwnRow = both(step.exists, equal(quad(), member() * 2));
    for (int word = 0; word < design_.words; ++word) {
      const Expr first = step.first + word * Design::kCodesInWord;
      const Val right = asWords(loadRun(indexer_, {staged_, first, isOwnRow, true}, context_.lanes()));
      for (size_t eighth = 0; eighth < sums_.size(); eighth += 2) {
        const auto wordOf = [&](size_t k) { return splat(laneOf(step.columns[eighth + k].words, word), 2); };
        const Val upper = wordOf(0);
        const Val pair = writer_.shuffle(upper, wordOf(1), {0, 2});
        const Val codes = writer_.shuffle(pair, pair >> 8, {0, 1, 2, 3});
        for (const int half : {0, 1}) {
          const Val left = codes & codes.like(0x000f000f << (4 * half));
          writer_.effect(
              Op::MultiplyFragments, {DType::F16},
              {left, writer_.shuffle(right, right, {half, half + 2}), halves[half][eighth], halves[half][eighth + 1]});
        }
      }
    }
    const Access words{totals_, floorDiv(step.first, Design::kCodesInWord), step.exists, true};
    const Val total = reduceLanes(loadRun(indexer_, words, static_cast<int>(design_.words)), std::plus<>());
    for (size_t eighth = 0; eighth < sums_.size(); ++eighth) {
      const Column& column = step.columns[eighth];
      const Val lower = (laneOf(writer_.get(halves[0][eighth]), 0) * 0x1p24) - (total * widened(column.zero));
      const Val codes = (laneOf(writer_.get(halves[1][eighth]), 0) * 0x1p20) + lower;
      Val sum = laneOf(writer_.get(sums_[eighth]), 0);
      sum = (codes * widened(column.scale)) + sum;
      if (design_.decoding.offsets) sum = (total * widened(column.offset)) + sum;
      writer_.set(sums_[eighth], splat(sum, 2));
    }
  }

  int64_t height() const { return rows_ == 1 ? 1 : design_.rows; }

  /// The threads take the tile's results from this one on, one each.
  Point resultAt(int64_t first) const {
    const Expr row = floorDiv(first + context_.thread(), design_.columns);
    const Expr column = firstColumn_ + mod(first + context_.thread(), design_.columns);
    return product_.rows.at(firstRow_ + row, both(less(row, height()), less(firstRow_ + row, rows_))) +
           product_.columns.at(column, less(column, columns_));
  }

  void rehearseEpilogue(Loadable loadable) { Elements::rehearsal(context_, resultAt(0), loadable).computeAll(); }

  /// Taking the zero point out of the sum turns an infinite element into NaN, so such a sum is done again plainly.
  Val redoneIfNan(Val sum, const Point& result) {
    const Val redone = writer_.variable(sum);
    writer_.branch(indexer_.boolean(result.active) & !equal(sum, sum), [&] {
      writer_.set(redone, sum.like(0));
      indexer_.loop(depth_, [&](Expr k) {
        const Expr place = k - mod(k, Design::kCodesInWord) + mod(k, 4) * 2 + mod(floorDiv(k, 4), 2);
        const Val weight =
            Elements(context_, {}).at(product_.node->inputs[1], product_.rhsIndex(result + product_.sum().at(k)));
        writer_.set(redone, writer_.get(redone) + (widened(loadRun(indexer_, {staged_, place, 1, true}, 1)) * weight));
      });
    });
    return writer_.get(redone);
  }

  /// The slices are added in order, so the result is the same in every run.
  void finish() {
    const int64_t height = this->height();
    // The padding spreads a quad's rows over the banks.
    const Shape layout = {design_.slices, height, design_.columns + 4};
    const Val board = context_.scratch(DType::F32, product(layout));
    for (size_t eighth = 0; eighth < sums_.size() / rowFragments(); ++eighth) {
      for (int64_t k = 0; k < std::min(2 * rowFragments(), height); ++k) {
        const Expr row = (k / 2 * Design::kRows) + member() * 2 + (k % 2);
        const Expr column = static_cast<int64_t>(eighth) * Design::kColumnsOfBlock + quad();
        storeRun(indexer_, {board, (slice() * height + row) * layout[2] + column, less(row, height)},
                 laneOf(writer_.get(sumsAt(eighth, k / 2)), static_cast<int>(k % 2)));
      }
    }
    context_.barrier();
    indexer_.useLanes(1);
    std::vector<Elements> points;
    for (int64_t first = 0; first < height * design_.columns; first += context_.threads()) {
      const Expr row = floorDiv(first + context_.thread(), design_.columns);
      const Expr column = mod(first + context_.thread(), design_.columns);
      const Vals parts = mapped(counting(design_.slices), [&](size_t k) {
        const Expr offset = (static_cast<int64_t>(k) * height + row) * layout[2] + column;
        return loadRun(indexer_, {board, offset, less(row, height), true}, 1);
      });
      Elements& point = points.emplace_back(context_, resultAt(first));
      const Val sum = std::accumulate(parts.begin() + 1, parts.end(), parts[0]);
      point.define(product_.node->result(), rows_ == 1 ? redoneIfNan(sum, resultAt(first)) : sum);
      point.computeAll();
    }
    for (Elements& point : points) point.storeAll();
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  const Design& design_;
  const MatrixProduct& product_;
  Expr depth_;
  Expr columns_;
  Expr rows_;
  Expr firstColumn_;
  Expr firstRow_;
  /// For one row: its elements, and the sum of each word's worth.
  Val staged_;
  Val totals_;
  Vals sums_;
};

}  // namespace

void write(GpuContext& context, const FourBitProductDesign& design) { FourBitProduct(context, design).write(); }

}  // namespace ingot::kernel::gpu
