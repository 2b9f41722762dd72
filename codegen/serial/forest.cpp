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
    constexpr int64_t kMostTotalsInRegisters = 16;
    if (sizeOf(op::Forest::kLeaves, 1).bounds().hi > kMostTotalsInRegisters) return writeRows(firstRow, rows);
    indexer_.when(equal(rows, 1), [&] { writeRow(rowAt(firstRow)); }, [&] { writeRows(firstRow, rows); });
  }

 private:
  Expr rowAt(Expr number) { return indexer_.alias(number, sizeOf(op::Forest::kKeys, 0)); }
  Val identity() { return writer_.constant(identityOf(forest_.combine, node_.types[0].dtype)); }

  void writeRows(Expr firstRow, Expr rows) {
    const auto forRows = [&](const std::function<void(Expr)>& body) {
      indexer_.loop(rows, [&](Expr k) { body(rowAt(firstRow + k)); });
    };
    forRows([&](Expr row) { forTotals(row, [&](Expr, const Access& total) { store(indexer_, total, identity()); }); });
    forBundles([&](const Vals& bundle) {
      forRows([&](Expr row) {
        const Vals leaves = descend(row, bundle);
        forTotals(row, [&](Expr column, const Access& total) {
          store(indexer_, total, withLeaves(load(indexer_, total), leaves, column));
        });
      });
    });
  }

  /// The threads that share one row have their totals in one cache line, so each writes its own only once.
  void writeRow(Expr row) {
    const Vals totals =
        mapped(counting(sizeOf(op::Forest::kLeaves, 1).value()), [&](size_t) { return writer_.variable(identity()); });
    forBundles([&](const Vals& bundle) {
      const Vals leaves = descend(row, bundle);
      for (size_t k = 0; k < totals.size(); ++k) writer_.set(totals[k], withLeaves(writer_.get(totals[k]), leaves, k));
    });
    for (size_t k = 0; k < totals.size(); ++k) store(indexer_, totalAt(row, k), writer_.get(totals[k]));
  }

  /// A bundle is its depth, and then its roots.
  void forBundles(const std::function<void(const Vals&)>& body) {
    indexer_.loop(sizeOf(op::Forest::kBundles, 1), [&](Expr bundle) {
      body(mapped(counting(sizeOf(op::Forest::kBundles, 2).value()),
                  [&](size_t k) { return at(op::Forest::kBundles, {group_, bundle, Expr(k)}); }));
    });
  }

  Expr sizeOf(size_t input, size_t axis) const { return node_.inputs[input].shape()[axis]; }
  Val at(size_t input, const Index& index) { return Elements(context_, {}).at(node_.inputs[input], index); }

  Expr position(Val number, size_t input, size_t axis) {
    return indexer_.bind(convert(number, DType::I64), sizeOf(input, axis));
  }
  Val fieldOf(Val node, int64_t field) {
    return at(op::Forest::kNodes, {position(node, op::Forest::kNodes, 0), field});
  }

  /// Gives the number of each tree's leaf.
  Vals descend(Expr row, const Vals& bundle) {
    const Vals nodes =
        mapped(std::span(bundle).subspan(1), [&](Val root) { return writer_.variable(convert(root, DType::U64)); });
    writer_.repeat(convert(bundle[0], DType::I64), [&](Val) {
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

  Access totalAt(Expr row, Expr column) { return context_.locate(node_.result(), {row, group_, column}, 1); }

  void forTotals(Expr row, const std::function<void(Expr column, const Access& total)>& body) {
    indexer_.loop(sizeOf(op::Forest::kLeaves, 1), [&](Expr column) { body(column, totalAt(row, column)); });
  }

  Val withLeaves(Val total, const Vals& leaves, Expr column) {
    for (const Val leaf : leaves)
      total = apply(forest_.combine, total, at(op::Forest::kLeaves, {position(leaf, op::Forest::kLeaves, 0), column}));
    return total;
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
