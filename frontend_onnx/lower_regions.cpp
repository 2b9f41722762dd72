// A region's nodes are lowered once in a block that is thrown away. That gives the types of its writes, the checks that
// its sizes must pass, and what it really depends on.
#include <unordered_set>

#include "compiler/graph/queries.hpp"
#include "frontend_onnx/regions.hpp"

namespace ingot::frontend {
namespace {

/// An input, or the result of a branch, loop or call, that `value` follows from by a way that avoids `known`.
std::optional<Value> dataBehind(Value value, std::unordered_set<Value> known) {
  for (Values pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!known.insert(next).second) continue;
    if (next.as<op::Parameter>() || next.node->hasEffects()) return next;
    pending.insert(pending.end(), next.node->inputs.begin(), next.node->inputs.end());
  }
  return std::nullopt;
}

/// The values from before the block that it uses.
Values capturesOf(const Block& block) {
  std::unordered_set<const Node*> own;
  Values used = block.results;
  const auto noteBlock = [&](const Block& each) {
    for (const Value parameter : each.parameters) own.insert(parameter.node);
    used = concatenated(std::move(used), each.results);
  };
  noteBlock(block);
  forEachNode(block, [&](const Node& node) {
    own.insert(&node);
    used = concatenated(std::move(used), node.inputs);
    for (const Block* nested : node.blocks()) noteBlock(*nested);
  });
  return filtered(used, [&](Value value) { return !own.contains(value.node); });
}

Names nodesIn(const GraphDef& body) {
  Names names;
  for (const NodeDef& node : body.nodes)
    names = concatenated(std::move(names), node.region != nullptr ? nodesIn(*node.subgraphs()[0]) : Names{node.name});
  return names;
}

class Region {
 public:
  Region(const Scope& scope, const NodeDef& node)
      : scope_(scope), builder_(scope.import().builder), node_(node), body_(*node.subgraphs()[0]) {
    reads_ = mapped(node.inputs, [&](const std::string& name) { return tensorIn(scope.find(name), name); });
  }

  Values lower() const {
    if (scope_.import().ignoresRegions) return lowerFrom(reads_);
    const Block trial = lowerOnTrial();
    requireNoOtherData(trial);
    SuppliedRegion::Site site{builder_,
                              reads_,
                              mapped(trial.results, std::mem_fn(&Value::type)),
                              nodesIn(body_),
                              scope_.import().dimensions,
                              [&] { return lowerFrom(reads_); },
                              [&] { return lowerPlainly(reads_); }};
    // Sizes that its own nodes learn from data are known only once they have run.
    const auto isLearned = [&](const TensorType& type) {
      return std::ranges::any_of(type.shape, std::bind_front(&Region::isLearnedWithin, this));
    };
    if (std::ranges::any_of(site.writes, isLearned)) {
      Values results = lowerFrom(reads_);
      site.writes = mapped(results, std::mem_fn(&Value::type));
      site.generate = site.generateAll = [&] { return results; };
      return node_.region->lower(site);
    }
    for (const Node* node : trial.nodes) {
      const auto* check = node->as<op::Check>();
      if (check == nullptr || isLearnedWithin(check->condition)) continue;
      builder_.setOrigin(node->origins);
      builder_.require(check->condition, check->message);
    }
    return node_.region->lower(site);
  }

 private:
  static Value tensorIn(const Datum& datum, const std::string& name) {
    if (const auto* tensor = std::get_if<Array>(&datum)) return *tensor;
    throw UserError(quote(name) + " is not a tensor");
  }

  Values lowerFrom(const Values& reads) const {
    Data arguments;
    for (const Value read : reads) arguments.emplace_back(Array(builder_, read));
    const Data results = scope_.lowerNested(body_, arguments).data;
    return mapped(counting(results.size()), [&](size_t k) { return tensorIn(results[k], node_.outputs[k]); });
  }

  /// Otherwise each of several entries for the same tensors would double the work.
  Values lowerPlainly(const Values& reads) const {
    scope_.import().ignoresRegions = true;
    const auto restore = [](Import* import) { import->ignoresRegions = false; };
    const std::unique_ptr<Import, decltype(restore)> restorer(&scope_.import());
    return lowerFrom(reads);
  }

  /// Data comes in as parameters, so that no lowering looks through a read to what it was made from.
  Block lowerOnTrial() const {
    const auto data =
        filtered(counting(reads_.size()), [&](size_t k) { return dataBehind(reads_[k], {}).has_value(); });
    return builder_.block(mapped(picked(reads_, data), std::mem_fn(&Value::type)),
                          [&](const Values& parameters) { return lowerPlainly(placed(reads_, data, parameters)); });
  }

  bool isLearnedWithin(const Expr& size) const {
    return std::ranges::any_of(size.variables(), [&](const Atom* symbol) { return symbol->number > symbolsBefore_; });
  }

  /// A kernel that is blind to an input would silently compute something else.
  void requireNoOtherData(const Block& trial) const {
    const Values viewed = mapped(reads_, viewedValue);
    for (const Value captured : capturesOf(trial)) {
      if (!dataBehind(captured, {viewed.begin(), viewed.end()})) continue;
      const Names names = filtered(body_.captures, [&](const std::string& name) {
        const Datum datum = scope_.find(name);
        const auto* tensor = std::get_if<Array>(&datum);
        return tensor != nullptr && dataBehind(*tensor, {viewed.begin(), viewed.end()});
      });
      throw UserError(
          text("what it writes also depends on ", names.empty() ? "other data" : join(mapped(names, quote))),
          "add to its \"reads\" every tensor that leads there and is no constant");
    }
  }

  const Scope& scope_;
  Builder& builder_;
  const NodeDef& node_;
  const GraphDef& body_;
  Values reads_;
  size_t symbolsBefore_ = builder_.symbolCount();
};

}  // namespace

Values lowerRegion(const Scope& scope, const NodeDef& node) {
  try {
    return Region(scope, node).lower();
  } catch (const UserError& error) {
    throw error.within(node.region->place);
  }
}

}  // namespace ingot::frontend
