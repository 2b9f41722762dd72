// Attention on a matrix unit. A task splits one head's keys and values, then takes a block's worth of queries at a time
// through both products. Scores are adjusted beside the first product, and become weights beside the second.
#include "codegen/cpu/split_attention.hpp"

#include <cmath>

#include "codegen/cpu/interleaving.hpp"
#include "codegen/cpu/matrix_unit.hpp"
#include "codegen/cpu/split_blocks.hpp"
#include "codegen/ir/math.hpp"
#include "codegen/scores.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

using parts::kWords;

constexpr int64_t kStepWords = parts::kCount * parts::kPartWords;
constexpr int64_t kBlockSums = kBlockSide * kBlockSide;

class SplitAttention {
 public:
  SplitAttention(Context& context, const AttentionDesign& design, Index head)
      : context_(context),
        indexer_(context.indexer()),
        writer_(context.writer()),
        design_(design),
        node_(context.anchor()),
        lanes_(context.lanes()),
        shape_(context),
        head_(std::move(head)),
        depthSteps_(ceilDiv(shape_.depth, kSplitDepth)),
        keyBlocks_(ceilDiv(shape_.keys, kBlockSide)),
        queries_(context.scratch(DType::U32, depthSteps_ * kStepWords)),
        scores_(context.scratch(DType::F32, keyBlocks_ * kBlockSums)),
        weights_(context.scratch(DType::U32, keyBlocks_ * kStepWords)),
        sums_(context.scratch(DType::F32, 2 * kBlockSums)),
        greatest_(context.scratch(DType::F32, kBlockSide * lanes_)),
        totals_(context.scratch(DType::F32, kBlockSide * lanes_)) {}

  Val write(Expr firstQuery, Expr count, Val checksums) {
    const Expr hasKeys = less(0, shape_.keys);
    const Val start = select(indexer_.boolean(hasKeys), zero(), zero().like(NAN));
    indexer_.loop(count, [&](Expr row) { store(indexer_, vectorOf(checksums, row), start); });
    indexer_.when(hasKeys, [&] {
      keys_ = split(keysOf(context_, head_));
      values_ = split(valuesOf(context_, head_));
      indexer_.loop(ceilDiv(count, kBlockSide), [&](Expr tile) {
        first_ = firstQuery + tile * kBlockSide;
        checksums_ = indexer_.advance(checksums, tile * kBlockSide * lanes_);
        rows_ = indexer_.bind(indexer_.integer(min(count - tile * kBlockSide, kBlockSide)), kBlockSide + 1);
        attend();
      });
    });
    const Val all = writer_.variable(zero());
    indexer_.loop(count,
                  [&](Expr row) { writer_.set(all, writer_.get(all) + load(indexer_, vectorOf(checksums, row))); });
    return anyNan(writer_.get(all));
  }

 private:
  Index at(Expr row, Expr column) const { return concatenated(head_, {row, column}); }
  Expr queryAt(Expr row) { return indexer_.alias(first_ + row, shape_.queries); }
  Val zero() { return splat(writer_.constant({DType::F32, 0}), lanes_); }
  Val lowest() { return splat(writer_.constant(Scalar::lowest(DType::F32)), lanes_); }
  Access vectorOf(Val table, Expr row) { return {table, row * lanes_ + indexer_.lane(), 1, true}; }
  Access cellsOf(Val block, Expr row, Expr column) {
    return {block, row * kBlockSide + column + indexer_.lane(), 1, true};
  }
  Val stepOf(Val address, Expr step) { return indexer_.advance(address, step * kStepWords); }
  Val scoresOf(Expr block) { return indexer_.advance(scores_, block * kBlockSums); }
  Expr blocksInReach() const { return ceilDiv(reach_, kBlockSide); }

  /// Each block of its columns has all its steps together.
  Val split(const Matrix& matrix) {
    const int64_t vectors = kBlockSide / lanes_;
    const Expr blocks = ceilDiv(matrix.columns, kBlockSide);
    const Expr steps = ceilDiv(matrix.rows, kSplitDepth);
    const Val words = context_.scratch(DType::U32, blocks * steps * kStepWords);
    const Val panel = context_.scratch(DType::F32, steps * kBlockSums);
    indexer_.loop(blocks, [&](Expr block) {
      packPanel(context_, matrix, block * kBlockSide, vectors, panel);
      indexer_.loop((steps * kSplitDepth - matrix.rows) * vectors,
                    [&](Expr vector) { store(indexer_, vectorOf(panel, matrix.rows * vectors + vector), zero()); });
      indexer_.loop(steps, [&](Expr step) {
        indexer_.loop(kWords, [&](Expr word) {
          for (int64_t column = 0; column < kBlockSide; column += lanes_) {
            const auto half = [&](int64_t first) {
              return load(indexer_, cellsOf(panel, step * kSplitDepth + first + word, column));
            };
            const Val low = half(0);
            storeParts(indexer_, {stepOf(words, block * steps + step), rightWordsAt(indexer_, word, column)},
                       parts::kCount, low, half(kWords));
          }
        });
      });
    });
    return words;
  }

  void attend() {
    const ForQueries forQueries = [&](const auto& body) {
      indexer_.loop(rows_, [&](Expr row) { body(row, queryAt(row)); });
    };
    forQueries([&](Expr row, Expr query) {
      splitQuery(row, query);
      store(indexer_, vectorOf(greatest_, row), lowest());
      store(indexer_, vectorOf(totals_, row), zero());
    });
    reach_ = keysThatMatter(context_, design_, head_, shape_.keys, forQueries);
    overlapBlocks(context_, blocksInReach(), depthSteps_, [&](Expr block) { return scoring(block); });
    indexer_.loop(rows_, [&](Expr row) {
      const Access greatest = vectorOf(greatest_, row);
      store(indexer_, greatest, splat(reduceLanes(load(indexer_, greatest), greater), lanes_));
    });
    splitWeights(0);
    overlapBlocks(context_, ceilDiv(shape_.width, kBlockSide), blocksInReach(),
                  [&](Expr block) { return weighing(block); });
  }

  void splitQuery(Expr row, Expr query) {
    indexer_.loop(depthSteps_, [&](Expr step) {
      indexer_.loop(kWords / lanes_, [&](Expr vector) {
        const auto half = [&](int64_t first) {
          const Lanes k = lanesFrom(indexer_, step * kSplitDepth + first + vector * lanes_, shape_.depth,
                                    mod(shape_.depth, kSplitDepth) != 0);
          const Val element = Elements(context_, {}).at(node_.inputs[0], at(query, k.position), k.active);
          return select(indexer_.boolean(k.active), element, zero());
        };
        const Val low = half(0);
        storeParts(indexer_, {stepOf(queries_, step), row * kWords + vector * lanes_ + indexer_.lane()}, parts::kCount,
                   low, half(kWords));
      });
    });
  }

  BlockWork scoring(Expr block) {
    const Val scores = scoresOf(block);
    const auto multiply = [=, this](Expr step) {
      addStep(context_, {scores, stepOf(queries_, step), stepOf(keys_, block * depthSteps_ + step)}, rows_);
    };
    const auto adjust = [=, this](Expr first, Expr count) {
      const auto all = [&](bool mayOverrun) {
        indexer_.loop(count, [&](Expr k) { adjustRow(block, indexer_.alias(first + k, kBlockSide), mayOverrun); });
      };
      indexer_.when(lessEqual((block + 1) * kBlockSide, reach_), [&] { all(false); }, [&] { all(true); });
    };
    return {scores, 0, multiply, rows_, adjust};
  }

  void adjustRow(Expr block, Expr row, bool mayOverrun) {
    Val greatest = load(indexer_, vectorOf(greatest_, row));
    for (int64_t column = 0; column < kBlockSide; column += lanes_) {
      const Lanes key = lanesFrom(indexer_, block * kBlockSide + column, reach_, mayOverrun);
      const Access cells = cellsOf(scoresOf(block), row, column);
      const Val sum = load(indexer_, cells);
      // An overflow must not pass for a score that has no weight.
      Val score = adjustScore(context_, unscaled(sum) + sum * 0, at(queryAt(row), key.position), key.active);
      if (key.active != 1) score = select(indexer_.boolean(key.active), score, lowest());
      store(indexer_, cells, score);
      greatest = greater(greatest, score);
    }
    store(indexer_, vectorOf(greatest_, row), greatest);
  }

  /// A row past the last holds anything, and its sums go unread.
  void splitWeights(Expr block) {
    constexpr int64_t kRowsAtOnce = 2;
    indexer_.loop(ceilDiv(rows_, kRowsAtOnce), [&](Expr turn) {
      indexer_.loop(kWords / lanes_, [&](Expr vector) {
        const auto rowOf = [&](size_t piece) { return turn * kRowsAtOnce + static_cast<int64_t>(piece / 2); };
        Vals weights(2 * kRowsAtOnce);
        writer_.interleave(weights.size(), [&](size_t k) {
          const Expr column = static_cast<int64_t>(k % 2) * kWords + vector * lanes_;
          const Val score = load(indexer_, cellsOf(scoresOf(block), rowOf(k), column));
          weights[k] = weightOf(score, load(indexer_, vectorOf(greatest_, rowOf(k))));
        });
        for (size_t k = 0; k < weights.size(); k += 2) {
          const Access total = vectorOf(totals_, rowOf(k));
          store(indexer_, total, load(indexer_, total) + (weights[k] + weights[k + 1]));
          storeParts(indexer_, {stepOf(weights_, block), rowOf(k) * kWords + vector * lanes_ + indexer_.lane()},
                     parts::kCount, weights[k], weights[k + 1]);
        }
      });
    });
  }

  BlockWork weighing(Expr block) {
    const Val sums = indexer_.advance(sums_, mod(block, 2) * kBlockSums);
    const auto multiply = [=, this](Expr step) {
      addStep(context_, {sums, stepOf(weights_, step), stepOf(values_, block * keyBlocks_ + step)}, rows_);
      indexer_.when(both(equal(block, 0), less(step + 1, blocksInReach())), [&] { splitWeights(step + 1); });
    };
    const auto finish = [=, this](Expr first, Expr count) {
      forPanelVectors(
          indexer_, block * kBlockSide, kBlockSide / lanes_, shape_.width, [&](const PanelVectors& vectors) {
            indexer_.loop(count, [&](Expr k) { finishRow(sums, indexer_.alias(first + k, kBlockSide), vectors); });
          });
    };
    return {sums, 0, multiply, rows_, finish};
  }

  void finishRow(Val sums, Expr row, const PanelVectors& vectors) {
    const Val total = reduceLanes(load(indexer_, vectorOf(totals_, row)), std::plus<>());
    for (const auto& [vector, lanes] : vectors) {
      const Val sum = load(indexer_, cellsOf(sums, row, vector * lanes_));
      store(indexer_, vectorOf(checksums_, row), load(indexer_, vectorOf(checksums_, row)) + sum * 0);
      const Point point{at(queryAt(row), lanes.position), lanes.active};
      finishSums(context_, {{point, normalised(context_, unscaled(sum), total)}});
    }
  }

  Context& context_;
  Indexer& indexer_;
  Writer& writer_;
  const AttentionDesign& design_;
  const Node& node_;
  int lanes_;
  AttentionShape shape_;
  Index head_;
  Expr depthSteps_;
  Expr keyBlocks_;

  // In scratch memory.
  Val queries_;
  Val keys_;
  Val values_;
  Val scores_;
  Val weights_;
  Val sums_;
  /// These have a vector for each query.
  Val greatest_;
  Val totals_;
  Val checksums_;

  /// The queries at hand, and how many keys they go through.
  Expr first_;
  Expr rows_;
  Expr reach_;
};

}  // namespace

Val attendInParts(Context& context, const AttentionDesign& design, const Index& head, Expr firstQuery, Expr count,
                  Val checksums) {
  return SplitAttention(context, design, head).write(firstQuery, count, checksums);
}

}  // namespace ingot::kernel::cpu
