#include "tools/cli/peer.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/model.hpp"
#include "tools/cli/reference.hpp"

namespace ingot::cli {
namespace {

constexpr const char* kOnnxRuntime = "onnxruntime";

/// The speed of a wrong result means nothing.
double requireAgreement(const std::vector<Agreement>& outputs, std::string_view peer) {
  double largest = 0;
  for (const Agreement& output : outputs) {
    if (!output.holds()) {
      throw UserError(text("output ", quote(output.name), " differs from that of ", peer, ": ", output.describe()));
    }
    largest = std::max(largest, output.error);
  }
  return largest;
}

Peer openOnnxRuntime(const Reference& reference, const std::vector<Tensor>& outputs, std::optional<double> maxError) {
  const double error = requireAgreement(reference.compare(outputs, maxError), "ONNX Runtime");
  const std::shared_ptr<OnnxRuntimeSession> session = reference.openForTiming();
  return {kOnnxRuntime, "ONNX Runtime " + session->version(), session->version(), error,
          [session] { session->repeat(); }};
}

Peer openPackage(const std::string& folder, SessionOptions options, const std::vector<Tensor>& inputs,
                 const std::vector<Tensor>& outputs, std::optional<double> maxError) {
  if (!readManifest(folder).code.isForGpu()) options.device.reset();
  const auto session = std::make_shared<PackageSession>(folder, options);
  maxError = std::max(maxError, allowedError(session->manifest()));
  const std::vector<Tensor> expected = session->run(inputs);
  if (expected.size() != outputs.size())
    throw UserError(text(folder, " has ", expected.size(), " outputs, not ", outputs.size()));
  const auto compare = [&](size_t k) {
    return Agreement::between(session->manifest().outputs[k].name, outputs[k], expected[k], maxError);
  };
  const double error = requireAgreement(mapped(counting(outputs.size()), compare), folder);
  return {"package", folder, session->manifest().compiler, error, [session] { session->repeat(); }};
}

}  // namespace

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

Peer openPeer(const BenchArguments& arguments, const ImportOptions& options, const PackageSession& ours,
              const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  const std::optional<double> maxError = arguments.maxError ? arguments.maxError : allowedError(ours.manifest());
  if (arguments.peer != kOnnxRuntime)
    return openPackage(*arguments.peer, arguments.inputs.session, inputs, outputs, maxError);
  const std::filesystem::path model = arguments.peerModel.value_or(arguments.model.path);
  return openOnnxRuntime(Reference(model, options, arguments.onnxRuntimeLibrary, ours, inputs), outputs, maxError);
}

}  // namespace ingot::cli
