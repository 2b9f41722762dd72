// The group is decided at each of the likely sizes, and each distinct decision is estimated at all of them. The sizes
// are then cut in two, by a threshold on one measure, for as long as a cut saves enough time.
#include "codegen/variants.hpp"

#include <cmath>
#include <set>

#include "codegen/matrix_product.hpp"
#include "codegen/scores.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel {
namespace {

/// Each is another kernel to compile, and for a driver to compile again.
constexpr size_t kMostVariants = 4;
/// What a cut must save, as the logarithm of a ratio of times, at one of the sizes at least.
constexpr double kLeastGain = 0.1;
/// A generator's rules know more than its estimate does, so each choice that is not its own counts as this much too.
constexpr double kRegretOfChoice = 0.025;

std::vector<std::string> identitiesOf(const Decision& decision) {
  std::vector<std::string> identities = mapped(decision.packings, std::mem_fn(&Packing::identity));
  std::ranges::sort(identities);
  return identities;
}

size_t differencesBetween(const Decision& a, const Decision& b) {
  return std::ranges::count_if(a.choices, [&](const Choice& choice) {
    const auto other = std::ranges::find(b.choices, choice.option, &Choice::option);
    return other == b.choices.end() || other->value != choice.value;
  });
}

class Division {
 public:
  Division(const Decision& usual, const Chooser& chooser, const Exprs& measures, const std::vector<Sizes>& likely)
      : usual_(usual), chooser_(chooser), measures_(measures) {
    std::set<std::vector<int64_t>> seen;
    for (const Sizes& sizes : likely) {
      std::vector<int64_t> values = mapped(measures, [&](const Expr& measure) { return sizes.of(measure); });
      if (seen.insert(values).second) samples_.push_back({&sizes, std::move(values)});
    }
  }

  std::vector<Variant> run() && {
    if (agreesAtExtremes()) return {{1, *samples_[0].sizes}};
    for (size_t k = 0; k < samples_.size(); ++k) decideAt(k);
    for (Sample& sample : samples_) weigh(sample);
    std::vector<Part> parts = {{1, counting(samples_.size())}};
    while (parts.size() < kMostVariants && cutBest(parts)) {
    }
    std::ranges::stable_partition(parts, [](const Part& part) { return part.samples[0] == 0; });
    return mapped(parts, [&](const Part& part) { return Variant{part.condition, sizesFor(bestFor(part.samples))}; });
  }

 private:
  using Numbers = std::vector<size_t>;

  struct Sample {
    const Sizes* sizes = nullptr;
    std::vector<int64_t> measures;
    /// Among the candidates: what is decided here, and how much worse each is.
    std::optional<size_t> own;
    std::vector<double> regrets;
  };

  struct Part {
    Expr condition;
    Numbers samples;
  };

  size_t decideAt(size_t number) {
    Sample& sample = samples_[number];
    if (sample.own) return *sample.own;
    Decision decision = number == 0 ? usual_ : decideBeside(usual_, *sample.sizes, chooser_);
    const auto isAlike = [&](const Decision& other) { return differencesBetween(decision, other) == 0; };
    sample.own = std::ranges::find_if(candidates_, isAlike) - candidates_.begin();
    if (sample.own == candidates_.size()) candidates_.push_back(std::move(decision));
    return *sample.own;
  }

  bool agreesAtExtremes() {
    return std::ranges::all_of(counting(measures_.size()), [&](size_t measure) {
      const auto [least, most] =
          std::ranges::minmax(counting(samples_.size()), {}, [&](size_t k) { return samples_[k].measures[measure]; });
      const size_t usual = decideAt(0);
      return decideAt(least) == usual && decideAt(most) == usual;
    });
  }

  void weigh(Sample& sample) const {
    // What any launch takes.
    const double overhead = usual_.problem.target().hasWorkGroups ? 1500 : 500;
    const Decision& own = candidates_[*sample.own];
    const double least = own.cycles(*sample.sizes) + overhead;
    sample.regrets = mapped(candidates_, [&](const Decision& candidate) {
      return std::max(std::log((candidate.cycles(*sample.sizes) + overhead) / least), 0.0) +
             (kRegretOfChoice * static_cast<double>(std::min<size_t>(differencesBetween(own, candidate), 3)));
    });
  }

  double regretOf(size_t candidate, const Numbers& samples) const {
    double total = 0;
    for (const size_t k : samples) total += samples_[k].regrets[candidate];
    return total;
  }

  size_t bestFor(const Numbers& samples) const {
    return std::ranges::min(counting(candidates_.size()), {}, [&](size_t k) { return regretOf(k, samples); });
  }

  /// What is no option, such as the order of tasks, then follows the middle of the sizes that the candidate is for.
  Sizes sizesFor(size_t candidate) const {
    Numbers own = filtered(counting(samples_.size()), [&](size_t k) { return samples_[k].own == candidate; });
    std::ranges::sort(own, {}, [&](size_t k) { return samples_[k].measures; });
    return *samples_[own[own.size() / 2]].sizes;
  }

  /// What the samples save by leaving this candidate for their best, if that is worth a variant to one of them.
  double gainOf(const Numbers& samples, size_t shared) const {
    const size_t best = bestFor(samples);
    const auto gains = [&](size_t k) { return samples_[k].regrets[shared] - samples_[k].regrets[best] >= kLeastGain; };
    return std::ranges::any_of(samples, gains) ? regretOf(shared, samples) - regretOf(best, samples) : 0;
  }

  /// Halfway between them, as ratios go, and each value once.
  std::vector<int64_t> thresholdsIn(const Part& part, size_t measure) const {
    std::set<int64_t> values;
    for (const size_t k : part.samples) values.insert(samples_[k].measures[measure]);
    std::vector<int64_t> thresholds;
    for (auto low = values.begin(); std::next(low) != values.end(); ++low) {
      const double middle = std::sqrt(std::max(static_cast<double>(*low), 0.0) * static_cast<double>(*std::next(low)));
      thresholds.push_back(std::clamp(static_cast<int64_t>(middle), *low, *std::next(low) - 1));
    }
    return thresholds;
  }

  /// Says whether any cut was worth making.
  bool cutBest(std::vector<Part>& parts) const {
    double mostGain = 0;
    Part* whole = nullptr;
    std::array<Part, 2> halves;
    for (Part& part : parts) {
      const size_t shared = bestFor(part.samples);
      for (size_t measure = 0; measure < measures_.size(); ++measure) {
        for (const int64_t threshold : thresholdsIn(part, measure)) {
          const auto isBelow = [&](size_t k) { return samples_[k].measures[measure] <= threshold; };
          const Numbers below = filtered(part.samples, isBelow);
          const Numbers above = filtered(part.samples, std::not_fn(isBelow));
          const double gain = gainOf(below, shared) + gainOf(above, shared);
          if (gain <= mostGain) continue;
          mostGain = gain;
          whole = &part;
          halves = {{{lessEqual(measures_[measure], threshold), below}, {less(threshold, measures_[measure]), above}}};
        }
      }
    }
    if (whole == nullptr) return false;
    for (Part& half : halves) half.condition = both(whole->condition, half.condition);
    *whole = halves[0];
    parts.push_back(halves[1]);
    return true;
  }

  const Decision& usual_;
  const Chooser& chooser_;
  const Exprs& measures_;
  std::vector<Sample> samples_;
  std::vector<Decision> candidates_;
};

Exprs allMeasuresOf(const Problem& problem) {
  const Group& group = problem.group();
  if (group.kind == GroupKind::Contraction) {
    const MatrixProduct matrices(problem);
    return {matrices.rows.extent(), matrices.columns.extent(), matrices.sum().extent(), matrices.batch.extent()};
  }
  if (group.kind == GroupKind::Attention) {
    const AttentionShape shape(problem);
    return {product(shape.heads) * shape.queries, shape.queries, shape.keys};
  }
  return {product(picked(group.domain, otherAxes(group.domain.size(), group.reduced))),
          product(picked(group.domain, group.reduced))};
}

bool dependsOnThreads(const Decision& decision) {
  const auto isSplit = [](const Choice& choice) { return choice.option == kSplitOption; };
  return decision.problem.target().multipliesBlocks && std::ranges::any_of(decision.choices, isSplit);
}

/// Those sizes, which assume many threads, and the same on few. The last sample puts the threshold between the two.
std::vector<Sizes> onAnyThreads(const std::vector<Sizes>& likely) {
  const auto onFew = mapped(likely, [](const Sizes& sizes) { return sizes.with(threadCount(), kFewThreads); });
  return joined<Sizes>({likely, onFew, {likely[0].with(threadCount(), kFewThreads + 1)}});
}

}  // namespace

Exprs measuresOf(const Problem& problem) {
  Exprs measures;
  for (const Expr& measure : allMeasuresOf(problem)) {
    if (!measure.isConstant()) addUnique(measures, measure);
  }
  return measures;
}

Decision decideBeside(const Decision& leader, const Sizes& sizes, const Chooser& chooser) {
  const Problem& problem = leader.problem;
  const std::vector<std::string> wanted = identitiesOf(leader);
  for (size_t kept = 0; kept <= leader.choices.size(); ++kept) {
    const auto choose = [&](const std::string& option, int64_t preferred, const std::vector<int64_t>& legal) {
      const auto inherited = std::span(leader.choices).first(kept);
      const auto found = std::ranges::find(inherited, option, &Choice::option);
      if (found != inherited.end() && (contains(legal, found->value) || found->value == preferred)) return found->value;
      return chooser ? chooser(option, preferred, legal) : preferred;
    };
    Decision decision = decide(problem.group(), problem.fused(), sizes, problem.target(), choose);
    if (identitiesOf(decision) == wanted) return decision;
  }
  return leader;
}

Decision decideFallback(const Decision& leader, const Sizes& sizes, const Target& target, const Chooser& chooser) {
  const auto choose = [&](const std::string& option, int64_t preferred, const std::vector<int64_t>& legal) {
    if (option != kPanelOption || leader.packings.empty()) return chooser(option, preferred, legal);
    return leader.packings[0].panelWidth;
  };
  return decide(leader.problem.group(), leader.problem.fused(), sizes, target, choose);
}

const std::vector<Variant>& VariantPlanner::variantsOf(const Decision& usual, const Chooser& chooser) {
  Exprs measures = likely_.size() > 1 && !usual.choices.empty() ? measuresOf(usual.problem) : Exprs();
  const bool byThreads = dependsOnThreads(usual);
  if (byThreads) measures.push_back(threadCount());
  const auto describe = [](const Choice& choice) { return text(choice.option, '=', choice.value); };
  const std::string key = measures.empty() ? ""
                                           : text(join(mapped(measures, std::mem_fn(&Expr::hash))), ' ',
                                                  join(mapped(usual.choices, describe)), ' ',
                                                  usual.cycles(usualSizes()), ' ', usual.cycles(likely_.back()));
  const auto [entry, isNew] = planned_.try_emplace(key);
  if (isNew) entry->second = Division(usual, chooser, measures, byThreads ? onAnyThreads(likely_) : likely_).run();
  return entry->second;
}

}  // namespace ingot::kernel
