#include "codegen/gpu/statistics.hpp"

#include "codegen/ir/math.hpp"

namespace ingot::kernel::gpu {

void defineStatistics(GpuContext& context, Elements& elements, Team team, int64_t unrolled) {
  Writer& writer = context.writer();
  Indexer& indexer = context.indexer();
  for (const Value statistic : context.group().statistics) {
    const ScalarOp function = statistic.as<op::Reduce>()->combine;
    const auto combine = [&](Val a, Val b) { return apply(function, a, b); };
    const Value row = statistic.input(0);
    const Expr length = product(row.shape());
    const Val identity = writer.constant(identityOf(function, DType::F32));
    const Val partial = writer.variable(splat(identity, context.lanes()));
    indexer.loop(ceilDiv(length, unrolled * team.size * context.lanes()), [&](Expr turn) {
      for (int64_t step = 0; step < unrolled; ++step) {
        const Expr vector = (turn * unrolled + step) * team.size + mod(context.thread(), team.size);
        const Run run = context.runFrom(vector * context.lanes(), length);
        const Val element = elements.at(row, unflatten(run.position, row.shape()), run.active);
        writer.set(partial,
                   combine(writer.get(partial),
                           run.active == 1 ? element : select(indexer.boolean(run.active), element, identity)));
      }
    });
    elements.define(statistic, context.combineAcross(team, reduceLanes(writer.get(partial), combine), combine));
  }
}

}  // namespace ingot::kernel::gpu
