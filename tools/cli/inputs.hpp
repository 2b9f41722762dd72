// From a command's input files and --size flags to tensors.
#pragma once

#include "tools/cli/commands.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::cli {

/// A .pb file, or else a .npy one.
Tensor readTensorFile(const std::filesystem::path& file);
/// The same, converted where NumPy's default type is not the input's.
Tensor readInput(const Manifest::Port& port, const std::filesystem::path& file);

/// One tensor for each of the model's inputs, seeded where no file gives it.
std::vector<Tensor> gatherInputs(PackageSession& session, const InputArguments& arguments);

}  // namespace ingot::cli
