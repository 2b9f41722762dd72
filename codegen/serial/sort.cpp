// Sorts each row with a heap of the positions kept so far, the worst on top. The heap lies in the result, so picking
// the first k of n takes no other memory, and most elements cost one comparison. Where rows are few and short enough,
// each element has a thread instead, which counts those that come before it.
#include <bit>

#include "codegen/dimensions.hpp"
#include "codegen/serial/generators.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

class RowSort {
 public:
  RowSort(Context& context, Point row)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        node_(context.anchor()),
        sort_(*node_.as<op::Sort>()),
        length_(node_.inputs[0].shape()[sort_.axis]),
        kept_(node_.types[0].shape[sort_.axis]),
        row_(std::move(row)) {}

  void writeHeap() {
    const Val top = writer_.integer(0);
    const Val size = convert(indexer_.integer(kept_), DType::I64);
    const Val last = size - 1;
    writer_.repeat(size, [&](Val k) { sink(last - k, last - k, size); });
    indexer_.loop(lessEqual(1, kept_) * (length_ - kept_), [&](Expr k) {
      const Val position = convert(indexer_.integer(kept_ + k), DType::I64);
      writer_.branch(precedes(position, entry(top)), [&] { sink(position, top, size); });
    });
    writer_.repeat(last, [&](Val k) {
      const Val displaced = entry(last - k);
      setEntry(last - k, entry(top));
      sink(displaced, top, last - k);
    });
  }

  void writeRank(Expr element) {
    constexpr int64_t kBlock = 256;
    const Val position = convert(indexer_.integer(element), DType::I64);
    const Val rank = writer_.variable(writer_.integer(0));
    const Val kept = convert(indexer_.integer(kept_), DType::I64);
    const Expr blocks = ceilDiv(length_, kBlock);
    // From both ends in turn, so that in a row that is sorted either way most soon find that they are not kept.
    indexer_.loop(blocks, [&](Expr turn) {
      const Expr block = select(equal(mod(turn, 2), 0), floorDiv(turn, 2), blocks - 1 - floorDiv(turn, 2));
      const Val first = convert(indexer_.integer(block * kBlock), DType::I64);
      const Val count = convert(indexer_.integer(min(length_ - block * kBlock, kBlock)), DType::I32);
      writer_.branch(writer_.get(rank) < kept, [&] {
        writer_.repeat(
            count,
            [&](Val k) {
              writer_.set(rank,
                          writer_.get(rank) + convert(precedes(first + convert(k, DType::I64), position), DType::I64));
            },
            8);
      });
    });
    const Val place = writer_.get(rank);
    writer_.branch(place < kept, [&] { setEntry(place, position); });
  }

 private:
  Index inRow(Val place, Expr extent) { return placed(row_.position, {sort_.axis}, {indexer_.bind(place, extent)}); }
  Access slot(Val place) { return context_.locate(node_.result(), inRow(place, kept_), 1); }
  Val entry(Val place) { return load(indexer_, slot(place)); }
  void setEntry(Val place, Val position) { store(indexer_, slot(place), position); }
  Val keyAt(Val position) { return Elements(context_, row_).at(node_.inputs[0], inRow(position, length_)); }

  static Val isLess(Val a, Val b) { return isFloat(a.type().element) ? equal(a, a) & !(b <= a) : a < b; }

  /// Whether the element at position `a` comes before that at `b` in the result.
  Val precedes(Val a, Val b) {
    const Val low = keyAt(sort_.descending ? b : a);
    const Val high = keyAt(sort_.descending ? a : b);
    const Val strictly = isLess(low, high);
    const Val reversed = isLess(high, low);
    return strictly | ((a < b) & !reversed);
  }

  /// Puts `position` into the heap of this size, at the empty place `start` or below it.
  void sink(Val position, Val start, Val size) {
    const Val hole = writer_.variable(start);
    const Val end = writer_.variable(size);
    writer_.repeat(writer_.integer(std::bit_width(static_cast<uint64_t>(kept_.bounds().hi) / 2)), [&](Val) {
      const Val parent = writer_.get(hole);
      const Val left = parent * 2 + 1;
      writer_.branch(left < writer_.get(end), [&] {
        const Val right = binary(ScalarOp::Min, left + 1, size - 1);
        const Val leftEntry = entry(left);
        const Val child = select(precedes(leftEntry, entry(right)), right, left);
        const Val worse = entry(child);
        const auto descend = [&] {
          setEntry(parent, worse);
          writer_.set(hole, child);
        };
        writer_.branch(precedes(position, worse), descend, [&] { writer_.set(end, writer_.integer(0)); });
      });
    });
    setEntry(writer_.get(hole), position);
  }

  Context& context_;
  Writer& writer_;
  Indexer& indexer_;
  const Node& node_;
  const op::Sort& sort_;
  Expr length_;
  Expr kept_;
  Point row_;
};

}  // namespace

Expr tasksPerSortedRow(const Node& sort) {
  constexpr int64_t kLongestRanked = 1 << 18;
  constexpr int64_t kMostComparisons = int64_t{1} << 35;
  constexpr int64_t kMostRanked = 1 << 20;
  const Shape& shape = sort.inputs[0].shape();
  const Expr length = shape[sort.as<op::Sort>()->axis];
  const Expr isQuick = lessEqual(min(product(shape), kMostRanked) * min(length, kLongestRanked), kMostComparisons);
  return select(product(Exprs{lessEqual(length, kLongestRanked), lessEqual(product(shape), kMostRanked), isQuick}),
                max(length, 1), 1);
}

void writeSort(Context& context, const Point& row, Expr task) {
  RowSort sort(context, row);
  context.indexer().when(
      equal(tasksPerSortedRow(context.anchor()), 1), [&] { sort.writeHeap(); }, [&] { sort.writeRank(task); });
}

}  // namespace ingot::kernel
