#include "codegen/gpu/generators.hpp"
#include "codegen/serial/generators.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel::gpu {

Generated generate(const Group& group, const FusedGraph& fused, const Gpu& gpu, const Chooser& chooser) {
  GpuContext context(group, fused, gpu, chooser);
  switch (group.kind) {
    case GroupKind::Pointwise:
    case GroupKind::Reduction: return context.finish(writeLoops(context));
    case GroupKind::Contraction: group.isVectorProduct ? writeOneRow(context) : writeContraction(context); break;
    case GroupKind::Attention: hasOneShortQuery(group) ? writeOneQuery(context) : writeAttention(context); break;
    case GroupKind::Scan: writeScan(context); break;
    case GroupKind::Scatter: writeScatter(context); break;
    case GroupKind::Sort: writeSort(context); break;
  }
  return context.finish(text(group.kind));
}

}  // namespace ingot::kernel::gpu
