#include "tools/driver/generation.hpp"

#include <random>
#include <set>

#include "codegen/variants.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/driver/chains.hpp"
#include "tools/driver/supplied/calls.hpp"

namespace ingot {
namespace {

constexpr const char* kChain = "chain";

/// A launch, as hints know it.
struct Subject {
  std::string id;
  std::string node;
  std::string kind;
  /// What holds of the sizes wherever it runs, and its place among those of its node and kind for the same sizes.
  Expr premise;
  size_t position = 0;
  /// What it was asked to take, and by which hint if by one.
  const Settings* settings = nullptr;
  const Hint* hint = nullptr;
  std::string generator;
  std::vector<Choice> choices;
  /// Whether its group has a free size, so that what suits one call need not suit another.
  bool dependsOnSizes = false;
};

/// A variant, and the hint that it follows.
struct Wish {
  kernel::Variant variant;
  const Hint* hint = nullptr;
};

/// Other premises only say that sizes are equal.
bool pinsSizes(const Expr& premise) {
  return premise != 1 && std::ranges::any_of(conjuncts(premise), [](const Expr& pin) {
           return pin.atom()->operands[0].constantTerm() != 0;
         });
}

/// A launch's premise, as a formula.
std::string conditionOf(const Expr& premise) {
  const auto pins = mapped(premise == 1 ? Exprs() : conjuncts(premise), [](const Expr& pin) {
    const Expr difference = pin.atom()->operands[0];
    return text(formulaOf(difference - difference.constantTerm()), " == ", -difference.constantTerm());
  });
  return pins.size() > 1 ? '(' + join(pins, ") * (") + ')' : join(pins);
}

class Generation {
 public:
  Generation(const std::vector<Hint>& hints, const Backend& backend, const CompileOptions& options)
      : hints_(hints), backend_(backend), options_(options), random_(options.randomOptionsSeed.value_or(0)) {
    for (const Hint& hint : hints) hintsByNode_[hint.node].push_back(&hint);
    model_.kernels.resize(backend.targets.size());
  }

  LoweredModel run(const std::vector<FusedCopy>& copies,
                   const std::vector<std::vector<kernel::Sizes>>& likelySizes) && {
    for (const auto& [label, size] : copies[0].fused.graph->dimensions) dimensions_.emplace(formulaName(label), size);
    for (size_t k = 0; k < copies.size(); ++k) planners_.emplace(&copies[k].fused, likelySizes[k]);
    model_.schedule = lowerToSchedule(copies, std::bind_front(&Generation::generate, this));
    chainLaunches(model_.schedule, model_.kernels, backend_.targets, std::bind_front(&Generation::chainChooser, this));
    branchOnVariants(model_.schedule.steps);
    for (const Subject& subject : subjects_) record(subject);
    if (!options_.isExcerpt) noteUnusedHints(copies);
    return std::move(model_);
  }

 private:
  std::vector<PlannedVariant> generate(const Group& group, const FusedGraph& fused, const step::Launch& launch) {
    const Subject whole = meet(launch, text(group.kind));
    kernel::VariantPlanner& planner = planners_.at(&fused);
    const kernel::Decision usual =
        kernel::decide(group, fused, planner.usualSizes(), backend_.targets[0], chooserFor(nullptr, false));
    const Exprs measures = kernel::measuresOf(usual.problem);
    const std::vector<Wish> wishes = wishesFor(whole, usual, measures, planner);
    std::vector<std::optional<kernel::Decision>> leaders(backend_.targets.size());
    return mapped(counting(wishes.size()), [&](size_t number) {
      const auto& [variant, hint] = wishes[number];
      Subject& subject = enrol(whole, idOfVariant(launch.id, number), hint);
      subject.dependsOnSizes = !measures.empty();
      std::optional<kernel::Decision> first;
      const auto launchFor = [&](size_t module) {
        const Settings* const settings = module == options_.plan.module ? subject.settings : nullptr;
        if (module > 0 && backend_.sharesPanels && module != options_.plan.module)
          return emit(kernel::decideFallback(*first, variant.sizes, backend_.targets[module], chooserFor(nullptr)),
                      module);
        std::optional<kernel::Decision>& leader = leaders[module];
        // The first variant packs the constants for all, unless another is told to differ.
        const auto decide = [&](const kernel::Sizes& sizes) {
          return kernel::decide(group, fused, sizes, backend_.targets[module], chooserFor(settings));
        };
        if (!leader && settings == nullptr && wishes.size() > 1) leader = decide(planner.usualSizes());
        const kernel::Decision decision = leader && settings == nullptr
                                              ? kernel::decideBeside(*leader, variant.sizes, chooserFor(nullptr))
                                              : decide(variant.sizes);
        if (!leader) leader = decision;
        if (module == 0) first = decision;
        if (module == options_.plan.module) {
          subject.generator = decision.generator;
          subject.choices = decision.choices;
        }
        return emit(decision, module);
      };
      return PlannedVariant{mapped(counting(backend_.targets.size()), launchFor), variant.pickedWhen};
    });
  }

  PlannedLaunch emit(const kernel::Decision& decision, size_t module) {
    auto [kernel, planned] = kernel::emit(decision);
    planned.launch.kernel = model_.kernels[module].size();
    model_.kernels[module].push_back(std::move(kernel));
    return planned;
  }

  /// Those of the hints for some sizes, and then that of a hint for all, or else the cost model's.
  std::vector<Wish> wishesFor(const Subject& subject, const kernel::Decision& usual, const Exprs& measures,
                              kernel::VariantPlanner& planner) {
    std::vector<Wish> wishes;
    for (const Hint* hint : hintsFor(subject)) {
      // One kernel for all sizes is best made for middling ones.
      const bool isForAll = hint->sizes.empty() && options_.sizeHints.empty();
      const std::optional<kernel::Variant> variant =
          variantNear(hint->sizes, measures, isForAll ? kernel::Sizes() : planner.usualSizes());
      if (!variant || !isFor(*hint, usual.problem, variant->sizes)) continue;
      wishes.push_back({*variant, hint});
      if (variant->pickedWhen == 1) return wishes;
    }
    const std::vector<kernel::Variant>& variants = planner.variantsOf(usual, chooserFor(nullptr, false));
    if (const auto only = options_.forcedOptions.find(kOnlyVariant); only != options_.forcedOptions.end()) {
      wishes.push_back({{1, variants[only->second % variants.size()].sizes}});
      return wishes;
    }
    return concatenated(wishes, mapped(variants, [](const kernel::Variant& variant) { return Wish{variant}; }));
  }

  /// For the calls whose measures are within half as much again of those at these sizes. Nothing if none can be.
  std::optional<kernel::Variant> variantNear(const std::map<std::string, int64_t>& named, const Exprs& measures,
                                             const kernel::Sizes& usual) const {
    kernel::Variant variant{1, usual};
    Exprs symbols;
    for (const auto& [name, value] : named) {
      const auto dimension = dimensions_.find(formulaName(name));
      if (dimension == dimensions_.end()) continue;
      if (!dimension->second.bounds().contains(value)) return std::nullopt;
      if (!dimension->second.isConstant())
        variant.sizes = variant.sizes.with(symbols.emplace_back(dimension->second), value);
    }
    for (const Expr& measure : measures) {
      const auto isNamed = [&](const Atom* symbol) { return contains(symbols, Expr::of(symbol)); };
      if (!std::ranges::all_of(measure.variables(), isNamed)) continue;
      const int64_t value = variant.sizes.of(measure);
      variant.pickedWhen = product(
          Exprs{variant.pickedWhen, lessEqual(value - (value / 3), measure), lessEqual(measure, value + (value / 2))});
    }
    return variant;
  }

  Subject meet(const step::Launch& launch, const std::string& kind) {
    const std::string& node = launch.origins.empty() ? kind : launch.origins.front();
    ++totals_[{node, kind}];
    return {launch.id, node, kind, launch.premise, counts_[{node, kind, text(launch.premise)}]++};
  }

  Subject& enrol(Subject subject, const std::string& id, const Hint* hint) {
    subject.id = id;
    if (const auto own = options_.launchOptions.find(id); own != options_.launchOptions.end()) {
      subject.settings = &own->second;
    } else if (hint != nullptr) {
      subject.hint = hint;
      subject.settings = &hint->settings;
    }
    return subjects_.emplace_back(std::move(subject));
  }

  std::vector<const Hint*> hintsFor(const Subject& subject) {
    std::vector<const Hint*> hints = filtered(hintsByNode_[subject.node], [&](const Hint* hint) {
      return (hint->generator == kChain) == (subject.kind == kChain) &&
             hint->position.value_or(subject.position) == subject.position && isFor(*hint, subject.premise);
    });
    // Flags may make a condition hold always.
    std::ranges::stable_partition(hints, [](const Hint* hint) { return !hint->when.empty(); });
    std::ranges::stable_partition(hints, [](const Hint* hint) { return !hint->sizes.empty(); });
    return hints;
  }

  bool isFor(const Hint& hint, const Expr& premise) const {
    if (hint.when.empty()) return !pinsSizes(premise) || !hint.position;
    const auto isKnown = [&](const std::string& name) { return dimensions_.contains(name); };
    try {
      if (!std::ranges::all_of(namesIn(hint.when), isKnown)) return false;
      const Expr condition = parseFormula(hint.when, dimensions_);
      // A product of conditions is unchanged by one that it has already.
      return both(premise, condition) == premise;
    } catch (const UserError& error) {
      throw error.within(text(options_.plan.file, ": options for ", quote(hint.node)));
    }
  }

  /// Options can lead to another generator, so whether a hint is for this launch shows only once it is tried.
  bool isFor(const Hint& hint, const kernel::Problem& problem, const kernel::Sizes& sizes) {
    if (options_.plan.module >= backend_.targets.size()) return false;
    const kernel::Target& target = backend_.targets[options_.plan.module];
    return kernel::decide(problem.group(), problem.fused(), sizes, target, chooserFor(&hint.settings, false))
               .generator == hint.generator;
  }

  kernel::Chooser chainChooser(const step::Launch& first) {
    const Subject chain = meet(first, kChain);
    const std::vector<const Hint*> hints = hintsFor(chain);
    Subject& subject = enrol(chain, first.id, hints.empty() ? nullptr : hints[0]);
    subject.generator = kChain;
    return [&subject, choose = chooserFor(subject.settings)](const std::string& option, int64_t preferred,
                                                             const std::vector<int64_t>& legal) {
      return subject.choices.emplace_back(option, choose(option, preferred, legal), legal).value;
    };
  }

  kernel::Chooser chooserFor(const Settings* settings, bool mayDraw = true) {
    return [this, settings, mayDraw](const std::string& option, int64_t preferred, const std::vector<int64_t>& legal) {
      for (const Settings* source : {settings, &options_.forcedOptions}) {
        if (source == nullptr || !source->contains(option)) continue;
        const int64_t value = source->at(option);
        if (contains(legal, value) || (source == settings && value == preferred)) return value;
      }
      return mayDraw && options_.randomOptionsSeed ? legal[random_() % legal.size()] : preferred;
    };
  }

  void record(const Subject& subject) {
    if (!subject.choices.empty())
      model_.choices[subject.id] = concatenated(model_.choices[subject.id], subject.choices);
    if (subject.settings == nullptr) return;
    Hint taken{.node = subject.node, .generator = subject.generator, .when = conditionOf(subject.premise)};
    if (totals_.at({subject.node, subject.kind}) > 1) taken.position = subject.position;
    for (const auto& [option, value] : *subject.settings) {
      const auto choice = std::ranges::find(subject.choices, option, &Choice::option);
      if (choice != subject.choices.end() && choice->value == value) {
        taken.settings.emplace(option, value);
      } else if (subject.hint != nullptr && !options_.isExcerpt) {
        note(*subject.hint, text(quote(option), " = ", value, " is dropped, since ",
                                 choice == subject.choices.end() ? "this kernel has no such option"
                                                                 : "it may be " + join(choice->legal)));
      }
    }
    if (taken.settings.empty()) return;
    if (subject.hint != nullptr) {
      taken.sizes = subject.hint->sizes;
    } else if (subject.dependsOnSizes && !options_.launchSizes.empty()) {
      // The hint's own variant is decided at other sizes than this one was, so it leaves the cost model nothing.
      taken.sizes = options_.launchSizes;
      for (const Choice& choice : subject.choices) {
        if (contains(choice.legal, choice.value)) taken.settings.emplace(choice.option, choice.value);
      }
    }
    model_.hints.emplace(subject.id, std::move(taken));
  }

  void noteUnusedHints(const std::vector<FusedCopy>& copies) const {
    std::set<std::string> replaced;
    for (const FusedCopy& copy : copies) replaced.merge(nodesOfCalls(*copy.fused.graph));
    std::set<const Hint*> used;
    for (const Subject& subject : subjects_) used.insert(subject.hint);
    for (const Hint& hint : hints_) {
      if (!used.contains(&hint) && !replaced.contains(hint.node))
        note(hint, text("they are dropped, since no such kernel starts at that node",
                        hint.when.empty() ? "" : " just for ", hint.when));
    }
  }

  void note(const Hint& hint, const std::string& fate) const {
    options_.note(text(options_.plan.file, ": options for ", quote(hint.node), " (", hint.generator, "): ", fate));
  }

  const std::vector<Hint>& hints_;
  const Backend& backend_;
  const CompileOptions& options_;
  std::mt19937_64 random_;
  std::map<std::string, std::vector<const Hint*>> hintsByNode_;
  FormulaNames dimensions_;
  std::map<const FusedGraph*, kernel::VariantPlanner> planners_;
  /// Of the launches, by node and kind, and by premise too.
  std::map<std::pair<std::string, std::string>, size_t> totals_;
  std::map<std::tuple<std::string, std::string, std::string>, size_t> counts_;
  std::deque<Subject> subjects_;
  LoweredModel model_;
};

}  // namespace

LoweredModel generateLaunches(const std::vector<FusedCopy>& copies,
                              const std::vector<std::vector<kernel::Sizes>>& likelySizes,
                              const std::vector<Hint>& hints, const Backend& backend, const CompileOptions& options) {
  return Generation(hints, backend, options).run(copies, likelySizes);
}

std::vector<Hint> hintsOf(const LoweredModel& model) {
  return mapped(model.hints, [](const auto& entry) { return entry.second; });
}

void readTablesAsPacked(FusedGraph& fused, const Backend& backend, const Settings& settings) {
  const auto choose = [&](const std::string& option, int64_t preferred, const std::vector<int64_t>&) {
    return settings.contains(option) ? settings.at(option) : preferred;
  };
  const Values tables = lookupTablesOf(*fused.graph);
  for (const Group& group : fused.groups) {
    if (group.kind != GroupKind::Contraction) continue;
    const auto isTable = [&](const auto& load) {
      return contains(tables, load.value) && !fused.layouts.contains(load.value);
    };
    if (std::ranges::none_of(readsOf(group, fused).loads, isTable)) continue;
    for (const Packing& packing : kernel::decide(group, fused, {}, backend.targets[0], choose).packings) {
      if (!contains(tables, packing.constant)) continue;
      if (const auto storage = packing.asStorage()) fused.layouts.emplace(packing.constant, *storage);
    }
  }
}

void shareEqualKernels(LoweredModel& model) {
  for (size_t module = 0; module < model.kernels.size(); ++module) {
    kernel::Kernels distinct;
    std::map<kernel::Kernel, size_t> numbers;
    forEachLaunch(model.schedule.steps, [&](step::Launch& launch) {
      size_t& number = launch.forModule(module).kernel;
      const auto [entry, isNew] = numbers.emplace(std::move(model.kernels[module][number]), distinct.size());
      if (isNew) distinct.push_back(entry->first);
      number = entry->second;
    });
    model.kernels[module] = std::move(distinct);
  }
}

}  // namespace ingot
