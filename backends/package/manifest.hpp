// manifest.json: what people and tools need to know about a package. The runtime never reads it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backends/compiled_model.hpp"

namespace ingot {

struct Manifest {
  static constexpr const char* kFile = "manifest.json";
  static constexpr const char* kFormat = "ingot-package";
  static constexpr int kVersion = 1;

  /// A number, or else a dimension's name or a formula.
  using Size = std::variant<int64_t, std::string>;

  /// A size that the inputs' shapes decide.
  struct Dimension {
    std::string name;
    Interval bounds;
    /// The size that tools try when they are given none.
    int64_t example = 1;
  };

  struct Port {
    std::string name;
    DType dtype = DType::F32;
    std::vector<Size> shape;
    bool sizedDuringCall = false;
    std::optional<Size> indexLimit;
    bool isOptional = false;
    bool hasOpenRank = false;
    std::optional<Labels> labels;
  };

  struct State {
    Port input;
    std::string output;
    /// What the first call finds, as zeros.
    std::vector<Size> firstShape;
    bool inPlace = false;
  };

  /// One launch.
  struct Kernel {
    std::string id;
    std::string generator;
    std::vector<std::pair<std::string, int64_t>> options;
    std::vector<std::string> origins;
    /// A position in the table of compiled functions, which identical kernels share.
    size_t function = 0;
    /// What each module after the first has in its place. They have no id or origins of their own.
    std::vector<Kernel> fallbacks;
    /// The variants of a launch follow each other, numbered from 0. A call runs the first whose formula holds.
    size_t variant = 0;
    std::string when;
    /// That of the node which does most of its work.
    std::string mainOperator;
  };

  /// A product by constant weights, or a lookup in them, with its choices as plans spell them.
  struct Layer {
    std::string id;
    std::string kind;
    int64_t channels = 0;
    int64_t depth = 0;
    std::string weights;
    std::string compute;
    std::string accumulate;
    std::optional<Range> range;

    bool isLossy() const { return weights != "f32" || compute != "f32"; }
  };

  /// The kernels for one kind of processor. Files are paths from the package's folder.
  struct Module {
    std::string name;
    std::vector<std::string> features;
    std::string file;
  };

  struct Code {
    std::string target = "cpu";
    /// Of the processor that the application runs on.
    std::string triple;
    /// A hash of the kernels, which ties a schedule to them.
    uint64_t fingerprint = 0;
    /// A device runs the first that it can.
    std::vector<Module> modules;
    /// What an application links: an object file that defines the table of kernels.
    std::string symbol;
    std::string object;

    bool isForGpu() const { return target == "opencl" || target == "cuda" || target == "webgpu"; }
    /// Whether a program can link it, and whether a page can import it.
    bool isNative() const { return target != "wasm"; }
    bool isForWeb() const { return target == "wasm" || target == "webgpu"; }
    std::string architecture() const { return triple.substr(0, triple.find('-')); }
  };

  /// schedule.bin and weights.bin again, in an object file.
  struct Embedding {
    std::string object;
    std::string scheduleSymbol;
    std::string weightsSymbol;
    /// For generation.bin, if the package has steps.
    std::string generationSymbol;
  };

  std::string name;
  std::string compiler;
  Code code;
  /// That of a decoder's generator.
  std::optional<Code> steps;
  /// As --compute names it.
  std::string compute;
  std::optional<Embedding> embedding;
  std::vector<Dimension> dimensions;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// See Interface.
  std::vector<std::string> fixedInputs;
  ModelMetadata metadata;
  std::vector<State> states;
  std::vector<Layer> layers;
  std::vector<Kernel> kernels;
  /// As JSON: the keys that a plan needs, to get these launches from the same model and flags. It may be empty.
  std::string plan;
  int64_t weightBytes = 0;
  /// With every dimension at its example size.
  int64_t arenaBytes = 0;
  /// What the compiler wrote beside the manifest. Anything else in the folder is the user's.
  std::vector<std::string> files;

  std::string header() const { return "include/" + name + ".hpp"; }

  /// The variants of one launch count once.
  size_t launchCount() const { return std::ranges::count(kernels, size_t{0}, &Kernel::variant); }
};

struct PackageOptions {
  /// Whether the package's library holds the schedule and the weights, so that an application needs no folder.
  bool embed = false;
  /// For a GPU package: that of the application. Empty for this machine.
  std::string triple;
};

/// What names the kernels of a decoder's generator.
inline std::string nameOfSteps(const std::string& package) { return package + "_steps"; }

/// As "ingot 1.2.3".
std::string compilerVersion();
Manifest describePackage(const CompiledModel& model, const PackageOptions& options = {});

std::string toJson(const Manifest& manifest);
Manifest readManifest(const std::filesystem::path& package);

/// What it runs on, as `cuda (sm_90a, sm_80)` or `znver4`.
std::string describeProcessors(const Manifest::Code& code);
/// Its type and shape, as `float32 [batch, 10]`.
std::string describeType(const Manifest::Port& port);
/// Its bounds, as `1 to 512`.
std::string describeBounds(const Manifest::Dimension& dimension);

}  // namespace ingot
