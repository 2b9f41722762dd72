#include "tools/checking/test_case.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/tensor_file.hpp"
#include "tools/host/comparison.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace {

constexpr const char* kModelFile = "model.onnx";

bool isCase(const fs::path& folder) { return fs::exists(folder / kModelFile); }
bool isDataSet(const fs::path& folder) { return folder.filename().string().starts_with("test_data_set_"); }

std::vector<fs::path> entriesOf(const fs::path& folder, bool (*wanted)(const fs::path&)) {
  auto entries = filtered(std::vector<fs::path>(fs::directory_iterator(folder), fs::directory_iterator()), wanted);
  std::ranges::sort(entries);
  return entries;
}

std::vector<Tensor> readTensors(const fs::path& dataSet, std::string_view role) {
  std::vector<Tensor> tensors;
  for (fs::path file; fs::exists(file = dataSet / text(role, '_', tensors.size(), ".pb"));) {
    tensors.push_back(readTensorProto(file));
  }
  return tensors;
}

Tolerance toleranceFor(DType type, const TestOptions& options) {
  const Tolerance usual = elementTolerance(type);
  if (!isFloat(type)) return usual;
  // As in ONNX's own runner, bfloat16 always gets its last two bits.
  const double finest = type == DType::BF16 ? 1.0 / 64 : 0;
  return {std::max(options.relativeTolerance.value_or(usual.relative), finest),
          options.absoluteTolerance.value_or(usual.absolute)};
}

class CaseRun {
 public:
  CaseRun(fs::path model, const TestOptions& options)
      : model_(std::move(model)), options_(options), survey_(surveyModel(model_)) {}

  Outcome run(const std::vector<fs::path>& dataSets) {
    try {
      return runTogether(dataSets);
    } catch (const NeedsConstants& need) {
      if (need.inputs.empty()) throw;
      constants_ = concatenated(constants_, need.inputs);
      for (const fs::path& dataSet : dataSets) {
        if (Outcome outcome = run({dataSet}); outcome.verdict > Verdict::PassedWithConstants) return outcome;
      }
      return {Verdict::PassedWithConstants, join(mapped(constants_, quote))};
    }
  }

 private:
  std::map<std::string, Tensor> readInputs(const fs::path& dataSet) const {
    const std::vector<Tensor> tensors = readTensors(dataSet, "input");
    if (tensors.size() != survey_.inputs.size()) {
      throw UserError(
          text(dataSet.string(), " has ", tensors.size(), " inputs, and the model has ", survey_.inputs.size()));
    }
    std::map<std::string, Tensor> inputs;
    for (size_t k = 0; k < tensors.size(); ++k) inputs[survey_.inputs[k]] = tensors[k];
    return inputs;
  }

  Outcome runTogether(const std::vector<fs::path>& dataSets) const {
    CompileOptions options = options_.compileOptionsFor(model_);
    for (const std::string& name : constants_) options.constants[name] = readInputs(dataSets[0]).at(name);
    // A cache of programs that run once would only fill the disk.
    const auto session = std::make_shared<PackageSession>(
        compile(model_, options), SessionOptions{options_.session.threads, options_.session.device, ""});
    // While one session lives, a driver keeps the pools that the next one's small buffers come from.
    static std::shared_ptr<PackageSession> latest;
    if (session->device().target != INGOT_CPU) latest = session;
    for (const fs::path& dataSet : dataSets) {
      if (const auto fault = findFault(*session, dataSet)) return {Verdict::Wrong, *fault};
    }
    return {};
  }

  std::optional<std::string> findFault(PackageSession& session, const fs::path& dataSet) const {
    const std::vector<Tensor> expected = readTensors(dataSet, "output");
    const auto inputs = readInputs(dataSet);
    const auto& ports = session.manifest().inputs;
    const std::vector<Tensor> actual = session.run(mapped(counting(ports.size()), [&](size_t k) {
      const std::optional<Tensor> fallback = session.defaultOf(k);
      return fallback ? *fallback : inputs.at(ports[k].name);
    }));
    if (actual.size() != expected.size()) {
      throw UserError(text(dataSet.string(), " has ", expected.size(), " outputs, and the model has ", actual.size()));
    }
    for (size_t k = 0; k < actual.size(); ++k) {
      const auto mismatch = findMismatch(actual[k], expected[k], toleranceFor(expected[k].type(), options_));
      if (!mismatch) continue;
      if (survey_.drawsRandomNumbers && describeType(actual[k]) == describeType(expected[k])) {
        throw UserError("its outputs cannot be compared: they are random, and the standard fixes no generator");
      }
      return text(dataSet.filename().string(), ", output ", quote(session.manifest().outputs[k].name), ": ", *mismatch);
    }
    return std::nullopt;
  }

  fs::path model_;
  const TestOptions& options_;
  ModelSurvey survey_;
  /// The inputs that the compiler has asked for.
  std::vector<std::string> constants_;
};

}  // namespace

std::vector<fs::path> findCases(const fs::path& folder) {
  if (isCase(folder)) return {folder};
  std::vector<fs::path> cases = entriesOf(folder, isCase);
  if (cases.empty()) throw UserError(text(folder.string(), ": neither it nor a folder in it has a ", kModelFile));
  return cases;
}

Outcome runCase(const fs::path& folder, const TestOptions& options) {
  const fs::path model = folder / kModelFile;
  try {
    const std::vector<fs::path> dataSets = entriesOf(folder, isDataSet);
    if (dataSets.empty()) throw UserError("it has no test_data_set_N folder");
    return CaseRun(model, options).run(dataSets);
  } catch (const DeviceError& error) {
    return {Verdict::Crashed, error.what()};
  } catch (const UserError& error) {
    const std::string_view cause = error.what();
    const std::string place = model.string() + ": ";
    return {Verdict::Refused, std::string(cause.substr(cause.starts_with(place) ? place.size() : 0))};
  } catch (const std::exception& error) {
    return {Verdict::Crashed, error.what()};
  }
}

}  // namespace ingot
