#include "tools/profile/arena_use.hpp"

#include <map>

#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/memory.hpp"
#include "runtime_stub/runtime/sizes.hpp"

namespace ingot {

namespace format = runtime_v1::format;

ArenaUse traceArena(const std::filesystem::path& package, size_t module, const std::vector<Tensor>& inputs) {
  const runtime_v1::ScheduleFile schedule({.folder = package.c_str()});
  const format::Root& root = schedule.root();
  runtime_v1::Sizes sizes(schedule[root.program]);
  for (format::Slot slot = 0; slot < root.symbols.count; ++slot) {
    const format::Symbol& symbol = *schedule.symbolIn(slot);
    sizes.set(slot, symbol.input < inputs.size() ? inputs[symbol.input].shape()[symbol.axis] : symbol.lowest);
  }
  sizes.update();

  ArenaUse use;
  std::map<format::BufferId, ArenaUse::Span> spans;
  for (const format::Placement& placement : schedule[root.arena]) {
    ArenaUse::Span span{.bytes = runtime_v1::bytesInArena(sizes[placement.bytes]), .first = SIZE_MAX};
    for (const format::BufferId below : schedule[placement.above])
      span.offset = std::max(span.offset, spans[below].offset + spans[below].bytes);
    spans[placement.buffer] = span;
    use.bytes = std::max(use.bytes, span.offset + span.bytes);
  }
  const auto launches = schedule[schedule[root.code.modules][module].launches];
  for (const format::Launch& launch : launches) {
    for (const format::BufferId id : schedule[launch.buffers]) {
      if (!spans.contains(id)) continue;
      spans[id].first = std::min<size_t>(spans[id].first, launch.number);
      spans[id].last = launch.number;
    }
  }
  std::vector<int64_t> live(launches.count);
  for (const auto& [id, span] : spans) {
    if (span.first <= span.last && span.bytes > 0) use.buffers.push_back(span);
    for (size_t k = span.first; k <= span.last; ++k)
      use.peakLiveBytes = std::max(use.peakLiveBytes, live[k] += span.bytes);
  }
  return use;
}

}  // namespace ingot
