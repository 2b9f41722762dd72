// Products by codes of a few bits, for a model that lets its activations be rounded. A task rounds a block of rows to
// signed bytes, with a scale for each run of the sum, and multiplies them by some panels of codes. A run's sums are
// integers, which then join the float32 ones times both scales. The codes stay unsigned: their zero point times the
// sum of a run's bytes is what those integers start from.
#include "codegen/cpu/code_product.hpp"

#include "codegen/cpu/interleaving.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr int64_t kBytesInWord = 4;

class CodeProduct {
 public:
  CodeProduct(Context& context, const CodeProductDesign& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        design_(design),
        decoding_(design.decoding),
        task_(context, design),
        lanes_(context.lanes()),
        wordsInRun_(design.run / kBytesInWord),
        paddedRuns_(roundUp(design.runs, lanes_)) {}

  void write() {
    const Expr rows = design_.tiling.blockSize();
    bytes_ = context_.reserveScratch(rows * design_.runs * design_.run);
    scales_ = context_.scratch(DType::F32, rows * paddedRuns_);
    starts_ = context_.scratch(DType::I32, rows * paddedRuns_);
    inverses_ = context_.scratch(DType::F32, paddedRuns_);
    partials_ = context_.scratch(DType::I32, paddedRuns_ * lanes_);
    if (design_.decodesFirst)
      spread_ = context_.scratch(DType::U32, cellOf(design_.runs * wordsInRun_, 0) - indexer_.lane());
    task_.forNewRows([&](Expr number, const Point& row) { round(number, row); });
    task_.forPanels([&](Expr panel) {
      if (design_.decodesFirst) spreadPanel(panel);
      forTiles(indexer_, design_.tiling, task_.block(), [&](const Tile& tile) { multiply(tile, panel); });
    });
  }

 private:
  Val fromScratch(Val address, Expr offset) { return load(indexer_, {address, offset, 1, true}); }
  Expr cellOf(Expr word, int64_t vector) const {
    return (word * design_.tile.vectors + vector) * lanes_ + indexer_.lane();
  }

  Vals runOf(const Point& row, Expr run) const {
    return mapped(counting(design_.run / lanes_),
                  [&](size_t k) { return task_.leftAt(row, run * design_.run + static_cast<int64_t>(k) * lanes_); });
  }

  /// Combines the lanes of each run's vector, for a vector of runs at a time.
  void foldRuns(const std::function<Val(Expr run)>& vectorOf, const std::function<Val(Val, Val)>& combine,
                const std::function<void(Expr runs, Val)>& use) {
    indexer_.loop(design_.runs,
                  [&](Expr run) { store(indexer_, {partials_, run * lanes_ + indexer_.lane()}, vectorOf(run)); });
    indexer_.loop(paddedRuns_ / lanes_, [&](Expr group) {
      const Vals vectors = mapped(counting(lanes_), [&](size_t k) {
        return fromScratch(partials_, (group * lanes_ + static_cast<int64_t>(k)) * lanes_ + indexer_.lane());
      });
      use(group * lanes_ + indexer_.lane(), reduceEach(vectors, combine));
    });
  }

  void round(Expr number, const Point& row) {
    constexpr double kLargestByte = 127;
    // The inverse of a scale must stay finite.
    constexpr double kLeastSize = 1e-35;
    // Beside this, a float32's last place is 1.
    constexpr double kRounder = 0x1.8p23;
    // As integers, sizes have the order of floats, with NaN the greatest. It then spoils the scale, and so the sums.
    const auto greatest = [](Val a, Val b) { return binary(ScalarOp::Max, a, b); };
    const auto sizesOf = [&](Expr run) {
      Val size = reinterpret(writer_.constant(Scalar::ofReal(DType::F32, kLeastSize)), DType::I32);
      for (const Val x : runOf(row, run)) size = greatest(size, reinterpret(unary(ScalarOp::Abs, x), DType::I32));
      return size;
    };
    foldRuns(sizesOf, greatest, [&](Expr runs, Val bits) {
      const Val size = reinterpret(bits, DType::F32);
      store(indexer_, {scales_, number * paddedRuns_ + runs}, size / size.like(kLargestByte));
      store(indexer_, {inverses_, runs}, size.like(kLargestByte) / size);
    });
    const auto sumsOf = [&](Expr run) {
      const Val inverse = fromScratch(inverses_, run);
      Expr place = (number * design_.runs + run) * design_.run + indexer_.lane();
      Val sums = writer_.constant({DType::I32, 0});
      for (const Val x : runOf(row, run)) {
        const Val byte = reinterpret((x * inverse) + kRounder, DType::I32) - reinterpret(x.like(kRounder), DType::I32);
        store(indexer_, {context_.scratchAt(DType::I8, bytes_), place}, convert(byte, DType::I8));
        place = place + lanes_;
        sums = sums + byte;
      }
      return sums;
    };
    foldRuns(sumsOf, std::plus<>(), [&](Expr runs, Val sums) {
      store(indexer_, {starts_, number * paddedRuns_ + runs}, sums * (decoding_.zeros ? -1 : -decoding_.zero));
    });
  }

  /// Four steps of the sum, a byte each.
  Val codesAt(Expr panel, Expr run, int64_t word, int64_t vector) const {
    const auto bits = static_cast<int>(bitWidth(decoding_.codes.constant.dtype()));
    const Val codes = task_.entryOf(decoding_.codes, panel, run * design_.run + word * kBytesInWord, vector);
    if (bits == 8) return codes;
    return (codes >> static_cast<int>(word % (8 / bits) * bits)) & codes.like(0x01010101 * ((1 << bits) - 1));
  }

  void spreadPanel(Expr panel) {
    indexer_.loop(design_.runs, [&](Expr run) {
      task_.fetchAhead(panel, run);
      for (int64_t word = 0; word < wordsInRun_; ++word) {
        for (int64_t vector = 0; vector < design_.tile.vectors; ++vector)
          store(indexer_, {spread_, cellOf(run * wordsInRun_ + word, vector)}, codesAt(panel, run, word, vector));
      }
    });
  }

  /// The integer sums of one run, row after row.
  Vals sumRun(const Tile& tile, Expr panel, Expr run) {
    const int64_t vectors = design_.tile.vectors;
    const int64_t areSmall = decoding_.codes.constant.dtype() == DType::U8 ? 0 : kSmallBytes;
    const Val words = context_.scratchAt(DType::U32, bytes_);
    Vals sums;
    for (int64_t row = 0; row < std::ssize(tile.positions); ++row) {
      const Val start = splat(fromScratch(starts_, (tile.start + row) * paddedRuns_ + run), lanes_);
      for (int64_t vector = 0; vector < vectors; ++vector)
        sums.push_back(decoding_.zeros ? start * zerosAt(panel, run, vector) : start);
    }
    for (int64_t word = 0; word < wordsInRun_; ++word) {
      const Vals codes = mapped(counting(vectors), [&](size_t k) {
        const auto vector = static_cast<int64_t>(k);
        return design_.decodesFirst ? fromScratch(spread_, cellOf(run * wordsInRun_ + word, vector))
                                    : codesAt(panel, run, word, vector);
      });
      for (int64_t row = 0; row < std::ssize(tile.positions); ++row) {
        const Val left =
            splat(fromScratch(words, ((tile.start + row) * design_.runs + run) * wordsInRun_ + word), lanes_);
        for (int64_t vector = 0; vector < vectors; ++vector) {
          Val& sum = sums[(row * vectors) + vector];
          sum = writer_.pure(Op::Dot, sum.type(), {sum, codes[vector], left}, areSmall);
        }
      }
    }
    return sums;
  }

  Val zerosAt(Expr panel, Expr run, int64_t vector) const {
    return convert(reinterpret(task_.entryOf(*decoding_.zeros, panel, run * design_.run, vector), DType::U8),
                   DType::I32);
  }

  void multiply(const Tile& tile, Expr panel) {
    const int64_t vectors = design_.tile.vectors;
    const Val zero = splat(writer_.constant({DType::F32, 0}), lanes_);
    const Vals totals =
        mapped(counting(tile.positions.size() * vectors), [&](size_t) { return writer_.variable(zero); });
    indexer_.loop(design_.runs, [&](Expr run) {
      if (!design_.decodesFirst) task_.fetchAhead(panel, run);
      const Vals sums = sumRun(tile, panel, run);
      for (int64_t row = 0; row < std::ssize(tile.positions); ++row) {
        const Val own = fromScratch(scales_, (tile.start + row) * paddedRuns_ + run);
        for (int64_t vector = 0; vector < vectors; ++vector) {
          const Val scales = task_.entryOf(*decoding_.scales, panel, run * design_.run, vector);
          const Val term =
              convert(sums[(row * vectors) + vector], DType::F32) * apply(ScalarOp::Cast, {scales}, DType::F32);
          const Val total = totals[(row * vectors) + vector];
          writer_.set(total, writer_.get(total) + (term * own));
        }
      }
    });
    forPanelVectors(indexer_, panel * vectors * lanes_, vectors, design_.product.columns.extent(),
                    [&](const PanelVectors& columns) {
                      for (int64_t row = 0; row < std::ssize(tile.positions); ++row) {
                        task_.finish(task_.rowAt(tile.positions[row]), columns,
                                     [&](int64_t vector) { return writer_.get(totals[(row * vectors) + vector]); });
                      }
                    });
  }

  Context& context_;
  Writer& writer_;
  Indexer& indexer_;
  const CodeProductDesign& design_;
  const Weights::Decoding& decoding_;
  CodeProductTask task_;
  int lanes_;
  int64_t wordsInRun_;
  int64_t paddedRuns_;

  // In scratch memory. For the block: where its bytes start, and each run's scale and first sum.
  Expr bytes_;
  Val scales_;
  Val starts_;
  // For the row being rounded, by run.
  Val inverses_;
  Val partials_;
  /// The panel's codes, a byte each.
  Val spread_;
};

}  // namespace

CodeProductTask::CodeProductTask(Context& context, const CodeProductDesign& design)
    : context_(context), design_(design), weights_(context, design.weights) {
  const Index task = context.tasks(design.tasks.counts, design.tasks.cycles);
  origin_ = design.product.batch.at(task[0]);
  matrix_ = design.product.matrixAt(context, task[0]);
  block_ = task[1];
  part_ = task[2];
}

void CodeProductTask::forNewRows(const std::function<void(Expr number, const Point& row)>& body) {
  Writer& writer = context_.writer();
  Indexer& indexer = context_.indexer();
  const Val isFirst = equal(writer.pure(Op::Task, {}, {}), writer.pure(Op::FirstTask, {}, {}));
  const Expr rows = design_.tiling.extent;
  const Expr first = block_ * design_.tiling.blockSize();
  writer.branch(isFirst | indexer.boolean(equal(part_, 0)), [&] {
    indexer.loop(min(design_.tiling.blockSize(), rows - first),
                 [&](Expr number) { body(number, rowAt(indexer.alias(first + number, rows))); });
  });
}

void CodeProductTask::forPanels(const std::function<void(Expr panel)>& body) {
  Indexer& indexer = context_.indexer();
  const Expr first = part_ * design_.panelsPerTask;
  indexer.loop(min(design_.panelsPerTask, design_.weights.panels - first),
               [&](Expr k) { body(indexer.bind(indexer.integer(first + k), design_.weights.panels)); });
}

Val CodeProductTask::leftAt(const Point& row, Expr step) const {
  const MatrixProduct& product = design_.product;
  const Point at = row + product.sum().at(step + context_.indexer().lane());
  return splat(Elements(context_, {}).at(product.node->inputs[0], product.lhsIndex(at)), context_.lanes());
}

Val CodeProductTask::entryOf(const Weights::Part& part, Expr panel, Expr step, int64_t vector) const {
  const Expr column = vector * context_.lanes() + context_.indexer().lane();
  return weights_.entryOf(part, {matrix_, panel, floorDiv(step, design_.weights.stepsPerRow), column});
}

void CodeProductTask::fetchAhead(Expr panel, Expr run) const {
  constexpr int64_t kBytesAhead = 4096;
  constexpr int64_t kWordsInLine = 16;
  const int64_t rows = design_.run / design_.weights.stepsPerRow;
  const Val codes = *weights_.addressOf({matrix_, panel, run * rows, 0});
  for (int64_t word = 0; word < rows * design_.weights.form.panelWidth; word += kWordsInLine)
    prefetch(context_.indexer(), {codes, word + (kBytesAhead / kBytesInWord)});
}

void CodeProductTask::finish(const Point& row, const PanelVectors& vectors,
                             const std::function<Val(int64_t vector)>& sums) const {
  std::vector<Sum> all;
  for (const auto& [vector, lanes] : vectors)
    all.push_back({row + design_.product.columns.at(lanes.position, lanes.active), sums(vector)});
  finishSums(context_, all);
}

void write(Context& context, const CodeProductDesign& design) {
  design.usesMatrixUnit ? writeForMatrixUnit(context, design) : CodeProduct(context, design).write();
}

}  // namespace ingot::kernel::cpu
