// A step down a tree waits for two loads, so a bundle of trees goes down together, without a branch. A task takes each
// bundle through a block of rows while its nodes are in the cache, and keeps the totals in the result.
#include "codegen/ir/math.hpp"
#include "codegen/serial/generators.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

class ForestWalk {
 public:
  ForestWalk(Context& context, Expr group)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        node_(context.anchor()),
        forest_(*node_.as<op::Forest>()),
        group_(std::move(group)) {}

  void write(Expr firstRow, Expr rows) {
    const auto forRows = [&](const std::function<void(Expr)>& body) {
      indexer_.loop(rows, [&](Expr k) { body(indexer_.alias(firstRow + k, sizeOf(op::Forest::kKeys, 0))); });
    };
    const Val identity = writer_.constant(identityOf(forest_.combine, node_.types[0].dtype));
    forRows([&](Expr row) { forTotals(row, [&](Expr, const Access& total) { store(indexer_, total, identity); }); });
    indexer_.loop(sizeOf(op::Forest::kBundles, 1), [&](Expr bundle) {
      const Vals entries = mapped(counting(sizeOf(op::Forest::kBundles, 2).value()),
                                  [&](size_t k) { return at(op::Forest::kBundles, {group_, bundle, Expr(k)}); });
      forRows([&](Expr row) { addLeaves(row, descend(row, entries[0], std::span(entries).subspan(1))); });
    });
  }

 private:
  Expr sizeOf(size_t input, size_t axis) const { return node_.inputs[input].shape()[axis]; }
  Val at(size_t input, const Index& index) { return Elements(context_, {}).at(node_.inputs[input], index); }

  Expr position(Val number, size_t input, size_t axis) {
    return indexer_.bind(convert(number, DType::I64), sizeOf(input, axis));
  }
  Val fieldOf(Val node, int64_t field) {
    return at(op::Forest::kNodes, {position(node, op::Forest::kNodes, 0), field});
  }

  /// Gives the number of each tree's leaf.
  Vals descend(Expr row, Val depth, std::span<const Val> roots) {
    const Vals nodes = mapped(roots, [&](Val root) { return writer_.variable(convert(root, DType::U64)); });
    writer_.repeat(convert(depth, DType::I64), [&](Val) {
      for (const Val variable : nodes) {
        const Val node = writer_.get(variable);
        const Val link = convert(fieldOf(node, 1), DType::U64);
        const Val column = link & link.like((1 << forest_.columnBits) - 1);
        const Val key = at(op::Forest::kKeys, {row, position(column, op::Forest::kKeys, 1)});
        writer_.set(variable, (link >> forest_.columnBits) + convert(fieldOf(node, 0) < key, DType::U64));
      }
    });
    return mapped(nodes, [&](Val variable) { return fieldOf(writer_.get(variable), 0); });
  }

  void forTotals(Expr row, const std::function<void(Expr column, const Access& total)>& body) {
    indexer_.loop(sizeOf(op::Forest::kLeaves, 1),
                  [&](Expr column) { body(column, context_.locate(node_.result(), {row, group_, column}, 1)); });
  }

  void addLeaves(Expr row, const Vals& leaves) {
    forTotals(row, [&](Expr column, const Access& total) {
      Val sum = load(indexer_, total);
      for (const Val leaf : leaves)
        sum = apply(forest_.combine, sum, at(op::Forest::kLeaves, {position(leaf, op::Forest::kLeaves, 0), column}));
      store(indexer_, total, sum);
    });
  }

  Context& context_;
  Writer& writer_;
  Indexer& indexer_;
  const Node& node_;
  const op::Forest& forest_;
  Expr group_;
};

}  // namespace

void writeForest(Context& context, Expr group, Expr firstRow, Expr rows) {
  ForestWalk(context, std::move(group)).write(std::move(firstRow), std::move(rows));
}

}  // namespace ingot::kernel
