#include "tools/checking/reference.hpp"

#include <cmath>
#include <iomanip>

#include "backends/package/files.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "frontend_onnx/excerpts.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/sample_inputs.hpp"

namespace ingot {
namespace {

Tensor atLastPosition(const Tensor& logits) {
  Tensor last(logits.type(), placed(logits.shape(), {1}, {1}));
  const int64_t length = logits.shape()[1];
  const int64_t width = logits.shape()[2];
  for (int64_t k = 0; k < last.count(); ++k) last.set(k, logits.get(k + (((k / width) + 1) * (length - 1) * width)));
  return last;
}

/// ONNX Runtime's threads would each quantize their own rows of an LSTM's state, and break a forest's ties by rounding.
bool dependsOnThreads(const std::filesystem::path& model) {
  return std::ranges::any_of(ModelExcerpts(model).steps(), [](const ModelExcerpts::Step& step) {
    return step.type == "com.microsoft.DynamicQuantizeLSTM" || step.type == "ai.onnx.ml.TreeEnsembleClassifier";
  });
}

}  // namespace

Agreement Agreement::between(std::string name, const Tensor& actual, const Tensor& expected,
                             std::optional<double> maxError) {
  return {.name = std::move(name),
          .error = relativeError(actual, expected),
          .limit = maxError.value_or(roundingError(expected.type())),
          .type = describeType(actual),
          .expectedType = describeType(expected)};
}

std::string Agreement::describe() const {
  if (type != expectedType) return text(type, ", where the reference gives ", expectedType);
  if (countsCodes) return text(type, ", with ", std::setprecision(2), 100 * error, "% of its codes one step apart");
  const std::string bound = text(std::setprecision(2), holds() ? ", within " : ", above ", limit,
                                 limitIsMeasured ? ", which quantizing makes of rounding" : "");
  return text(type, ", relative error ", std::setprecision(2), error, holds() && !limitIsMeasured ? "" : bound);
}

std::optional<double> allowedError(const Manifest& manifest) {
  const bool isExact = manifest.compute == "f32" && std::ranges::none_of(manifest.layers, &Manifest::Layer::isLossy);
  return isExact ? std::nullopt : std::optional(roundingError(DType::F16));
}

Reference::Reference(std::filesystem::path model, const CompileOptions& compiledWith,
                     const std::optional<std::string>& library, const PackageSession& session,
                     const std::vector<Tensor>& inputs)
    : model_(std::move(model)),
      lastLogits_(compiledWith.lastLogits),
      fullAccuracy_(compiledWith.fullAccuracy),
      dependsOnThreads_(dependsOnThreads(model_)),
      inputs_(compiledWith.constants),
      outputNames_(mapped(session.manifest().outputs, [](const Manifest::Port& port) { return port.name; })) {
  if (library)
    options_.library = std::filesystem::exists(*library) ? std::filesystem::absolute(*library).string() : *library;
  options_.threads = session.threads();
  for (const auto& [name, bounds] : compiledWith.dimensions) {
    if (bounds.lo == bounds.hi) options_.pinnedDimensions[name] = bounds.lo;
  }
  for (const Manifest::Port& output : session.manifest().outputs) {
    if (output.labels) options_.labels[output.name] = *output.labels;
  }
  for (size_t k = 0; k < inputs.size(); ++k) inputs_[session.manifest().inputs[k].name] = inputs[k];
  const DimensionSizes sizes = sizesIn(session.manifest(), {inputs.begin(), inputs.end()});
  const auto valueOf = [&](const Manifest::Size& size) {
    return std::holds_alternative<int64_t>(size) ? std::get<int64_t>(size) : sizes.at(std::get<std::string>(size));
  };
  for (const Manifest::State& state : session.manifest().states) {
    inputs_[state.input.name] = Tensor(state.input.dtype, mapped(state.firstShape, valueOf));
  }
}

std::unique_ptr<OnnxRuntimeSession> Reference::open(const std::filesystem::path& model) const {
  OnnxRuntimeSession::Options options = options_;
  if (dependsOnThreads_) options.threads = 1;
  return std::make_unique<OnnxRuntimeSession>(model, options);
}

std::vector<Tensor> Reference::expectedOf(const std::filesystem::path& model,
                                          const std::vector<std::string>& names) const {
  std::vector<Tensor> outputs = open(model)->run(inputs_, names);
  if (const size_t k = positionOf(names, std::string(kLogits)); lastLogits_ && k < names.size())
    outputs[k] = atLastPosition(outputs[k]);
  return outputs;
}

std::vector<Agreement> Reference::compare(const std::filesystem::path& model, const std::vector<std::string>& names,
                                          const std::vector<Tensor>& outputs, std::optional<double> maxError) const {
  const std::vector<Tensor> expected = expectedOf(model, names);
  auto agreements = mapped(counting(outputs.size()),
                           [&](size_t k) { return Agreement::between(names[k], outputs[k], expected[k], maxError); });
  if (std::ranges::all_of(agreements, &Agreement::holds)) return agreements;

  constexpr double kMargin = 2;
  const auto allowWhatMoves = [&](const std::vector<Tensor>& from, const std::vector<Tensor>& to) {
    for (size_t k = 0; k < names.size(); ++k) {
      const double limit = kMargin * relativeError(to[k], from[k]);
      agreements[k].isUnbounded = !std::isfinite(limit);
      if (agreements[k].holds() || !std::isfinite(limit) || limit <= agreements[k].limit) continue;
      agreements[k].limit = limit;
      agreements[k].limitIsMeasured = true;
    }
  };
  const TemporaryFolder scratch;
  const ModelExcerpts excerpts(model);
  if (const auto exact = scratch.path() / "exact.onnx"; excerpts.writeWithExactProducts(exact))
    return compare(exact, names, outputs, maxError);
  // Where a model lets engines round coarsely, each has an error of its own. The reference shows how large.
  if (const auto accurate = scratch.path() / "accurate.onnx"; excerpts.writeAtFullAccuracy(accurate)) {
    agreements = compare(accurate, names, outputs, maxError);
    if (!maxError && !fullAccuracy_) allowWhatMoves(expectedOf(accurate, names), expected);
    return agreements;
  }
  // Quantizing turns a rounding error into a whole step, which later layers spread.
  const std::filesystem::path jittered = scratch.path() / "jittered.onnx";
  if (!maxError && excerpts.writeJittered(static_cast<float>(roundingError(DType::F32)), jittered))
    allowWhatMoves(expected, expectedOf(jittered, names));
  for (Agreement& agreement : agreements) agreement.isUndecided = agreement.limitIsMeasured;
  return agreements;
}

std::unique_ptr<OnnxRuntimeSession> Reference::openForTiming() const {
  OnnxRuntimeSession::Options options = options_;
  options.optimise = true;
  auto session = std::make_unique<OnnxRuntimeSession>(model_, options);
  session->bind(inputs_, outputNames_);
  return session;
}

}  // namespace ingot
