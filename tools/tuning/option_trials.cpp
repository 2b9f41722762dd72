#include "tools/tuning/option_trials.hpp"

#include "backends/cpu/target.hpp"
#include "backends/package/writer.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"
#include "tools/checking/reference.hpp"
#include "tools/host/child_process.hpp"
#include "tools/host/descriptions.hpp"
#include "tools/host/sample_inputs.hpp"
#include "tools/profile/launch_times.hpp"

namespace ingot {
namespace {

/// A low quantile leaves out what other programs did to the machine.
constexpr double kQuietShare = 0.25;

SessionOptions withoutCache(const SessionOptions& given) {
  SessionOptions options = given;
  options.cacheFolder = "";
  return options;
}

std::vector<std::string> idsOf(const PackageSession& session) {
  return mapped(session.manifest().kernels, std::mem_fn(&Manifest::Kernel::id));
}

/// An option may chain launches or part them, so times are summed from each launch that both packages have to the next.
std::vector<double> stretchTimes(const std::vector<std::string>& ids, const std::vector<std::string>& others,
                                 const Timings& timings) {
  std::vector<double> stretches(1);
  for (size_t k = 0; k < ids.size(); ++k) {
    if (contains(others, ids[k])) stretches.push_back(0);
    stretches.back() += timings.launches[k].seconds.quantile(kQuietShare);
  }
  return stretches;
}

}  // namespace

Trials::Trials(const Workload& workload)
    : workload_(workload), options_(workload.options), graph_(importGraph(workload.model, options_)) {
  const auto start = std::chrono::steady_clock::now();
  survey_ = inChild(0, [&] { return measureDefault(); });
  // The first compile has said all there is to say of the given plan.
  options_.note = CompileOptions().note;
  timeoutSeconds_ = 30 + static_cast<unsigned>(10 * Seconds(std::chrono::steady_clock::now() - start).count());
}

Survey Trials::measureDefault() const {
  writePackage(packageOf(compileGraph(graph_, options_), options_), scratch_.path() / "default");
  PackageSession session(scratch_.path() / "default", workload_.session);
  const std::vector<Tensor> inputs = workload_.inputs(session);
  session.bind(inputs);
  const Timings timings = timeLaunches(session, Seconds(0.2));

  Survey survey{text(session.device().module, "; ", describeDevice(session)), session.module(),
                sizesIn(session.manifest(), {inputs.begin(), inputs.end()})};
  CompileOptions options = options_;
  options.note = CompileOptions().note;
  if ((!options.plan.hints.empty() || options.plan.migration) && options.plan.module != survey.module) {
    throw UserError(text("the plan's options are for module ", options.plan.module, ", and this device runs module ",
                         survey.module),
                    "tune it on the device that it is for");
  }
  options.plan.module = survey.module;
  const LoweredModel lowered = lowerGraph(graph_, options);
  const std::vector<Manifest::Kernel> kernels = session.kernels();
  for (size_t k = 0; k < kernels.size(); ++k) {
    const LaunchTimes& times = timings.launches[k];
    const kernel::Kernel& kernel = lowered.kernels[survey.module][kernels[k].function];
    const bool isSettled = kernel.isHandWritten() || lowered.hints.contains(kernels[k].id);
    if (times.runs == 0 || isSettled || !lowered.choices.contains(kernels[k].id)) continue;
    const std::string identity =
        text(survey.device, CpuTarget::named("", "").tuning, kernel, ' ', times.event.flops, ' ', times.event.bytes);
    const std::string key = text(std::hex, runtime_v1::format::checksum(identity.data(), identity.size()));
    const auto found = std::ranges::find(survey.kinds, key, &KernelKind::key);
    KernelKind& kind = found != survey.kinds.end() ? *found : survey.kinds.emplace_back(key);
    kind.ids.push_back(kernels[k].id);
    kind.seconds += times.seconds.quantile(kQuietShare);
    kind.choices = lowered.choices.at(kernels[k].id);
  }
  std::ranges::stable_sort(survey.kinds, std::greater(), &KernelKind::seconds);
  return survey;
}

CompileOptions Trials::optionsWith(const LaunchOptions& settings) const {
  CompileOptions options = options_;
  options.plan.module = survey_.module;
  options.launchOptions = settings;
  options.launchSizes = survey_.sizes;
  return options;
}

Plan Trials::planWith(const LaunchOptions& settings) const {
  CompileOptions options = optionsWith(settings);
  options.plan.hints = hintsOf(lowerGraph(graph_, options));
  return options.plan;
}

Trial Trials::measure(const LaunchOptions& settings, double seconds, bool timesCalls) const {
  const CompileOptions options = optionsWith(settings);
  LoweredModel lowered = lowerGraph(graph_, options);
  Trial trial{.choices = lowered.choices};
  PackageSession candidate(compileKernels(std::move(lowered), options), withoutCache(workload_.session));
  PackageSession usual(scratch_.path() / "default", workload_.session);

  const std::vector<Tensor> inputs = workload_.inputs(usual);
  const std::vector<Tensor> expected = usual.run(inputs);
  const std::vector<Tensor> actual = candidate.run(inputs);
  for (size_t k = 0; k < expected.size(); ++k) {
    if (!Agreement::between("", actual[k], expected[k], allowedError(usual.manifest())).holds())
      throw UserError("its outputs differ");
  }

  const std::vector<Timings> timings = timeLaunches({&usual, &candidate}, Seconds(seconds / 4));
  const std::vector<std::string> ids = idsOf(usual);
  const std::vector<std::string> newIds = idsOf(candidate);
  const std::vector<double> before = stretchTimes(ids, newIds, timings[0]);
  const std::vector<double> after = stretchTimes(newIds, ids, timings[1]);
  for (size_t stretch = 0, k = 0; k < ids.size(); ++k) {
    if (contains(newIds, ids[k])) ++stretch;
    trial.ratios[ids[k]] = before[stretch] > 0 ? after[stretch] / before[stretch] : 1;
  }
  if (!timesCalls) return trial;
  const std::vector<Samples> calls =
      timeInterleaved({[&] { usual.repeat(); }, [&] { candidate.repeat(); }}, Seconds(seconds / 4));
  trial.speedup =
      std::min(calls[0].quantile(kQuietShare) / calls[1].quantile(kQuietShare), calls[0].median() / calls[1].median());
  return trial;
}

std::optional<Trial> Trials::run(const LaunchOptions& settings, double seconds, bool timesCalls) const {
  try {
    return inChild(timeoutSeconds_, [&] { return measure(settings, seconds, timesCalls); }).get<Trial>();
  } catch (const UserError&) {
    return std::nullopt;
  }
}

}  // namespace ingot
