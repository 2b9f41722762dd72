#include "tools/checking/stretches.hpp"

#include <cmath>
#include <random>

#include "compiler/support/sequences.hpp"
#include "frontend_onnx/tensor_file.hpp"
#include "tools/host/comparison.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace {

/// How much further than the reference's own result a difference may reach, and still be put down to the same cause.
constexpr double kMargin = 4;

bool isCodes(const ModelExcerpts::Step& step, const Tensor& value) { return step.quantizes && isInteger(value.type()); }

/// Both engines approximate these to a few roundings of 1, which is much of a result near 0.
bool isBounded(const ModelExcerpts::Step& step) {
  return contains(std::array{"Sigmoid", "Tanh", "Erf", "Softmax", "Sin", "Cos"}, step.type);
}

/// These round nothing, so the same inputs give the same results, however near a step they lie.
bool isExact(const ModelExcerpts::Step& step) {
  return contains(std::array{"Floor", "Ceil", "Round", "Sign", "Cast", "Equal", "Greater", "GreaterOrEqual", "Less",
                             "LessOrEqual", "ArgMax", "ArgMin", "Hardmax", "TopK", "NonZero", "ThresholdedRelu"},
                  step.type);
}

NamedTensors merged(NamedTensors values, const NamedTensors& others) {
  values.insert(others.begin(), others.end());
  return values;
}

/// Each float changed at random by up to a tenth of what rounding explains.
NamedTensors shaken(NamedTensors values, std::mt19937& random) {
  for (auto& [name, tensor] : values) {
    if (!isFloat(tensor.type())) continue;
    const double spread = roundingError(tensor.type()) / 10;
    std::uniform_real_distribution<double> factor(1 - spread, 1 + spread);
    Tensor changed(tensor.type(), tensor.shape());
    for (int64_t k = 0, count = tensor.count(); k < count; ++k)
      changed.set(k, Scalar::ofReal(tensor.type(), tensor.get(k).real() * factor(random)));
    tensor = changed;
  }
  return values;
}

}  // namespace

Stretches::Stretches(const Workload& workload, const Reference& reference, std::optional<double> maxError,
                     Listener listener)
    : workload_(workload),
      reference_(reference),
      maxError_(maxError),
      listener_(std::move(listener)),
      excerpts_(workload.model.path, importOptionsOf(workload.options).supplied.names) {
  indexSteps();
}

void Stretches::indexSteps() {
  std::set<std::string> weights;
  for (size_t position = 0; position < excerpts_.steps().size(); ++position) {
    const ModelExcerpts::Step& step = excerpts_.steps()[position];
    const auto readsOnly = [&](const std::set<std::string>& names) {
      return !step.draws && std::ranges::all_of(step.reads, [&](const auto& name) { return names.contains(name); });
    };
    for (const std::string& name : step.writes) {
      producers_[name] = position;
      if (step.type == "Shape" || step.type == "Size" || readsOnly(sizes_)) sizes_.insert(name);
      if (readsOnly(weights)) weights.insert(name);
      // Products look through a dequantization, to multiply its codes.
      if (weights.contains(name) || step.type.ends_with("DequantizeLinear")) uncut_.insert(name);
    }
  }
}

NamedTensors Stretches::runReference(const Names& values, const NamedTensors& cuts, const NamedTensors& inputs) const {
  const fs::path file = scratch_.path() / "reference.onnx";
  const auto [feed, outputs] = excerpts_.writeStretch(values, inputs, cuts, ModelExcerpts::Engine::Reference, file);
  const std::vector<std::optional<Tensor>> results = reference_.open(file)->runForNumbers(feed, outputs);
  NamedTensors named;
  for (size_t k = 0; k < values.size(); ++k) {
    if (const std::optional<Tensor>& result = results[k]) named.emplace(values[k], *result);
  }
  return named;
}

NamedTensors Stretches::runIngot(const Names& values, const NamedTensors& cuts) const {
  CompileOptions options = workload_.options;
  options.dumpFolder.reset();
  options.kvCache = options.lastLogits = false;
  options.states.clear();
  options.note = CompileOptions().note;
  // The plan is for the whole model, and its replacements have been checked already.
  options.plan.model.reset();
  options.isExcerpt = true;
  std::erase_if(options.plan.replacements, std::not_fn(&Replacement::suppliesOperator));
  const fs::path file = scratch_.path() / "stretch.onnx";
  const NamedTensors feed =
      excerpts_.writeStretch(values, reference_.inputs(), cuts, ModelExcerpts::Engine::Ingot, file).feed;
  PackageSession session(compile(file, options), workload_.session);
  const std::vector<Tensor> results =
      session.run(mapped(session.manifest().inputs, [&](const Manifest::Port& port) { return feed.at(port.name); }));
  NamedTensors named;
  for (size_t k = 0; k < values.size(); ++k) named.emplace(values[k], results[k]);
  return named;
}

/// Adds those of `values` that can be cuts to the others, and runs the stretches that end at them and at `ends`.
/// Without a new cut there is nothing to learn, unless this is the first look at `ends`.
Stretches::Trial Stretches::cutAt(const Names& values, const Names& ends, const NamedTensors& cuts, bool isFirst) {
  constexpr int64_t kFewElements = 64;
  Trial trial{cuts};
  Names wanted = ends;
  for (const std::string& name : values) addUnique(wanted, name);
  trial.theirs = runReference(wanted, cuts, reference_.inputs());
  for (const std::string& name : values) {
    const auto found = trial.theirs.find(name);
    const int64_t count = found != trial.theirs.end() ? found->second.count() : 0;
    // The compiler follows short lists of sizes, and could not if they were fed.
    if (count > 0 && !(sizes_.contains(name) && count <= kFewElements)) {
      trial.cuts.insert(*found);
      continue;
    }
    uncut_.insert(name);
    if (!contains(ends, name)) trial.theirs.erase(name);
  }
  if (trial.cuts.size() == cuts.size() && !isFirst) return trial;
  diagnosis_.stretches += trial.theirs.size();
  trial.ours = runIngot(mapped(trial.theirs, [](const auto& entry) { return entry.first; }), trial.cuts);
  return trial;
}

/// For codes the error is the share that are one step apart, since a value next to a tie may round either way.
Agreement Stretches::judge(const std::string& name, const Tensor& actual, const Tensor& expected) const {
  constexpr double kShareNearTies = 0.01;
  Agreement value = Agreement::between(name, actual, expected, maxError_);
  if (maxError_ || !isCodes(stepOf(name), expected) || value.type != value.expectedType) return value;
  const Gaps gaps = gapsBetween(actual, expected);
  const auto count = static_cast<double>(std::max<int64_t>(expected.count(), 1));
  value.countsCodes = gaps.widest <= 1;
  if (value.countsCodes) {
    value.error = static_cast<double>(gaps.count) / count;
    value.limit = kShareNearTies + (2 / count);
  }
  return value;
}

/// In the order of the model.
std::vector<Agreement> Stretches::differencesIn(const Trial& trial) const {
  std::vector<Agreement> values;
  for (const auto& [name, ours] : trial.ours) {
    Agreement value = judge(name, ours, trial.theirs.at(name));
    const ModelExcerpts::Step& step = stepOf(name);
    if (!step.draws || (!step.hasSubgraphs && !couldShareADistribution(ours, trial.theirs.at(name))))
      values.push_back(std::move(value));
  }
  std::erase_if(values, std::mem_fn(&Agreement::holds));
  std::ranges::stable_sort(values, {}, [&](const Agreement& value) { return producers_.at(value.name); });
  return values;
}

/// What the first half of the stretch that ends at `end` hands to the second. Nothing if it cannot be cut.
Stretches::Names Stretches::middleOf(const std::string& end, const NamedTensors& cuts) const {
  const auto isInside = [&](const std::string& name) { return producers_.contains(name) && !cuts.contains(name); };
  std::set<size_t> steps = {producers_.at(end)};
  std::set<size_t> places;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    for (const std::string& name : filtered(excerpts_.steps()[*step].reads, isInside)) {
      // Its shape is all that they read.
      if (!contains(std::array{"Shape", "Size"}, excerpts_.steps()[*step].type)) steps.insert(producers_.at(name));
      if (!uncut_.contains(name) && steps.contains(producers_.at(name))) places.insert(producers_.at(name));
    }
  }
  if (places.empty()) return {};
  const size_t last = *std::next(places.begin(), (std::ssize(places) - 1) / 2);
  Names middle;
  for (Names pending = {end}; !pending.empty();) {
    const size_t step = producers_.at(pending.back());
    pending.pop_back();
    if (steps.erase(step) == 0) continue;
    for (const std::string& name : filtered(excerpts_.steps()[step].reads, isInside)) {
      const size_t producer = producers_.at(name);
      const bool isCut = producer <= last && places.contains(producer) && !uncut_.contains(name);
      addUnique(isCut ? middle : pending, name);
    }
  }
  return middle;
}

/// One node differs, though it has the reference's own inputs.
bool Stretches::isIllConditioned(const Agreement& value, const Trial& trial) const {
  constexpr double kRoundingsOfOne = 1e-6;
  constexpr double kShareAtTies = 0.25;
  constexpr int kTries = 3;
  const Tensor& expected = trial.theirs.at(value.name);
  const ModelExcerpts::Step& step = stepOf(value.name);
  const auto isShared = [&](const auto& name) { return !producers_.contains(name) || trial.cuts.contains(name); };
  if (value.type != value.expectedType || step.draws) return false;
  if (isExact(step) && std::ranges::all_of(step.reads, isShared)) return false;
  // An average of codes often lies exactly between two.
  if (value.countsCodes) return value.error <= kShareAtTies;
  if (isBounded(step) && gapsBetween(trial.ours.at(value.name), expected).widest <= kRoundingsOfOne) return true;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a verdict must be repeatable.
  for (int k = 0; k < kTries && std::isfinite(value.error); ++k) {
    const NamedTensors cuts = shaken(trial.cuts, random);
    const double moved =
        relativeError(runReference({value.name}, cuts, shaken(reference_.inputs(), random)).at(value.name), expected);
    if (std::isfinite(moved) && value.error <= kMargin * moved) return true;
  }
  return false;
}

/// Halves the stretch that ends at a value which differs.
void Stretches::explain(const Agreement& value, const Trial& trial) {
  const auto isOfValue = [&](const Finding& finding) { return finding.value.name == value.name; };
  if (diagnosis_.culprit || std::ranges::any_of(diagnosis_.sensitive, isOfValue)) return;
  listener_(text("narrowing down node ", producers_.at(value.name) + 1, " of ", excerpts_.steps().size()));
  Trial halves;
  while (halves.ours.empty()) {
    const Names middle = middleOf(value.name, trial.cuts);
    if (middle.empty()) {
      if (!maxError_ && isIllConditioned(value, trial)) return diagnosis_.sensitive.push_back(findingAt(value));
      diagnosis_.culprit = findingAt(value);
      return;
    }
    try {
      halves = cutAt(middle, {value.name}, trial.cuts);
    } catch (const UserError&) {
      // A model cannot be cut everywhere: not at a value that must be a constant, for one.
      uncut_.insert(middle.begin(), middle.end());
    }
  }
  const std::vector<Agreement> differences = differencesIn(halves);
  for (const Agreement& difference : differences) explain(difference, halves);
  if (!differences.empty() || maxError_) return;
  // Each half agrees. Either the second magnifies what the first rounds, in the reference too, or their fusion is
  // wrong.
  NamedTensors ours = halves.ours;
  ours.erase(value.name);
  const Tensor theirs = runReference({value.name}, merged(ours, trial.cuts), reference_.inputs()).at(value.name);
  const Agreement moved = judge(value.name, theirs, halves.theirs.at(value.name));
  Finding finding = findingAt(value);
  finding.needsNeighbours = !(value.error <= value.limit + (kMargin * moved.error));
  if (!finding.needsNeighbours) return diagnosis_.sensitive.push_back(finding);
  diagnosis_.culprit = finding;
}

/// A fault may shrink to the size of rounding before the cut at which its stretch is judged, and grow again after it.
/// So before anything is excused, the model is cut at many more places.
void Stretches::lookCloser(const NamedTensors& cuts, size_t firstStep) {
  constexpr size_t kMostCuts = 200;
  Names all;
  for (const ModelExcerpts::Step& step : std::span(excerpts_.steps()).subspan(firstStep)) {
    const std::string& name = step.writes[0];
    if (!uncut_.contains(name) && !sizes_.contains(name) && !cuts.contains(name)) all.push_back(name);
  }
  const size_t count = std::min(all.size(), kMostCuts);
  if (count == 0) return;
  listener_(text("comparing ", count, " short stretches"));
  const Trial trial = cutAt(mapped(counting(count), [&](size_t k) { return all[k * all.size() / count]; }), {}, cuts);
  for (const Agreement& difference : differencesIn(trial)) explain(difference, trial);
}

/// Of the steps from `firstStep` on.
void Stretches::examine(const Names& outputs, size_t firstStep, const NamedTensors& cuts) {
  // A step of a code, or a random draw, changes all that follows it by far more than rounding does.
  Names steps;
  for (const auto& [name, position] : producers_) {
    if (position >= firstStep && (stepOf(name).quantizes || stepOf(name).draws) && !uncut_.contains(name))
      steps.push_back(name);
  }
  // Strings and maps are compared as the numbers that they are made from.
  Names ends;
  for (Names pending = outputs; !pending.empty();) {
    const std::string name = pending.back();
    pending.pop_back();
    if (!producers_.contains(name)) continue;
    if (stepOf(name).type != "ai.onnx.ml.ZipMap") addUnique(ends, name);
    if (stepOf(name).type == "ai.onnx.ml.ZipMap") pending = concatenated(pending, stepOf(name).reads);
  }
  if (ends.empty()) return;
  listener_(text("comparing ", steps.size() + 1, steps.empty() ? " stretch" : " stretches"));
  const Trial trial = cutAt(steps, ends, cuts, true);
  for (const Agreement& difference : differencesIn(trial)) explain(difference, trial);
  for (const std::string& name : filtered(steps, [&](const auto& step) { return trial.cuts.contains(step); })) {
    const Agreement value = judge(name, trial.ours.at(name), trial.theirs.at(name));
    if (value.error > 0 && ((value.countsCodes && value.holds()) || stepOf(name).draws))
      diagnosis_.sensitive.push_back(findingAt(value));
  }
  if (!diagnosis_.culprit && !diagnosis_.sensitive.empty()) lookCloser(trial.cuts, firstStep);
}

/// A subgraph that is sensitive somewhere must not excuse all that is in it.
void Stretches::lookInside(const Finding& finding) {
  const ModelExcerpts::Step& node = finding.node;
  const bool condition =
      node.type == "If" &&
      runReference({node.condition}, {}, reference_.inputs()).at(node.condition).get(0).integer() != 0;
  const size_t firstStep = excerpts_.steps().size();
  const Names results = excerpts_.addFirstRun(finding.position, condition);
  indexSteps();
  const Names read =
      filtered(node.reads, [&](const auto& name) { return producers_.contains(name) && !uncut_.contains(name); });
  examine(results, firstStep, read.empty() ? NamedTensors() : cutAt(read, {}, {}).cuts);
}

Diagnosis Stretches::diagnose(const Names& outputs) {
  examine(outputs, 0, {});
  // The list grows meanwhile.
  std::set<size_t> opened;
  const auto isNew = [&](const Finding& at) { return at.node.hasSubgraphs && opened.insert(at.position).second; };
  for (size_t k = 0; k < diagnosis_.sensitive.size() && !diagnosis_.culprit; ++k) {
    if (const Finding finding = diagnosis_.sensitive[k]; isNew(finding)) lookInside(finding);
  }
  while (diagnosis_.culprit && isNew(*diagnosis_.culprit)) {
    const Finding outer = *diagnosis_.culprit;
    diagnosis_.culprit.reset();
    lookInside(outer);
    if (!diagnosis_.culprit) diagnosis_.culprit = outer;
  }
  std::ranges::stable_sort(diagnosis_.sensitive, {}, &Finding::position);
  return diagnosis_;
}

void Stretches::saveCase(const Finding& culprit, const fs::path& folder) const {
  const ModelExcerpts::Step& node = culprit.node;
  const Names computed =
      filtered(concatenated(node.reads, node.writes), [&](const auto& name) { return producers_.contains(name); });
  const NamedTensors values = merged(runReference(computed, {}, reference_.inputs()), reference_.inputs());
  for (const std::string& name : computed) {
    if (!values.contains(name)) throw UserError(text("--save-case: ", quote(name), " is no tensor of numbers"));
  }
  fillNewFolder(folder, [&](const fs::path& staged) {
    for (const auto& [role, names] : {std::pair("input_", node.reads), std::pair("output_", node.writes)}) {
      for (size_t k = 0; k < names.size(); ++k) {
        writeFile(staged / "test_data_set_0" / text(role, k, ".pb"), encodeTensorProto(values.at(names[k]), names[k]));
      }
    }
    excerpts_.writeStep(culprit.position, values, staged / "model.onnx");
  });
}

}  // namespace ingot
