#include <numeric>

#include "codegen/cpu/code_product.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

/// Narrow panels divide evenly among threads, and leave registers for a tile's two sets of sums.
constexpr int64_t kVectors = 2;

/// That of the weights' own blocks, if it is short enough to write out.
int64_t runOf(const Weights& weights) {
  constexpr int64_t kLongestRun = 128;
  int64_t run = std::gcd(weights.shape[1].value(), kLongestRun);
  for (const Weights::Part& part : std::span(weights.parts).subspan(1)) run = std::gcd(run, part.block);
  return run;
}

bool choosesMatrixUnit(Decider& decider, const CodeProductDesign& design) {
  // A step of a generator's batch stays below this, and so rounds each row as it does alone.
  constexpr int64_t kFewestRows = 48;
  const Target& target = decider.target();
  const bool fits = target.multipliesBfloats && lanesOf(decider) * kVectors == kBlockSide &&
                    design.run % kBlockSide == 0 && design.product.rows.extent() != 1;
  return fits &&
         decider.chooseWhether(
             "matrix unit", target.multipliesBlocks && decider.sizes().of(design.product.rows.extent()) >= kFewestRows);
}

void chooseTasks(Decider& decider, CodeProductDesign& design) {
  constexpr int64_t kSharesOfThread = 8;
  const MatrixProduct& product = design.product;
  const int64_t depth = design.run * design.runs;
  const int64_t cached = std::clamp<int64_t>(decider.target().cacheBytes / (depth * 2), 2 * kBlockSide, 256);
  const int64_t height = design.usesMatrixUnit ? kBlockSide : design.tile.rows;
  const int64_t rows = decider.choose("block rows", design.usesMatrixUnit ? cached : 64, {1, 7, 24, 64, 128});
  design.tiling = Tiling::evenBlocks(product.rows.extent(), height, rows);
  const Expr blocks = design.tiling.blocks();
  const int64_t panels = design.weights.panels;
  design.panelsPerTask = ceilDiv(panels, min(partsFor(product.batch.extent() * blocks, kSharesOfThread), panels));
  // One row takes as long as its weights do to arrive.
  const Expr passes = max(min(product.rows.extent(), design.tiling.blockSize()), 8);
  design.tasks = {{product.batch.extent(), blocks, ceilDiv(panels, design.panelsPerTask)},
                  design.panelsPerTask * passes * (depth / 3)};
}

Estimate estimateOf(const CodeProductDesign& design) {
  constexpr double kCyclesOfWord = 0.65;
  constexpr double kOnMatrixUnit = 0.2;
  const MatrixProduct& product = design.product;
  const auto words = static_cast<double>(design.weights.panels * kVectors * design.runs * design.run) / 4;
  const double matrixBytes = design.weights.bytes() / static_cast<double>(product.weights->shape[0].value());
  return [=, batch = product.batch.extent(), tiling = design.tiling, height = design.tile.rows,
          decodesFirst = design.decodesFirst, usesMatrixUnit = design.usesMatrixUnit](const Sizes& sizes) {
    const int64_t rows = sizes.of(tiling.extent);
    const double blocks = sizes.countOf({tiling.blocks()});
    const double decoding = usesMatrixUnit ? 10 * blocks
                            : decodesFirst ? 1.5 * blocks
                                           : 0.5 * static_cast<double>(divideUp(rows, height));
    const double multiplying = usesMatrixUnit ? kOnMatrixUnit * static_cast<double>(roundUp(rows, kBlockSide))
                                              : kCyclesOfWord * static_cast<double>(rows);
    return sizes.countOf({batch}) * cyclesWithWeights(words * (decoding + multiplying), matrixBytes);
  };
}

}  // namespace

std::optional<CodeProductDesign> decideCodeProduct(Decider& decider, const MatrixProduct& product) {
  constexpr int64_t kShortestRun = 16;
  const Target& target = decider.target();
  if (!product.node->as<op::Contract>()->mayRoundToBytes || !target.multipliesBytes ||
      !PackedWeights::canHold(product) || product.summed.size() != 1)
    return std::nullopt;
  const std::optional<Weights::Decoding> decoding = product.weights->decoding();
  if (!decoding || !decoding->scales || decoding->offsets || decoding->codes.block != 1) return std::nullopt;
  const int64_t run = runOf(*product.weights);
  if (run < kShortestRun) return std::nullopt;

  decider.name("codes");
  const PackedWeights::Form form{.panelWidth = kVectors * lanesOf(decider), .codesByBytes = true};
  CodeProductDesign design{product, *decoding, PackedWeights::of(decider, product, form), run,
                           product.sum().extent().value() / run};
  const Expr rows = product.rows.extent();
  const int64_t fitting = (target.vectorRegisters - 8) / (2 * kVectors);
  design.usesMatrixUnit = choosesMatrixUnit(decider, design);
  if (!design.usesMatrixUnit) {
    design.tile = {decider.choose("rows", rows == 1 ? 1 : fitting, {1, 2, 3, 4, 5, 6}), kVectors};
    design.decodesFirst = product.weights->codeBits < 8 &&
                          decider.chooseWhether("decode first", decider.sizes().of(rows) > 4 * design.tile.rows);
  }
  chooseTasks(decider, design);
  decider.estimate(estimateOf(design));
  return design;
}

}  // namespace ingot::kernel::cpu
