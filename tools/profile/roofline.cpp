#include "tools/profile/roofline.hpp"

#include <random>

#include "compiler/graph/builder.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/driver/pipeline.hpp"
#include "tools/profile/launch_times.hpp"

namespace ingot {
namespace {

constexpr Seconds kProbeTime{0.25};

struct Scale {
  int64_t chainElements;
  int64_t matrixSize;
  /// Several times what the last cache holds.
  int64_t streamElements;
};
constexpr Scale kProcessorScale{1 << 16, 768, 1 << 27};
constexpr Scale kGpuScale{1 << 24, 4096, 1 << 27};

Value inputOf(Builder& builder, const std::string& name, DType type, const Shape& shape) {
  return builder.input({name, shape}, {type, shape});
}

/// Independent chains of multiply-adds, which never leave the registers.
Graph chains(int64_t elements) {
  constexpr int kChains = 12;
  constexpr int kLinks = 32;
  Builder builder;
  const Value x = inputOf(builder, "x", DType::F32, {elements});
  Values ends = mapped(counting(kChains), [&](size_t k) {
    return builder.map(ScalarOp::Add, {x, builder.scalar(DType::F32, (k + 1) / 64.0)});
  });
  for (int link = 0; link < kLinks; ++link) {
    for (Value& end : ends) end = builder.map(ScalarOp::Add, {builder.map(ScalarOp::Mul, {end, x}), x});
  }
  const auto add = [&](Value a, Value b) { return builder.map(ScalarOp::Add, {a, b}); };
  return builder.finish({"y"}, {std::accumulate(ends.begin() + 1, ends.end(), ends.front(), add)});
}

/// Zeros would flatter a device, which then draws less power and keeps a higher clock.
Tensor noise(DType type, const std::vector<int64_t>& shape) {
  constexpr int64_t kPeriod = 4099;
  Tensor tensor(type, shape);
  std::mt19937 random(0);
  std::uniform_real_distribution<double> values(-0.5, 0.5);
  for (int64_t k = 0; k < std::min(kPeriod, tensor.count()); ++k) tensor.set(k, Scalar::ofReal(type, values(random)));
  const size_t period = kPeriod * byteSize(type);
  for (size_t start = period; start < tensor.bytes(); start += period) {
    std::memcpy(tensor.data() + start, tensor.data(), std::min(period, tensor.bytes() - start));
  }
  return tensor;
}

Graph matrixProduct(int64_t size, DType type) {
  Builder builder;
  const Value lhs = builder.cast(inputOf(builder, "x", type, {size, size}), DType::F32);
  const Value rhs = builder.constant(noise(DType::F32, {size, size}));
  return builder.finish({"y"}, {builder.cast(builder.contract(lhs, {0, 2}, rhs, {2, 1}, {size, size, size}, 2), type)});
}

/// Sums several rows at a time, as one stream does not fill a processor's path to memory.
Graph stream(int64_t elements) {
  constexpr int64_t kStreams = 4;
  constexpr int64_t kRow = 4096;
  Builder builder;
  const Value x = inputOf(builder, "x", DType::F32, {kStreams, elements / kStreams / kRow, kRow});
  Value sum = builder.slice(x, 0, 0, 1);
  for (int64_t k = 1; k < kStreams; ++k) sum = builder.map(ScalarOp::Add, {sum, builder.slice(x, 0, k, 1)});
  return builder.finish({"y"}, {builder.reduce(ScalarOp::Add, sum, {2})});
}

CompileOptions optionsLike(const PackageSession& session) {
  const Manifest& manifest = session.manifest();
  const int32_t target = session.device().target;
  const bool hasHalves = std::ranges::any_of(
      concatenated(manifest.inputs, manifest.outputs),
      [](const Manifest::Port& port) { return port.dtype == DType::F16 || port.dtype == DType::BF16; });
  if (target == INGOT_CPU) return {.cpu = manifest.code.architecture() == "x86_64" ? session.device().module : ""};
  if (target == INGOT_OPENCL) return {.target = Target::OpenCl};
  if (target == INGOT_WEBGPU) return {.target = Target::WebGpu};
  const Precision precision = manifest.compute == "tf32"               ? Precision::Tf32
                              : manifest.compute != "f32" || hasHalves ? Precision::F16
                                                                       : Precision::Full;
  return {.target = Target::Cuda, .gpu = session.device().module, .precision = precision};
}

}  // namespace

Roofline measureRoofline(const PackageSession& session, const SessionOptions& options) {
  const CompileOptions compileOptions = optionsLike(session);
  const bool isGpu = std::string_view(session.device().name).find("(GPU") != std::string_view::npos;
  const Scale scale = isGpu ? kGpuScale : kProcessorScale;
  const DType factors = halfTypeOf(compileOptions.precision).value_or(DType::F32);

  Roofline roofline;
  const auto probe = [&](const Graph& graph, double& best, double LaunchTimes::* amount) {
    PackageSession running(compileGraph(graph, compileOptions), options);
    const TensorType& input = graph.body.parameters[0].type();
    running.bind({noise(input.dtype, mapped(input.shape, std::mem_fn(&Expr::value)))});
    double work = 0;
    double seconds = 0;
    for (const LaunchTimes& launch : timeLaunches(running, kProbeTime).launches) {
      work += launch.*amount;
      seconds += launch.seconds.quantile(0);
    }
    best = std::max(best, work / seconds);
  };
  probe(chains(scale.chainElements), roofline.flopsPerSecond, &LaunchTimes::flops);
  probe(matrixProduct(scale.matrixSize, factors), roofline.flopsPerSecond, &LaunchTimes::flops);
  probe(stream(scale.streamElements), roofline.bytesPerSecond, &LaunchTimes::bytes);
  return roofline;
}

}  // namespace ingot
