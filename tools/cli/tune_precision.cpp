// `ingot tune --max-error`. Two compiles measure one form in every layer: one for its time, and one for its error.
// Those figures rank the mixes, and compiles of whole mixes find the last that fits.
#include <unistd.h>

#include <cmath>
#include <iomanip>
#include <iostream>
#include <utility>

#include "compiler/precision/settle_forms.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/form_trials.hpp"
#include "tools/cli/plan_file.hpp"
#include "tools/cli/report.hpp"

namespace ingot::cli {
namespace {

using Kind = WeightForm::Kind;

/// Smaller weights are worth having at a speed that timings cannot tell from float32's.
constexpr double kLeastSpeedup = 0.97;

struct Candidate {
  LayerForm form;
  /// Whether int8 activations take their scales from the samples.
  bool isCalibrated = false;
};

std::vector<Candidate> candidatesFor(Target target, Precision base) {
  const auto weights = [](const char* form) { return Candidate{{WeightForm::parse(form)}}; };
  const auto compute = [](Precision type, bool isCalibrated = false) {
    return Candidate{{.compute = type}, isCalibrated};
  };
  std::vector<Candidate> candidates = {weights("f16"), weights("int8"), weights("int4:affine")};
  if (base == Precision::F16)
    candidates.erase(candidates.begin());
  else
    candidates.push_back(compute(target == Target::Cpu ? Precision::Bf16 : Precision::F16));
  // Float16 sums gain little on tensor cores, and C has none.
  if (target == Target::Cpu || target == Target::OpenCl)
    candidates.push_back({{.compute = Precision::F16, .accumulate = Accumulation::parse("f16:128")}});
  if (target != Target::Cpu && target != Target::Cuda) return candidates;
  return concatenated(candidates, {compute(Precision::Int8), compute(Precision::Int8, true)});
}

std::string describe(const LayerForm& form) {
  if (!form.compute) return form.weights ? text(*form.weights, " weights") : "f32";
  if (form.accumulate) return text(*form.compute, ", sums in ", *form.accumulate);
  return text(*form.compute, form.compute != Precision::Int8 ? "" : form.range ? ", fixed scale" : ", run-time scale");
}

std::string formatError(double error) { return text(std::setprecision(2), error); }

class PrecisionTuner {
 public:
  explicit PrecisionTuner(const TuneArguments& arguments)
      : arguments_(arguments), limit_(*arguments.maxError), trials_(arguments), layers_(trials_.layers()) {}

  ExitStatus run() {
    if (layers_.empty())
      throw UserError("the model has no float32 product by constant weights, so nothing can be lowered");
    while (search() && (heldOutError_ = trials_.heldOutError(*session_)) > limit_) {
      ++retreats_;
      if (trials_.searchWorstHeldOut(*session_)) continue;
      throw UserError(
          text("nothing fits: each mix that kept under ", limit_, " on the searched samples failed on the others"),
          "give it more samples, or allow a larger --max-error");
    }
    showProgress("");
    double speedup = session_ ? trials_.speedupOf(*session_) : 1;
    if (speedup < kLeastSpeedup) {
      stayExact();
      speedup = 1;
    }
    const Precision base = trials_.base();
    const PackageSession& exact = trials_.exactSession();
    writePlan(arguments_.output,
              {.module = exact.module(),
               .compute = base == Precision::Full ? std::nullopt : std::optional(base),
               .layers = formsOf(chosen_)},
              arguments_.model, text(exact.device().module, "; ", describeDevice(exact)));
    arguments_.json ? printReportJson(speedup) : printReport(speedup);
    return kSuccess;
  }

 private:
  static void showProgress(const std::string& step) {
    if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\033[K" << step << std::flush;
  }

  LayerForms formsFor(const Candidate& candidate) {
    const LayerForms measured = candidate.form.compute == Precision::Int8 ? trials_.calibration() : LayerForms();
    LayerForms forms;
    for (const Layer& layer : layers_) {
      LayerForm form = candidate.form;
      if (measured.contains(layer.id)) {
        form.means = measured.at(layer.id).means;
        if (candidate.isCalibrated) form.range = measured.at(layer.id).range;
      }
      if (form.compute != Precision::Int8 || sumsBytesExactly(layer)) forms[layer.id] = form;
    }
    return forms;
  }

  /// Other samples will differ a little.
  double target() const { return 0.9 * limit_; }

  /// On a GPU a layer gains most if its neighbours and attention are narrow too, so all is in float16 if that fits.
  void chooseBase() {
    session_.reset();
    if (trials_.exactSession().manifest().code.isForGpu()) {
      showProgress("trying float16 throughout");
      trials_.setBase(Precision::F16);
      session_.emplace(trials_.open({}));
      searchedError_ = trials_.searchedError(*session_);
      if (!(searchedError_ <= target() && trials_.speedupOf(*session_) > 1)) session_.reset();
      if (!session_) trials_.setBase(Precision::Full);
    }
    if (std::exchange(timedBase_, trials_.base()) == trials_.base()) return;
    timed_.clear();
    for (const Candidate& candidate : candidatesFor(arguments_.model.options.target, trials_.base())) {
      showProgress("timing " + describe(candidate.form));
      timed_.emplace_back(candidate, costsOf(formsFor(candidate)));
    }
    base_ = session_ ? costsOf({}) : exact_;
  }

  void stayExact() {
    trials_.setBase(Precision::Full);
    session_.reset();
    chosen_ = {std::vector<size_t>(layers_.size())};
    tradeoffs_ = mapped(exact_, [](const Tradeoff& exact) { return std::vector{exact}; });
    searchedError_ = heldOutError_ = 0;
  }

  std::string formOf(size_t layer) const {
    const LayerForm& form = forms_[layer][chosen_.forms[layer]];
    if (trials_.base() == Precision::Full || form.compute) return describe(form);
    return text(trials_.base(), form.weights ? ", " + describe(form) : "");
  }

  std::vector<Tradeoff> costsOf(const LayerForms& forms) {
    FormTrials::Costs costs = trials_.costsOf(forms);
    if (exact_.empty()) exact_ = costs.exact;
    // The machine's speed drifts between measurements, and their ratios do not.
    for (size_t k = 0; k < layers_.size(); ++k) {
      if (costs.exact[k].seconds > 0) costs.lossy[k].seconds *= exact_[k].seconds / costs.exact[k].seconds;
    }
    return costs.lossy;
  }

  /// Of each form that is faster than the base.
  void measureErrors() {
    forms_.assign(layers_.size(), {LayerForm{}});
    tradeoffs_ = mapped(base_, [](const Tradeoff& base) { return std::vector{base}; });
    for (const auto& [candidate, costs] : timed_) {
      showProgress("measuring the errors of " + describe(candidate.form));
      LayerForms forms = formsFor(candidate);
      for (size_t k = 0; k < layers_.size(); ++k) {
        if (!isFaster(costs[k], base_[k])) forms.erase(layers_[k].id);
      }
      for (const auto& [k, error] : trials_.errorsOf(forms)) {
        forms_[k].push_back(forms.at(layers_[k].id));
        tradeoffs_[k].push_back({costs[k].seconds, costs[k].bytes, error});
      }
    }
  }

  LayerForms formsOf(const Mix& mix) const {
    LayerForms forms;
    for (size_t k = 0; k < layers_.size(); ++k) {
      if (mix.forms[k] != 0) forms[layers_[k].id] = forms_[k][mix.forms[k]];
    }
    return forms;
  }

  /// Finds the fastest mix that fits the searched samples, if any form is faster than float32. Each trial tells how the
  /// true error compares with the expected one, and so which mix to try next.
  bool search() {
    constexpr int kTrialsToRefine = 4;
    chooseBase();
    const double baseError = session_ ? searchedError_ : 0;
    measureErrors();
    const std::vector<Mix> mixes = mixesByError(tradeoffs_, limit_);
    chosen_ = mixes[0];
    double excess = 1;
    double error = HUGE_VAL;
    size_t fitting = 0;
    for (size_t trial = 1, failing = mixes.size(); fitting + 1 < failing && (trial <= kTrialsToRefine || fitting == 0);
         ++trial) {
      size_t next = trial > kTrialsToRefine ? failing / 2 : failing - 1;
      while (next > fitting + 1 && std::hypot(mixes[next].expectedError * excess, baseError) > target()) --next;
      showProgress(text("trying mix ", trial));
      PackageSession session = trials_.open(formsOf(mixes[next]));
      error = trials_.searchedError(session);
      if (mixes[next].expectedError > 0 && std::isfinite(error) && error > baseError)
        excess = std::sqrt((error * error) - (baseError * baseError)) / mixes[next].expectedError;
      (error <= target() ? fitting : failing) = next;
      if (fitting != next) continue;
      chosen_ = mixes[next];
      searchedError_ = error;
      session_.emplace(std::move(session));
    }
    for (const std::vector<Tradeoff>& forms : tradeoffs_) {
      for (size_t k = 1; k < forms.size() && mixes.size() == 1; ++k) error = std::min(error, forms[k].error);
    }
    if (session_ || std::ranges::all_of(forms_, [](const auto& forms) { return forms.size() == 1; }))
      return session_.has_value();
    showProgress("");
    throw UserError(text("nothing fits: no faster form of any layer keeps the error safely under ", limit_,
                         "; the gentlest gives ", formatError(error)),
                    "allow a larger --max-error, or stay in float32");
  }

  void printReport(double speedup) const {
    std::vector<Row> rows = {{"layer", "form", "error", "time saved", "bytes saved"}};
    for (size_t k = 0; k < layers_.size(); ++k) {
      const Tradeoff& exact = exact_[k];
      const Tradeoff& taken = tradeoffs_[k][chosen_.forms[k]];
      rows.push_back({layers_[k].id, formOf(k), formatError(taken.error),
                      formatFixed((exact.seconds - taken.seconds) * 1e6, 1) + " us",
                      formatBytes(exact.bytes - taken.bytes)});
    }
    printTable(rows, "llrrr");
    std::cout << "\nwrote " << arguments_.output.string() << ": ";
    if (!session_) {
      std::cout << "no form is faster than float32 here, so it changes nothing\n";
      return;
    }
    if (trials_.base() != Precision::Full) std::cout << trials_.base() << " throughout, and ";
    std::cout << formsOf(chosen_).size() << " of " << counted(layers_.size(), "layer", "layers") << " lowered, "
              << formatFixed(speedup, 2) << " times as fast\nlargest error: " << formatError(searchedError_) << " on "
              << counted(trials_.searchedCount(), "searched sample", "searched samples") << ", "
              << formatError(heldOutError_) << " on "
              << counted(trials_.heldOutCount(), "held-out sample", "held-out samples") << '\n';
    if (retreats_ > 0)
      std::cout << counted(retreats_, "earlier mix", "earlier mixes")
                << " failed on a held-out sample, which then joined the search\n";
  }

  void printReportJson(double speedup) const {
    const Json layers = mapped(counting(layers_.size()), [&](size_t k) {
      const Tradeoff& exact = exact_[k];
      const Tradeoff& taken = tradeoffs_[k][chosen_.forms[k]];
      return Json{{"id", layers_[k].id},
                  {"form", formOf(k)},
                  {"error", taken.error},
                  {"seconds_saved", exact.seconds - taken.seconds},
                  {"bytes_saved", exact.bytes - taken.bytes}};
    });
    printJson(
        {{"plan", arguments_.output.string()},
         {"compute", text(trials_.base())},
         {"layers", layers},
         {"speedup", speedup},
         {"searched", {{"samples", trials_.searchedCount()}, {"error", searchedError_}}},
         {"held_out", {{"samples", trials_.heldOutCount()}, {"error", heldOutError_}, {"failed_mixes", retreats_}}}});
  }

  const TuneArguments& arguments_;
  double limit_;
  FormTrials trials_;
  const std::vector<Layer>& layers_;
  /// The time and bytes of each layer, in float32, in the base and as each candidate over that.
  std::vector<Tradeoff> exact_;
  std::optional<Precision> timedBase_;
  std::vector<Tradeoff> base_;
  std::vector<std::pair<Candidate, std::vector<Tradeoff>>> timed_;
  /// By layer, and then the base first.
  std::vector<std::vector<LayerForm>> forms_;
  std::vector<std::vector<Tradeoff>> tradeoffs_;

  Mix chosen_;
  /// Of the fastest mix that fits so far.
  std::optional<PackageSession> session_;
  double searchedError_ = 0;
  double heldOutError_ = 0;
  size_t retreats_ = 0;
};

}  // namespace

ExitStatus tunePrecision(const TuneArguments& arguments) {
  if (!arguments.model.data) throw UsageError("--max-error needs samples to measure the error on; pass --data DIR");
  if (!arguments.inputs.files.empty()) throw UsageError("--max-error takes its inputs from --data alone");
  for (const char* flag : {"--weights", "--compute", "--accumulate"}) {
    if (contains(arguments.model.givenFlags, flag))
      throw UsageError(text("--max-error chooses each layer's precision, and takes no ", flag));
  }
  return PrecisionTuner(arguments).run();
}

}  // namespace ingot::cli
