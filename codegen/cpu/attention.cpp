// Attention. A task packs one head's keys and values into panels, then takes a few queries at a time through both
// products. Only those queries' scores exist at once, and they stay in the first-level cache.
#include "codegen/cpu/panel.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/tiling.hpp"
#include "codegen/ir/math.hpp"
#include "codegen/ir/transcendental.hpp"
#include "codegen/scores.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

/// A matrix packed into panels, in scratch memory.
struct Panels {
  Val address;
  int64_t vectors = 1;
  Expr count;
  Expr stride;
};

class Attention {
 public:
  Attention(Context& context, const Processor& processor)
      : context_(context),
        indexer_(context.indexer()),
        writer_(context.writer()),
        node_(*context.group().anchors[0].node),
        lanes_(context.lanes()),
        rank_(context.group().domain.size()),
        queries_(context.group().domain[rank_ - 2]),
        width_(context.group().domain[rank_ - 1]),
        keys_(node_.inputs[1].shape()[rank_ - 2]),
        depth_(node_.inputs[1].shape()[rank_ - 1]) {
    const TileShape tile = fastestTile(processor, lanes_, kMostRows, width_, kMostRows);
    rows_ = context.choose("rows", kMostRows, {1, 2, 3, 6});
    keyVectors_ = context.choose("key vectors", processor.vectorRegisters / 8, {1, 2, 3, 4});
    valueVectors_ =
        context.choose("value vectors", std::min<int64_t>(tile.vectors, processor.vectorRegisters / 8), {1, 2, 3});
  }

  void write() {
    const Tiling tiling = Tiling::evenBlocks(queries_, rows_, context_.choose("block rows", 192, {1, 7, 64}));
    const Shape batch(context_.group().domain.begin(), context_.group().domain.end() - 2);
    const Expr cycles = floorDiv((min(queries_, tiling.blockSize()) + 8) * keys_ * (depth_ + width_), lanes_);
    head_ = context_.tasks(concatenated(batch, {tiling.blocks()}), cycles);
    const Expr block = head_.back();
    head_.pop_back();

    const Panels keys =
        pack({node_.inputs[1], depth_, keys_, [&](Expr k, Expr key) { return at(key, k); }}, keyVectors_);
    const Panels values =
        pack({node_.inputs[2], keys_, width_, [&](Expr key, Expr k) { return at(key, k); }}, valueVectors_);
    scoreStride_ = keys.count * keyVectors_ * lanes_;
    queryStride_ = ceilDiv(depth_, lanes_) * lanes_;
    scores_ = context_.scratch(DType::F32, scoreStride_ * rows_);
    staged_ = context_.scratch(DType::F32, queryStride_ * rows_);
    sums_ = context_.scratch(DType::F32, rows_);
    forTiles(indexer_, tiling, block, [&](const Tile& tile) {
      const auto forRows = [&](const std::function<void(Expr, Expr)>& body) {
        indexer_.loop(std::ssize(tile.positions),
                      [&](Expr row) { body(row, indexer_.alias(tile.positions[0] + row, queries_)); });
      };
      forRows([&](Expr row, Expr query) { stageQuery(row, query); });
      score(tile, keys);
      forRows([&](Expr row, Expr query) { exponentiate(row, adjustScores(row, query)); });
      weigh(tile, values);
    });
  }

 private:
  static constexpr int64_t kMostRows = 6;

  Index at(Expr row, Expr column) const { return concatenated(head_, {row, column}); }
  Val fromScratch(Val address, Expr offset) { return load(indexer_, {address, offset, 1, true}); }
  Val zero() { return splat(scores_.like(0), lanes_); }

  Panels pack(const Matrix& matrix, int64_t vectors) {
    const Expr count = ceilDiv(matrix.columns, vectors * lanes_);
    const Expr stride = panelSize(context_, matrix, vectors);
    const Val address = context_.scratch(DType::F32, count * stride);
    indexer_.loop(count, [&](Expr panel) {
      packPanel(context_, matrix, panel * vectors * lanes_, vectors, indexer_.advance(address, panel * stride));
    });
    return {address, vectors, count, stride};
  }

  /// Rows of scratch memory, `stride` apart and `depth` long, times one panel.
  RegisterTile multiply(int64_t rows, Val left, Expr stride, Expr depth, const Panels& right, Expr panel) {
    const RegisterTile sums({rows, right.vectors}, [&](int64_t, int64_t) { return zero(); });
    indexer_.loop(depth, [&](Expr k) {
      sums.addProducts([&](int64_t row) { return fromScratch(indexer_.advance(left, stride * row), k); },
                       [&](int64_t vector) {
                         return fromScratch(right.address, panel * right.stride +
                                                               (k * right.vectors + vector) * lanes_ + indexer_.lane());
                       });
    });
    return sums;
  }

  void stageQuery(Expr row, Expr query) {
    forEachVector(indexer_, depth_, [&](const Lanes& k) {
      const Val element = Elements(context_, {}).at(node_.inputs[0], at(query, k.position), k.active);
      store(indexer_, {staged_, row * queryStride_ + k.first + indexer_.lane()}, element);
    });
  }

  void score(const Tile& tile, const Panels& keys) {
    const auto rows = std::ssize(tile.positions);
    indexer_.loop(keys.count, [&](Expr panel) {
      const RegisterTile sums = multiply(rows, staged_, queryStride_, depth_, keys, panel);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t vector = 0; vector < keys.vectors; ++vector) {
          const Expr key = (panel * keys.vectors + vector) * lanes_ + indexer_.lane();
          store(indexer_, {scores_, scoreStride_ * row + key}, sums.at(row, vector));
        }
      }
    });
  }

  /// Applies the steps, such as the scale and the mask, to a row of scores. Returns the greatest.
  Val adjustScores(Expr row, Expr query) {
    // A NaN need not win here: it spoils the row's sum anyway.
    const auto greater = [](Val a, Val b) { return select(a < b, b, a); };
    const Val lowest = writer_.constant(Scalar::lowest(DType::F32));
    const Val greatest = writer_.variable(splat(lowest, lanes_));
    forEachVector(indexer_, keys_, [&](const Lanes& key) {
      const Expr offset = row * scoreStride_ + key.first + indexer_.lane();
      Val score = adjustScore(context_, fromScratch(scores_, offset), at(query, key.position), key.active);
      if (key.active != 1) score = select(indexer_.boolean(key.active), score, lowest);
      store(indexer_, {scores_, offset}, score);
      writer_.set(greatest, greater(writer_.get(greatest), score));
    });
    return reduceLanes(writer_.get(greatest), greater);
  }

  void exponentiate(Expr row, Val greatest) {
    const Val sum = writer_.variable(zero());
    indexer_.loop(ceilDiv(keys_, lanes_), [&](Expr vector) {
      const Expr offset = row * scoreStride_ + vector * lanes_ + indexer_.lane();
      const Val weight = exponentialOfNonPositive(fromScratch(scores_, offset) - greatest);
      store(indexer_, {scores_, offset}, weight);
      writer_.set(sum, writer_.get(sum) + weight);
    });
    store(indexer_, {sums_, row}, reduceLanes(writer_.get(sum), std::plus<>()));
  }

  void weigh(const Tile& tile, const Panels& values) {
    const auto rows = std::ssize(tile.positions);
    indexer_.loop(values.count, [&](Expr panel) {
      const RegisterTile sums = multiply(rows, scores_, scoreStride_, keys_, values, panel);
      forPanelVectors(indexer_, panel * values.vectors * lanes_, values.vectors, width_,
                      [&](const PanelVectors& vectors) {
                        for (int64_t row = 0; row < rows; ++row) {
                          const Val total = fromScratch(sums_, row);
                          // The total is 0 only where there are no keys.
                          const Val scale = total.like(1) / select(equal(total, 0), total.like(1), total);
                          for (const auto& [vector, lanes] : vectors) {
                            Val result = sums.at(row, vector) * scale;
                            if (node_.as<op::Attention>()->zeroUndefinedRows)
                              result = select(equal(total, total), result, zero());
                            Elements elements(context_, {at(tile.positions[row], lanes.position), lanes.active});
                            elements.define(node_.result(), result);
                            elements.storeAll();
                          }
                        }
                      });
    });
  }

  Context& context_;
  Indexer& indexer_;
  Writer& writer_;
  const Node& node_;
  int lanes_;
  size_t rank_;
  Expr queries_;
  Expr width_;
  Expr keys_;
  Expr depth_;
  int64_t rows_ = 1;
  int64_t keyVectors_ = 1;
  int64_t valueVectors_ = 1;

  Index head_;
  Val staged_;
  Val scores_;
  Val sums_;
  Expr queryStride_;
  Expr scoreStride_;
};

}  // namespace

void writeAttention(Context& context, const Processor& processor) { Attention(context, processor).write(); }

}  // namespace ingot::kernel::cpu
