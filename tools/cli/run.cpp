#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"
#include "frontend_onnx/tensor_file.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/report.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/npy.hpp"

namespace ingot::cli {

ExitStatus run(const RunArguments& arguments) {
  PackageSession session(arguments.package, arguments.inputs.session);
  const std::vector<Tensor> outputs = session.run(gatherInputs(session, arguments.inputs));
  const std::vector<Manifest::Port>& ports = session.manifest().outputs;

  // No earlier result is replaced until every new one is whole.
  std::filesystem::create_directories(arguments.output);
  const TemporaryFolder staging(arguments.output);
  const auto fileName = [&](size_t k) { return text("output_", k, '.', arguments.format); };
  for (size_t k = 0; k < outputs.size(); ++k) {
    writeFile(staging.path() / fileName(k),
              arguments.format == "pb" ? encodeTensorProto(outputs[k], ports[k].name) : encodeNpy(outputs[k]));
  }

  Json entries = Json::array();
  std::vector<Row> rows;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const std::filesystem::path file = arguments.output / fileName(k);
    staging.moveOut(fileName(k), file);
    entries.push_back({{"name", ports[k].name},
                       {"type", text(outputs[k].type())},
                       {"shape", outputs[k].shape()},
                       {"file", file.string()}});
    rows.push_back({file.string(), quote(ports[k].name), describeType(outputs[k])});
  }
  if (arguments.json) {
    printJson({{"outputs", entries}});
  } else {
    printTable(rows, "lll");
  }
  return kSuccess;
}

}  // namespace ingot::cli
