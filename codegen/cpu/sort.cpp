// Sorts each row by unsigned keys that have its order. To pick the first k, a task gathers candidates until it has
// twice that many, sorts them and keeps k. From then on whole vectors are passed over unless they beat the last one
// kept. Elements with the greatest key of all, such as NaN, are no candidates: they only fill what is left.
#include "codegen/cpu/sort.hpp"

#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr int kDigitBits = 8;
constexpr int64_t kDigits = 1 << kDigitBits;
/// Up to this many, comparing each with each beats clearing and summing the counts of digits.
constexpr int64_t kMostComparedInPairs = 40;
constexpr int64_t kVectorsInRun = 4;

class Sort {
 public:
  Sort(Context& context, Point row)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        node_(context.anchor()),
        sort_(*node_.as<op::Sort>()),
        row_(std::move(row)),
        length_(node_.inputs[0].shape()[sort_.axis]),
        kept_(node_.types[0].shape[sort_.axis]),
        keyType_(byteSize(node_.inputs[0].dtype()) == 8 ? DType::U64 : DType::U32),
        room_(min(length_, kept_ * 2) + context.lanes()),
        keys_(context.scratch(keyType_, room_ * 2)),
        positions_(context.scratch(DType::I64, room_ * 2)),
        counts_(context.scratch(DType::I64, kDigits)),
        incoming_(context.scratch(keyType_, context.lanes())),
        greatest_(writer_.constant({keyType_, UINT64_MAX >> (64 - bitWidth(keyType_))})),
        start_(writer_.variable(writer_.integer(0))),
        count_(writer_.variable(writer_.integer(0))),
        bound_(writer_.variable(greatest_)),
        lastKept_(writer_.variable(writer_.constant(sort_.descending ? Scalar::lowest(node_.inputs[0].dtype())
                                                                     : Scalar::highest(node_.inputs[0].dtype())))) {}

  void write() {
    forKeys(
        lessEqual(1, kept_), [&](Expr first) { return mayHoldCandidates(first); },
        [&](const Lanes& lanes) {
          const Val keys = keysAt(lanes);
          const Val isLast = indexer_.boolean(lessEqual(length_, lanes.first + context_.lanes()));
          writer_.branch(any(keys < writer_.get(bound_)) | isLast, [&] {
            // Of equal keys the earlier wins, so one that only equals the bound stays out.
            admit(keys, lanes.first, [&](Val key) { return key < writer_.get(bound_); });
            writer_.branch((number(kept_ * 2) <= writer_.get(count_)) | isLast, [&] { keepFirst(); });
          });
        });
    const auto isShort = [&] { return writer_.get(count_) < number(kept_); };
    writer_.branch(isShort(), [&] {
      forKeys(
          1, [&](Expr) { return isShort(); },
          [&](const Lanes& lanes) {
            writer_.branch(isShort(),
                           [&] { admit(keysAt(lanes), lanes.first, [&](Val key) { return equal(key, greatest_); }); });
          });
    });
    indexer_.loop(kept_, [&](Expr k) {
      store(indexer_, context_.locate(node_.result(), placed(row_.position, {sort_.axis}, {k}), 1),
            read(positions_, writer_.get(start_) + number(k)));
    });
  }

 private:
  Val number(Expr size) { return convert(indexer_.integer(size), DType::I64); }
  Access entry(Val table, Val place) { return {table, indexer_.bind(place, room_ * 2 + kDigits), 1, true}; }
  Val read(Val table, Val place) { return load(indexer_, entry(table, place)); }
  void put(Val table, Val place, Val value) { store(indexer_, entry(table, place), value); }

  /// Passes over each run of vectors, but the last, that does not matter.
  void forKeys(Expr isNeeded, const std::function<Val(Expr first)>& matters,
               const std::function<void(const Lanes&)>& body) {
    const int64_t lanes = context_.lanes();
    const int64_t runLength = kVectorsInRun * lanes;
    indexer_.loop(isNeeded * ceilDiv(length_, runLength), [&](Expr run) {
      const Expr first = run * runLength;
      const Val isWanted = writer_.variable(indexer_.boolean(1));
      indexer_.when(less(first + runLength, length_), [&] { writer_.set(isWanted, matters(first)); });
      writer_.branch(writer_.get(isWanted), [&] {
        indexer_.loop(min(ceilDiv(length_ - first, lanes), kVectorsInRun), [&](Expr vector) {
          body(lanesFrom(indexer_, first + vector * lanes, length_, mod(length_, lanes) != 0));
        });
      });
    });
  }

  /// The elements themselves tell that, at less cost than their keys.
  Val mayHoldCandidates(Expr first) {
    const Val last = writer_.get(lastKept_);
    std::optional<Val> found;
    for (int64_t vector = 0; vector < kVectorsInRun; ++vector) {
      const Lanes lanes = lanesFrom(indexer_, first + vector * context_.lanes(), length_, false);
      const Val x = elementAt(lanes.position, lanes.active);
      const Val reaches = sort_.descending ? !(x < last) : x <= last;
      found = found ? *found | reaches : reaches;
    }
    return any(splat(*found, context_.lanes()));
  }

  Val elementAt(Expr position, Expr mask = 1) {
    return Elements(context_, row_).at(node_.inputs[0], placed(row_.position, {sort_.axis}, {position}), mask);
  }

  Val keysAt(const Lanes& lanes) {
    const Val x = splat(elementAt(lanes.position, lanes.active), context_.lanes());
    const DType type = x.type().element;
    const int top = static_cast<int>(bitWidth(keyType_)) - 1;
    const Val sign = writer_.constant({keyType_, uint64_t{1} << top});
    Val keys;
    if (isFloat(type)) {
      // Both zeros get one key, and every NaN the greatest.
      const Val size = reinterpret(unary(ScalarOp::Abs, x), keyType_);
      keys = select(equal(x, x), select(x < 0, sign - size, sign + size), greatest_);
    } else {
      keys = isSigned(type) ? convert(x, keyType_) + sign : convert(x, keyType_);
    }
    return sort_.descending ? greatest_ - keys : keys;
  }

  void admit(Val keys, Expr first, const std::function<Val(Val key)>& isWanted) {
    store(indexer_, {incoming_, indexer_.lane()}, keys);
    indexer_.loop(min(length_ - first, context_.lanes()), [&](Expr lane) {
      const Val key = load(indexer_, {incoming_, lane, 1, true});
      const Val count = writer_.get(count_);
      put(keys_, writer_.get(start_) + count, key);
      put(positions_, writer_.get(start_) + count, number(first + lane));
      writer_.set(count_, count + convert(isWanted(key), DType::I64));
    });
  }

  void keepFirst() {
    const Val count = writer_.get(count_);
    writer_.branch(count < kMostComparedInPairs + 1, [&] { sortByRanks(count); }, [&] { sortByDigits(count); });
    writer_.branch(number(kept_) <= count, [&] {
      writer_.set(count_, number(kept_));
      writer_.set(bound_, read(keys_, writer_.get(start_) + number(kept_ - 1)));
      const Val position = read(positions_, writer_.get(start_) + number(kept_ - 1));
      writer_.set(lastKept_, elementAt(indexer_.bind(position, length_)));
    });
  }

  /// Moves each entry to its place in the other half of the tables, which then is the one in use.
  void move(Val count, const std::function<Val(Val k, Val key)>& placeOf) {
    const Val from = writer_.get(start_);
    const Val to = number(room_) - from;
    writer_.repeat(count, [&](Val k) {
      const Val key = read(keys_, from + k);
      const Val place = to + placeOf(k, key);
      put(keys_, place, key);
      put(positions_, place, read(positions_, from + k));
    });
    writer_.set(start_, to);
  }

  void sortByRanks(Val count) {
    move(count, [&](Val k, Val key) {
      const Val rank = writer_.variable(writer_.integer(0));
      writer_.repeat(count, [&](Val j) {
        const Val other = read(keys_, writer_.get(start_) + j);
        writer_.set(rank, writer_.get(rank) + convert((other < key) | (equal(other, key) & (j < k)), DType::I64));
      });
      return writer_.get(rank);
    });
  }

  /// From the lowest, passing over those in which all keys agree.
  void sortByDigits(Val count) {
    const Val varying = writer_.variable(writer_.constant({keyType_, 0}));
    const Val first = read(keys_, writer_.get(start_));
    writer_.repeat(count, [&](Val k) {
      writer_.set(varying, writer_.get(varying) | binary(ScalarOp::Xor, first, read(keys_, writer_.get(start_) + k)));
    });
    writer_.repeat(writer_.integer(static_cast<int64_t>(byteSize(keyType_))), [&](Val pass) {
      const auto digitOf = [&](Val key) {
        return convert(binary(ScalarOp::ShiftRight, key, convert(pass * kDigitBits, keyType_)) & key.like(kDigits - 1),
                       DType::I64);
      };
      const auto takePlace = [&](Val /*k*/, Val key) {
        const Val place = read(counts_, digitOf(key));
        put(counts_, digitOf(key), place + 1);
        return place;
      };
      writer_.branch(!equal(digitOf(writer_.get(varying)), 0), [&] {
        writer_.repeat(writer_.integer(kDigits), [&](Val digit) { put(counts_, digit, writer_.integer(0)); });
        writer_.repeat(count, [&](Val k) { takePlace(k, read(keys_, writer_.get(start_) + k)); });
        const Val before = writer_.variable(writer_.integer(0));
        writer_.repeat(writer_.integer(kDigits), [&](Val digit) {
          const Val own = read(counts_, digit);
          put(counts_, digit, writer_.get(before));
          writer_.set(before, writer_.get(before) + own);
        });
        move(count, takePlace);
      });
    });
  }

  Context& context_;
  Writer& writer_;
  Indexer& indexer_;
  const Node& node_;
  const op::Sort& sort_;
  Point row_;
  Expr length_;
  Expr kept_;
  DType keyType_;
  /// Of each half of the first two tables.
  Expr room_;
  // Tables in scratch memory.
  Val keys_;
  Val positions_;
  Val counts_;
  Val incoming_;
  Val greatest_;
  // Variables: where the half in use starts, how many candidates it has, and once k are known, the last one's key and
  // element.
  Val start_;
  Val count_;
  Val bound_;
  Val lastKept_;
};

}  // namespace

SortDesign decideSort(Decider& decider) {
  constexpr int64_t kCyclesPerCandidate = 48;
  const Node& node = decider.anchor();
  const size_t axis = node.as<op::Sort>()->axis;
  const Shape& domain = decider.group().domain;
  const Dimension rows(domain, otherAxes(domain.size(), {axis}));
  const Tasks tasks{{rows.extent()}, node.inputs[0].shape()[axis] + domain[axis] * kCyclesPerCandidate};
  decider.estimate(std::bind_front(&Tasks::totalCycles, tasks));
  return {rows, tasks};
}

void write(Context& context, const SortDesign& design) {
  Sort(context, design.rows.at(context.tasks(design.tasks.counts, design.tasks.cycles)[0])).write();
}

}  // namespace ingot::kernel::cpu
