// Tokenizers and chat templates are Python's, and so is the rest of this command.
#include <unistd.h>

#include <cstring>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/commands.hpp"

namespace ingot::cli {

void becomeGenerate(const std::vector<std::string>& words) {
  namespace fs = std::filesystem;
  const fs::path root = fs::canonical("/proc/self/exe").parent_path().parent_path();
  // In an installation, in a build folder and in a wheel.
  const std::vector<fs::path> modules =
      filtered<fs::path>({root / "lib/ingot/python", root / "python", root.parent_path()},
                         [](const fs::path& folder) { return exists(folder / "ingot/_generate_command.py"); });
  if (modules.empty()) throw UserError("generate needs Ingot's Python module, which this installation lacks");
  const char* const script = "import sys; sys.path[0] = sys.argv.pop(1); from ingot.__main__ import main; main()";
  const auto all = concatenated<std::string>({"python3", "-c", script, modules[0].string(), "generate"}, words);
  std::vector<char*> arguments = mapped(all, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  throw UserError(text("generate needs python3: ", std::strerror(errno)),
                  "install Python, and then: pip install transformers jinja2");
}

}  // namespace ingot::cli
