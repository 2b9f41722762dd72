// A team goes along its row a block at a time. Each member scans a short run in registers, and learns from the others
// what came before it.
#include "codegen/gpu/scan.hpp"

#include "codegen/gpu/costs.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kRun = 8;

struct Prefix {
  Val before;
  Val total;
};

/// Of the values of a team's members, in their order.
Prefix prefixAcross(GpuContext& context, Team team, Val value, ScalarOp combine) {
  constexpr int64_t kWidestRound = 16;
  Indexer& indexer = context.indexer();
  const Val identity = context.writer().constant(identityOf(combine, value.type().element));
  Prefix prefix{identity, value};
  for (int64_t width = 0; (width = std::min(team.size, kWidestRound)) > 1;
       team = {team.size / width, team.stride * width}) {
    const Val board = context.scratch(value.type().element, context.threads());
    context.barrier();
    storeRun(indexer, {board, context.thread()}, prefix.total);
    context.barrier();
    const Expr place = mod(floorDiv(context.thread(), team.stride), width);
    Prefix round{identity, identity};
    for (int64_t k = 0; k < width; ++k) {
      const Val posted = loadRun(indexer, {board, context.thread() + (k - place) * team.stride, 1, true}, 1);
      round.total = apply(combine, round.total, posted);
      round.before = select(indexer.boolean(less(k, place)), round.total, round.before);
    }
    prefix = {apply(combine, round.before, prefix.before), round.total};
  }
  return prefix;
}

}  // namespace

std::optional<ScanDesign> decideScan(Decider& decider) {
  const Shape& domain = decider.group().domain;
  const size_t axis = decider.anchor().as<op::Scan>()->axis;
  if (domain[axis].bounds().hi <= 4 * kRun) return std::nullopt;
  const int64_t threads = mostThreads(decider.target());
  // Rows that lie side by side in memory fill a sector between them.
  const bool areColumns = product(picked(domain, counting(axis + 1, domain.size()))) != 1;
  const int64_t most = areColumns ? threads / 8 : threads;
  const int64_t longest = std::min(domain[axis].bounds().hi, kMaxDimension);
  const auto legal = allowedThreads(decider.target(), {4, 8, 16, 32, 64, 128, 256}, most);
  // A free length may be any, and a few idle threads cost a short row little.
  const int64_t size =
      decider.choose("team", std::max<int64_t>(powerOfTwoWithin(static_cast<double>(longest) / kRun, most), 4), legal);
  ScanDesign design{{domain, otherAxes(domain.size(), {axis})},
                    {size, areColumns ? threads / size : std::max(kWarp / size, int64_t{1})}};
  const auto bytes = static_cast<int64_t>(2 * byteSize(decider.anchor().types[0].dtype));
  decider.estimate(streamingEstimate(decider.target(), {design.rows.extent(), size},
                                     ceilDiv(domain[axis], size * kRun) + 1, concatenated(domain, {bytes})));
  return design;
}

void write(GpuContext& context, const ScanDesign& design) {
  Writer& writer = context.writer();
  Indexer& indexer = context.indexer();
  const Anchor& anchor = context.group().anchors[0];
  const auto [combine, axis] = std::pair(anchor.node->as<op::Scan>()->combine, anchor.node->as<op::Scan>()->axis);
  const Dimension along(context.group().domain, {axis});
  const Team team = design.team;
  const Expr group = context.workGroups({ceilDiv(design.rows.extent(), team.stride)}, team.size * team.stride)[0];
  context.awaitInputs();
  const Expr row = group * team.stride + mod(context.thread(), team.stride);
  const Point start = design.rows.at(row, less(row, design.rows.extent()));

  const Val identity = writer.constant(identityOf(combine, anchor.node->types[0].dtype));
  const Val carried = writer.variable(identity);
  indexer.loop(ceilDiv(along.extent(), team.size * kRun), [&](Expr block) {
    const Expr first = (block * team.size + floorDiv(context.thread(), team.stride)) * kRun;
    std::vector<Elements> points;
    Vals partial;
    for (int64_t k = 0; k < kRun; ++k) {
      const Point point = start + along.at(first + k, less(first + k, along.extent()));
      const Val value =
          select(indexer.boolean(point.active), points.emplace_back(context, point).operandOf(anchor), identity);
      partial.push_back(k == 0 ? value : apply(combine, partial.back(), value));
    }
    const Prefix prefix = prefixAcross(context, team, partial.back(), combine);
    const Val earlier = writer.get(carried);
    writer.set(carried, apply(combine, earlier, prefix.total));
    for (int64_t k = 0; k < kRun; ++k) {
      points[k].define(anchor.node->result(), apply(combine, apply(combine, earlier, prefix.before), partial[k]));
      points[k].storeAll();
    }
  });
}

}  // namespace ingot::kernel::gpu
