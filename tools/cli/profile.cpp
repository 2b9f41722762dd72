#include <iostream>

#include "backends/package/files.hpp"
#include "backends/package/writer.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/model.hpp"
#include "tools/cli/profile_report.hpp"

namespace ingot::cli {
namespace fs = std::filesystem;
namespace {

/// Each function of a source file: from the line that names it to the brace that ends it.
std::vector<std::string> splitModule(const std::string& module) {
  std::vector<std::string> functions;
  for (size_t name = 0; (name = module.find(text(" kernel_", functions.size(), '('), name)) != std::string::npos;) {
    const size_t start = module.rfind('\n', name) + 1;
    functions.push_back(module.substr(start, module.find("\n}\n", start) + 2 - start));
  }
  return functions;
}

/// By function. Machine code has no source in its package, so for the CPU it is the kernel IR of a model.
std::vector<std::string> sourcesOf(const ModelArguments& model, const fs::path& package,
                                   const PackageSession& session) {
  const Manifest::Code& code = session.manifest().code;
  if (code.isForGpu()) return splitModule(readFile(package / code.modules[session.module()].file));
  for (const fs::directory_entry& file : fs::directory_iterator(package / "kernels")) {
    if (file.path().extension() == ".c") return splitModule(readFile(file));
  }
  if (namesPackage(model)) return {};
  const Graph graph = importModel(model.path, importOptionsOf(model));
  const LoweredModel lowered = lowerGraph(graph, calibratedOptionsOf(model, graph));
  return mapped(lowered.kernels[session.module()], [](const kernel::Kernel& kernel) { return text(kernel); });
}

Branch treeOf(const Profile& profile) {
  Branch root{profile.name};
  for (size_t k = 0; k < profile.kernels.size(); ++k) {
    const LaunchTimes& launch = profile.timings.launches[k];
    if (launch.runs == 0) continue;
    root.add(profile.kernels[k].id, k,
             {launch.seconds.median(), launch.flops, launch.bytes,
              profile.roofline.floorSeconds(launch.flops, launch.bytes)});
  }
  root.shorten();
  return root;
}

}  // namespace

ExitStatus profile(const ProfileArguments& arguments) {
  const ModelArguments& model = arguments.model;
  const TemporaryFolder scratch;
  const fs::path package = namesPackage(model) ? model.path : scratch.path() / "package";
  if (!namesPackage(model)) writePackage(compileModel(model, importOptionsOf(model)), package);
  PackageSession session(package, arguments.inputs.session);
  noteUnusedOptions(model, session.manifest());
  const std::vector<Tensor> inputs = gatherInputs(session, arguments.inputs);
  session.bind(inputs);

  const Seconds budget(arguments.seconds / 2);
  Profile profile{.name = session.manifest().name,
                  .device = describeDevice(session),
                  .sizes = sizesJson(session.manifest(), inputs),
                  .kernels = session.kernels(),
                  .callSeconds = timeInterleaved({[&] { session.repeat(); }}, budget)[0].median(),
                  .timings = timeLaunches(session, budget),
                  .roofline = measureRoofline(session, arguments.inputs.session),
                  .arena = traceArena(package, session.module(), inputs)};
  profile.tree = treeOf(profile);

  if (arguments.trace) replaceFile(*arguments.trace, traceOf(profile));
  if (arguments.html) replaceFile(*arguments.html, pageOf(profile, sourcesOf(model, package, session)));
  if (arguments.json) {
    printJson(toJson(profile));
  } else {
    print(profile, arguments.depth);
  }
  return kSuccess;
}

}  // namespace ingot::cli
