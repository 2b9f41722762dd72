#include <cmath>

#include "codegen/gpu/attention.hpp"
#include "codegen/gpu/attention_by_crews.hpp"
#include "codegen/scores.hpp"
#include "compiler/passes/usage.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kWidestHead = 256;

struct Candidate {
  int64_t warpgroups = 1;
  int64_t keys = 1;
  bool pairsBlocks = false;
  int64_t residents = 1;
};

/// What deciding needs of the problem.
struct Work {
  AttentionShape shape;
  /// As the tiles have them.
  int64_t depth = 1;
  int64_t width = 1;
  /// Taken for causal, if a mask depends on both the query and the key.
  bool isCausal = false;
  int64_t multiprocessors = 1;

  int64_t scratchBytes(const Candidate& candidate, int64_t stages) const {
    // With what the system keeps for a work-group.
    constexpr int64_t kSignals = 2048;
    const int64_t line = roundUp(depth, 64) * 2;
    const int64_t stage = candidate.keys * (line + (roundUp(width, 64) * 2));
    return (candidate.residents * ((candidate.warpgroups * kWarpgroupRows * line) + (stages * stage) + kSignals));
  }

  /// A thread holds its results, a block's scores, and the last block's weights.
  bool fitsRegisters(const Candidate& candidate) const {
    return (width / 2) + (candidate.keys * 3 / 4) <= (candidate.warpgroups == 3 ? 128
                                                      : candidate.residents > 1 ? 160
                                                                                : 176);
  }

  double cycles(const Candidate& candidate, const Sizes& sizes) const {
    constexpr double kProductsPerCycle = 3800;
    constexpr double kScoresPerCycle = 14;
    constexpr double kLatencyOfBlock = 250;
    constexpr double kCyclesOfItem = 2200;
    constexpr double kStartCycles = 2500;
    const auto rows = static_cast<double>(candidate.warpgroups * kWarpgroupRows);
    const auto keys = static_cast<double>(candidate.keys);
    const double queries = std::max(sizes.countOf({shape.queries}), 1.0);
    const double allKeys = sizes.countOf({shape.keys});
    const double blocksOfQueries = std::ceil(queries / rows);
    const double each = candidate.pairsBlocks ? 2 : 1;
    const double units = sizes.countOf(shape.heads) * std::ceil(blocksOfQueries / each);
    const double share = std::ceil(units / static_cast<double>(multiprocessors));
    const double together = std::clamp(share, 1.0, static_cast<double>(candidate.residents));
    const double multiplying = together * rows * keys * static_cast<double>(depth + width) / kProductsPerCycle;
    // Each block also scales the results so far, which is a quarter of a score's work for each.
    const double weighing = together * rows * (keys + (static_cast<double>(width) / 4)) / kScoresPerCycle;
    // More warpgroups hide more of the one behind the other. Those of one work-group also share their keys.
    const double block = (std::max(multiplying, weighing) * (together > 1 ? 1.15 : 1)) +
                         ((std::min(multiplying, weighing) + (2 * kLatencyOfBlock)) / (together * rows / 32));
    const double longest = (std::ceil(allKeys / keys) * block) + (kCyclesOfItem / together);
    const double hidden = isCausal ? std::max(std::min(queries, allKeys) - rows, 0.0) / 2 / keys * block : 0;
    const double rounds = std::ceil(share / together);
    // Unpaired, some work-group gets long items more often than its share.
    const double unlucky = candidate.pairsBlocks ? 0 : hidden * std::sqrt(rounds);
    return kStartCycles + (rounds * each * (longest - hidden)) + unlucky;
  }
};

Candidate chooseCandidate(Decider& decider, const Work& work) {
  std::vector<Candidate> ranked;
  for (const auto& [warpgroups, residents] : {std::pair{2, 1}, {3, 1}, {1, 2}, {1, 1}}) {
    for (const int64_t keys : {128, 64}) {
      for (const bool pairs : {false, true}) {
        const Candidate candidate{warpgroups, keys, pairs, residents};
        if ((!pairs || work.isCausal) && work.fitsRegisters(candidate) &&
            work.scratchBytes(candidate, 2) <= decider.target().workGroupScratchBytes) {
          ranked.push_back(candidate);
        }
      }
    }
  }
  std::ranges::stable_sort(ranked, {}, [&](const Candidate& each) { return work.cycles(each, decider.sizes()); });
  decider.narrow("rows", ranked, [](const Candidate& each) { return each.warpgroups * kWarpgroupRows; });
  decider.narrow("keys", ranked, &Candidate::keys);
  decider.narrow("residents", ranked, &Candidate::residents);
  if (work.isCausal) decider.narrow("pairs", ranked, &Candidate::pairsBlocks);
  return ranked.front();
}

AttentionByCrewsDesign designOf(const Work& work, const Candidate& candidate, DType type, int64_t stages) {
  AttentionByCrewsDesign design;
  design.scoring = {.engine = kWarpgroup,
                    .rows = candidate.warpgroups * kWarpgroupRows,
                    .columns = candidate.keys,
                    .depth = work.depth,
                    .engineRows = candidate.warpgroups,
                    .stages = stages,
                    .crews = 1,
                    .factorType = type};
  design.weighing = design.scoring;
  design.weighing.columns = work.width;
  design.weighing.depth = candidate.keys;
  design.residents = candidate.residents;
  design.pairsBlocks = candidate.pairsBlocks;
  return design;
}

/// Says whether the copy engine can fetch all three.
bool chooseRoutes(const Problem& problem, const Shape& heads, AttentionByCrewsDesign& design) {
  const std::array factors = storedFactorsOf(problem, anyHeadOf(heads), design.scale);
  const std::array extents = {design.scoring.rows, design.scoring.columns, design.weighing.columns};
  for (size_t k = 0; k < factors.size(); ++k) {
    const TilePlan& plan = k < 2 ? design.scoring : design.weighing;
    const TileLayout layout = plan.layoutFor(extents[k], factors[k].prefersDepth(plan.lanes()));
    design.routes[k] = Feeder::routeFor(factors[k], layout, Feeder::kCopyEngine);
  }
  return std::ranges::all_of(design.routes, [](const auto& route) { return route.method == Feeder::kCopyEngine; });
}

}  // namespace

std::array<Factor, 3> storedFactorsOf(const Problem& problem, const Index& head, double& scale) {
  const auto [queries, keys, values] = factorsOf(problem, AttentionShape(problem), head);
  return {queries.unscaled(scale), keys.unscaled(scale), values};
}

std::optional<AttentionByCrewsDesign> decideAttentionByCrews(Decider& decider) {
  // The copy engine knows one number of keys for all heads.
  if (decider.anchor().as<op::Attention>()->keyCount) return std::nullopt;
  const AttentionShape shape(decider);
  const auto isShort = [](const Expr& size) {
    return size.isConstant() && Interval{1, kWidestHead}.contains(size.value());
  };
  const std::optional<StoredElement> values =
      traceToMemory(decider, decider.anchor().inputs[2], anyIndex(decider.anchor().inputs[2].shape()), 1);
  if (!decider.target().hasCopyEngine || !isShort(shape.depth) || !isShort(shape.width) || !values) return std::nullopt;
  // The weights are rounded to the values' type, as they are wherever tensor cores may be used.
  const DType type = decider.fused().storedType(values->value);
  if (type != DType::F16 && type != DType::BF16) return std::nullopt;
  const Work work{shape, roundUp(shape.depth.value(), 16), roundUp(shape.width.value(), 32), mayHideKeys(decider),
                  decider.target().multiprocessors};
  AttentionByCrewsDesign trial = designOf(work, {1, 64}, type, 2);
  if (!chooseRoutes(decider, shape.heads, trial) ||
      !decider.chooseWhether("crews", shape.queries.bounds().hi > kFewQueries))
    return std::nullopt;

  const Candidate candidate = chooseCandidate(decider, work);
  const auto stages = filtered<int64_t>({2, 3, 4}, [&](int64_t count) {
    return work.scratchBytes(candidate, count) <= decider.target().workGroupScratchBytes;
  });
  AttentionByCrewsDesign design =
      designOf(work, candidate, type, decider.choose("stages", std::min<int64_t>(stages.back(), 3), stages));
  design.takesTurns = candidate.warpgroups > 1 && decider.chooseWhether("turns", true);
  chooseRoutes(decider, shape.heads, design);
  decider.estimate(std::bind_front(&Work::cycles, work, candidate));
  return design;
}

}  // namespace ingot::kernel::gpu
