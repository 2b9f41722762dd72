// The command line's grammar. A mistake in one is a UsageError.
#pragma once

#include "tools/cli/commands.hpp"

namespace ingot::cli {

ExitStatus parseAndPerform(int argc, char** argv);

/// `words` are those that follow `ingot compile`.
CompileArguments parseCompileArguments(const std::vector<std::string>& words);
/// The same without a model or an output, and with --cache-size.
CompileArguments parseCachedArguments(const std::vector<std::string>& words);

/// Parts them at spaces that are not in quotes.
std::vector<std::string> wordsOf(const std::string& line);

}  // namespace ingot::cli
