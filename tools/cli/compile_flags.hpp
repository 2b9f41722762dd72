// From a command's MODEL or PKG, and its compile flags, to what the library takes.
#pragma once

#include "backends/package/files.hpp"
#include "tools/cli/commands.hpp"

namespace ingot::cli {

CompileOptions compileOptionsOf(const ModelArguments& model);
/// With the ranges that --data gives the layers that compute in int8.
CompileOptions calibratedOptionsOf(const ModelArguments& model);
/// And with the sizes that --size asks to be fastest at.
CompileOptions hintedOptionsOf(const CompileArguments& arguments);

/// Compiles, and shows on a terminal how far a long compile has come. With a `folder` it writes the package too.
Package compileInView(const ModelSource& model, CompileOptions options, const std::filesystem::path& folder = {});

/// Whether the path is a package's. Refuses flags that would change one.
bool namesPackage(const ModelArguments& model);
/// That folder, or else the model's package, compiled into `scratch`.
std::filesystem::path folderOf(const ModelArguments& model, const TemporaryFolder& scratch);

/// By dimension, from the arguments of --size where it takes lists.
std::map<std::string, std::vector<int64_t>> sizeListsOf(const std::vector<std::string>& arguments);

}  // namespace ingot::cli
