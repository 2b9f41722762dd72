// The part of `ingot tune` that uses the device. Each trial is a process, so a kernel that crashes costs only that.
#pragma once

#include <map>
#include <optional>

#include "backends/package/files.hpp"
#include "backends/package/json.hpp"
#include "tools/host/workload.hpp"

namespace ingot {

/// Launches that have the same default kernel and sizes, and so are tuned as one.
struct KernelKind {
  /// Names the kernel, its sizes and the device, in any model.
  std::string key;
  std::vector<std::string> ids;
  double seconds = 0;
  std::vector<Choice> choices;
};

struct Survey {
  std::string device;
  size_t module = 0;
  /// Of the free dimensions, in the inputs that are timed.
  std::map<std::string, int64_t> sizes;
  /// The hottest first.
  std::vector<KernelKind> kinds;
};

struct Trial {
  /// By launch id: its time over the default's, and the options that its generator met.
  std::map<std::string, double> ratios;
  std::map<std::string, std::vector<Choice>> choices;
  /// Of whole calls: the lesser by the median and by the quiet ones.
  double speedup = 1;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Choice, option, value, legal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelKind, key, ids, seconds, choices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey, device, module, sizes, kinds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, ratios, choices, speedup)

/// By launch id.
using LaunchOptions = std::map<std::string, Settings>;

class Trials {
 public:
  /// Compiles and times the model as the cost model has it.
  explicit Trials(const Workload& workload);

  const Survey& survey() const { return survey_; }
  /// Times the whole model with these options, in turns with the default. Gives nothing if it fails or its outputs
  /// differ.
  std::optional<Trial> run(const LaunchOptions& settings, double seconds, bool timesCalls) const;
  /// That of --plan, with hints that give the launches those options.
  Plan planWith(const LaunchOptions& settings) const;

 private:
  Survey measureDefault() const;
  CompileOptions optionsWith(const LaunchOptions& settings) const;
  Trial measure(const LaunchOptions& settings, double seconds, bool timesCalls) const;

  const Workload& workload_;
  CompileOptions options_;
  Graph graph_;
  TemporaryFolder scratch_;
  unsigned timeoutSeconds_ = 0;
  Survey survey_;
};

}  // namespace ingot
