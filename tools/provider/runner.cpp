#include "tools/provider/runner.hpp"

#include <cstring>

#include "compiler/support/sequences.hpp"

namespace ingot::provider {
namespace {

using Names = std::vector<std::string>;

void require(ingot_status status) {
  if (status != INGOT_OK) throw UserError(ingot_last_error());
}

Names namesOf(const ingot_model* model, const ingot_port* (*portAt)(const ingot_model*, size_t)) {
  Names names;
  while (const ingot_port* port = portAt(model, names.size())) names.emplace_back(port->name);
  return names;
}

std::vector<size_t> positionsOf(const Names& names, const Names& all) {
  return mapped(names, [&](const std::string& name) {
    if (!contains(all, name)) throw UserError(text("its node lacks the value ", quote(name)));
    return positionOf(all, name);
  });
}

/// An ingot_parallel_for on ONNX Runtime's threads.
void lendThreads(void* context, uint32_t count, void (*work)(void*, uint32_t), void* workContext) {
  auto task = std::pair(work, workContext);
  const auto perform = [](void* given, size_t k) {
    const auto [function, argument] = *static_cast<decltype(task)*>(given);
    function(argument, k);
  };
  const OrtKernelContext* const kernel = *static_cast<const OrtKernelContext**>(context);
  if (Ort::Status(Ort::GetApi().KernelContext_ParallelFor(kernel, perform, count, 0, &task)).IsOK()) return;
  for (uint32_t k = 0; k < count; ++k) work(workContext, k);
}

}  // namespace

Runner::Runner(Bundle bundle, const ContextPorts& node, std::optional<ContextPorts> ports, ThreadCount& threads)
    : bundle_(std::move(bundle)), threads_(threads) {
  const ingot_model_options options{
      .struct_size = sizeof options, .files = bundle_.files().data(), .file_count = bundle_.files().size()};
  ingot_model* model = nullptr;
  require(ingot_model_load(&options, &model));
  model_.reset(model);
  if (ingot_model_state_count(model) > 0) throw UserError("a part cannot keep state", "drop --state and --kv-cache");
  ports_ =
      ports ? *std::move(ports) : ContextPorts{namesOf(model, ingot_model_input), namesOf(model, ingot_model_output)};
  if (ports_.inputs.size() != ingot_model_input_count(model) ||
      ports_.outputs.size() != ingot_model_output_count(model))
    throw UserError("an EPContext node has other inputs or outputs than its compiled part");
  inputPositions_ = positionsOf(ports_.inputs, node.inputs);
  outputPositions_ = positionsOf(ports_.outputs, node.outputs);
}

void Runner::compute(const Ort::KernelContext& context) {
  std::list<Lane> own;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) own.splice(own.end(), idle_, idle_.begin());
  if (own.empty()) open(own.emplace_back(), threads_.in(context));
  const auto giveBack = [&](std::list<Lane>* lanes) {
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.begin(), *lanes);
  };
  const std::unique_ptr<std::list<Lane>, decltype(giveBack)> loan(&own, giveBack);
  run(own.front(), context);
}

void Runner::open(Lane& lane, int threads) const {
  const ingot_session_options options{sizeof options, threads, lendThreads, static_cast<void*>(&lane.context)};
  ingot_session* session = nullptr;
  require(ingot_session_create(model_.get(), &options, &session));
  lane.session.reset(session);
  lane.inputs.assign(inputPositions_.size(), {.struct_size = sizeof(ingot_tensor)});
  lane.outputs.assign(outputPositions_.size(), {.struct_size = sizeof(ingot_tensor)});
}

void Runner::run(Lane& lane, const Ort::KernelContext& context) const {
  auto& [session, kernel, inputs, outputs] = lane;
  kernel = context.GetOrtKernelContext();
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Ort::ConstValue value = context.GetInput(inputPositions_[k]);
    const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
    inputs[k].type = type.GetElementType();
    inputs[k].rank = static_cast<int32_t>(type.GetDimensionsCount());
    Ort::ThrowOnError(Ort::GetApi().GetDimensions(type, inputs[k].shape, INGOT_MAX_RANK));
    inputs[k].data = const_cast<void*>(value.GetTensorRawData());
  }
  if (ingot_session_infer_shapes(session.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()) !=
      INGOT_OK)
    throw ShapesRefused(ingot_last_error());
  std::vector<size_t> late;
  for (size_t k = 0; k < outputs.size(); ++k) {
    ingot_tensor& output = outputs[k];
    output.capacity = 0;
    if (contains(std::span(output.shape, output.rank), INGOT_UNKNOWN_SIZE) ||
        ingot_model_output(model_.get(), k)->label_role != INGOT_NO_LABELS) {
      late.push_back(k);
      continue;
    }
    Ort::UnownedValue value = context.GetOutput(outputPositions_[k], output.shape, output.rank);
    output.data = value.GetTensorMutableRawData();
    output.capacity = value.GetTensorSizeInBytes();
  }
  require(ingot_session_run(session.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  for (const size_t k : late) deliver(outputs[k], k, context);
}

/// From the session's memory.
void Runner::deliver(const ingot_tensor& result, size_t output, const Ort::KernelContext& context) const {
  Ort::UnownedValue value = context.GetOutput(outputPositions_[output], result.shape, result.rank);
  const ingot_port& port = *ingot_model_output(model_.get(), output);
  const size_t count = value.GetTensorTypeAndShapeInfo().GetElementCount();
  if (port.label_role == INGOT_LABELS_OF_ELEMENTS) {
    for (size_t k = 0; k < count; ++k)
      value.FillStringTensorElement(port.labels[static_cast<int64_t*>(result.data)[k]], k);
  } else if (count > 0) {
    std::memcpy(value.GetTensorMutableRawData(), result.data, value.GetTensorSizeInBytes());
  }
}

}  // namespace ingot::provider
