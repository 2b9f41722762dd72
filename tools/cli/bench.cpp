#include <iomanip>
#include <iostream>
#include <map>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/checking/peer.hpp"
#include "tools/cli/compile_flags.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/report.hpp"
#include "tools/profile/launch_times.hpp"

namespace ingot::cli {
namespace {

/// Worth calling before a long compile.
void checkPeerFlags(const BenchArguments& arguments) {
  if (arguments.peer == kOnnxRuntime) {
    if (arguments.peerModel || !namesPackage(arguments.model)) return;
    throw UsageError("ONNX Runtime cannot run a package; name its ONNX file with --vs-model");
  }
  if (arguments.peerModel) throw UsageError("--vs-model needs --vs onnxruntime");
  if (arguments.peer && !std::filesystem::is_directory(*arguments.peer)) {
    throw UsageError(text("--vs ", quote(*arguments.peer), " is neither onnxruntime nor a package's folder"));
  }
}

Peer openPeer(const BenchArguments& arguments, const CompileOptions& options, const PackageSession& ours,
              const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  const std::optional<double> maxError = arguments.maxError ? arguments.maxError : allowedError(ours.manifest());
  if (arguments.peer != kOnnxRuntime)
    return openPackage(*arguments.peer, arguments.inputs.session, inputs, outputs, maxError);
  const std::filesystem::path model = arguments.peerModel.value_or(arguments.model.path);
  return openOnnxRuntime(Reference(model, options, arguments.onnxRuntimeLibrary, ours, inputs), outputs, maxError);
}

struct Measurements {
  Samples ours;
  /// By position in the manifest: a launch's time within a call, summed over a loop's turns.
  std::map<size_t, Samples> launches;
  std::optional<Peer> peer;
  Samples theirs;

  double speedup() const { return theirs.median() / ours.median(); }
};

/// Of each launch the variant that the call picks, or else its first.
std::map<size_t, Samples> timePickedVariants(PackageSession& session, Seconds budget) {
  const std::vector<Manifest::Kernel> kernels = session.kernels();
  const std::vector<LaunchTimes> times = timeLaunches(session, budget).launches;
  std::map<size_t, Samples> picked;
  for (size_t k = 0; k < kernels.size(); ++k) {
    if (kernels[k].variant == 0 || times[k].runs > 0) picked[k] = times[k].seconds;
    if (const size_t first = k - kernels[k].variant; times[k].runs > 0 && times[first].runs == 0) picked.erase(first);
  }
  return picked;
}

Json timesJson(const Samples& samples) {
  return {{"median_ms", samples.median() * 1e3},
          {"min_ms", samples.quantile(0) * 1e3},
          {"p99_ms", samples.quantile(0.99) * 1e3},
          {"calls", samples.count()}};
}

Json toJson(const PackageSession& session, const Json& sizes, const Measurements& measured) {
  const std::vector<Manifest::Kernel> kernels = session.kernels();
  Json json = {{"threads", session.threads()},
               {"device", session.device().name},
               {"module", session.device().module},
               {"sizes", sizes},
               {"launches", session.manifest().launchCount()},
               {"ingot", timesJson(measured.ours)}};
  if (measured.peer) {
    json[measured.peer->key] = timesJson(measured.theirs);
    json[measured.peer->key]["version"] = measured.peer->version;
    json["speedup"] = measured.speedup();
    json["error"] = measured.peer->largestError;
  }
  for (const auto& [k, seconds] : measured.launches) {
    json["kernels"].push_back({{"id", kernels[k].id},
                               {"generator", kernels[k].generator},
                               {"options", optionsJson(kernels[k])},
                               {"median_ms", seconds.median() * 1e3}});
  }
  return json;
}

void printLaunches(const std::vector<Manifest::Kernel>& kernels, const std::map<size_t, Samples>& launches) {
  double total = 0;
  for (const auto& launch : launches) total += launch.second.median();
  std::vector<Row> rows = {{"#", "median us", "share", "id", "generator", "options"}};
  for (const auto& [k, seconds] : launches) {
    rows.push_back({text(k), formatFixed(seconds.median() * 1e6, 1),
                    formatFixed(100 * seconds.median() / total, 1) + '%', kernels[k].id, kernels[k].generator,
                    formatOptions(kernels[k])});
  }
  rows.push_back({"", formatFixed(total * 1e6, 1), "", "in all launches"});
  printTable(rows, "rrrlll");
  std::cout << '\n';
}

Row timesRow(const std::string& engine, const Samples& samples) {
  return {engine, formatDuration(samples.median()), formatDuration(samples.quantile(0)),
          formatDuration(samples.quantile(0.99)), text(samples.count())};
}

void print(const PackageSession& session, const Json& sizes, const Measurements& measured) {
  const std::vector<Manifest::Kernel> kernels = session.kernels();
  if (!measured.launches.empty()) printLaunches(kernels, measured.launches);
  std::cout << session.manifest().name << ": " << formatSizes(sizes) << "; " << describeDevice(session) << "; "
            << counted(session.manifest().launchCount(), "launch", "launches") << '\n';
  std::vector<Row> rows = {{"", "median", "fastest", "99th percentile", "calls"}, timesRow("Ingot", measured.ours)};
  if (measured.peer) rows.push_back(timesRow(measured.peer->title, measured.theirs));
  printTable(rows, "lrrrr");
  if (!measured.peer) return;
  std::cout << "Ingot runs at " << formatFixed(measured.speedup(), 2) << " times its speed, with a relative error of "
            << text(std::setprecision(2), measured.peer->largestError) << '\n';
}

}  // namespace

ExitStatus bench(const BenchArguments& arguments) {
  checkPeerFlags(arguments);
  const bool isPackage = namesPackage(arguments.model);
  const CompileOptions options = calibratedOptionsOf(arguments.model);
  PackageSession session = isPackage
                               ? PackageSession(arguments.model.path, arguments.inputs.session)
                               : PackageSession(compileInView(arguments.model.path, options), arguments.inputs.session);
  const std::vector<Tensor> inputs = gatherInputs(session, arguments.inputs);
  const std::vector<Tensor> outputs = session.run(inputs);

  Measurements measured;
  std::vector<std::function<void()>> calls = {[&] { session.repeat(); }};
  if (arguments.peer) {
    measured.peer = openPeer(arguments, options, session, inputs, outputs);
    calls.push_back(measured.peer->repeat);
  }
  const Seconds budget(arguments.seconds);
  const std::vector<Samples> samples = timeInterleaved(calls, budget);
  measured.ours = samples.front();
  measured.theirs = samples.back();
  if (arguments.kernels) measured.launches = timePickedVariants(session, budget);

  const Json sizes = sizesJson(session.manifest(), inputs);
  if (arguments.json) {
    printJson(toJson(session, sizes, measured));
  } else {
    print(session, sizes, measured);
  }
  return kSuccess;
}

}  // namespace ingot::cli
