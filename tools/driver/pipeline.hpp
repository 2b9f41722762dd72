#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backends/compiled_model.hpp"
#include "compiler/graph/ir.hpp"

namespace ingot {

struct CompileOptions {
  /// A C identifier: the prefix of generated symbols.
  std::string name = "model";
  /// As LLVM names them; empty for this machine.
  std::string cpu;
  std::string triple;
  /// Where to write the IR after each pass.
  std::optional<std::filesystem::path> dumpFolder;
  /// Whether to check the IR after each pass.
  bool verify = false;
  /// Draws the generators' options at random from this seed, in place of the cost model's.
  std::optional<uint64_t> randomOptionsSeed;
};

CompiledModel compileGraph(const Graph& imported, const CompileOptions& options);

}  // namespace ingot
