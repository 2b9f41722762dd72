// Attention. A task packs one head's keys and values into panels, then takes a few queries at a time through both
// products. Only those queries' scores exist at once, and they stay in the first-level cache. One query reads the keys
// and values where they lie, since it needs each only once.
#include "codegen/cpu/attention.hpp"

#include "codegen/cpu/interleaving.hpp"
#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/split_attention.hpp"
#include "codegen/ir/math.hpp"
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
  Attention(Context& context, const AttentionDesign& design)
      : context_(context),
        indexer_(context.indexer()),
        writer_(context.writer()),
        design_(design),
        node_(context.anchor()),
        lanes_(context.lanes()),
        shape_(context) {}

  void write() {
    head_ = context_.tasks(design_.tasks.counts, design_.tasks.cycles);
    const Expr block = head_.back();
    head_.pop_back();
    const Expr size = design_.tiling.blockSize();
    checksums_ = context_.scratch(DType::F32, size * lanes_);
    if (!design_.splits) return attend(block);
    const Val isSpoiled =
        attendInParts(context_, design_, head_, block * size, min(size, shape_.queries - block * size), checksums_);
    writer_.branch(isSpoiled, [&] { attend(block); });
  }

 private:
  void attend(Expr block) {
    const Tiling& tiling = design_.tiling;
    const int64_t rows = tiling.tileSize;
    const Panels keys = pack(keysOf(context_, head_), design_.keyVectors);
    const Panels values = pack(valuesOf(context_, head_), design_.valueVectors);
    scoreStride_ = keys.count * design_.keyVectors * lanes_;
    queryStride_ = ceilDiv(shape_.depth, lanes_) * lanes_;
    scores_ = context_.scratch(DType::F32, scoreStride_ * rows);
    staged_ = context_.scratch(DType::F32, queryStride_ * rows);
    sums_ = context_.scratch(DType::F32, rows);
    shape_ = {context_, head_};
    const auto take = [&](const Tile& tile) {
      const ForQueries forRows = [&](const auto& body) {
        indexer_.loop(std::ssize(tile.positions),
                      [&](Expr row) { body(row, indexer_.alias(tile.positions[0] + row, shape_.queries)); });
      };
      forRows([&](Expr row, Expr query) { stageQuery(row, query); });
      reach_ = keysThatMatter(context_, design_, head_, shape_.keys, forRows);
      shape_.queries == 1 ? scoreOneQuery() : score(tile, keys);
      forRows([&](Expr row, Expr query) { store(indexer_, {sums_, row}, adjustScores(row, query)); });
      exponentiate(std::ssize(tile.positions));
      weigh(tile, values);
    };
    forTiles(indexer_, tiling, block, [&](const Tile& tile) {
      if (!design_.splits) return take(tile);
      writer_.branch(anyNotFinite(load(indexer_, checksumOf(tile.start))), [&] { take(tile); });
    });
    redoSpoiledQueries(block * tiling.blockSize(), tiling.blockSize());
  }

  Index at(Expr row, Expr column) const { return concatenated(head_, {row, column}); }
  Val fromScratch(Val address, Expr offset) { return load(indexer_, {address, offset, 1, true}); }
  Val zero() { return splat(scores_.like(0), lanes_); }

  Panels pack(const Matrix& matrix, int64_t vectors) {
    const Expr count = ceilDiv(matrix.columns, vectors * lanes_);
    if (shape_.queries == 1) return {.vectors = vectors, .count = count};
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
    forEachVector(indexer_, shape_.depth, [&](const Lanes& k) {
      const Val element = Elements(context_, {}).at(node_.inputs[0], at(query, k.position), k.active);
      store(indexer_, {staged_, row * queryStride_ + k.first + indexer_.lane()}, element);
    });
  }

  /// A head's rows are too few for the processor to start fetching them by itself.
  void fetchRow(Value matrix, Expr key) {
    constexpr int64_t kLongestRow = 256;
    const Expr length = matrix.shape().back();
    for (int64_t column = 0; length.bounds().hi <= kLongestRow && column < length.bounds().lo;) {
      const std::optional<StoredElement> stored = traceToMemory(context_, matrix, at(key, column), 1);
      if (!stored || stored->value.as<op::Constant>()) return;
      prefetch(indexer_, context_.locate(stored->value, stored->index, 1));
      column += kCacheLine / static_cast<int64_t>(byteSize(context_.fused().storedType(stored->value)));
    }
  }

  /// Each key of a vector has a sum of its own across the lanes, and those are added up together.
  void scoreOneQuery() {
    constexpr int64_t kKeysAhead = 16;
    indexer_.loop(ceilDiv(shape_.keys, lanes_), [&](Expr vector) {
      const Vals sums = mapped(counting(lanes_), [&](size_t) { return writer_.variable(zero()); });
      for (int k = 0; k < lanes_; ++k) {
        const Expr key = indexer_.alias(min(vector * lanes_ + k, shape_.keys - 1), shape_.keys);
        fetchRow(node_.inputs[1], indexer_.alias(key + kKeysAhead, shape_.keys));
        fetchRow(node_.inputs[2], key);
        forVectors(indexer_, Tiling::oneBlock(shape_.depth, int64_t{4} * lanes_), 0,
                   [&](const std::vector<Lanes>& parts) {
                     for (const Lanes& part : parts) {
                       Val product = fromScratch(staged_, part.first + indexer_.lane()) *
                                     Elements(context_, {}).at(node_.inputs[1], at(key, part.position), part.active);
                       if (part.active != 1) product = select(indexer_.boolean(part.active), product, zero());
                       writer_.set(sums[k], writer_.get(sums[k]) + product);
                     }
                   });
      }
      store(indexer_, {scores_, vector * lanes_ + indexer_.lane()},
            reduceEach(mapped(sums, [&](Val sum) { return writer_.get(sum); }), std::plus<>()));
    });
  }

  RegisterTile weighOneQuery(int64_t vectors, Expr panel) {
    const RegisterTile sums({1, vectors}, [&](int64_t, int64_t) { return zero(); });
    indexer_.loop(shape_.keys, [&](Expr key) {
      sums.addProducts([&](int64_t) { return fromScratch(scores_, key); },
                       [&](int64_t vector) {
                         const Lanes columns = lanesFrom(indexer_, (panel * vectors + vector) * lanes_, shape_.width,
                                                         mod(shape_.width, vectors * lanes_) != 0);
                         return Elements(context_, {}).at(node_.inputs[2], at(key, columns.position), columns.active);
                       });
    });
    return sums;
  }

  void score(const Tile& tile, const Panels& keys) {
    const auto rows = std::ssize(tile.positions);
    indexer_.loop(ceilDiv(reach_, keys.vectors * lanes_), [&](Expr panel) {
      const RegisterTile sums = multiply(rows, staged_, queryStride_, shape_.depth, keys, panel);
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
    const Val lowest = writer_.constant(Scalar::lowest(DType::F32));
    const Val greatest = writer_.variable(splat(lowest, lanes_));
    forEachVector(indexer_, reach_, [&](const Lanes& key) {
      const Expr offset = row * scoreStride_ + key.first + indexer_.lane();
      Val score = adjustScore(context_, fromScratch(scores_, offset), at(query, key.position), key.active);
      if (key.active != 1) score = select(indexer_.boolean(key.active), score, lowest);
      store(indexer_, {scores_, offset}, score);
      writer_.set(greatest, greater(writer_.get(greatest), score));
    });
    return reduceLanes(writer_.get(greatest), greater);
  }

  /// Each row's sum takes the place of its greatest score.
  void exponentiate(int64_t rows) {
    const Vals greatest =
        mapped(counting(rows), [&](size_t row) { return fromScratch(sums_, static_cast<int64_t>(row)); });
    const Vals sums = mapped(counting(rows), [&](size_t) { return writer_.variable(zero()); });
    indexer_.loop(ceilDiv(reach_, lanes_), [&](Expr vector) {
      writer_.interleave(rows, [&](size_t row) {
        const Expr offset = static_cast<int64_t>(row) * scoreStride_ + vector * lanes_ + indexer_.lane();
        const Val weight = weightOf(fromScratch(scores_, offset), greatest[row]);
        store(indexer_, {scores_, offset}, weight);
        writer_.set(sums[row], writer_.get(sums[row]) + weight);
      });
    });
    for (int64_t row = 0; row < rows; ++row)
      store(indexer_, {sums_, row}, reduceLanes(writer_.get(sums[row]), std::plus<>()));
  }

  Access checksumOf(Expr rowInBlock) const { return {checksums_, rowInBlock * lanes_ + indexer_.lane(), 1, true}; }

  void weigh(const Tile& tile, const Panels& values) {
    const auto rows = std::ssize(tile.positions);
    for (int64_t row = 0; row < rows; ++row) store(indexer_, checksumOf(tile.start + row), zero());
    indexer_.loop(values.count, [&](Expr panel) {
      const RegisterTile sums = shape_.queries == 1 ? weighOneQuery(values.vectors, panel)
                                                    : multiply(rows, scores_, scoreStride_, reach_, values, panel);
      for (int64_t row = 0; row < rows; ++row) {
        Val checksum = load(indexer_, checksumOf(tile.start + row));
        for (int64_t vector = 0; vector < values.vectors; ++vector) checksum = checksum + sums.at(row, vector);
        store(indexer_, checksumOf(tile.start + row), unlessBeyondHelp(context_, checksum, fromScratch(sums_, row)));
      }
      forPanelVectors(indexer_, panel * values.vectors * lanes_, values.vectors, shape_.width,
                      [&](const PanelVectors& vectors) { finish(tile, sums, vectors); });
    });
  }

  void finish(const Tile& tile, const RegisterTile& sums, const PanelVectors& vectors) {
    for (int64_t row = 0; row < std::ssize(tile.positions); ++row) {
      const Val total = fromScratch(sums_, row);
      for (const auto& [vector, lanes] : vectors) {
        const Point point{at(tile.positions[row], lanes.position), lanes.active};
        finishSums(context_, {{point, normalised(context_, sums.at(row, vector), total)}});
      }
    }
  }

  void redoSpoiledQueries(Expr first, Expr blockSize) {
    indexer_.loop(min(blockSize, shape_.queries - first), [&](Expr row) {
      writer_.branch(anyNotFinite(load(indexer_, checksumOf(row))), [&] {
        indexer_.loop(ceilDiv(shape_.width, lanes_), [&](Expr vector) {
          const Lanes columns = lanesFrom(indexer_, vector * lanes_, shape_.width, mod(shape_.width, lanes_) != 0);
          redoWithVisibleKeys(context_,
                              {at(indexer_.alias(first + row, shape_.queries), columns.position), columns.active});
        });
      });
    });
  }

  Context& context_;
  Indexer& indexer_;
  Writer& writer_;
  const AttentionDesign& design_;
  const Node& node_;
  int lanes_;
  AttentionShape shape_;

  Index head_;
  Val staged_;
  Val scores_;
  Val sums_;
  /// A vector for each query of the block, which is not finite if any of its sums is not.
  Val checksums_;
  /// How many keys the queries at hand go through.
  Expr reach_;
  Expr queryStride_;
  Expr scoreStride_;
};

}  // namespace

Matrix keysOf(const Problem& problem, const Index& head) {
  const AttentionShape shape(problem);
  return {problem.anchor().inputs[1], shape.depth, shape.keys,
          [head](Expr k, Expr key) { return concatenated(head, {key, k}); }};
}

Matrix valuesOf(const Problem& problem, const Index& head) {
  const AttentionShape shape(problem);
  return {problem.anchor().inputs[2], shape.keys, shape.width,
          [head](Expr key, Expr k) { return concatenated(head, {key, k}); }};
}

Expr keysThatMatter(Context& context, const AttentionDesign& design, const Index& head, Expr keys,
                    const ForQueries& forQueries) {
  if (!design.skipsHiddenKeys) return keys;
  Indexer& indexer = context.indexer();
  Writer& writer = context.writer();
  const Expr vectors = ceilDiv(keys, context.lanes());
  const Val reach = writer.variable(writer.integer(0));
  forQueries([&](Expr, Expr query) {
    const Val seen = writer.variable(writer.integer(0));
    indexer.loop(vectors, [&](Expr fromEnd) {
      writer.branch(equal(writer.get(seen), 0), [&] {
        const Lanes key = lanesFrom(indexer, (vectors - fromEnd - 1) * context.lanes(), keys, true);
        const Val end = indexer.integer(min(key.first + context.lanes(), keys));
        writer.set(seen, select(any(isVisible(context, concatenated(head, {query, key.position}), key.active)), end,
                                end.like(0)));
      });
    });
    const Val own = writer.get(seen);
    writer.set(reach, greater(writer.get(reach), select(equal(own, 0), indexer.integer(keys), own)));
  });
  return indexer.bind(writer.get(reach), keys + 1);
}

void write(Context& context, const AttentionDesign& design) { Attention(context, design).write(); }

}  // namespace ingot::kernel::cpu
