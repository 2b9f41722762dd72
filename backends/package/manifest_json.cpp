#include <nlohmann/json.hpp>

#include "backends/package/files.hpp"
#include "backends/package/manifest.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

Json writeSize(const Manifest::Size& size) {
  return std::visit([](const auto& value) { return Json(value); }, size);
}

Manifest::Size readSize(const Json& size) {
  return size.is_string() ? Manifest::Size(size.get<std::string>()) : size.get<int64_t>();
}

DType readType(const std::string& name) {
  if (const auto type = dtypeNamed(name)) return *type;
  throw UserError(text("unknown element type ", quote(name)));
}

Json writeDimension(const Manifest::Dimension& dimension) {
  return {{"name", dimension.name},
          {"min", dimension.bounds.lo},
          {"max", dimension.bounds.hi},
          {"example", dimension.example}};
}

Manifest::Dimension readDimension(const Json& json) {
  return {json.at("name"), {json.at("min"), json.at("max")}, json.at("example")};
}

/// By Labels::Role, from 1.
constexpr std::array kLabelKeys = {"strings", "string_keys", "integer_keys"};

Json writePort(const Manifest::Port& port) {
  Json json = {{"name", port.name}, {"type", text(port.dtype)}, {"shape", mapped(port.shape, writeSize)}};
  if (port.sizedDuringCall) json["sized_during_call"] = true;
  if (port.indexLimit) json["index_limit"] = writeSize(*port.indexLimit);
  if (port.isOptional) json["optional"] = true;
  if (port.hasOpenRank) json["open_rank"] = true;
  if (port.labels) json[kLabelKeys.at(static_cast<size_t>(port.labels->role) - 1)] = port.labels->names;
  return json;
}

Manifest::Port readPort(const Json& json) {
  Manifest::Port port{json.at("name"), readType(json.at("type")), mapped(json.at("shape"), readSize),
                      json.value("sized_during_call", false)};
  if (json.contains("index_limit")) port.indexLimit = readSize(json.at("index_limit"));
  port.isOptional = json.value("optional", false);
  port.hasOpenRank = json.value("open_rank", false);
  for (size_t k = 0; k < kLabelKeys.size(); ++k) {
    if (json.contains(kLabelKeys[k])) port.labels = Labels{static_cast<Labels::Role>(k + 1), json.at(kLabelKeys[k])};
  }
  return port;
}

Json writeState(const Manifest::State& state) {
  Json json = writePort(state.input);
  json.update(
      {{"output", state.output}, {"first_shape", mapped(state.firstShape, writeSize)}, {"in_place", state.inPlace}});
  return json;
}

Manifest::State readState(const Json& json) {
  return {readPort(json), json.at("output"), mapped(json.at("first_shape"), readSize), json.at("in_place")};
}

Json writeKernel(const Manifest::Kernel& kernel) {
  Json options = Json::object();
  for (const auto& [name, value] : kernel.options) options[name] = value;
  Json json = {{"id", kernel.id},
               {"generator", kernel.generator},
               {"options", options},
               {"origins", kernel.origins},
               {"function", kernel.function}};
  if (!kernel.mainOperator.empty()) json["operator"] = kernel.mainOperator;
  if (!kernel.fallbacks.empty()) json["fallbacks"] = mapped(kernel.fallbacks, writeKernel);
  if (kernel.variant > 0 || !kernel.when.empty()) json.update({{"variant", kernel.variant}, {"when", kernel.when}});
  return json;
}

Manifest::Kernel readKernel(const Json& json) {
  Manifest::Kernel kernel{json.at("id"), json.at("generator"), {}, json.at("origins"), json.at("function")};
  for (const auto& option : json.at("options").items()) kernel.options.emplace_back(option.key(), option.value());
  if (json.contains("fallbacks")) kernel.fallbacks = mapped(json.at("fallbacks"), readKernel);
  kernel.variant = json.value("variant", size_t{0});
  kernel.when = json.value("when", "");
  kernel.mainOperator = json.value("operator", "");
  return kernel;
}

Json writeLayer(const Manifest::Layer& layer) {
  Json json = {
      {"id", layer.id},           {"kind", layer.kind},       {"channels", layer.channels},    {"depth", layer.depth},
      {"weights", layer.weights}, {"compute", layer.compute}, {"accumulate", layer.accumulate}};
  if (layer.range) json["range"] = {layer.range->lo, layer.range->hi};
  return json;
}

Manifest::Layer readLayer(const Json& json) {
  Manifest::Layer layer{json.at("id"),      json.at("kind"),    json.at("channels"),  json.at("depth"),
                        json.at("weights"), json.at("compute"), json.at("accumulate")};
  if (json.contains("range")) layer.range = {json.at("range").at(0), json.at("range").at(1)};
  return layer;
}

Json writeModule(const Manifest::Module& module) {
  return {{"name", module.name}, {"features", module.features}, {"file", module.file}};
}

Manifest::Module readModule(const Json& json) { return {json.at("name"), json.at("features"), json.at("file")}; }

Json writeCode(const Manifest::Code& code) {
  return {{"target", code.target},           {"triple", code.triple},
          {"fingerprint", code.fingerprint}, {"modules", mapped(code.modules, writeModule)},
          {"symbol", code.symbol},           {"object", code.object}};
}

Manifest::Code readCode(const Json& json) {
  return {json.at("target"), json.at("triple"), json.at("fingerprint"), mapped(json.at("modules"), readModule),
          json.at("symbol"), json.at("object")};
}

Json writeEmbedding(const std::optional<Manifest::Embedding>& embedding) {
  if (!embedding) return nullptr;
  Json json = {{"object", embedding->object},
               {"schedule_symbol", embedding->scheduleSymbol},
               {"weights_symbol", embedding->weightsSymbol}};
  if (!embedding->generationSymbol.empty()) json["generation_symbol"] = embedding->generationSymbol;
  return json;
}

std::optional<Manifest::Embedding> readEmbedding(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return Manifest::Embedding{json.at("object"), json.at("schedule_symbol"), json.at("weights_symbol"),
                             json.value("generation_symbol", "")};
}

/// Only other programs read it.
Json writeMetadata(const ModelMetadata& metadata) {
  Json shapes = Json::object();
  for (const auto& [name, shape] : metadata.shapes) shapes[name] = mapped(shape, writeSize);
  return {{"producer_name", metadata.producerName},
          {"graph_name", metadata.graphName},
          {"domain", metadata.domain},
          {"description", metadata.description},
          {"graph_description", metadata.graphDescription},
          {"version", metadata.version},
          {"properties", metadata.properties},
          {"shapes", shapes},
          {"overridable", metadata.overridable},
          {"data_files", metadata.dataFiles}};
}

Manifest fromJson(const Json& json) {
  if (!json.is_object() || json.value("format", "") != Manifest::kFormat) throw UserError("not an Ingot manifest");
  if (const int version = json.at("format_version"); version > Manifest::kVersion) {
    throw UserError(text("it has format version ", version, ", and ", compilerVersion(), " reads versions up to ",
                         Manifest::kVersion));
  }
  return {.name = json.at("name"),
          .compiler = json.at("compiler"),
          .code = readCode(json.at("code")),
          .steps = json.contains("steps") ? std::optional(readCode(json.at("steps"))) : std::nullopt,
          .compute = json.at("compute"),
          .embedding = readEmbedding(json.at("embedding")),
          .dimensions = mapped(json.at("dimensions"), readDimension),
          .inputs = mapped(json.at("inputs"), readPort),
          .outputs = mapped(json.at("outputs"), readPort),
          .fixedInputs = json.value("fixed_inputs", std::vector<std::string>()),
          .states = mapped(json.at("states"), readState),
          .layers = mapped(json.value("layers", Json::array()), readLayer),
          .kernels = mapped(json.at("kernels"), readKernel),
          .plan = json.value("plan", Json::object()).dump(),
          .weightBytes = json.at("memory").at("weight_bytes"),
          .arenaBytes = json.at("memory").at("arena_bytes"),
          .files = json.value("files", std::vector<std::string>())};
}

}  // namespace

std::string toJson(const Manifest& manifest) {
  Json json = {{"format", Manifest::kFormat},
               {"format_version", Manifest::kVersion},
               {"name", manifest.name},
               {"compiler", manifest.compiler},
               {"code", writeCode(manifest.code)},
               {"compute", manifest.compute},
               {"embedding", writeEmbedding(manifest.embedding)},
               {"dimensions", mapped(manifest.dimensions, writeDimension)},
               {"inputs", mapped(manifest.inputs, writePort)},
               {"outputs", mapped(manifest.outputs, writePort)},
               {"states", mapped(manifest.states, writeState)},
               {"metadata", writeMetadata(manifest.metadata)},
               {"memory", {{"weight_bytes", manifest.weightBytes}, {"arena_bytes", manifest.arenaBytes}}},
               {"plan", manifest.plan.empty() ? Json::object() : Json::parse(manifest.plan)},
               {"layers", mapped(manifest.layers, writeLayer)},
               {"kernels", mapped(manifest.kernels, writeKernel)},
               {"files", manifest.files}};
  if (!manifest.fixedInputs.empty()) json["fixed_inputs"] = manifest.fixedInputs;
  if (manifest.steps) json["steps"] = writeCode(*manifest.steps);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Manifest readManifest(const std::filesystem::path& package) {
  const std::filesystem::path file = package / Manifest::kFile;
  if (!std::filesystem::exists(file)) {
    const char* cause = std::filesystem::exists(package) ? "not an Ingot package" : "no such package";
    throw UserError(text(package.string(), ": ", cause), "make one with: ingot compile MODEL -o PKG");
  }
  const std::string contents = readFile(file);
  try {
    return fromJson(Json::parse(contents));
  } catch (const Json::exception& error) {
    throw UserError(text(file.string(), " is damaged: ", error.what()), "compile the model again");
  } catch (const UserError& error) {
    throw error.within(file.string());
  }
}

}  // namespace ingot
