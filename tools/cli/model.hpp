// From a command's MODEL or PKG, and its compile flags, to something that runs.
#pragma once

#include "backends/package/files.hpp"
#include "frontend_onnx/importer.hpp"
#include "tools/cli/commands.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::cli {

ImportOptions importOptionsOf(const ModelArguments& model);
CompileOptions compileOptionsOf(const ModelArguments& model);
/// With the ranges that --data gives the layers that compute in int8.
CompileOptions calibratedOptionsOf(const ModelArguments& model, const Graph& imported);
CompiledModel compileModel(const ModelArguments& model, const ImportOptions& options);

/// Warns of each --option that no kernel took.
void noteUnusedOptions(const ModelArguments& model, const Manifest& manifest);

/// Whether the path is a package's. Refuses flags that would change one.
bool namesPackage(const ModelArguments& model);
/// That folder, or else the model's package, compiled into `scratch`.
std::filesystem::path packageOf(const ModelArguments& model, const TemporaryFolder& scratch);
/// Loads a package, or compiles a model.
PackageSession openSession(const ModelArguments& model, const ImportOptions& options, const SessionOptions& session);

}  // namespace ingot::cli
