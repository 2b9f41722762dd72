#include "tools/host/package_session.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"

namespace ingot {
namespace {

void require(ingot_status status) {
  if (status == INGOT_DEVICE_FAILURE) throw DeviceError(ingot_last_error());
  if (status == INGOT_UNSUPPORTED_MACHINE) throw MissingDevice(ingot_last_error());
  if (status != INGOT_OK) throw UserError(ingot_last_error());
}

ingot_tensor describe(DType type, const std::vector<int64_t>& shape, const void* data) {
  ingot_tensor tensor{.struct_size = sizeof tensor,
                      .type = static_cast<int32_t>(type),
                      .rank = static_cast<int32_t>(shape.size()),
                      .data = const_cast<void*>(data),
                      .location = INGOT_DEVICE};
  // The runtime refuses a higher rank before it reads any size.
  std::copy_n(shape.begin(), std::min(shape.size(), std::size(tensor.shape)), tensor.shape);
  return tensor;
}

const char* textOrNull(const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; }

}  // namespace

PackageSession::PackageSession(const std::filesystem::path& folder, const SessionOptions& options)
    : manifest_(readManifest(folder)) {
  open({.folder = folder.c_str()}, options);
}

PackageSession::PackageSession(const Package& package, const SessionOptions& options) : manifest_(package.manifest) {
  std::vector<std::string> paths = {runtime_v1::format::kWeightsFile, runtime_v1::format::kScheduleFile};
  for (const Manifest::Module& module : manifest_.code.modules) addUnique(paths, module.file);
  std::vector<Contents> held;
  const auto files = mapped(paths, [&](const std::string& path) {
    const std::span<const std::byte> bytes = held.emplace_back(package.files.at(path)).hold();
    return ingot_file{path.c_str(), bytes.data(), bytes.size()};
  });
  open({.files = files.data(), .file_count = files.size()}, options, std::move(held));
}

PackageSession::PackageSession(const CompiledModel& model, const SessionOptions& options)
    : PackageSession(buildPackage(model), options) {}

void PackageSession::open(ingot_model_options source, const SessionOptions& options, std::vector<Contents> held) {
  source.struct_size = sizeof source;
  source.device = textOrNull(options.device);
  source.cache_folder = textOrNull(options.cacheFolder);
  ingot_model* model = nullptr;
  require(ingot_model_load(&source, &model));
  model_.reset(model, [outlivingIt = std::move(held)](ingot_model* loaded) { ingot_model_release(loaded); });

  const ingot_session_options sessionOptions{.struct_size = sizeof sessionOptions, .threads = options.threads};
  ingot_session* session = nullptr;
  require(ingot_session_create(model, &sessionOptions, &session));
  session_.reset(session);
  seed_ = options.seed;
  outputs_.assign(manifest_.outputs.size(), {.struct_size = sizeof(ingot_tensor), .location = INGOT_DEVICE});
}

PackageSession::DeviceBuffer PackageSession::upload(const Tensor& tensor) {
  void* memory = nullptr;
  require(ingot_model_allocate(model_.get(), tensor.bytes(), &memory));
  DeviceBuffer buffer(memory, [model = model_](void* owned) { ingot_model_free(model.get(), owned); });
  require(ingot_session_write(session_.get(), tensor.data(), memory, tensor.bytes()));
  return buffer;
}

Tensor PackageSession::download(const ingot_tensor& output) {
  Tensor tensor(static_cast<DType>(output.type), {output.shape, output.shape + output.rank});
  require(ingot_session_read(session_.get(), output.data, tensor.data(), tensor.bytes()));
  return tensor;
}

size_t PackageSession::module() const {
  const auto& modules = manifest_.code.modules;
  const auto found = std::ranges::find(modules, device().module, &Manifest::Module::name);
  if (found == modules.end()) throw UserError("the package's manifest and its schedule come from different compiles");
  return found - modules.begin();
}

std::vector<Manifest::Kernel> PackageSession::kernels() const {
  return mapped(manifest_.kernels, [number = module()](const Manifest::Kernel& first) {
    Manifest::Kernel kernel = number == 0 ? first : first.fallbacks.at(number - 1);
    kernel.id = first.id;
    kernel.origins = first.origins;
    kernel.mainOperator = first.mainOperator;
    return kernel;
  });
}

std::optional<Tensor> PackageSession::defaultOf(size_t input) const {
  const ingot_port* const port = ingot_model_input(model_.get(), input);
  if (port == nullptr || port->fallback == nullptr) return std::nullopt;
  const ingot_tensor& value = *port->fallback;
  Tensor tensor(static_cast<DType>(value.type), {value.shape, value.shape + value.rank});
  std::copy_n(static_cast<const std::byte*>(value.data), tensor.bytes(), tensor.data());
  return tensor;
}

bool PackageSession::acceptsShapes(const std::vector<std::vector<int64_t>>& shapes) {
  const auto inputs = mapped(counting(shapes.size()),
                             [&](size_t k) { return describe(manifest_.inputs.at(k).dtype, shapes[k], nullptr); });
  return ingot_session_infer_shapes(session_.get(), inputs.data(), inputs.size(), outputs_.data(), outputs_.size()) ==
         INGOT_OK;
}

std::vector<Tensor> PackageSession::run(const std::vector<Tensor>& inputs) {
  bind(inputs);
  startAfresh();
  return runOn();
}

std::vector<Tensor> PackageSession::runOn() {
  call();
  return mapped(outputs_, [&](const ingot_tensor& output) { return download(output); });
}

void PackageSession::bind(const std::vector<Tensor>& inputs) {
  bound_ = inputs;
  uploads_.clear();
  inputs_ = mapped(bound_, [&](const Tensor& input) {
    const void* const data = device().target == INGOT_CPU ? input.data() : uploads_.emplace_back(upload(input)).get();
    return describe(input.type(), input.shape(), data);
  });
}

void PackageSession::startAfresh() {
  if (seed_) require(ingot_session_set_seed(session_.get(), *seed_));
  if (!manifest_.states.empty()) require(ingot_session_rewind(session_.get(), 0));
}

void PackageSession::repeat() {
  startAfresh();
  call();
}

void PackageSession::call() {
  require(ingot_session_run(session_.get(), inputs_.data(), inputs_.size(), outputs_.data(), outputs_.size()));
}

void PackageSession::observeLaunches(LaunchObserver observer) {
  observer_ = std::make_unique<LaunchObserver>(std::move(observer));
  const ingot_launch_hook hook = [](void* context, const ingot_launch_event* event) {
    (*static_cast<LaunchObserver*>(context))(*event);
  };
  require(ingot_session_set_launch_hook(session_.get(), *observer_ ? hook : nullptr, observer_.get()));
}

}  // namespace ingot
