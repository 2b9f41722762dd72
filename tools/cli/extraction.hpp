#pragma once

#include "tools/cli/commands.hpp"

namespace ingot::cli {

/// `ingot inspect --kernel`: shows one launch's signature, and with --extract writes it out with its source and values.
void inspectKernel(const InspectArguments& arguments);

}  // namespace ingot::cli
