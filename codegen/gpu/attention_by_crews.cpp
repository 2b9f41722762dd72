// Attention on a GPU with a copy engine. One thread fetches keys and values, and a warp surveys the mask for the next
// block of queries. Each other warpgroup takes 64 queries through the keys, with their scores and weights in registers.
// While it turns one block's scores into weights, the tensor cores weigh the values of the block before.
#include "codegen/gpu/attention_by_crews.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "codegen/gpu/attention.hpp"
#include "codegen/gpu/crews.hpp"
#include "codegen/gpu/mask_survey.hpp"
#include "codegen/gpu/multiplier.hpp"
#include "codegen/ir/math.hpp"
#include "codegen/scores.hpp"

namespace ingot::kernel::gpu {
namespace {

/// The rows that each thread has a part of.
constexpr size_t kRows = 2;

/// A block of one head's queries.
struct Item {
  Index head;
  Expr firstQuery;
};

/// The blocks of keys for an item: see Survey.
struct Blocks {
  Expr first;
  Expr count;
  Expr firstPlain;
  Expr endOfPlain;
};

/// The online softmax of one thread's rows. It turns a block's scores into weights where they are.
class Softmax {
 public:
  Softmax(GpuContext& context, const Multiplier& scores, double scale, const Item& item)
      : context_(context), writer_(context.writer()), scores_(scores), scale_(scale), item_(item), shape_(context) {
    for (Row& row : rows_)
      row = {writer_.variable(number(-HUGE_VAL)), writer_.variable(number(0)), writer_.variable(number(0)),
             writer_.variable(context.indexer().boolean(0))};
  }

  void weigh(Expr firstKey, Expr isPlain) {
    const std::optional<double> plainScale = plainScaleOf(context_);
    context_.indexer().when(
        plainScale ? isPlain : 0, [&] { weighPlain(scale_ * *plainScale); }, [&] { weighMasked(firstKey); });
  }

  /// What the last block has scaled all earlier weights by.
  Val factor(size_t row) { return writer_.get(rows_[row].factor); }
  Val total(size_t row) { return context_.combineAcross({kQuad}, writer_.get(rows_[row].total), std::plus<>()); }

  /// A plain block rounds the scaled score and its difference from the greatest as one. For huge scores that is far
  /// from 0 even for the greatest itself.
  Val hasHugeScores(size_t row) { return writer_.get(rows_[row].hasHugeScores); }

 private:
  /// Variables. The total is this thread's part.
  struct Row {
    Val greatest;
    Val total;
    Val factor;
    Val hasHugeScores;
  };

  Val number(double value) { return writer_.constant(Scalar::ofReal(DType::F32, value)); }
  static Val larger(Val a, Val b) { return binary(ScalarOp::Max, a, b); }

  Vals piecesOf(size_t row) {
    return mapped(counting(scores_.piecesInRow()),
                  [&](size_t k) { return writer_.get(scores_.pieceAt(row, k).variable); });
  }

  /// In two chains, one for each lane.
  static Val combined(const Vals& pieces, const std::function<Val(Val, Val)>& combine) {
    return reduceLanes(std::accumulate(pieces.begin() + 1, pieces.end(), pieces[0], combine), combine);
  }

  /// Gives what to subtract from the row's scores.
  Val raiseGreatest(size_t row, Val own) {
    const Val before = writer_.get(rows_[row].greatest);
    const Val greatest = larger(before, context_.combineAcross({kQuad}, own, larger));
    writer_.set(rows_[row].greatest, greatest);
    writer_.set(rows_[row].factor, weightOf(before, greatest));
    return select(equal(greatest, -HUGE_VAL), number(0), greatest);
  }

  void keepWeights(size_t row, const Vals& exponents) {
    const Vals weights = mapped(exponents, [&](Val x) { return writer_.pure(Op::Exp2, x.type(), {x}); });
    for (size_t k = 0; k < weights.size(); ++k) writer_.set(scores_.pieceAt(row, k).variable, weights[k]);
    writer_.set(rows_[row].total, (writer_.get(rows_[row].total) * factor(row)) + combined(weights, std::plus<>()));
  }

  void weighPlain(double scale) {
    const Vals shifts = mapped(counting(kRows), [&](size_t row) {
      constexpr double kLargest = 1 << 22;
      const Val greatest = raiseGreatest(row, combined(piecesOf(row), larger) * scale);
      const Val size = unary(ScalarOp::Abs, greatest);
      writer_.set(rows_[row].hasHugeScores, hasHugeScores(row) | ((number(kLargest) < size) & (size < HUGE_VAL)));
      return greatest * -std::numbers::log2e;
    });
    for (size_t row = 0; row < kRows; ++row)
      keepWeights(row, mapped(piecesOf(row), [&](Val x) { return (x * (scale * std::numbers::log2e)) + shifts[row]; }));
  }

  void weighMasked(Expr firstKey) {
    Indexer& indexer = context_.indexer();
    for (size_t k = 0; k < scores_.piecesInRow(); ++k) {
      for (size_t row = 0; row < kRows; ++row) {
        const auto& [own, column, variable] = scores_.pieceAt(row, k);
        // Spare rows repeat the last query, which costs less than a mask.
        const Expr query = indexer.alias(min(item_.firstQuery + own, shape_.queries - 1), shape_.queries);
        const Run key = context_.runFrom(firstKey + column, shape_.keys);
        const Val score = adjustScore(context_, writer_.get(variable) * scale_,
                                      concatenated(item_.head, {query, key.position}), key.active);
        writer_.set(variable, select(indexer.boolean(key.active), score, number(-HUGE_VAL)));
      }
    }
    for (size_t row = 0; row < kRows; ++row) {
      const Val greatest = raiseGreatest(row, combined(piecesOf(row), larger));
      keepWeights(row, mapped(piecesOf(row), [&](Val x) { return (x - greatest) * std::numbers::log2e; }));
    }
  }

  GpuContext& context_;
  Writer& writer_;
  const Multiplier& scores_;
  double scale_;
  const Item& item_;
  AttentionShape shape_;
  std::array<Row, kRows> rows_;
};

class Attention {
 public:
  Attention(GpuContext& context, const AttentionByCrewsDesign& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        design_(design),
        scoring_(design.scoring),
        shape_(context),
        perUnit_(design.pairsBlocks ? 2 : 1),
        counts_(concatenated(shape_.heads, {ceilDiv(shape_.queries, scoring_.rows * perUnit_)})),
        share_(launchCrews(context, product(counts_), scoring_.engineRows, design.residents)) {}

  void write() {
    layOutScratch();
    const auto forItems = [&](const std::function<void(Expr)>& body) {
      indexer_.loop(share_.count() * perUnit_, body);
    };
    splitIntoCrews(
        context_, surveys_.has_value(),
        [&] {
          indexer_.useLanes(1);
          indexer_.when(equal(context_.thread(), 0), [&] {
            const Val steps = writer_.variable(writer_.constant({DType::I32, 0}));
            forItems([&](Expr turn) { fetch(turn, steps); });
          });
          indexer_.when(surveys_ ? equal(floorDiv(context_.thread(), kWarp), 1) : 0,
                        [&] { forItems([&](Expr turn) { survey(turn); }); });
        },
        [&](Expr warpgroup) {
          const Val steps = writer_.variable(writer_.constant({DType::I32, 0}));
          forItems([&](Expr turn) { attend(warpgroup, turn, steps); });
        });
  }

 private:
  enum Operand : uint8_t { kQueries, kKeys, kValues };

  /// Whether the steps do more than scale.
  bool needsSurveys() const {
    const Values& inputs = context_.anchor().inputs;
    const auto scales = [](const op::Attention::Step& step) {
      return step.function == ScalarOp::Mul || step.function == ScalarOp::Div;
    };
    return inputs.size() > 3 && !std::ranges::all_of(context_.anchor().as<op::Attention>()->steps, scales);
  }

  void layOutScratch() {
    const int64_t warps = scoring_.threads() / kWarp;
    const auto slotsOf = [&](size_t operand) { return operand == kQueries ? 1 : scoring_.stages; };
    for (size_t k = 0; k < tiles_.size(); ++k) {
      const TileLayout& layout = design_.routes[k].layout;
      tiles_[k] = {layout, context_.scratch(layout.type, slotsOf(k) * layout.count())};
    }
    for (size_t k = 0; k < tiles_.size(); ++k) rings_.emplace_back(context_, slotsOf(k), 1, warps);
    if (design_.takesTurns) turns_.emplace(context_, scoring_.engineRows);
    if (!needsSurveys()) return;
    constexpr int64_t kSurveysAhead = 2;
    surveys_.emplace(context_, kSurveysAhead, 1, warps + 1);
    findings_ = context_.scratch(DType::I32, kSurveysAhead * kSurveyFields);
  }

  /// The last queries come first, since they tend to see the most keys. The first of a pair may not exist.
  Item itemAt(Expr turn) {
    Index head = share_.positionOf(context_, floorDiv(turn, perUnit_), counts_);
    const Expr late = counts_.back() * perUnit_ - 1 - head.back();
    const Expr block = indexer_.bind(indexer_.integer(select(equal(mod(turn, perUnit_), 0), late, head.back())),
                                     counts_.back() * perUnit_);
    head.pop_back();
    return {head, block * scoring_.rows};
  }

  Expr mostBlocks() const { return max(ceilDiv(shape_.keys, scoring_.columns), 1); }
  Access findingAt(Expr turn, int field) {
    return {findings_, surveys_->slotOf(turn) * int64_t{kSurveyFields} + field, 1, true};
  }

  void survey(Expr turn) {
    const Item item = itemAt(turn);
    const auto query = [&](Expr position) {
      return indexer_.bind(indexer_.integer(min(position, shape_.queries - 1)), shape_.queries);
    };
    const Survey found = surveyMask(context_, item.head, query(item.firstQuery),
                                    query(item.firstQuery + scoring_.rows - 1), scoring_.columns);
    indexer_.when(equal(mod(context_.thread(), kWarp), 0), [&] {
      surveys_->awaitEmpty(turn);
      for (int field = 0; field < kSurveyFields; ++field) storeRun(indexer_, findingAt(turn, field), found[field]);
      writer_.effect(Op::Arrive, {}, {surveys_->fullSignal(turn)});
    });
  }

  Blocks blocksOf(const Item& item, Expr turn, bool isWholeWarp) {
    Blocks blocks{0, mostBlocks(), 0, floorDiv(shape_.keys, scoring_.columns)};
    if (surveys_) {
      surveys_->awaitFull(turn);
      const Exprs found = mapped(counting(kSurveyFields), [&](int field) {
        const Val value = loadRun(indexer_, findingAt(turn, field), 1);
        return isWholeWarp ? context_.uniform(value, mostBlocks() + 1) : indexer_.bind(value, mostBlocks() + 1);
      });
      surveys_->markEmpty(turn);
      blocks = {found[kFirstBlock], found[kEndOfBlocks] - found[kFirstBlock], found[kFirstPlain], found[kEndOfPlain]};
    }
    if (design_.pairsBlocks) blocks.count = select(less(item.firstQuery, shape_.queries), blocks.count, 1);
    if (!blocks.count.isConstant()) blocks.count = indexer_.bind(indexer_.integer(blocks.count - 1), mostBlocks()) + 1;
    return blocks;
  }

  /// Counts on by an item's blocks, and gives the step of its first.
  Expr takeSteps(Val steps, Expr count) {
    const int64_t period = 2 * scoring_.stages;
    const Expr first = indexer_.bind(writer_.get(steps), period);
    writer_.set(steps, convert(indexer_.integer(mod(first + count, period)), DType::I32));
    return first;
  }

  SharedTile tileOf(Operand operand, Expr step) { return tiles_[operand].slot(indexer_, rings_[operand].slotOf(step)); }

  void fetch(Expr turn, Val steps) {
    const Item item = itemAt(turn);
    double scale = 1;
    const std::array factors = storedFactorsOf(context_, item.head, scale);
    auto feeders =
        mapped(counting(factors.size()), [&](size_t k) { return Feeder(context_, factors[k], design_.routes[k]); });
    const auto copy = [&](Operand operand, Expr step, Expr position, Expr k) {
      rings_[operand].awaitEmpty(step);
      feeders[operand].start(tileOf(operand, step), position, k, rings_[operand].fullSignal(step));
    };
    copy(kQueries, turn, item.firstQuery, 0);
    const Blocks blocks = blocksOf(item, turn, false);
    const Expr first = takeSteps(steps, blocks.count);
    indexer_.loop(blocks.count, [&](Expr k) {
      copy(kKeys, first + k, (blocks.first + k) * scoring_.columns, 0);
      copy(kValues, first + k, 0, (blocks.first + k) * scoring_.columns);
    });
  }

  void attend(Expr warpgroup, Expr turn, Val steps) {
    indexer_.useLanes(2);
    const Item item = itemAt(turn);
    const Blocks blocks = blocksOf(item, turn, true);
    const Expr first = takeSteps(steps, blocks.count);
    Multiplier scores(context_, scoring_, warpgroup);
    Multiplier results(context_, design_.weighing, warpgroup);
    Softmax softmax(context_, scores, design_.scale, item);
    // Scores leave the tensor cores in the order in which those take a left operand.
    const auto fragmentAt = [&](size_t k) {
      const auto column = [&](size_t n) {
        return writer_.shuffle(writer_.get(scores.pieceAt(0, n).variable), writer_.get(scores.pieceAt(1, n).variable),
                               {0, 1, 2, 3});
      };
      const Val upper = column(2 * k);
      const Val weights = writer_.shuffle(upper, column((2 * k) + 1), {0, 1, 2, 3, 4, 5, 6, 7});
      return writer_.pure(Op::Reinterpret, {DType::U32, 4}, {narrow(weights, scoring_.factorType)});
    };
    const auto score = [&](Expr k, const Emit& alsoStart, int64_t pending) {
      rings_[kKeys].awaitFull(first + k);
      if (turns_) turns_->await(warpgroup, first + k);
      scores.start(tiles_[kQueries], tileOf(kKeys, first + k));
      alsoStart();
      if (turns_) turns_->pass(warpgroup);
      scores.await(pending);
      rings_[kKeys].markEmpty(first + k);
      indexer_.when(equal(k + 1, blocks.count), [&] { rings_[kQueries].markEmpty(turn); });
      const Expr block = indexer_.bind(indexer_.integer(blocks.first + k), mostBlocks());
      softmax.weigh(block * scoring_.columns,
                    both(lessEqual(blocks.firstPlain, block), less(block, blocks.endOfPlain)));
    };

    rings_[kQueries].awaitFull(turn);
    score(0, [] {}, 0);
    const Vals weights =
        mapped(counting(scores.piecesInRow() / 2), [&](size_t k) { return writer_.variable(fragmentAt(k)); });
    const auto startWeighing = [&](Expr k) {
      rings_[kValues].awaitFull(first + k);
      results.start(weights, tileOf(kValues, first + k));
    };
    const auto endWeighing = [&](Expr k) {
      results.await(0, weights);
      rings_[kValues].markEmpty(first + k);
    };
    indexer_.loop(blocks.count - 1, [&](Expr k) {
      score(k + 1, [&] { startWeighing(k); }, 1);
      endWeighing(k);
      for (size_t n = 0; n < weights.size(); ++n) writer_.set(weights[n], fragmentAt(n));
      for (size_t row = 0; row < kRows; ++row) {
        const Val factor = softmax.factor(row);
        for (size_t n = 0; n < results.piecesInRow(); ++n) {
          const Val sums = results.pieceAt(row, n).variable;
          writer_.set(sums, writer_.get(sums) * factor);
        }
      }
    });
    startWeighing(blocks.count - 1);
    endWeighing(blocks.count - 1);
    finish(item, results, softmax);
  }

  Point pointOf(const Item& item, Expr row, Expr column) {
    const Run columns = context_.runFrom(column, shape_.width);
    return {concatenated(item.head, {item.firstQuery + row, columns.position}),
            both(columns.active, less(item.firstQuery + row, shape_.queries))};
  }

  void finish(const Item& item, Multiplier& results, Softmax& softmax) {
    indexer_.useLanes(scoring_.lanes());
    const Vals totals = mapped(counting(kRows), [&](size_t row) { return softmax.total(row); });
    // Each stays 0 unless one of the row's sums is not finite.
    Vals checks(kRows, totals[0].like(0));
    results.drain([&](const Multiplier::Results& vectors) {
      for (size_t row = 0; row < kRows; ++row) {
        Elements point(context_, pointOf(item, vectors[row].row, vectors[row].column));
        point.define(context_.anchor().result(), normalised(context_, vectors[row].sums, totals[row]));
        point.storeAll();
        for (int lane = 0; lane < context_.lanes(); ++lane)
          checks[row] = checks[row] + (laneOf(vectors[row].sums, lane) * 0);
      }
    });
    const auto ofRow = [&](Expr row, const std::function<Val(size_t)>& each) {
      return select(indexer_.boolean(equal(row, 0)), each(0), each(1));
    };
    const auto isSpoilt = [&](size_t row) { return anyNan(unlessBeyondHelp(context_, checks[row], totals[row])); };
    const auto isHuge = [&](size_t row) { return softmax.hasHugeScores(row); };
    writer_.branch(isSpoilt(0) | isSpoilt(1) | isHuge(0) | isHuge(1), [&] {
      indexer_.loop(kRows * design_.weighing.columns / kColumnsOfQuad, [&](Expr vector) {
        const Expr row = mod(vector, kRows);
        const Expr own = results.pieceAt(0, 0).row + row * 8;
        const Point point = pointOf(
            item, own, floorDiv(vector, kRows) * kColumnsOfQuad + mod(context_.thread(), kQuad) * context_.lanes());
        indexer_.when(less(item.firstQuery + own, shape_.queries), [&] {
          writer_.branch(
              ofRow(row, isHuge), [&] { redoQuery(context_, point); },
              [&] { writer_.branch(ofRow(row, isSpoilt), [&] { redoWithVisibleKeys(context_, point); }); });
        });
      });
    });
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  const AttentionByCrewsDesign& design_;
  const TilePlan& scoring_;
  AttentionShape shape_;
  /// The items that are dealt out together, and how many such units there are along each axis.
  int64_t perUnit_;
  Shape counts_;
  Share share_;
  /// By operand.
  std::array<SharedTile, 3> tiles_;
  std::vector<Handover> rings_;
  std::optional<Turns> turns_;
  std::optional<Handover> surveys_;
  Val findings_;
};

}  // namespace

void write(GpuContext& context, const AttentionByCrewsDesign& design) { Attention(context, design).write(); }

}  // namespace ingot::kernel::gpu
