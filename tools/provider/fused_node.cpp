#include "tools/provider/fused_node.hpp"

namespace ingot::provider {

FusedNode::FusedNode(Source source, Ort::ConstNode node, const cli::CachedCompiler& compiler, ThreadCount& threads)
    : OrtNodeComputeInfo{.ort_version_supported = kApiVersion},
      compiler_(compiler),
      threads_(threads),
      names_(portsOf(node)),
      runner_(std::move(source.bundle), names_, std::move(source.ports), threads),
      spare_(std::move(source.spare)) {
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return statusOf([&] { static_cast<FusedNode*>(self)->compute(Ort::KernelContext(context)); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

void FusedNode::compute(const Ort::KernelContext& context) try {
  runner_.compute(context);
} catch (const ShapesRefused& refusal) {
  Runner* const looser = spare_ ? looserRunnerFor(context) : nullptr;
  if (looser == nullptr) throw;
  try {
    looser->compute(context);
  } catch (const ShapesRefused&) {
    // It has the model's own names.
    throw refusal;
  }
}

Runner* FusedNode::looserRunnerFor(const Ort::KernelContext& context) {
  SpareModel::Shapes shapes;
  for (size_t k = 0; k < names_.inputs.size(); ++k)
    shapes[names_.inputs[k]] = context.GetInput(k).GetTensorTypeAndShapeInfo().GetShape();
  const std::vector<std::string> flags = spare_->flagsFor(shapes);
  if (flags.empty()) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto [entry, isNew] = looser_.try_emplace(flags);
  try {
    if (isNew)
      entry->second =
          std::make_unique<Runner>(compiler_.with(flags).compile(spare_->model()), names_, std::nullopt, threads_);
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): the call fails as it did.
  }
  return entry->second.get();
}

}  // namespace ingot::provider
