#include "backends/package/web.hpp"

#include "backends/llvm/linker.hpp"
#include "backends/package/glue.hpp"
#include "backends/package/json.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/generation/format.hpp"

// Relocatable objects, which runtime_stub/web/CMakeLists.txt builds and embeds.
extern "C" const char ingot_wasm_cpu[], ingot_wasm_cpu_end[], ingot_wasm_webgpu[], ingot_wasm_webgpu_end[];

namespace ingot {
namespace {

namespace format = runtime_v1::format;
using Names = std::vector<std::string>;

/// The runtime allocates it in one piece.
constexpr uint64_t kMostFileBytes = (uint64_t{1} << 31) - (1 << 20);

constexpr std::string_view kEntry = R"(// The model @NAME@, compiled by @COMPILER@. Generated: do not edit.
import * as api from "./web/api.mjs";

export { IngotError, Tensor } from "./web/api.mjs";

const description = @DESCRIPTION@;

// Written out, so that a bundler takes the files along.
const places = {
@PLACES@};

export const createSession = (options) => api.createSession(description, places, options);
export const createGenerator = (options) => api.createGenerator(description, places, options);
)";

constexpr std::string_view kTypes = R"(// The model @NAME@, compiled by @COMPILER@. Generated: do not edit.
import type { Feed, Generator, GeneratorOptions, Session, SessionOptions, Tensor } from "./web/types.mjs";

export * from "./web/types.mjs";

export interface Inputs {
@INPUTS@}

export interface Outputs {
@OUTPUTS@}

export function createSession(options?: SessionOptions): Promise<Session<Inputs, Outputs>>;
/** For a decoder that was compiled with --kv-cache. */
export function createGenerator(options?: GeneratorOptions): Promise<Generator>;
)";

std::string plainModuleOf(const Manifest& manifest) { return text("kernels/", manifest.name, ".wasm"); }
std::string relaxedModuleOf(const Manifest& manifest) { return text("kernels/", manifest.name, "-relaxed.wasm"); }

Names exportsFor(const Manifest& manifest) {
  Names calls = {"last_error",     "model_load",   "model_input",    "model_output",
                 "session_create", "session_run",  "session_length", "session_set_seed",
                 "session_rewind", "model_device", "session_threads"};
  if (manifest.steps) {
    for (const char* call : {"create", "describe", "add", "step", "drop"}) calls.push_back(text("generator_", call));
  }
  return concatenated(mapped(calls, [](const std::string& call) { return "ingot_v1_" + call; }),
                      {"__wasm_call_ctors", "__stack_pointer", "webAllocate", "webFree", "webServe"});
}

/// In ASCII, so that no name ends a line or a string.
std::string literalOf(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string fieldsOf(const std::vector<Manifest::Port>& ports, const char* type) {
  std::string fields;
  for (const Manifest::Port& port : ports) {
    fields += text("  /** ", replaced(printable(describeType(port)), "*/", "* /"), " */\n  ", literalOf(port.name),
                   port.isOptional ? "?" : "", ": ", type, "<\"", port.dtype, "\">;\n");
  }
  return fields;
}

}  // namespace

void addWebModules(const CompiledModel& model, Package& package) {
  auto& [manifest, files] = package;
  const auto* const code = std::get_if<CpuCode>(&model.code);
  const std::string_view runtime = code != nullptr ? std::string_view(ingot_wasm_cpu, ingot_wasm_cpu_end)
                                                   : std::string_view(ingot_wasm_webgpu, ingot_wasm_webgpu_end);
  if (code == nullptr) {
    if (!runtime.empty()) files.emplace(plainModuleOf(manifest), linkWasmModule({runtime}, exportsFor(manifest)));
    return;
  }
  if (runtime.empty())
    throw UserError("this build of Ingot has no runtime for WebAssembly", "build it where CMake finds Emscripten");
  const auto link = [&](std::string CpuCode::* form) {
    std::vector<std::string_view> objects = {runtime, code->*form};
    Names exports = concatenated(exportsFor(package.manifest), {code->tableSymbol});
    if (model.steps) {
      objects.emplace_back(std::get<CpuCode>(model.steps->code).*form);
      exports.push_back(package.manifest.steps->symbol);
    }
    return linkWasmModule(objects, exports);
  };
  const std::string plain = link(&CpuCode::object);
  files.emplace(plainModuleOf(manifest), plain);
  if (const std::string relaxed = link(&CpuCode::relaxedObject); relaxed != plain)
    files.emplace(relaxedModuleOf(manifest), relaxed);
}

void addWebEntry(Package& package) {
  auto& [manifest, files] = package;
  if (!files.contains(plainModuleOf(manifest))) return;
  const bool isForGpu = manifest.code.isForGpu();
  if (const uint64_t bytes = files.at(format::kWeightsFile).size(); bytes > kMostFileBytes && !isForGpu) {
    throw UserError(
        text("its weights take ", bytes >> 20, " MB, and WebAssembly's memory has room for 2,047 in one piece"),
        "store them in fewer bits with --weights f16, int8 or int4");
  }

  Json sizes = Json::object();
  std::string places;
  const auto offer = [&](const std::string& path) {
    if (!package.files.contains(path)) return Json();
    sizes[path] = package.files.at(path).size();
    places += text("  ", literalOf(path), ": new URL(", literalOf("./" + path), ", import.meta.url),\n");
    return Json(path);
  };
  const auto describe = [&](const Manifest::Code& code, const char* schedule) {
    Json described = {{"schedule", offer(schedule)}, {"table", isForGpu ? Json() : Json(code.symbol)}};
    described["shaders"] = Json::array();
    for (size_t k = 0; isForGpu && k < code.modules.size(); ++k)
      described["shaders"].push_back({{"file", offer(code.modules[k].file)}, {"features", code.modules[k].features}});
    return described;
  };
  Json description = {{"isForGpu", isForGpu},
                      {"module", offer(plainModuleOf(manifest))},
                      {"relaxedModule", offer(relaxedModuleOf(manifest))},
                      {"weights", offer(format::kWeightsFile)},
                      {"session", describe(manifest.code, format::kScheduleFile)},
                      {"generator", manifest.steps ? describe(*manifest.steps, format::kGenerationFile) : Json()}};
  description["bytes"] = sizes;
  files.emplace("index.mjs", fillIn(kEntry, {{"NAME", manifest.name},
                                             {"COMPILER", manifest.compiler},
                                             {"DESCRIPTION", description.dump(2)},
                                             {"PLACES", places}}));
  files.emplace("index.d.mts", fillIn(kTypes, {{"NAME", manifest.name},
                                               {"COMPILER", manifest.compiler},
                                               {"INPUTS", fieldsOf(manifest.inputs, "Feed")},
                                               {"OUTPUTS", fieldsOf(manifest.outputs, "Tensor")}}));
}

}  // namespace ingot
