#include "backends/package/manifest.hpp"

#include <iomanip>

#include "backends/llvm/triple.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"

namespace ingot {
namespace {

/// Small enough to be quick, and large enough for the strides of a convolutional network.
constexpr int64_t kExampleSize = 64;

Manifest::Size sizeOf(Expr size) { return size.isConstant() ? Manifest::Size(size.value()) : text(size); }

Manifest::Port describePort(const Port& port) {
  Manifest::Port described{port.name, port.dtype, mapped(port.shape, sizeOf), port.sizedDuringCall};
  if (port.indexLimit) described.indexLimit = sizeOf(*port.indexLimit);
  return described;
}

/// As `49*batch <= 138 and ...`, with the tightest of the bounds on each side of a size.
std::string describeCondition(const Expr& condition) {
  std::vector<std::pair<Expr, int64_t>> bounds;
  for (const Expr& part : condition == 1 ? Exprs() : conjuncts(condition)) {
    if (part.atom() == nullptr || part.atom()->kind != AtomKind::NonNegative) return text(condition);
    const Expr slack = part.atom()->operands[0];
    const Expr size = slack - slack.constantTerm();
    const auto known = std::ranges::find(bounds, size, &std::pair<Expr, int64_t>::first);
    if (known == bounds.end()) {
      bounds.emplace_back(size, slack.constantTerm());
    } else {
      known->second = std::min(known->second, slack.constantTerm());
    }
  }
  const auto describe = [](const std::pair<Expr, int64_t>& bound) {
    const auto& [size, slack] = bound;
    return size.bounds().hi <= 0 ? text(-size, " <= ", slack) : text(size, " >= ", -slack);
  };
  return join(mapped(bounds, describe), " and ");
}

Manifest::Kernel describeKernel(const step::Launch& launch) {
  return {launch.id,      launch.generator,
          launch.options, launch.origins,
          launch.kernel,  mapped(launch.fallbacks, describeKernel),
          launch.variant, describeCondition(launch.pickedWhen)};
}

Manifest::State describeState(const State& state, const Schedule& schedule) {
  const auto firstSize = [&](Expr size) { return sizeOf(isFed(size, schedule.inputs) ? size : size.bounds().lo); };
  return {describePort(state.input), state.output.name, mapped(state.input.shape, firstSize),
          state.input.buffer == state.output.buffer};
}

std::vector<Manifest::Dimension> describeDimensions(const Schedule& schedule) {
  std::vector<Manifest::Dimension> dimensions;
  Exprs seen;
  for (const Port& input : schedule.inputs) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const Expr size = input.shape[axis];
      if (size.isConstant() || contains(seen, size)) continue;
      seen.push_back(size);
      const bool looksLikeBatch = axis == 0 && input.shape.size() > 1;
      const Interval bounds = size.bounds();
      dimensions.push_back({text(size), bounds, std::clamp(looksLikeBatch ? 1 : kExampleSize, bounds.lo, bounds.hi)});
    }
  }
  return dimensions;
}

int64_t exampleArenaBytes(const Schedule& schedule, const std::vector<Manifest::Dimension>& dimensions) {
  const auto example = [&](const Atom& symbol) -> std::optional<Expr> {
    const auto found = std::ranges::find(dimensions, text(Expr::of(&symbol)), &Manifest::Dimension::name);
    return found != dimensions.end() ? std::optional<Expr>(found->example) : std::nullopt;
  };
  std::vector<int64_t> ends(schedule.buffers.size() + 1);
  for (const BufferId id : schedule.arenaOrder) {
    for (const BufferId below : schedule.buffers[id].above) ends[id] = std::max(ends[id], ends[below]);
    const int64_t bytes = typicalValue(substitute(schedule.buffers[id].bytes, example));
    ends[id] += roundUp(std::clamp<int64_t>(bytes, 0, kMaxSizeValue), kBufferAlignment);
  }
  return std::ranges::max(ends);
}

/// `name` is the package's, or that of its steps.
Manifest::Code describeCode(const CpuCode& code, const std::string& name, const CompiledModel& model,
                            const PackageOptions& /*options*/) {
  const bool isWasm = code.triple == kWasmTriple;
  const std::string object =
      isWasm ? text("kernels/", model.name, ".wasm") : text("kernels/", name, code.source.empty() ? ".o" : ".c");
  // The dynamic loader knows a library by its path, so a process that loads a recompiled package needs a new one.
  const std::string shared = text("kernels/", name, '-', std::hex, std::setfill('0'), std::setw(16), code.fingerprint,
                                  sharedObjectExtensionOf(code.triple));
  const auto describeModule = [&](const CpuCode::Module& module) {
    return Manifest::Module{module.cpu, module.features, code.sharedObject.empty() ? object : shared};
  };
  return {.target = isWasm                ? "wasm"
                    : code.source.empty() ? "cpu"
                                          : "c",
          .triple = code.triple,
          .fingerprint = code.fingerprint,
          .modules = mapped(code.modules, describeModule),
          .symbol = code.tableSymbol,
          .object = object};
}

Manifest::Code describeCode(const GpuCode& code, const std::string& name, const CompiledModel& /*model*/,
                            const PackageOptions& options) {
  constexpr std::array kTargets = {"opencl", "cuda", "webgpu"};
  constexpr std::array kExtensions = {".cl", ".ptx", ".wgsl"};
  const auto api = static_cast<size_t>(code.api);
  Manifest::Code described{.target = kTargets[api],
                           .triple = canonicalTriple(options.triple),
                           .symbol = text("ingot_", name, "_kernels"),
                           .object = text("kernels/", name, ".o")};
  for (const auto& [architecture, source, features] : code.modules) {
    // The extension says the target already.
    const std::string suffix =
        architecture.starts_with(described.target) ? architecture.substr(described.target.size()) : '-' + architecture;
    described.modules.push_back({architecture, features, text("kernels/", name, suffix, kExtensions[api])});
    described.fingerprint = runtime_v1::format::checksum(source.data(), source.size(), described.fingerprint);
  }
  return described;
}

Manifest::Layer describeLayer(const LayerRecord& layer) {
  const LayerForm& form = layer.form;
  const Precision compute = form.compute.value_or(layer.usualCompute);
  return {.id = layer.id,
          .kind = layer.isLookup ? "lookup" : "product",
          .channels = layer.channels,
          .depth = layer.depth,
          .weights = form.weights          ? text(*form.weights)
                     : halfTypeOf(compute) ? text(compute)
                                           : "f32",
          .compute = text(compute),
          .accumulate = compute == Precision::Int8 ? "int32" : text(form.accumulate.value_or(Accumulation{})),
          .range = form.range};
}

}  // namespace

std::string compilerVersion() { return "ingot " INGOT_VERSION; }

Manifest describePackage(const CompiledModel& model, const PackageOptions& options) {
  const Schedule& schedule = model.schedule;
  Manifest manifest{
      .name = model.name,
      .compiler = compilerVersion(),
      .code = std::visit([&](const auto& code) { return describeCode(code, model.name, model, options); }, model.code),
      .compute = text(model.precision),
      .dimensions = describeDimensions(schedule),
      .inputs = mapped(schedule.inputs, describePort),
      .outputs = mapped(schedule.outputs, describePort),
      .layers = mapped(model.layers, describeLayer),
      .plan = model.plan};
  const Interface& interface = schedule.interface;
  manifest.fixedInputs = interface.fixedInputs;
  manifest.metadata = interface.metadata;
  for (Manifest::Port& input : manifest.inputs) input.isOptional = interface.defaults.contains(input.name);
  for (Manifest::Port& output : manifest.outputs) {
    output.hasOpenRank = interface.ranks.contains(output.name);
    if (interface.labels.contains(output.name)) output.labels = interface.labels.at(output.name);
  }
  for (const State& state : schedule.states) manifest.states.push_back(describeState(state, schedule));
  if (model.steps) {
    manifest.steps =
        std::visit([&](const auto& code) { return describeCode(code, nameOfSteps(model.name), model, options); },
                   model.steps->code);
  }
  if (options.embed) {
    manifest.embedding = {.object = text("kernels/", model.name, "-data.o"),
                          .scheduleSymbol = text("ingot_", model.name, "_schedule"),
                          .weightsSymbol = text("ingot_", model.name, "_weights"),
                          .generationSymbol = manifest.steps ? text("ingot_", model.name, "_generation") : ""};
  }
  forEachStep(schedule.steps, [&](const Step& step) {
    if (const auto* launch = std::get_if<step::Launch>(&step.action)) {
      manifest.kernels.push_back(describeKernel(*launch));
      const auto& operators = interface.metadata.operators;
      if (operators.contains(launch->mainOrigin))
        manifest.kernels.back().mainOperator = operators.at(launch->mainOrigin);
    }
  });
  manifest.arenaBytes = exampleArenaBytes(schedule, manifest.dimensions);
  return manifest;
}

std::string describeProcessors(const Manifest::Code& code) {
  const std::string modules = join(mapped(code.modules, [](const Manifest::Module& module) { return module.name; }));
  if (code.target == "cuda" || code.target == "c") return text(code.target, " (", modules, ')');
  return code.target == "cpu" ? modules : code.target;
}

std::string describeType(const Manifest::Port& port) {
  const auto print = [](const Manifest::Size& size) {
    return std::visit([](const auto& value) { return text(value); }, size);
  };
  return text(port.dtype, " [", join(mapped(port.shape, print)), ']');
}

std::string describeBounds(const Manifest::Dimension& dimension) {
  const Interval bounds = dimension.bounds;
  return bounds.hi >= kMaxDimension ? text(bounds.lo, " or more") : text(bounds.lo, " to ", bounds.hi);
}

}  // namespace ingot
