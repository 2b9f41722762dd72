// Every test becomes one comparison of integers. Features become keys in the order of their values, with NaN as the
// least in one column and as the greatest in another, so a node routes missing values by the column that it reads. A
// test for equality or membership is a small search tree.
#include "frontend_onnx/operators/ml/forest.hpp"

#include <bit>
#include <cmath>
#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/operators/ml/scores.hpp"

namespace ingot::frontend {
namespace {

using Test = Trees::Test;

/// As many as a processor has registers for.
constexpr int64_t kBundle = 8;
/// Groups are what threads share when there are few rows.
constexpr int64_t kBundlesOfGroup = 8;
constexpr int64_t kDeepest = 2048;

/// A node's test, on keys. The outcome changes after each cut.
struct Cuts {
  Integers keys;
  bool first = false;
  bool isNanGreatest = false;
  size_t ifFalse = 0;
};

class Tables {
 public:
  Tables(const Trees& trees, DType features, ScalarOp combine)
      : trees_(trees), features_(features), combine_(combine), made_(trees.nodes.size()), isOpen_(trees.nodes.size()) {
    width_ = findTargets() ? 1 : trees.targets;
    checkedByteSize(DType::F64, {std::ssize(trees.nodes), width_});
    records_.push_back(lastRecord({}));
  }

  Array apply(const Array& x, DType total) {
    const Integers bundles = bundlesOf(width_ == 1 ? trees_.targets : 1);
    const int bits = std::bit_width(columns_.size() - 1);
    const bool isWide = features_ == DType::F64 || (std::ssize(records_) << bits) > INT32_MAX;
    const DType type = isWide ? DType::U64 : DType::U32;
    Integers nodes;
    for (const Record& record : records_)
      nodes.insert(nodes.end(), {record.threshold, (record.child << bits) | record.column});
    const Expr groups = std::ssize(bundles) / (bundlesOfGroup_ * (1 + kBundle));
    const Values inputs = {keysOf(x).cast(type), constant(x, nodes, type, {std::ssize(records_), 2}),
                           constant(x, bundles, type, {groups, bundlesOfGroup_, 1 + kBundle}),
                           constant(x, leaves_, total, {std::ssize(leaves_) / width_, width_})};
    const Array totals =
        x.with(x.builder().add(op::Forest{combine_, bits}, inputs, {total, {x.size(0), groups, width_}}));
    return totals.splitAxis(1, trees_.targets / width_).reduce(combine_, {2}).reshape({x.size(0), trees_.targets});
  }

 private:
  struct Record {
    int64_t threshold = 0;
    int64_t child = 0;
    /// The first has only the least key, so that a last record leads to `child` whatever its threshold.
    int64_t column = 0;
    /// Of what lies below it.
    int64_t depth = 0;
  };

  /// Tables are too large for the evaluator to convert.
  template <typename Number>
  static Array constant(const Array& like, const std::vector<Number>& numbers, DType type, const Shape& shape) {
    using Narrow = std::conditional_t<std::is_integral_v<Number>, int32_t, float>;
    const Tensor list =
        byteSize(type) == 8 ? tensorOf(numbers) : tensorOf(std::vector<Narrow>(numbers.begin(), numbers.end()));
    return like.with(
        like.builder().constant({type, staticSizes(shape), {std::make_shared<Tensor>(list), list.data()}}));
  }

  /// Returns whether each tree has only one, as in boosting.
  bool findTargets() {
    std::vector<size_t> owners(trees_.nodes.size(), SIZE_MAX);
    for (size_t tree = 0; tree < trees_.roots.size(); ++tree) {
      std::set<int64_t> targets;
      for (std::vector<size_t> pending = {trees_.roots[tree]}; !pending.empty();) {
        const size_t number = pending.back();
        pending.pop_back();
        if (std::exchange(owners[number], tree) == tree) continue;
        const Trees::Node& node = trees_.nodes[number];
        if (node.test != Test::Leaf) pending.insert(pending.end(), {node.ifTrue, node.ifFalse});
        for (const auto& [target, weight] : node.weights) targets.insert(target);
      }
      if (targets.size() > 1) return false;
      targetOfTree_.push_back(targets.empty() ? 0 : *targets.begin());
    }
    return true;
  }

  /// Comparing those leaves a carry, which a processor adds for nothing. It is the same bits as `keysOf` gives.
  int64_t unsignedKey(int64_t key) const { return features_ == DType::F64 ? key ^ INT64_MIN : key - INT32_MIN; }

  /// The greatest key of a feature that is at most `value`, or else below it.
  int64_t cutAt(double value, bool includes) const {
    const Scalar nearest = Scalar::ofReal(features_, value);
    return orderedKey(nearest) - (nearest.real() < value || (includes && nearest.real() == value) ? 0 : 1);
  }

  Cuts cutsOf(const Trees::Node& node) const {
    const bool isOrder = node.test < Test::Equal;
    Cuts cuts{.first = node.test == Test::LessEqual || node.test == Test::Less || node.test == Test::NotEqual,
              .ifFalse = node.ifFalse};
    std::vector<double> values = node.values;
    bool passesNan = node.passesNan || node.test == Test::NotEqual;
    // A category's set is exported as a chain of tests for equality.
    for (int64_t length = 0; node.test == Test::Equal && length < std::ssize(trees_.nodes); ++length) {
      const Trees::Node& next = trees_.nodes[cuts.ifFalse];
      if (next.test != Test::Equal || next.feature != node.feature || next.ifTrue != node.ifTrue) break;
      values.push_back(next.values[0]);
      passesNan |= next.passesNan;
      cuts.ifFalse = next.ifFalse;
    }
    std::erase_if(values, [](double value) { return std::isnan(value); });
    if (isOrder && values.empty()) cuts.first = false;
    std::set<int64_t> keys;
    // Two cuts at one key cancel.
    const auto toggle = [&](int64_t key) {
      if (keys.erase(key) == 0) keys.insert(key);
    };
    for (const double value : std::set(values.begin(), values.end())) {
      if (!isOrder) toggle(cutAt(value, false));
      toggle(cutAt(value, node.test != Test::Less && node.test != Test::GreaterEqual));
    }
    cuts.keys = {keys.begin(), keys.end()};
    cuts.isNanGreatest = passesNan != cuts.first;
    if (cuts.isNanGreatest && keys.size() % 2 == 0) cuts.keys.push_back(cutAt(HUGE_VAL, true));
    return cuts;
  }

  Record lastRecord(const std::vector<std::pair<int64_t, double>>& weights) {
    const int64_t leaf = std::ssize(leaves_) / width_;
    leaves_.resize(leaves_.size() + width_, identityOf(combine_, DType::F64).real());
    for (const auto& [target, weight] : weights) {
      double& entry = leaves_[(leaf * width_) + (target % width_)];
      entry = combine_ == ScalarOp::Add   ? entry + weight
              : combine_ == ScalarOp::Min ? std::min(entry, weight)
                                          : std::max(entry, weight);
    }
    return {.threshold = leaf};
  }

  void place(int64_t position, Record record) {
    if (record.depth == 0) record.child = position;
    records_[position] = record;
  }

  /// For the keys between cuts [first, end) and beside them.
  Record search(const Trees::Node& node, const Cuts& cuts, size_t first, size_t end, int64_t above) {
    if (first == end) return recordOf(cuts.first == (first % 2 == 0) ? node.ifTrue : cuts.ifFalse, above + 1);
    const size_t middle = (first + end) / 2;
    const int64_t child = std::ssize(records_);
    records_.resize(child + 2);
    place(child, search(node, cuts, first, middle, above));
    place(child + 1, search(node, cuts, middle + 1, end, above));
    const auto column = columns_.emplace(std::pair(node.feature, cuts.isNanGreatest), std::ssize(columns_)).first;
    return {unsignedKey(cuts.keys[middle]), child, column->second,
            1 + std::max(records_[child].depth, records_[child + 1].depth)};
  }

  /// Nodes that several others lead to are laid out once.
  Record recordOf(size_t number, int64_t above) {
    if (const std::optional<Record>& made = made_[number]) return *made;
    if (isOpen_[number]) throw UserError("a tree leads back to one of its own nodes");
    if (above > kDeepest) throw UserError(text("a tree is over ", kDeepest, " deep"));
    isOpen_[number] = true;
    const Trees::Node& node = trees_.nodes[number];
    if (node.test == Test::Leaf) return made_[number].emplace(lastRecord(node.weights));
    const Cuts cuts = cutsOf(node);
    return made_[number].emplace(search(node, cuts, 0, cuts.keys.size(), above));
  }

  /// The trees of each of `kinds` get as many groups. A bundle goes as deep as its deepest, so those alike go together.
  Integers bundlesOf(int64_t kinds) {
    std::vector<Integers> roots(kinds);
    for (size_t tree = 0; tree < trees_.roots.size(); ++tree) {
      const int64_t root = roots[width_ == 1 ? targetOfTree_[tree] : 0].emplace_back(std::ssize(records_));
      records_.emplace_back();
      place(root, recordOf(trees_.roots[tree], 0));
    }
    const int64_t most =
        std::max<int64_t>(divideUp(std::ssize(*std::ranges::max_element(roots, {}, &Integers::size)), kBundle), 1);
    const int64_t groups = divideUp(most, kBundlesOfGroup);
    bundlesOfGroup_ = divideUp(most, groups);
    Integers bundles;
    for (Integers& own : roots) {
      own.resize(groups * bundlesOfGroup_ * kBundle);
      std::ranges::stable_sort(own, std::greater(), [&](int64_t root) { return records_[root].depth; });
      for (int64_t k = 0; k < groups * bundlesOfGroup_; ++k) {
        const auto first = own.begin() + (((k % bundlesOfGroup_ * groups) + (k / bundlesOfGroup_)) * kBundle);
        bundles.push_back(records_[*first].depth);
        bundles.insert(bundles.end(), first, first + kBundle);
      }
    }
    return bundles;
  }

  Array keysOf(const Array& x) const {
    const DType type = features_ == DType::F64 ? DType::U64 : DType::U32;
    Integers features(columns_.size());
    Integers missing(columns_.size());
    for (const auto& [use, column] : columns_) {
      features[column] = std::max<int64_t>(use.first, 0);
      missing[column] = use.second ? -1 : 0;
    }
    const int64_t last = std::ranges::max(features);
    x.builder().require(less(last, x.size(1)),
                        text("its trees read feature ", last, ", and its input has ", x.size(1)));
    const Shape row = {std::ssize(features)};
    const Array used = x.take(1, constant(x, features, DType::I64, row));
    return where(isNan(used) | equals(used.positions(1), 0), constant(x, missing, type, row),
                 orderedKeys(used).reinterpret(type) ^ Scalar::ofInteger(type, unsignedKey(0)));
  }

  const Trees& trees_;
  DType features_;
  ScalarOp combine_;
  Integers targetOfTree_;
  int64_t width_ = 1;
  int64_t bundlesOfGroup_ = 1;
  // By node.
  std::vector<std::optional<Record>> made_;
  std::vector<bool> isOpen_;
  /// The first is a tree that adds nothing, for filling bundles.
  std::vector<Record> records_;
  std::vector<double> leaves_;
  /// By feature, and whether NaN is the greatest.
  std::map<std::pair<int64_t, bool>, int64_t> columns_ = {{{-1, false}, 0}};
};

}  // namespace

Array walkTrees(const Trees& trees, const Array& x, ScalarOp combine, DType total) {
  return Tables(trees, x.dtype(), combine).apply(x, total);
}

}  // namespace ingot::frontend
