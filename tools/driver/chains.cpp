#include "tools/driver/chains.hpp"

#include <utility>

#include "codegen/cpu/chain.hpp"
#include "compiler/schedule/signature.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::cpu::Link;

/// Every band passes over all the links' weights, so those must stay in the cache beside the windows.
constexpr int64_t kMostWeightBytes = 384 << 10;
/// A smaller tensor stays in the cache anyway.
constexpr double kLargeTensorBytes = 700 << 10;
constexpr int64_t kMostLinks = 6;

class Chaining {
 public:
  Chaining(Schedule& schedule, std::vector<kernel::Kernels>& kernels, const std::vector<kernel::Target>& targets,
           const std::function<kernel::Chooser(const step::Launch&)>& chooserFor)
      : schedule_(schedule),
        kernels_(kernels),
        targets_(targets),
        chooserFor_(chooserFor),
        uses_(schedule.buffers.size()) {
    forEachStep(schedule.steps, [&](const Step& step) {
      for (const BufferId id : buffersOf(step)) ++uses_[id];
    });
  }

  void run(Steps& steps) {
    Steps joined;
    for (size_t first = 0; first < steps.size();) {
      if (auto* branch = std::get_if<step::If>(&steps[first].action)) {
        run(branch->then);
        run(branch->otherwise);
      }
      if (auto* loop = std::get_if<step::While>(&steps[first].action)) run(loop->body);
      Run run = longestRun(std::span(steps).subspan(first));
      if (run.launches.size() > 1) shorten(run);
      joined.push_back(run.launches.size() > 1 ? Step{chain(run)} : std::move(steps[first]));
      first += std::max<size_t>(run.launches.size(), 1);
    }
    steps = std::move(joined);
  }

 private:
  struct Run {
    std::vector<const step::Launch*> launches;
    /// What each hands to the next.
    std::vector<BufferId> handed;
    std::vector<std::pair<std::string, int64_t>> options;
  };

  static const Reach* reachOf(const step::Launch& launch, BufferId buffer) {
    if (!launch.sweep || !launch.faults.empty()) return nullptr;
    const auto found = launch.sweep->reaches.find(positionOf(launch.buffers, buffer));
    return found == launch.sweep->reaches.end() ? nullptr : &found->second;
  }

  /// The one buffer that a launch writes, if it does so row by row and only the next launch reads it.
  std::optional<BufferId> handedOn(const step::Launch& launch, const step::Launch& next) const {
    if (!launch.sweep) return std::nullopt;
    const auto& parameters = kernels_[0][launch.kernel].buffers;
    const auto written = filtered(counting(parameters.size()),
                                  [&](size_t k) { return parameters[k].use == kernel::Parameter::Use::Written; });
    if (written.size() != 1) return std::nullopt;
    const BufferId buffer = launch.buffers[written[0]];
    const bool fits = std::ranges::all_of(counting(kernels_.size()), [&](size_t processor) {
      const Reach* const output = reachOf(launch.forModule(processor), buffer);
      return output != nullptr && output->isRowForRow() && reachOf(next.forModule(processor), buffer) != nullptr;
    });
    return fits && uses_[buffer] == 2 && schedule_.buffers[buffer].region == Region::Arena ? std::optional(buffer)
                                                                                           : std::nullopt;
  }

  int64_t weightBytesOf(const step::Launch& launch) const {
    int64_t bytes = 0;
    for (const Buffer& buffer : picked(schedule_.buffers, launch.buffers))
      bytes += buffer.region == Region::Weight ? schedule_.weights[buffer.position].bytes : 0;
    return bytes;
  }

  Run longestRun(std::span<const Step> steps) const {
    Run run;
    int64_t weightBytes = 0;
    for (const Step& step : steps) {
      const auto* launch = std::get_if<step::Launch>(&step.action);
      if (launch == nullptr || std::ssize(run.launches) == kMostLinks) break;
      weightBytes += weightBytesOf(*launch);
      if (!run.launches.empty()) {
        const std::optional<BufferId> buffer = handedOn(*run.launches.back(), *launch);
        if (!buffer || weightBytes > kMostWeightBytes) break;
        run.handed.push_back(*buffer);
      }
      run.launches.push_back(launch);
    }
    return run;
  }

  void shorten(Run& run) const {
    const auto isLarge = [&](size_t k) {
      return reachOf(*run.launches[k], run.handed[k])->sampleBytes >= kLargeTensorBytes;
    };
    // The chain goes on past a small tensor that its neighbours share, and starts and ends at a large one.
    size_t preferred = isLarge(0) ? run.launches.size() : 1;
    while (preferred > 1 && !isLarge(preferred - 2) && (preferred == 2 || !isLarge(preferred - 3))) --preferred;
    // Products hide their traffic behind their sums, so only a chain that feeds a window is faster.
    const auto feedsWindow = [&](size_t k) { return !reachOf(*run.launches[k + 1], run.handed[k])->isRowForRow(); };
    if (std::ranges::none_of(counting(preferred - 1), feedsWindow)) preferred = 1;
    const auto choose = [&, chooser = chooserFor_(*run.launches[0])](const std::string& option, int64_t usual,
                                                                     const std::vector<int64_t>& legal) {
      return run.options.emplace_back(option, chooser(option, usual, legal)).second;
    };
    run.launches.resize(
        choose("links", static_cast<int64_t>(preferred),
               mapped(counting(1, run.launches.size() + 1), [](size_t n) { return static_cast<int64_t>(n); })));
    run.handed.resize(run.launches.size() - 1);
    if (!run.handed.empty()) choose("band kilobytes", 192, {1, 64, 192, 384});
  }

  step::Launch chain(const Run& run) {
    const auto modules = mapped(counting(kernels_.size()), [&](size_t processor) {
      const auto links = mapped(counting(run.launches.size()), [&](size_t k) {
        const step::Launch& launch = run.launches[k]->forModule(processor);
        Link link{&launch, &kernels_[processor][launch.kernel]};
        if (k > 0) link.input = positionOf(launch.buffers, run.handed[k - 1]);
        if (k < run.handed.size()) link.output = positionOf(launch.buffers, run.handed[k]);
        return link;
      });
      auto [kernel, launch] = kernel::cpu::writeChain(links, targets_[processor], run.options.back().second << 10);
      nameOperands(launch.operands);
      launch.generator = "chain";
      launch.options = concatenated(links[0].launch->options, run.options);
      launch.kernel = kernels_[processor].size();
      kernels_[processor].push_back(std::move(kernel));
      return launch;
    });
    step::Launch launch = modules.front();
    launch.fallbacks = {modules.begin() + 1, modules.end()};
    launch.id = run.launches[0]->id;
    launch.mainOrigin = run.launches[0]->mainOrigin;
    for (const step::Launch* link : run.launches) {
      launch.flops = launch.flops + link->flops;
      launch.bytes = launch.bytes + link->bytes;
      for (const std::string& origin : link->origins) addUnique(launch.origins, origin);
    }
    for (const BufferId buffer : run.handed)
      launch.bytes = launch.bytes - std::exchange(schedule_.buffers[buffer].bytes, 0) * 2;
    return launch;
  }

  Schedule& schedule_;
  std::vector<kernel::Kernels>& kernels_;
  const std::vector<kernel::Target>& targets_;
  const std::function<kernel::Chooser(const step::Launch&)>& chooserFor_;
  /// By buffer.
  std::vector<size_t> uses_;
};

}  // namespace

void chainLaunches(Schedule& schedule, std::vector<kernel::Kernels>& kernels,
                   const std::vector<kernel::Target>& targets,
                   const std::function<kernel::Chooser(const step::Launch&)>& chooserFor) {
  Chaining(schedule, kernels, targets, chooserFor).run(schedule.steps);
}

}  // namespace ingot
