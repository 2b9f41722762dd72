// Softmax and the norms, as reduces and maps that row fusion joins again.
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// The axes from the attribute "axis" to the last.
Axes trailingAxes(const Call& call, int64_t fallback) {
  return counting(call.axis(call[0].rank(), fallback), call[0].rank());
}

Axes softmaxAxes(const Call& call) {
  return call.opset() < 13 ? trailingAxes(call, 1) : Axes{call.axis(call[0].rank(), -1)};
}

Data softmax(const Call& call) {
  const Axes axes = softmaxAxes(call);
  const Array weights = exp(call[0] - call[0].reduce(ScalarOp::Max, axes));
  return weights / weights.sum(axes);
}

Data logSoftmax(const Call& call) {
  const Axes axes = softmaxAxes(call);
  const Array shifted = call[0] - call[0].reduce(ScalarOp::Max, axes);
  return shifted - log(exp(shifted).sum(axes));
}

Array inverseDeviation(const Call& call, const Array& variance) {
  return 1 / sqrt(variance + call.real("epsilon", 1e-5F));
}

struct Standardized {
  Standardized(const Call& call, const Array& x, const Axes& axes)
      : mean(x.mean(axes)),
        centered(x - mean),
        variance((centered * centered).mean(axes)),
        scale(inverseDeviation(call, variance)),
        result(centered * scale) {}

  Array mean;
  Array centered;
  Array variance;
  Array scale;
  Array result;
};

/// Input `k`, which has an element for each channel of `x`, ready to broadcast against it.
Array perChannel(const Call& call, size_t k, const Array& x) {
  return call[k].requireShape({x.size(1)}, text("its input ", k)).cast(x.dtype()).alignedAt(1, x.rank());
}

Data layerNormalization(const Call& call) {
  const Array x = call[0].widened();
  const Standardized standardized(call, x, trailingAxes(call, -1));
  Array y = standardized.result * call[1].widened().broadcastTo(x.shape());
  if (call.hasInput(2)) y = y + call[2].widened().broadcastTo(x.shape());
  const DType statistics = call.elementType("stash_type", DType::F32);
  return {y.cast(call[0].dtype()), standardized.mean.cast(statistics), standardized.scale.cast(statistics)};
}

Data rmsNormalization(const Call& call) {
  const Array x = call[0].widened();
  const Array normalized = x * inverseDeviation(call, (x * x).mean(trailingAxes(call, -1)));
  const Array scale = call[1].widened().broadcastTo(x.shape());
  return (normalized.cast(scale.dtype()) * scale).cast(call[1].dtype());
}

Data instanceNormalization(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 3);
  return Standardized(call, x, counting(2, x.rank())).result * perChannel(call, 1, x) + perChannel(call, 2, x);
}

Data groupNormalization(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 2);
  const int64_t groups = call.integer("num_groups");
  const Array grouped = x.splitAxis(1, groups);
  const Array normalized = Standardized(call, grouped, counting(2, grouped.rank())).result;
  // Before opset 21, the scale and the bias have an element for each group.
  const Array y = call.opset() < 21 ? normalized : normalized.reshape(x.shape());
  return (y * perChannel(call, 1, y) + perChannel(call, 2, y)).reshape(x.shape());
}

Data trainingBatchNormalization(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 2).widened();
  const Standardized batch(call, x, otherAxes(x.rank(), {1}));
  const double momentum = call.real("momentum", 0.9F);
  const auto running = [&](size_t k, const Array& current) {
    return (perChannel(call, k, x) * momentum + current * (1 - momentum)).flattened().cast(call[k].dtype());
  };
  const Array y = batch.result * perChannel(call, 1, x) + perChannel(call, 2, x);
  return {y.cast(call[0].dtype()), running(3, batch.mean), running(4, batch.variance)};
}

Data batchNormalization(const Call& call) {
  if (call.flag("training_mode")) return trainingBatchNormalization(call);
  const Array input = call.inputOfRankAtLeast(0, 1);
  const Array x = (input.rank() == 1 ? input.alignedAt(0, 2) : input).widened();
  const Array scale = perChannel(call, 1, x) * inverseDeviation(call, perChannel(call, 4, x));
  const Array shift = perChannel(call, 2, x) - perChannel(call, 3, x) * scale;
  return (x * scale + shift).cast(input.dtype()).reshape(input.shape());
}

Data lpNormalization(const Call& call) {
  const Array x = call[0];
  const Axes axes = {call.axis(x.rank(), -1)};
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) throw UserError(text("its p must be 1 or 2, not ", p));
  const Array norm = p == 1 ? abs(x).sum(axes) : sqrt((x * x).sum(axes));
  return where(equals(norm, 0), 0, x / norm);
}

Data localResponseNormalization(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 2);
  const int64_t size = call.integer("size");
  if (size < 1) throw UserError("its size must be positive");
  const Exprs none(x.rank());
  const Array squares = (x * x).pad(placed(none, {1}, {(size - 1) / 2}), placed(none, {1}, {size / 2}), {x.dtype()});
  const Shape windows = concatenated(x.shape(), {size});
  Index index = anyIndex(windows);
  index[1] = index[1] + index.back();
  index.pop_back();
  const Array energy = squares.view(windows, {.index = index}).sum({x.rank()}).without({x.rank()});
  const Array base = call.real("bias", 1) + energy * (call.real("alpha", 1e-4F) / static_cast<double>(size));
  return x / pow(base, call.real("beta", 0.75F));
}

}  // namespace

void addNormalizations(OperatorTable& table) {
  table.add({
      {"BatchNormalization", batchNormalization},
      {"LayerNormalization", layerNormalization},
      {"RMSNormalization", rmsNormalization},
  });
  table.addArithmetic({
      {"GroupNormalization", groupNormalization},
      {"InstanceNormalization", instanceNormalization},
      {"LRN", localResponseNormalization},
      {"LogSoftmax", logSoftmax},
      {"LpNormalization", lpNormalization},
      {"Softmax", softmax},
  });
}

}  // namespace ingot::frontend
