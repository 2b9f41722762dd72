#include "tools/host/onnx_runtime.hpp"

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/host/onnx_runtime_library.hpp"

namespace ingot {
namespace {

/// Release 1.14 has every function used here, and each later one keeps them.
constexpr uint32_t kApiVersion = 14;

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

/// The library is never closed: it leaves threads and exit handlers behind.
const OrtApiBase& openLibrary(const std::string& library) {
  // Some builds would report each session over the network.
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  void* handle = dlopen((library.empty() ? findOnnxRuntime() : library).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle != nullptr ? dlsym(handle, "OrtGetApiBase") : nullptr;
  if (entry == nullptr) {
    throw UserError(text("cannot open ONNX Runtime: ", dlerror()),
                    "run `pip install onnxruntime`, or pass --onnxruntime PATH/libonnxruntime.so");
  }
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
}

/// The C API, with exceptions and owners.
class Api {
 public:
  explicit Api(const std::string& library) : base_(openLibrary(library)), api_(base_.GetApi(kApiVersion)) {
    if (api_ == nullptr)
      throw UserError(text("ONNX Runtime ", version(), " is too old; the oldest is 1.", kApiVersion));
  }

  const OrtApi* operator->() const { return api_; }
  std::string version() const { return base_.GetVersionString(); }

  void check(OrtStatus* status) const {
    if (status == nullptr) return;
    const Owned<OrtStatus> failure(status, api_->ReleaseStatus);
    std::string message = api_->GetErrorMessage(status);
    std::ranges::replace(message, '\n', ' ');
    throw UserError("ONNX Runtime: " + message);
  }

  /// Calls a function whose last parameter receives a new object.
  template <typename Object, typename Function, typename... Arguments>
  Owned<Object> create(void (*release)(Object*), Function function, Arguments... arguments) const {
    Object* object = nullptr;
    check(function(arguments..., &object));
    return {object, release};
  }

 private:
  const OrtApiBase& base_;
  const OrtApi* api_;
};

Owned<OrtSession> createSession(const Api& api, const OrtEnv* environment, const std::filesystem::path& model,
                                const OnnxRuntimeSession::Options& options) {
  const auto settings = api.create(api->ReleaseSessionOptions, api->CreateSessionOptions);
  api.check(api->SetIntraOpNumThreads(settings.get(), options.threads));
  api.check(api->SetSessionGraphOptimizationLevel(settings.get(), options.optimise ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
  for (const auto& [name, size] : options.pinnedDimensions) {
    api.check(api->AddFreeDimensionOverrideByName(settings.get(), name.c_str(), size));
  }
  return api.create(api->ReleaseSession, api->CreateSession, environment, model.c_str(), settings.get());
}

Owned<OrtValue> viewOf(const Api& api, const Tensor& tensor) {
  const auto memory =
      api.create(api->ReleaseMemoryInfo, api->CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault);
  return api.create(api->ReleaseValue, api->CreateTensorWithDataAsOrtValue, memory.get(),
                    const_cast<std::byte*>(tensor.data()), tensor.bytes(), tensor.shape().data(), tensor.shape().size(),
                    static_cast<ONNXTensorElementDataType>(tensor.type()));
}

std::vector<int64_t> shapeIn(const Api& api, OrtValue* value) {
  const auto info = api.create(api->ReleaseTensorTypeAndShapeInfo, api->GetTensorTypeAndShape, value);
  size_t rank = 0;
  api.check(api->GetDimensionsCount(info.get(), &rank));
  std::vector<int64_t> shape(rank);
  api.check(api->GetDimensions(info.get(), shape.data(), rank));
  return shape;
}

std::optional<Tensor> numbersIn(const Api& api, OrtValue* value) {
  int isTensor = 0;
  api.check(api->IsTensor(value, &isTensor));
  if (isTensor == 0) return std::nullopt;
  const auto info = api.create(api->ReleaseTensorTypeAndShapeInfo, api->GetTensorTypeAndShape, value);
  ONNXTensorElementDataType number{};
  api.check(api->GetTensorElementType(info.get(), &number));
  const std::optional<DType> type = dtypeFromNumber(number);
  if (!type || bitWidth(*type) < 8) return std::nullopt;
  void* data = nullptr;
  api.check(api->GetTensorMutableData(value, &data));
  Tensor tensor(*type, shapeIn(api, value));
  std::copy_n(static_cast<const std::byte*>(data), tensor.bytes(), tensor.data());
  return tensor;
}

/// Of each element of a tensor of strings or integers.
Tensor positionsAmong(const std::vector<std::string>& names, const Api& api, OrtValue* value) {
  const std::optional<Tensor> numbers = numbersIn(api, value);
  Tensor positions(DType::I64, shapeIn(api, value));
  for (int64_t k = 0; k < positions.count(); ++k) {
    size_t length = 0;
    if (!numbers) api.check(api->GetStringTensorElementLength(value, k, &length));
    std::string name = numbers ? text(numbers->get(k).integer()) : std::string(length, '\0');
    if (!numbers) api.check(api->GetStringTensorElement(value, length, k, name.data()));
    elementsOf<int64_t>(positions)[k] = static_cast<int64_t>(positionOf(names, name));
  }
  return positions;
}

Tensor rowsOfMaps(const std::vector<std::string>& keys, const Api& api, OrtValue* sequence) {
  OrtAllocator* allocator = nullptr;
  api.check(api->GetAllocatorWithDefaultOptions(&allocator));
  const auto partOf = [&](OrtValue* whole, size_t k) {
    return api.create(api->ReleaseValue, api->GetValue, whole, static_cast<int>(k), allocator);
  };
  size_t count = 0;
  api.check(api->GetValueCount(sequence, &count));
  Tensor rows(DType::F32, {static_cast<int64_t>(count), std::ssize(keys)});
  for (size_t row = 0; row < count; ++row) {
    const Owned<OrtValue> map = partOf(sequence, row);
    const Tensor columns = positionsAmong(keys, api, partOf(map.get(), 0).get());
    const Tensor values = numbersIn(api, partOf(map.get(), 1).get()).value_or(Tensor());
    for (int64_t k = 0; k < values.count(); ++k) {
      if (const int64_t column = columns.get(k).integer(); column < std::ssize(keys))
        rows.set(static_cast<int64_t>(row * keys.size()) + column, values.get(k));
    }
  }
  return rows;
}

}  // namespace

struct OnnxRuntimeSession::State {
  State(const std::filesystem::path& model, const Options& options)
      : api(options.library),
        labels(options.labels),
        environment(api.create(api->ReleaseEnv, api->CreateEnv, ORT_LOGGING_LEVEL_FATAL, "ingot")),
        session(createSession(api, environment.get(), model, options)) {
    api.check(api->DisableTelemetryEvents(environment.get()));
  }
  ~State() { releaseOutputs(); }

  void releaseOutputs() {
    for (OrtValue*& output : outputs) api->ReleaseValue(std::exchange(output, nullptr));
  }

  Api api;
  std::map<std::string, Labels> labels;
  Owned<OrtEnv> environment;
  Owned<OrtSession> session;

  NamedTensors boundInputs;
  std::vector<std::string> boundOutputs;
  std::vector<Owned<OrtValue>> views;

  /// The arrays that a call takes.
  std::vector<const char*> inputNames;
  std::vector<const OrtValue*> inputs;
  std::vector<const char*> outputNames;
  std::vector<OrtValue*> outputs;
};

OnnxRuntimeSession::OnnxRuntimeSession(const std::filesystem::path& model, const Options& options)
    : state_(std::make_unique<State>(model, options)) {}

OnnxRuntimeSession::~OnnxRuntimeSession() = default;

std::string OnnxRuntimeSession::version() const { return state_->api.version(); }

std::vector<Tensor> OnnxRuntimeSession::run(const NamedTensors& inputs, const std::vector<std::string>& outputNames) {
  const std::vector<std::optional<Tensor>> results = runForNumbers(inputs, outputNames);
  return mapped(counting(results.size()), [&](size_t k) {
    if (const std::optional<Tensor>& result = results[k]) return *result;
    throw UserError(text("ONNX Runtime gave ", quote(outputNames[k]), " in a type that cannot be compared"));
  });
}

std::vector<std::optional<Tensor>> OnnxRuntimeSession::runForNumbers(const NamedTensors& inputs,
                                                                     const std::vector<std::string>& outputNames) {
  bind(inputs, outputNames);
  repeat();
  return mapped(counting(outputNames.size()), [&](size_t k) -> std::optional<Tensor> {
    const auto found = state_->labels.find(outputNames[k]);
    if (found == state_->labels.end()) return numbersIn(state_->api, state_->outputs[k]);
    const auto& [role, names] = found->second;
    return (role == Labels::Role::Elements ? positionsAmong : rowsOfMaps)(names, state_->api, state_->outputs[k]);
  });
}

void OnnxRuntimeSession::bind(const NamedTensors& inputs, const std::vector<std::string>& outputNames) {
  State& state = *state_;
  state.releaseOutputs();
  state.boundInputs = inputs;
  state.boundOutputs = outputNames;
  state.views = mapped(state.boundInputs, [&](const auto& input) { return viewOf(state.api, input.second); });
  state.inputNames = mapped(state.boundInputs, [](const auto& input) { return input.first.c_str(); });
  state.inputs = mapped(state.views, [](const Owned<OrtValue>& view) -> const OrtValue* { return view.get(); });
  state.outputNames = mapped(state.boundOutputs, [](const std::string& name) { return name.c_str(); });
  state.outputs.resize(outputNames.size());
}

void OnnxRuntimeSession::repeat() {
  State& state = *state_;
  state.releaseOutputs();
  state.api.check(state.api->Run(state.session.get(), nullptr, state.inputNames.data(), state.inputs.data(),
                                 state.inputs.size(), state.outputNames.data(), state.outputs.size(),
                                 state.outputs.data()));
}

}  // namespace ingot
