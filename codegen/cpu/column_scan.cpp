#include "codegen/cpu/column_scan.hpp"

#include "codegen/cpu/lookahead.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {

std::optional<ColumnScanDesign> decideColumnScan(Decider& decider) {
  constexpr int64_t kMostColumns = 4096;
  constexpr int64_t kFewestColumns = 128;
  const Shape& domain = decider.group().domain;
  const size_t axis = decider.anchor().as<op::Scan>()->axis;
  const std::vector<Dimension> inner = coalesce(domain, counting(axis + 1, domain.size()), addressingOf(decider));
  const auto source = sourceOf(decider, decider.anchor().inputs[0], anyIndex(domain));
  if (inner.empty() || (source && inner.back().strideIn(source->offset) != Expr(1))) return std::nullopt;
  const Dimension& columns = inner.back();
  const Dimension others(domain, otherAxes(domain.size(), concatenated({axis}, columns.axes())));
  // A task jumps from row to row, so it takes as much of each as leaves every thread a share.
  const Expr share = ceilDiv(columns.extent(), partsFor(others.extent(), 1));
  const Tiling tiling =
      Tiling::evenBlocks(columns.extent(), lanesOf(decider), min(max(share, kFewestColumns), kMostColumns));
  const Tasks tasks{{others.extent(), tiling.blocks()}, domain[axis] * tiling.tilesPerBlock * 4};
  decider.estimate(std::bind_front(&Tasks::totalCycles, tasks));
  const bool looksAhead = decider.chooseWhether("look ahead", !domain[axis].isConstant() || outgrowsCache(decider));
  return ColumnScanDesign{others, columns, tiling, tasks, looksAhead};
}

void write(Context& context, const ColumnScanDesign& design) {
  Indexer& indexer = context.indexer();
  const Anchor& anchor = context.group().anchors[0];
  const op::Scan& scan = *anchor.node->as<op::Scan>();
  const DType type = anchor.node->types[0].dtype;
  const Dimension along(context.group().domain, {scan.axis});
  const Index task = context.tasks(design.tasks.counts, design.tasks.cycles);
  const Val totals = context.scratch(type, design.tiling.blockSize());
  const auto forColumns = [&](const std::function<void(const Lanes&, const Access& total)>& body) {
    forVectors(indexer, design.tiling, task[1], [&](const std::vector<Lanes>& vectors) {
      body(vectors[0], {totals, vectors[0].first - task[1] * design.tiling.blockSize() + indexer.lane(), 1, true});
    });
  };
  forColumns([&](const Lanes&, const Access& total) {
    store(indexer, total, context.writer().constant(identityOf(scan.combine, type)));
  });
  indexer.loop(along.extent(), [&](Expr step) {
    forColumns([&](const Lanes& lanes, const Access& total) {
      const Point column = design.others.at(task[0]) + design.columns.at(lanes.position, lanes.active);
      if (design.looksAhead) {
        const Index next = (column + along.at(indexer.alias(step + 1, along.extent()))).position;
        for (const auto& [value, index] : activationsOf(context))
          prefetch(indexer, context.locate(value, substituteIndices(index, next), 1));
      }
      Elements elements(context, column + along.at(step));
      const Val after = apply(scan.combine, load(indexer, total), splat(elements.operandOf(anchor), context.lanes()));
      store(indexer, total, after);
      elements.define(anchor.node->result(), after);
      elements.storeAll();
    });
  });
}

}  // namespace ingot::kernel::cpu
