// The three operators that hold decision trees.
#include <cmath>
#include <set>

#include "frontend_onnx/operators/ml/forest.hpp"
#include "frontend_onnx/operators/ml/scores.hpp"
#include "frontend_onnx/operators/precise_type.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

using Test = Trees::Test;
using Numbers = std::vector<double>;

constexpr int64_t kMostTargets = 1 << 16;

Numbers numbersIn(const Tensor& tensor) {
  return mapped(counting(tensor.count()), [&](size_t k) { return tensor.get(k).real(); });
}

/// Listed as floats, or in a tensor of either width.
Numbers numbersIn(const Call& call, const std::string& name) {
  if (call.has(name + "_as_tensor")) return numbersIn(call.get<StoredTensor>(name + "_as_tensor")());
  const Reals reals = call.reals(name);
  return {reals.begin(), reals.end()};
}

/// Reads the attributes that have an entry for each of so many nodes or leaves.
struct Lists {
  Integers operator()(const std::string& name, int64_t end = INT64_MAX) const {
    const Integers& list = call.integers(name);
    expectLength(list.size(), count, "entries in " + name);
    if (std::ranges::all_of(list, [&](int64_t n) { return n >= 0 && n < end; })) return list;
    throw UserError(text("an entry of its ", name, " is out of range"));
  }

  Integers missingValues() const {
    constexpr const char* kName = "nodes_missing_value_tracks_true";
    return call.integers(kName, {}).empty() ? Integers(count) : (*this)(kName, 2);
  }

  const Call& call;
  size_t count;
};

/// As the classifier and the regressor have them, whose leaves' attributes start with `prefix`.
Trees treesById(const Call& call, const std::string& prefix, int64_t targets) {
  const Names modes = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "", "LEAF"};
  if (targets > kMostTargets) throw UserError(text("it has over ", kMostTargets, " targets"));
  call.disregard({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const auto& tests = call.get<Names>("nodes_modes");
  const Lists ofNodes{call, tests.size()};
  const Integers treeIds = ofNodes("nodes_treeids");
  const Integers nodeIds = ofNodes("nodes_nodeids");
  std::map<std::pair<int64_t, int64_t>, size_t> positions;
  std::set<int64_t> seen;
  Trees trees{.targets = targets};
  for (size_t k = 0; k < tests.size(); ++k) {
    if (!positions.emplace(std::pair(treeIds[k], nodeIds[k]), k).second)
      throw UserError(text("tree ", treeIds[k], " has two nodes ", nodeIds[k]));
    if (seen.insert(treeIds[k]).second) trees.roots.push_back(k);
  }
  const auto find = [&](int64_t tree, int64_t node) {
    const auto found = positions.find({tree, node});
    if (found == positions.end()) throw UserError(text("tree ", tree, " has no node ", node));
    return found->second;
  };
  // A leaf's entries in these may be anything.
  const Numbers values = numbersIn(call, "nodes_values");
  const auto [features, ifTrue, ifFalse] = std::tie(
      call.integers("nodes_featureids"), call.integers("nodes_truenodeids"), call.integers("nodes_falsenodeids"));
  for (const size_t length : {values.size(), features.size(), ifTrue.size(), ifFalse.size()})
    expectLength(length, tests.size(), "entries in each list of nodes");
  const Integers missing = ofNodes.missingValues();
  for (size_t k = 0; k < tests.size(); ++k) {
    const auto test = static_cast<Test>(positionOf(modes, tests[k]));
    if (test > Test::Leaf || test == Test::Member) throw UserError("a node has the unknown mode " + quote(tests[k]));
    if (test != Test::Leaf && !Interval{0, kMaxDimension}.contains(features[k]))
      throw UserError("a feature is out of range");
    trees.nodes.push_back(test == Test::Leaf ? Trees::Node()
                                             : Trees::Node{test,
                                                           features[k],
                                                           {values[k]},
                                                           missing[k] != 0,
                                                           find(treeIds[k], ifTrue[k]),
                                                           find(treeIds[k], ifFalse[k])});
  }
  const Numbers weights = numbersIn(call, prefix + "_weights");
  const Lists ofLeaves{call, weights.size()};
  const auto [owners, leaves, ids] =
      std::tuple(ofLeaves(prefix + "_treeids"), ofLeaves(prefix + "_nodeids"), ofLeaves(prefix + "_ids", targets));
  for (size_t k = 0; k < weights.size(); ++k) {
    // Old exporters gave weights to other nodes too, which mean nothing.
    Trees::Node& node = trees.nodes[find(owners[k], leaves[k])];
    if (node.test == Test::Leaf) node.weights.emplace_back(ids[k], weights[k]);
  }
  return trees;
}

/// As TreeEnsemble has them. The leaves follow the other nodes.
Trees treesByPosition(const Call& call) {
  call.disregard({"nodes_hitrates"});
  const auto tensor = [&](const char* name) { return numbersIn(call.get<StoredTensor>(name)()); };
  const Numbers tests = tensor("nodes_modes");
  const Numbers splits = tensor("nodes_splits");
  const Numbers weights = tensor("leaf_weights");
  const Numbers members = call.has("membership_values") ? tensor("membership_values") : Numbers();
  expectLength(splits.size(), tests.size(), "splits");
  const Lists ofNodes{call, tests.size()};
  const auto childrenOn = [&](const std::string& side) {
    const Integers areLeaves = ofNodes("nodes_" + side + "leafs", 2);
    const Integers ids = ofNodes("nodes_" + side + "nodeids");
    return mapped(counting(ids.size()), [&](size_t k) -> size_t {
      if (ids[k] >= std::ssize(areLeaves[k] != 0 ? weights : tests)) throw UserError("a node's child is out of range");
      return ids[k] + (areLeaves[k] * tests.size());
    });
  };
  const auto [features, missing, ifTrue, ifFalse] = std::tuple(
      ofNodes("nodes_featureids", kMaxDimension), ofNodes.missingValues(), childrenOn("true"), childrenOn("false"));
  const Integers roots = Lists{call, call.integers("tree_roots").size()}("tree_roots", std::ssize(tests));
  Trees trees{.roots = {roots.begin(), roots.end()}, .targets = call.count("n_targets")};
  if (trees.targets > kMostTargets) throw UserError(text("it has over ", kMostTargets, " targets"));
  auto next = members.begin();
  for (size_t k = 0; k < tests.size(); ++k) {
    if (!(tests[k] >= 0 && tests[k] < static_cast<int>(Test::Leaf)))
      throw UserError(text("a node has the unknown mode ", tests[k]));
    Trees::Node& node = trees.nodes.emplace_back(static_cast<Test>(tests[k]), features[k], Numbers{splits[k]},
                                                 missing[k] != 0, ifTrue[k], ifFalse[k]);
    if (node.test != Test::Member) continue;
    // A NaN ends each set.
    const auto end = std::find_if(next, members.end(), [](double value) { return std::isnan(value); });
    if (next == members.end()) throw UserError("it has too few sets in membership_values");
    node.values = {next, end};
    next = end == members.end() ? end : end + 1;
  }
  const Integers targets = Lists{call, weights.size()}("leaf_targetids", trees.targets);
  for (size_t k = 0; k < weights.size(); ++k) trees.nodes.push_back({.weights = {{targets[k], weights[k]}}});
  return trees;
}

/// Numbered as TreeEnsemble has them.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

Array aggregated(const Trees& trees, const Array& x, Aggregate how, DType type) {
  const ScalarOp combine = how == Aggregate::Min   ? ScalarOp::Min
                           : how == Aggregate::Max ? ScalarOp::Max
                                                   : ScalarOp::Add;
  const Array totals = walkTrees(trees, x, combine, type).cast(x.dtype());
  if (how == Aggregate::Average) return totals / Expr(std::ssize(trees.roots));
  return how == Aggregate::Sum ? totals : where(equals(totals, identityOf(combine, x.dtype())), 0, totals);
}

Array withBase(const Call& call, const Array& scores, const Numbers& base) {
  return base.empty()
             ? scores
             : scores + call.listOf(base).requireShape({scores.size(1)}, "its base values").cast(scores.dtype());
}

Data regressor(const Call& call) {
  const std::string_view name = call.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const auto how = static_cast<Aggregate>(positionOf<std::string_view>({"AVERAGE", "SUM", "MIN", "MAX"}, name));
  const Array x = featuresOf(call);
  const Array totals = aggregated(treesById(call, "target", call.count("n_targets")), x, how, x.dtype());
  return transformed(withBase(call, totals, numbersIn(call, "base_values")), transformOf(call)).cast(DType::F32);
}

Data classifier(const Call& call) {
  const Classes classes(call, "classlabels_int64s");
  const Transform transform = transformOf(call);
  const Array x = featuresOf(call);
  Trees trees = treesById(call, "class", classes.count());
  Numbers base = numbersIn(call, "base_values");
  const Integers& ids = call.integers("class_ids");
  const bool areVotes =
      std::ranges::all_of(numbersIn(call, "class_weights"), [](double weight) { return weight >= 0; });
  // Votes tie often, and exact sums let the first class win, whatever their order.
  const DType type = areVotes ? preciseType(call, x.dtype()) : x.dtype();
  if (classes.count() != 2 || std::set(ids.begin(), ids.end()).size() != 1) {
    const Array scores = withBase(call, aggregated(trees, x, Aggregate::Sum, type), base);
    return {classes.best(scores), transformed(scores, transform).cast(DType::F32)};
  }
  // Two classes may have one score, which is the second's: its probability, or else its odds.
  trees.targets = 1;
  for (Trees::Node& node : trees.nodes) {
    for (auto& [target, weight] : node.weights) target = 0;
  }
  base.resize(std::min<size_t>(base.size(), 1));
  const Array score = withBase(call, aggregated(trees, x, Aggregate::Sum, type), base);
  const bool isProbability = areVotes && transform == Transform::None;
  const Array both = transformed(concat({isProbability ? 1 - score : -score, score}, 1), transform);
  return {classes.at((score > (isProbability ? 0.5 : 0)).cast(DType::I64).without({1})), both.cast(DType::F32)};
}

Data ensemble(const Call& call) {
  const auto numbered = [&](const char* name, int64_t fallback, int64_t last) {
    const int64_t number = call.integer(name, fallback);
    if (number < 0 || number > last) throw UserError(text("its ", name, " must be from 0 to ", last));
    return number;
  };
  const Array x = featuresOf(call);
  const Array totals =
      aggregated(treesByPosition(call), x, static_cast<Aggregate>(numbered("aggregate_function", 1, 3)), x.dtype());
  return transformed(totals, static_cast<Transform>(numbered("post_transform", 0, 4))).cast(call[0].dtype());
}

}  // namespace

void addTreeEnsembles(OperatorTable& table) {
  table.add({
      {"ai.onnx.ml.TreeEnsemble", ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", classifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", regressor},
  });
}

}  // namespace ingot::frontend
