// The list of generators. Each has a record, a function that decides it, and an overload of `write`.
#include "codegen/decision.hpp"

#include <variant>

#include "codegen/cpu/attention.hpp"
#include "codegen/cpu/block_product.hpp"
#include "codegen/cpu/code_product.hpp"
#include "codegen/cpu/column_scan.hpp"
#include "codegen/cpu/contraction.hpp"
#include "codegen/cpu/loops.hpp"
#include "codegen/cpu/sort.hpp"
#include "codegen/cpu/winograd.hpp"
#include "codegen/gpu/attention.hpp"
#include "codegen/gpu/attention_by_crews.hpp"
#include "codegen/gpu/contraction.hpp"
#include "codegen/gpu/four_bit_product.hpp"
#include "codegen/gpu/loops.hpp"
#include "codegen/gpu/one_query.hpp"
#include "codegen/gpu/one_row.hpp"
#include "codegen/gpu/scan.hpp"
#include "codegen/serial/generators.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

using CpuDesign = std::variant<cpu::LoopsDesign, cpu::ContractionDesign, cpu::WinogradDesign, cpu::BlockProductDesign,
                               cpu::SplitProductDesign, cpu::CodeProductDesign, cpu::AttentionDesign, cpu::SortDesign,
                               cpu::ColumnScanDesign, SerialDesign>;
using GpuDesign =
    std::variant<gpu::LoopsDesign, gpu::ContractionDesign, gpu::OneRowDesign, gpu::FourBitProductDesign,
                 gpu::AttentionDesign, gpu::AttentionByCrewsDesign, gpu::OneQueryDesign, gpu::ScanDesign, SerialDesign>;

CpuDesign decideForCpu(Decider& decider) {
  switch (decider.group().kind) {
    case GroupKind::Pointwise:
    case GroupKind::Reduction: return cpu::decideLoops(decider);
    case GroupKind::Contraction: {
      const MatrixProduct product(decider);
      if (auto design = cpu::decideCodeProduct(decider, product)) return *std::move(design);
      if (auto design = cpu::decideBlockProduct(decider, product)) return *std::move(design);
      if (auto design = cpu::decideWinograd(decider, product)) return *std::move(design);
      return std::visit([](auto design) -> CpuDesign { return design; }, cpu::decideContraction(decider, product));
    }
    case GroupKind::Attention: return cpu::decideAttention(decider);
    case GroupKind::Sort: return cpu::decideSort(decider);
    case GroupKind::Scan:
      if (auto design = cpu::decideColumnScan(decider)) return *std::move(design);
      return decideSerial(decider);
    default: return decideSerial(decider);
  }
}

GpuDesign decideForGpu(Decider& decider) {
  switch (decider.group().kind) {
    case GroupKind::Pointwise:
    case GroupKind::Reduction: return gpu::decideLoops(decider);
    case GroupKind::Contraction:
      if (auto design = gpu::decideFourBitProduct(decider)) return *std::move(design);
      if (auto design = gpu::decideOneRow(decider)) return *std::move(design);
      return gpu::decideContraction(decider);
    case GroupKind::Attention:
      if (auto design = gpu::decideOneQuery(decider)) return *design;
      if (auto design = gpu::decideAttentionByCrews(decider)) return *std::move(design);
      return gpu::decideAttention(decider);
    case GroupKind::Scan:
      if (auto design = gpu::decideScan(decider)) return *std::move(design);
      return decideSerial(decider);
    default: return decideSerial(decider);
  }
}

Generated emitDesign(const Problem& problem, const CpuDesign& design) {
  Context context(problem);
  context.indexer().useLanes(cpu::lanesOf(problem));
  std::visit([&](const auto& own) { write(context, own); }, design);
  return context.finish();
}

Generated emitDesign(const Problem& problem, const GpuDesign& design) {
  gpu::GpuContext context(problem);
  std::visit([&](const auto& own) { write(context, own); }, design);
  return context.finish();
}

}  // namespace

struct Design {
  std::variant<CpuDesign, GpuDesign> record;
};

Decision decide(const Group& group, const FusedGraph& fused, const Sizes& sizes, const Target& target,
                const Chooser& chooser) {
  Decider decider({group, fused, target}, sizes, chooser);
  auto design = std::make_shared<const Design>(target.hasWorkGroups ? Design{decideForGpu(decider)}
                                                                    : Design{decideForCpu(decider)});
  return std::move(decider).finish(std::move(design));
}

Generated emit(const Decision& decision) {
  Generated generated =
      std::visit([&](const auto& design) { return emitDesign(decision.problem, design); }, decision.design->record);
  step::Launch& launch = generated.planned.launch;
  launch.generator = decision.generator;
  launch.options =
      mapped(decision.choices, [](const Choice& choice) { return std::pair(choice.option, choice.value); });
  return generated;
}

}  // namespace ingot::kernel
