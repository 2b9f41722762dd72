#include "tools/tuning/form_trials.hpp"

#include <cmath>
#include <utility>

#include "compiler/precision/settle_forms.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/host/comparison.hpp"
#include "tools/profile/launch_times.hpp"
#include "tools/tuning/calibration.hpp"

namespace ingot {
namespace {

/// A low quantile leaves out what other programs did to the machine.
constexpr double kQuietShare = 0.25;

double errorOf(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  double largest = 0;
  for (size_t k = 0; k < expected.size(); ++k) largest = std::max(largest, relativeError(actual[k], expected[k]));
  return largest;
}

/// A launch that is no layer's counts toward the next that is, whose input it may have had to round.
std::vector<double> secondsByLayer(const std::vector<Layer>& layers, const PackageSession& session,
                                   const Timings& timings) {
  std::vector<double> seconds(layers.size());
  std::vector<bool> isDone(layers.size());
  const std::vector<Manifest::Kernel> kernels = session.kernels();
  double pending = 0;
  size_t last = 0;
  for (size_t k = 0; k < kernels.size(); ++k) {
    if (timings.launches[k].runs == 0) continue;
    pending += timings.launches[k].seconds.quantile(kQuietShare);
    if (kernels[k].generator != "contraction" || kernels[k].origins.empty()) continue;
    const auto own = filtered(counting(layers.size()), [&](size_t layer) {
      return contains(layers[layer].node->origins, kernels[k].origins.front());
    });
    if (own.empty()) continue;
    const auto waiting = std::ranges::find_if(own, [&](size_t layer) { return !isDone[layer]; });
    last = waiting != own.end() ? *waiting : own.back();
    isDone[last] = true;
    seconds[last] += std::exchange(pending, 0);
  }
  seconds[last] += pending;
  return seconds;
}

Seconds timingBudget(double budgetSeconds) { return Seconds(std::max(budgetSeconds / 120, 0.05)); }

int64_t bytesOf(const Layer& layer, const LayerForm& entry, Precision base) {
  const auto bytesIn = [&](const WeightForm& form) {
    return layer.groups() * form.bytesFor(layer.channels(), layer.depth());
  };
  const bool isHalf = halfTypeOf(base) || isWidening(viewedValue(layer.weights));
  const int64_t plain = bytesIn({isHalf ? WeightForm::Kind::F16 : WeightForm::Kind::F32});
  const std::optional<WeightForm> weights =
      settleForms({layer}, {}, {{layer.id, entry}}, Precision::Full)[layer.id].weights;
  // A table keeps its own copy.
  return weights ? bytesIn(*weights) + (layer.readsTable ? plain : 0) : plain;
}

}  // namespace

FormTrials::FormTrials(const Workload& workload, const std::filesystem::path& folder, double budgetSeconds)
    : session_(workload.session),
      budgetSeconds_(budgetSeconds),
      options_(workload.options),
      imported_(importGraph(workload.model, options_)),
      exposed_(withLayersExposed(imported_)),
      layers_(filtered(layersOf(exposed_), [](const Layer& layer) { return !layer.isLookup(); })),
      exact_(open({})) {
  const std::vector<Sample> samples = findSamples(folder);
  if (samples.size() < 2) {
    throw UserError(text(folder.string(), " has one sample, which leaves none to verify on"),
                    "give it at least two, and better a few dozen");
  }
  for (size_t k = 0; k < samples.size(); ++k) {
    const std::vector<Tensor> inputs = samples[k].read(exact_.manifest());
    (k % 3 == 1 ? heldOut_ : searched_).push_back({samples[k], inputs, samples[k].run(exact_, inputs)});
  }
}

const LayerForms& FormTrials::calibration() {
  if (!calibration_)
    calibration_ = calibrate(imported_, options_, mapped(searched_, [](const Case& each) { return each.sample; }));
  return *calibration_;
}

PackageSession FormTrials::open(const LayerForms& forms, bool switched) const {
  CompileOptions options = options_;
  options.plan.layers = forms;
  options.switchesLayers = switched;
  return {compileGraph(imported_, options), session_};
}

FormTrials::Costs FormTrials::costsOf(const LayerForms& forms) {
  PackageSession lossy = open(forms);
  for (PackageSession* session : {&exact_, &lossy}) session->bind(searched_[0].inputs);
  const std::vector<Timings> timings = timeLaunches({&exact_, &lossy}, timingBudget(budgetSeconds_));
  const auto costs = [&](const std::vector<double>& seconds, LayerForms chosen, Precision base) {
    return mapped(counting(layers_.size()),
                  [&](size_t k) { return Tradeoff{seconds[k], bytesOf(layers_[k], chosen[layers_[k].id], base)}; });
  };
  return {costs(secondsByLayer(layers_, exact_, timings[0]), {}, Precision::Full),
          costs(secondsByLayer(layers_, lossy, timings[1]), forms, base())};
}

std::map<size_t, double> FormTrials::errorsOf(const LayerForms& forms) {
  std::map<size_t, double> errors;
  if (forms.empty()) return errors;
  PackageSession session = open(forms, true);
  const std::vector<Layer> numbered = layersOf(exposed_);
  const auto deadline = std::chrono::steady_clock::now() + Seconds(budgetSeconds_ / 10);
  double count = 0;
  double baseError = 0;
  for (const Case& each : searched_) {
    const auto errorWithLayer = [&](int64_t number) {
      return errorOf(each.sample.run(session, concatenated(each.inputs, {Tensor(DType::U8, {number})})), each.outputs);
    };
    baseError = std::hypot(baseError, errorWithLayer(0));
    for (size_t k = 0; k < layers_.size(); ++k) {
      if (!forms.contains(layers_[k].id)) continue;
      const int64_t number = std::ranges::find(numbered, layers_[k].id, &Layer::id) - numbered.begin() + 1;
      errors[k] = std::hypot(errors[k], errorWithLayer(number));
    }
    if (++count >= 2 && std::chrono::steady_clock::now() > deadline) break;
  }
  for (auto& [layer, error] : errors)
    error = std::sqrt(std::max((error * error) - (baseError * baseError), 0.0) / count);
  return errors;
}

bool FormTrials::searchWorstHeldOut(PackageSession& session) {
  if (heldOut_.size() == 1) return false;
  const auto errors = mapped(heldOut_, [&](const Case& each) { return largestError(session, {each}); });
  const auto worst = heldOut_.begin() + (std::ranges::max_element(errors) - errors.begin());
  searched_.insert(searched_.begin(), *worst);
  heldOut_.erase(worst);
  calibration_.reset();
  return true;
}

double FormTrials::largestError(PackageSession& session, const std::vector<Case>& cases) {
  return std::ranges::max(
      mapped(cases, [&](const Case& each) { return errorOf(each.sample.run(session, each.inputs), each.outputs); }));
}

double FormTrials::speedupOf(PackageSession& session) {
  for (PackageSession* each : {&exact_, &session}) each->bind(searched_[0].inputs);
  const std::vector<Samples> calls =
      timeInterleaved({[&] { exact_.repeat(); }, [&] { session.repeat(); }}, timingBudget(budgetSeconds_));
  return calls[0].quantile(kQuietShare) / calls[1].quantile(kQuietShare);
}

}  // namespace ingot
