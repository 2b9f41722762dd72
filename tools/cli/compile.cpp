#include <iostream>

#include "backends/package/writer.hpp"
#include "compiler/support/error.hpp"
#include "tools/cli/compile_flags.hpp"
#include "tools/cli/report.hpp"
#include "tools/host/timing.hpp"

namespace ingot::cli {

Manifest compileAndWrite(const CompileArguments& arguments) {
  checkPackageDestination(arguments.output);
  CompileOptions options = hintedOptionsOf(arguments);
  options.generates = true;
  return compileInView(arguments.model.source(), options, arguments.output).manifest;
}

ExitStatus compile(const CompileArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const Manifest manifest = compileAndWrite(arguments);
  const double seconds = Seconds(std::chrono::steady_clock::now() - start).count();

  if (arguments.json) {
    printJson({{"package", arguments.output.string()},
               {"name", manifest.name},
               {"launches", manifest.launchCount()},
               {"weight_bytes", manifest.weightBytes},
               {"seconds", seconds}});
  } else {
    std::cout << "wrote " << arguments.output.string() << " for " << describeProcessors(manifest.code) << " in "
              << formatDuration(seconds) << ": " << counted(manifest.launchCount(), "launch", "launches") << ", "
              << formatBytes(manifest.weightBytes) << " of weights"
              << (manifest.code.isNative() ? ", CMake target ingot::" + manifest.name : "")
              << (manifest.code.isForWeb() ? ", module index.mjs" : "") << '\n';
  }
  return kSuccess;
}

}  // namespace ingot::cli
