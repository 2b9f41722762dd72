#include "tools/host/package_session.hpp"

#include "backends/package/files.hpp"
#include "backends/package/writer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

void require(ingot_status status) {
  if (status != INGOT_OK) throw UserError(ingot_last_error());
}

ingot_tensor describe(DType type, const std::vector<int64_t>& shape, const void* data) {
  ingot_tensor tensor{.struct_size = sizeof tensor,
                      .type = static_cast<int32_t>(type),
                      .rank = static_cast<int32_t>(shape.size()),
                      .data = const_cast<void*>(data)};
  // The runtime refuses a higher rank before it reads any size.
  std::copy_n(shape.begin(), std::min(shape.size(), std::size(tensor.shape)), tensor.shape);
  return tensor;
}

Tensor copyOf(const ingot_tensor& output) {
  Tensor tensor(static_cast<DType>(output.type), {output.shape, output.shape + output.rank});
  std::memcpy(tensor.data(), output.data, tensor.bytes());
  return tensor;
}

}  // namespace

PackageSession::PackageSession(const std::filesystem::path& folder, int threads) : manifest_(readManifest(folder)) {
  open(folder, threads);
}

PackageSession::PackageSession(const CompiledModel& model, int threads) {
  // The runtime maps every file as it loads, so the folder need not outlive this.
  const TemporaryFolder scratch;
  manifest_ = writePackage(model, scratch.path() / model.name);
  open(scratch.path() / model.name, threads);
}

void PackageSession::open(const std::filesystem::path& folder, int threads) {
  const ingot_model_options modelOptions{.struct_size = sizeof modelOptions, .folder = folder.c_str()};
  ingot_model* loaded = nullptr;
  require(ingot_model_load(&modelOptions, &loaded));
  const std::unique_ptr<ingot_model, void (*)(ingot_model*)> model(loaded, ingot_model_release);

  const ingot_session_options sessionOptions{.struct_size = sizeof sessionOptions, .threads = threads};
  ingot_session* session = nullptr;
  require(ingot_session_create(model.get(), &sessionOptions, &session));
  session_.reset(session);
  outputs_.assign(manifest_.outputs.size(), {.struct_size = sizeof(ingot_tensor)});
}

bool PackageSession::acceptsShapes(const std::vector<std::vector<int64_t>>& shapes) {
  const auto inputs = mapped(counting(shapes.size()),
                             [&](size_t k) { return describe(manifest_.inputs.at(k).dtype, shapes[k], nullptr); });
  return ingot_session_infer_shapes(session_.get(), inputs.data(), inputs.size(), outputs_.data(), outputs_.size()) ==
         INGOT_OK;
}

std::vector<Tensor> PackageSession::run(const std::vector<Tensor>& inputs) {
  bind(inputs);
  repeat();
  return mapped(outputs_, copyOf);
}

void PackageSession::bind(const std::vector<Tensor>& inputs) {
  bound_ = inputs;
  inputs_ = mapped(bound_, [](const Tensor& input) { return describe(input.type(), input.shape(), input.data()); });
}

void PackageSession::repeat() {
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
