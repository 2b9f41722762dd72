#include "codegen/gpu/work_group.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {

std::vector<int64_t> allowedThreads(const Target& target, const std::vector<int64_t>& sizes, int64_t most) {
  return filtered(sizes, [&](int64_t size) { return size <= std::min(most, mostThreads(target)); });
}

Index GpuContext::workGroups(const Shape& counts, int64_t threads, int64_t residents) {
  launch().tasks = product(counts);
  workGroup_ = {.threads = threads, .residents = residents};
  thread_ = indexer().bind(writer().pure(Op::Thread, {DType::I32}, {}), threads);
  // The runtime refuses a larger grid.
  return unravel(indexer().bind(writer().pure(Op::Task, {DType::I32}, {}), min(product(counts), INT32_MAX)), counts);
}

Index GpuContext::tasks(const Shape& counts, Expr /*cycles*/) {
  const Expr count = product(counts);
  const Expr first = workGroups({ceilDiv(count, kWarp)}, kWarp)[0] * kWarp;
  awaitInputs();
  indexer().when(lessEqual(count, first + thread_), [&] { writer().effect(Op::Leave, {}, {}); });
  return unravel(indexer().bind(indexer().integer(first + thread_), count), counts);
}

void GpuContext::awaitInputs() {
  // In a decoder, launches further on then keep memory busy with their weights. Elsewhere they only crowd the one that
  // runs.
  const bool releasesFirst =
      fused().streamsWeights || (group().kind == GroupKind::Reduction && !fused().caches.empty());
  if (target().overlapsLaunches) writer().effect(Op::AwaitInputs, {}, {}, releasesFirst ? 1 : 0);
}

Val GpuContext::combineAcross(Team team, Val value, const std::function<Val(Val, Val)>& combine, Expr isWanted) {
  constexpr int64_t kWidestRound = 16;
  const Type type = value.type();
  const bool exchanges = target().exchangesInWarps && byteSize(type.element) == 4;
  for (; exchanges && team.size > 1 && team.stride < kWarp; team = {team.size / 2, team.stride * 2}) {
    value = combine(value, writer().effect(Op::Exchange, type, {value}, team.stride));
  }
  while (team.size > 1) {
    const int64_t width = std::min(team.size, kWidestRound);
    // In a loop, the last turn's readers must be done with the board.
    if (writer().depth() > 0) barrier();
    const Val board = scratch(type.element, threads() * type.lanes);
    storeRun(indexer(), {board, thread_ * type.lanes}, value);
    barrier();
    const Expr leader = thread_ - mod(floorDiv(thread_, team.stride), width) * team.stride;
    const Val combined = writer().variable(value);
    indexer().when(width == team.size ? isWanted : 1, [&] {
      for (int64_t k = 0; k < width; ++k) {
        const Val posted = loadRun(indexer(), {board, (leader + k * team.stride) * type.lanes, 1, true}, type.lanes);
        value = k == 0 ? posted : combine(value, posted);
      }
      writer().set(combined, value);
    });
    value = writer().get(combined);
    team = {team.size / width, team.stride * width};
  }
  return value;
}

Run GpuContext::runFrom(Expr first, Expr extent) {
  const Expr position = first + indexer().lane();
  return {position, less(mod(extent, lanes()) == 0 ? first : position, extent)};
}

int64_t GpuContext::addTensorMap(const TensorMap& map) {
  launch().tensorMaps.push_back(map);
  return std::ssize(launch().tensorMaps) - 1;
}

Generated GpuContext::finish() {
  launch().threads = workGroup_.threads;
  workGroup_.scratchBytes = launch().scratchBytes.value();
  invariant(workGroup_.threads <= target().workGroupThreads, "a kernel has too many threads");
  invariant(workGroup_.scratchBytes <= target().workGroupScratchBytes, "a kernel has too much scratch memory");
  Generated generated = Context::finish();
  generated.kernel.workGroup = workGroup_;
  generated.kernel.tensorMaps = generated.planned.launch.tensorMaps.size();
  return generated;
}

}  // namespace ingot::kernel::gpu
