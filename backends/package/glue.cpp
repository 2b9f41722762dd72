#include "backends/package/glue.hpp"

#include <iomanip>

#include "backends/package/identifiers.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

constexpr std::string_view kHeader =
    R"(// The model @NAME@, compiled by @COMPILER@ for @PROCESSORS@ on @TRIPLE@. Generated: do not edit.
//
//     ingot::@NAME@::Model model@MODEL_ARGUMENTS@;
//     ingot::@NAME@::Session session(model);
//     ingot::@NAME@::Inputs inputs;  // Set each field to {data, {sizes}}.
//     ingot::@NAME@::Outputs outputs;
//     const ingot::Status status = session.run(inputs, outputs);
//     if (!status.ok()) std::puts(status.message());
//
// Arrays are dense and row-major. Nothing throws.
@DIMENSIONS@#ifndef INGOT_PACKAGE_@NAME@_HPP
#define INGOT_PACKAGE_@NAME@_HPP

#include <ingot/@API@.hpp>

extern "C" const ingot_kernel_table @TABLES@;
@EMBEDDED_SYMBOLS@
namespace ingot::@NAME@ {

struct Inputs {
@INPUT_FIELDS@};

/// Each lies in the session's memory until the next call, unless you give it a buffer: see Out.
struct Outputs {
@OUTPUT_FIELDS@};

/// The weights and the schedule. Any number of threads may share one.
class Model : public detail::ModelBase {
 public:
@EMBEDDED_CONSTRUCTOR@  /// Maps them from the package's folder.
  explicit Model(const std::string& folder, const DeviceOptions& where = {})
      : ModelBase(&::@SYMBOL@, folder.c_str(), {}, {}, where) {}
  /// Uses the contents of schedule.bin and weights.bin where they are, so they must outlive it and its sessions.
  Model(Bytes schedule, Bytes weights, const DeviceOptions& where = {})
      : ModelBase(&::@SYMBOL@, nullptr, schedule, weights, where) {}
};

/// The working memory of one call at a time: give each calling thread its own. It keeps its model loaded.
class Session : public detail::SessionBase {
 public:
  /// `threads` counts the caller; 0 means one for each processor. With `parallelFor`, the threads are yours.
  explicit Session(const Model& model, int threads = 0, ingot_parallel_for parallelFor = nullptr,
                   void* context = nullptr)
      : SessionBase(model, threads, parallelFor, context) {}

  /// Allocates only when a call needs more memory than any before it.
  Status run(const Inputs& inputs, Outputs& outputs) { return start(ingot_session_run, inputs, outputs); }
@ENQUEUE@
  /// How much memory `setArena` needs for inputs of these shapes.
  Status arenaBytes(const Inputs& inputs, std::size_t& bytes) { return measureArena(tensorsOf(inputs), bytes); }

 private:
  Status start(decltype(&ingot_session_run) function, const Inputs& inputs, [[maybe_unused]] Outputs& outputs) {
    std::array<ingot_tensor, @OUTPUT_COUNT@> results{{
@OUTPUT_TENSORS@    }};
    Status outcome = call(function, tensorsOf(inputs), results);
    if (outcome.ok() || outcome.code() == INGOT_BUFFER_TOO_SMALL) {
@OUTPUT_COPIES@    }
    return outcome;
  }

  static std::array<ingot_tensor, @INPUT_COUNT@> tensorsOf([[maybe_unused]] const Inputs& inputs) {
    return {{
@INPUT_TENSORS@    }};
  }
};
@GENERATOR@
}  // namespace ingot::@NAME@

#endif
)";

constexpr std::string_view kEmbeddedSymbols = R"(extern "C" const unsigned char @SCHEDULE@[], @WEIGHTS@[];
extern "C" const std::size_t @SCHEDULE@_bytes, @WEIGHTS@_bytes;
)";

constexpr std::string_view kEmbeddedConstructor = R"(  /// Uses those that are linked into this program.
  explicit Model(const DeviceOptions& where = {})
      : Model(Bytes{::@SCHEDULE@, ::@SCHEDULE@_bytes},
              Bytes{::@WEIGHTS@, ::@WEIGHTS@_bytes}, where) {}
)";

constexpr std::string_view kGenerator = R"(
/// Turns prompts into tokens. It loads the weights for itself, and needs no Model.
class Generator : public detail::GeneratorBase {
 public:
@EMBEDDED_CONSTRUCTOR@  explicit Generator(const std::string& folder, const GeneratorOptions& options = {})
      : GeneratorBase(&::@SYMBOL@, folder.c_str(), {}, {}, options) {}
  /// Uses the contents of generation.bin and weights.bin where they are, so they must outlive it.
  Generator(Bytes generation, Bytes weights, const GeneratorOptions& options = {})
      : GeneratorBase(&::@SYMBOL@, nullptr, generation, weights, options) {}
};
)";

constexpr std::string_view kEmbeddedGenerator = R"(  /// Uses the files that are linked into this program.
  explicit Generator(const GeneratorOptions& options = {})
      : Generator(Bytes{::@GENERATION@, ::@GENERATION@_bytes},
                  Bytes{::@WEIGHTS@, ::@WEIGHTS@_bytes}, options) {}
)";

constexpr std::string_view kGenerationSymbols = R"(extern "C" const unsigned char @GENERATION@[];
extern "C" const std::size_t @GENERATION@_bytes;
)";

constexpr std::string_view kEnqueue =
    R"(  /// Does not wait for the GPU, if every tensor's location is INGOT_DEVICE. See ingot_session_enqueue.
  Status enqueue(const Inputs& inputs, Outputs& outputs) { return start(ingot_session_enqueue, inputs, outputs); }
)";

constexpr std::string_view kCMakeProject = R"(# The model @NAME@, compiled by @COMPILER@. Generated: do not edit.
#
#     add_subdirectory(path/to/this/package @NAME@)
#     target_link_libraries(your_app PRIVATE ingot::@NAME@)
cmake_minimum_required(VERSION 3.16)
project(ingot_package_@NAME@ LANGUAGES @LANGUAGES@)

if(TARGET ingot::@NAME@)
  message(FATAL_ERROR "Two packages are named @NAME@. Compile one of them with another --name.")
endif()

add_subdirectory(runtime)

add_library(ingot_package_@NAME@ STATIC @OBJECTS@)
set_target_properties(ingot_package_@NAME@ PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(ingot_package_@NAME@ INTERFACE include)
target_compile_features(ingot_package_@NAME@ INTERFACE cxx_std_17)
target_link_libraries(ingot_package_@NAME@ PUBLIC @RUNTIME@)
@C_SETTINGS@add_library(ingot::@NAME@ ALIAS ingot_package_@NAME@)
)";

constexpr std::string_view kCSettings =
    R"(target_compile_options(ingot_package_@NAME@ PRIVATE -fno-math-errno -fno-trapping-math $<$<CONFIG:>:-O2>)
set_target_properties(ingot_package_@NAME@ PROPERTIES POSITION_INDEPENDENT_CODE ON)
)";

std::string elementType(DType type) {
  if (type == DType::F32) return "float";
  if (type == DType::F64) return "double";
  if (type == DType::Bool) return "bool";
  return isStorageOnly(type) ? text("std::uint", 8 * byteSize(type), "_t") : text("std::", type, "_t");
}

std::string typeConstant(DType type) {
  std::string name = text("INGOT_", type);
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name;
}

std::string describeDimensions(const Manifest& manifest) {
  std::string lines = manifest.dimensions.empty() ? "" : "//\n// The free sizes, each the same wherever it appears:\n";
  for (const Manifest::Dimension& dimension : manifest.dimensions) {
    lines += text("//     ", printable(dimension.name), ": ", describeBounds(dimension), '\n');
  }
  if (!manifest.states.empty())
    lines += "//\n// Each session keeps these between calls; see its reset, rewind and length:\n";
  for (const Manifest::State& state : manifest.states) {
    lines += text("//     \"", printable(state.input.name), "\": ", printable(describeType(state.input)), '\n');
  }
  return lines;
}

/// The lines that one side of a call adds to the header.
struct Side {
  std::string fields;
  std::string tensors;
  std::string copies;
};

/// `role` is "input" or "output", and `view` is "In" or "Out".
Side describeSide(const std::vector<Manifest::Port>& ports, std::string_view role, std::string_view view) {
  const auto names = fieldNamesFor(mapped(ports, [](const Manifest::Port& port) { return port.name; }), role);
  Side side;
  for (size_t k = 0; k < ports.size(); ++k) {
    const Manifest::Port& port = ports[k];
    side.fields +=
        text("  /// \"", printable(port.name), "\": ", printable(describeType(port)),
             isStorageOnly(port.dtype) ? ", as bits" : "", port.sizedDuringCall ? ", sized by the inputs' values" : "",
             port.isOptional ? ", optional: leave `data` null" : "",
             port.labels ? ", with labels: see ingot_model_output" : "", '\n');
    side.fields += text("  ", view, '<', elementType(port.dtype), ", ", port.shape.size(), "> ", names[k], ";\n");
    const std::string leftOut = port.isOptional ? text(role, "s.", names[k], ".data == nullptr ? 0 : ") : "";
    side.tensors +=
        text("        detail::toTensor(", leftOut, typeConstant(port.dtype), ", ", role, "s.", names[k], "),\n");
    side.copies += text("      detail::fromTensor(results[", k, "], ", role, "s.", names[k], ");\n");
  }
  return side;
}

}  // namespace

std::string fillIn(std::string_view pattern, const std::map<std::string_view, std::string>& values) {
  std::string result;
  for (size_t open = pattern.find('@'); open != std::string_view::npos; open = pattern.find('@')) {
    const size_t close = pattern.find('@', open + 1);
    result.append(pattern.substr(0, open)).append(values.at(pattern.substr(open + 1, close - open - 1)));
    pattern.remove_prefix(close + 1);
  }
  return result.append(pattern);
}

std::string printable(std::string_view name) {
  std::string result;
  for (const unsigned char c : name) {
    result += c >= ' ' && c <= '~' ? text(c) : text("\\x", std::hex, std::setfill('0'), std::setw(2), int{c});
  }
  return result;
}

std::string typedHeader(const Manifest& manifest) {
  const Side inputs = describeSide(manifest.inputs, "input", "In");
  const Side outputs = describeSide(manifest.outputs, "output", "Out");
  const auto& embedding = manifest.embedding;
  const auto ifEmbedded = [&](std::string_view pattern) {
    if (!embedding) return std::string();
    return fillIn(pattern, {{"SCHEDULE", embedding->scheduleSymbol},
                            {"WEIGHTS", embedding->weightsSymbol},
                            {"GENERATION", embedding->generationSymbol}});
  };
  const auto& steps = manifest.steps;
  const std::string generator =
      steps ? fillIn(kGenerator, {{"SYMBOL", steps->symbol}, {"EMBEDDED_CONSTRUCTOR", ifEmbedded(kEmbeddedGenerator)}})
            : "";
  return fillIn(kHeader,
                {{"NAME", manifest.name},
                 {"COMPILER", manifest.compiler},
                 {"PROCESSORS", printable(describeProcessors(manifest.code))},
                 {"ENQUEUE", std::string(manifest.code.isForGpu() ? kEnqueue : "")},
                 {"TRIPLE", printable(manifest.code.triple)},
                 {"SYMBOL", manifest.code.symbol},
                 {"MODEL_ARGUMENTS", embedding ? "" : "(\"path/to/this/package\")"},
                 {"EMBEDDED_SYMBOLS", ifEmbedded(kEmbeddedSymbols) + (steps ? ifEmbedded(kGenerationSymbols) : "")},
                 {"API", steps ? "generator" : "ingot"},
                 {"TABLES", manifest.code.symbol + (steps ? ", " + steps->symbol : "")},
                 {"GENERATOR", generator},
                 {"EMBEDDED_CONSTRUCTOR", ifEmbedded(kEmbeddedConstructor)},
                 {"DIMENSIONS", describeDimensions(manifest)},
                 {"INPUT_FIELDS", inputs.fields},
                 {"INPUT_COUNT", text(manifest.inputs.size())},
                 {"INPUT_TENSORS", inputs.tensors},
                 {"OUTPUT_FIELDS", outputs.fields},
                 {"OUTPUT_COUNT", text(manifest.outputs.size())},
                 {"OUTPUT_TENSORS", outputs.tensors},
                 {"OUTPUT_COPIES", outputs.copies}});
}

std::string cmakeProject(const Manifest& manifest) {
  const std::string objects = manifest.code.object + (manifest.steps ? ' ' + manifest.steps->object : "") +
                              (manifest.embedding ? ' ' + manifest.embedding->object : "");
  const std::string runtime = text(manifest.steps ? "ingot_runtime_v1_generation " : "", "ingot_runtime_v1",
                                   manifest.code.isForGpu() ? '_' + manifest.code.target : "");
  const bool isC = manifest.code.target == "c";
  return fillIn(kCMakeProject, {{"NAME", manifest.name},
                                {"COMPILER", manifest.compiler},
                                {"OBJECTS", objects},
                                {"RUNTIME", runtime},
                                {"LANGUAGES", isC ? "C CXX" : "CXX"},
                                {"C_SETTINGS", isC ? fillIn(kCSettings, {{"NAME", manifest.name}}) : ""}});
}

}  // namespace ingot
