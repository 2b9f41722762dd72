// Kernels hardly affect each other's options, so one compile of the model tries a candidate for every kind of kernel.
#include <unistd.h>

#include <deque>
#include <iostream>

#include "compiler/support/sequences.hpp"
#include "tools/cli/plan_file.hpp"
#include "tools/cli/tuning_search.hpp"
#include "tools/host/timing.hpp"

namespace ingot::cli {
namespace {

/// Of the model's time. A colder kernel cannot repay a longer compile.
constexpr double kLeastShare = 0.003;
/// A smaller gain of whole calls is as likely to be noise.
constexpr double kLeastSpeedup = 1.01;
constexpr double kTrialSeconds = 0.5;
constexpr double kFinalSeconds = 2;

using Batch = std::vector<std::pair<Search*, Settings>>;

std::filesystem::path usualCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/')
    return text(cache, "/ingot/tuning");
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/')
    return text(home, "/.cache/ingot/tuning");
  throw UsageError("there is no home folder for the cache; pass --cache");
}

class Tuner {
 public:
  explicit Tuner(const TuneArguments& arguments) : budget_(arguments.budgetSeconds), trials_(arguments) {
    const std::vector<KernelKind>& kinds = trials_.survey().kinds;
    for (const KernelKind& kind : kinds) totalSeconds_ += kind.seconds;
    for (const KernelKind& kind : kinds) {
      if (kind.seconds >= kLeastShare * totalSeconds_)
        searches_.emplace_back(kind, arguments.cache ? *arguments.cache : usualCacheFolder());
    }
  }

  /// A batch that fails is halved until the candidate at fault is alone, the hotter half first.
  void search() {
    std::deque<Batch> waiting;
    // What remains must cover the next trial and the final one.
    for (double trialSeconds = elapsed(); elapsed() + (2 * trialSeconds) + kFinalSeconds < budget_;) {
      if (waiting.empty()) waiting.push_back(nextBatch());
      const Batch batch = std::move(waiting.front());
      waiting.pop_front();
      if (batch.empty()) break;
      showProgress();
      const double start = elapsed();
      const std::optional<Trial> trial = trials_.run(planOf(batch), kTrialSeconds, false);
      trialSeconds = elapsed() - start;
      if (!trial && batch.size() > 1) {
        const auto middle = batch.begin() + (std::ssize(batch) / 2);
        waiting.insert(waiting.begin(), {Batch(batch.begin(), middle), Batch(middle, batch.end())});
        continue;
      }
      for (const auto& [search, settings] : batch) search->record(settings, trial);
    }
    if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\033[K";
  }

  /// The winners are timed again, together and for longer. The plan gains nothing unless whole calls are then faster.
  std::pair<Plan, double> confirm() {
    Batch winners;
    for (Search& search : searches_) {
      if (!search.best().settings.empty()) winners.emplace_back(&search, search.best().settings);
    }
    const std::optional<Trial> trial =
        winners.empty() ? std::nullopt : trials_.run(planOf(winners), kFinalSeconds, true);
    if (!trial) return {planOf({}), 1};
    for (const auto& [search, settings] : winners) search->record(settings, trial);
    if (trial->speedup < kLeastSpeedup) return {planOf({}), 1};
    return {planOf(winners), trial->speedup};
  }

  const Survey& survey() const { return trials_.survey(); }

  size_t triedCount() const {
    return std::transform_reduce(searches_.begin(), searches_.end(), size_t{0}, std::plus(),
                                 std::mem_fn(&Search::triedCount));
  }

 private:
  double elapsed() const { return Seconds(std::chrono::steady_clock::now() - start_).count(); }

  Batch nextBatch() {
    Batch batch;
    for (Search& search : searches_) {
      if (const auto settings = search.next()) batch.emplace_back(&search, *settings);
    }
    return batch;
  }

  Plan planOf(const Batch& batch) const {
    Plan plan = trials_.givenPlan();
    plan.module = survey().module;
    for (const auto& [search, settings] : batch) {
      for (const std::string& id : search->kind().ids) plan.kernels[id] = settings;
    }
    return plan;
  }

  void showProgress() const {
    constexpr size_t kWidth = 30;
    if (isatty(STDERR_FILENO) == 0) return;
    const auto done = std::min(static_cast<size_t>(kWidth * elapsed() / budget_), kWidth);
    std::cerr << "\r[" << std::string(done, '#') << std::string(kWidth - done, ' ') << "] " << formatFixed(elapsed(), 0)
              << " of " << budget_ << " s, " << counted(triedCount(), "candidate", "candidates") << std::flush;
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double budget_;
  Trials trials_;
  double totalSeconds_ = 0;
  std::vector<Search> searches_;
};

/// Only a plan is overwritten, and only if no hand-written entry is lost with it.
void requireReplaceable(const TuneArguments& arguments) {
  const std::filesystem::path& output = arguments.output;
  try {
    if (!exists(output) || is_empty(output) || readPlan(output).replacements.empty()) return;
  } catch (const UserError& error) {
    throw UserError(text("-o names a file that is not a sound plan: ", error.what()), "give -o another file");
  }
  if (arguments.model.plan && equivalent(*arguments.model.plan, output)) return;
  throw UserError(
      output.string() + " has hand-written kernels",
      arguments.maxError ? "give -o another file" : "give it to --plan too, which keeps them, or give -o another file");
}

}  // namespace

ExitStatus tune(const TuneArguments& arguments) {
  if (arguments.model.options.randomOptionsSeed)
    throw UsageError("tune starts from the cost model, and takes no --random-options");
  const Plan given = readPlanFor(arguments.model);
  const auto suppliesOperator = [](const Replacement& entry) { return entry.scope == Replacement::Scope::Operator; };
  if (arguments.maxError && !(given.kernels.empty() && given.layers.empty() && !given.compute &&
                              std::ranges::all_of(given.replacements, suppliesOperator)))
    throw UsageError("--max-error changes the kernels, so its --plan may only supply operators");
  requireReplaceable(arguments);
  if (arguments.maxError) return tunePrecision(arguments);
  Tuner tuner(arguments);
  tuner.search();
  const auto [plan, speedup] = tuner.confirm();
  const size_t changed = plan.kernels.size() - given.kernels.size();
  writePlan(arguments.output, plan, arguments.model, tuner.survey().device);
  if (arguments.json) {
    printJson({{"plan", arguments.output.string()},
               {"candidates", tuner.triedCount()},
               {"launches", changed},
               {"speedup", speedup}});
  } else {
    std::cout << "wrote " << arguments.output.string() << " after "
              << counted(tuner.triedCount(), "candidate", "candidates") << ": "
              << counted(changed, "launch", "launches") << " changed, " << formatFixed(speedup, 2)
              << " times as fast\n";
  }
  return kSuccess;
}

}  // namespace ingot::cli
