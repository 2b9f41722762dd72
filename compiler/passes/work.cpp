#include "compiler/passes/work.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

Expr flopsOf(const Node& node) {
  if (node.as<op::Contract>()) return product(domainOf(node)) * 2;
  if (node.as<op::Attention>()) {
    const Shape& queries = node.inputs[0].shape();
    const Shape& values = node.inputs[2].shape();
    const Expr scores = product(std::span(queries).first(queries.size() - 1)) * values[values.size() - 2];
    return scores * (queries.back() + values.back()) * 2;
  }
  if (node.as<op::Reduce>() || node.as<op::Scan>()) return product(node.inputs[0].shape());
  const auto* map = node.as<op::Map>();
  return map != nullptr && map->function != ScalarOp::Cast ? product(node.result().shape()) : 0;
}

class Tally {
 public:
  Tally(const Group& group, const FusedGraph& fused) : group_(group), fused_(fused) {}

  Work run() && {
    for (const Store& store : group_.stores) {
      const Expr count = product(store.source.shape());
      work_.bytes = work_.bytes + count * static_cast<int64_t>(byteSize(fused_.storedType(store.target)));
      visit(store.source, count, false);
    }
    for (const auto& [value, count, elementBytes] : reads_)
      work_.bytes = work_.bytes + min(count, product(value.shape())) * elementBytes;
    return work_;
  }

 private:
  struct Read {
    Value value;
    Expr count;
    int64_t elementBytes;
  };

  /// `count` of the value's elements are asked for, so a slice or a lookup reads no more than that.
  void visit(Value value, Expr count, bool isFactor) {
    if (value.as<op::Constant>() || fused_.isLoaded(value, group_)) return read(value, count, isFactor);
    if (value.as<op::View>()) return visit(value.input(0), count, isFactor);
    if (!counted_.insert(value.node).second) return;
    work_.flops = work_.flops + flopsOf(*value.node);
    const bool selects = value.as<op::Gather>() || value.as<op::Map>();
    for (const Value input : value.node->inputs)
      visit(input, selects ? count : product(input.shape()), value.as<op::Contract>() != nullptr);
  }

  void read(Value value, Expr count, bool isFactor) {
    if (const auto earlier = std::ranges::find(reads_, value, &Read::value); earlier != reads_.end()) {
      earlier->count = earlier->count + count;
      return;
    }
    const bool isNarrowed = isFactor && value.as<op::Constant>() && value.dtype() == DType::F32;
    const DType type = isNarrowed ? halfTypeOf(fused_.precision).value_or(DType::F32) : fused_.storedType(value);
    reads_.push_back({value, count, static_cast<int64_t>(byteSize(type))});
  }

  const Group& group_;
  const FusedGraph& fused_;
  Work work_;
  std::unordered_set<const Node*> counted_;
  std::vector<Read> reads_;
};

}  // namespace

Work workOf(const Group& group, const FusedGraph& fused) { return Tally(group, fused).run(); }

}  // namespace ingot
