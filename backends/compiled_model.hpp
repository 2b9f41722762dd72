#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/precision/forms.hpp"
#include "compiler/schedule/schedule.hpp"

namespace ingot {

/// Machine code for a schedule's kernels. It has no undefined symbols and exports one, the table
///
///     struct { uint64_t fingerprint; uint64_t count; KernelFunction kernels[modules][count]; }
///
/// where a KernelFunction runs tasks [first, last) and returns 0 or a fault:
///
///     int32_t (*)(void* const* buffers, const int64_t* scalars, int64_t first, int64_t last, void* scratch)
struct CpuCode {
  struct Module {
    std::string cpu;
    /// The instruction sets that it needs, by LLVM's names: of sse4.2, avx, avx2, fma, f16c, bmi, bmi2, lzcnt, movbe,
    /// avx512f, avx512bw, avx512cd, avx512dq, avx512vl, avxvnni, avx512vnni, avx512bf16, avx512fp16, amx-int8,
    /// amx-bf16, dotprod, i8mm and fullfp16.
    std::vector<std::string> features;
  };

  /// The contents of an object file, and of a shared object linked from it.
  std::string object;
  std::string sharedObject;
  std::string tableSymbol;
  /// A hash of the kernels, which ties a schedule to its code.
  uint64_t fingerprint = 0;
  std::string triple;
  /// A processor runs the first that it can.
  std::vector<Module> modules;
  /// C for the application to build, in place of the object. There may then be no shared object either.
  std::string source;
  /// For WebAssembly, which has no shared object: the object again, for hosts that have relaxed SIMD.
  std::string relaxedObject;
};

/// Kernels as text, which the device's driver compiles. See `printOpenCl`, `printWgsl` and `compileToPtx` for how they
/// are called.
struct GpuCode {
  enum class Api : uint8_t { OpenCl, Cuda, WebGpu };
  struct Module {
    /// As PTX names it; or the target's name, and after a dash what sets it apart.
    std::string architecture;
    std::string text;
    /// The extensions that it needs, by the API's names.
    std::vector<std::string> features;
  };

  Api api = Api::OpenCl;
  /// A device runs the first that it can. Each launch is for the first, and has a fallback for each of the others.
  std::vector<Module> modules;
};

using Code = std::variant<CpuCode, GpuCode>;

/// What a generator needs of a decoder: a schedule of its own, which shares the model's weights.
struct CompiledSteps {
  /// The start of its file. If that holds a refusal, there is no schedule, and the code has no kernels.
  std::string settings;
  std::optional<Schedule> schedule;
  Code code;
  /// The tokenizer's, by name.
  std::map<std::string, std::string> files;
};

/// Everything that goes into a package.
struct CompiledModel {
  /// A C identifier.
  std::string name;
  Schedule schedule;
  Code code;
  Precision precision = Precision::Full;
  std::vector<LayerRecord> layers;
  /// For the CPU, whose modules are no text: a file's name and contents for each kernel of each module.
  std::vector<std::vector<std::pair<std::string, std::string>>> listings;
  /// As the manifest has it.
  std::string plan;
  std::optional<CompiledSteps> steps;
};

}  // namespace ingot
