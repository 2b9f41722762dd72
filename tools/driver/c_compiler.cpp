#include "tools/driver/c_compiler.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/c/source.hpp"
#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"

namespace ingot {
namespace {

/// Empty if there is no C compiler.
std::string buildSharedObject(const std::string& source, const CpuTarget& target) {
  const TemporaryFolder scratch;
  const std::string log = scratch.path() / "log";
  writeFile(scratch.path() / "kernels.c", source);
  std::vector<std::string> words = {
      "cc",  "-O2", "-fno-math-errno", "-fno-trapping-math", "-fPIC", "-shared", "-s", "kernels.c",
      "-lm", "-o",  "kernels.so"};
  if (target.level != "generic") words.push_back("-march=" + target.level);
  std::vector<char*> arguments = mapped(counting(words.size()), [&](size_t k) { return words[k].data(); });
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_addchdir_np(&actions, scratch.path().c_str());
  pid_t child = 0;
  const int error = posix_spawnp(&child, "cc", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return "";
  if (int status = 0; waitpid(child, &status, 0) == child && status == 0)
    return readFile(scratch.path() / "kernels.so");
  const std::string said = readFile(log);
  const size_t first = said.find("error") == std::string::npos ? 0 : said.find("error");
  throw UserError("cc cannot build the kernels: " + said.substr(first, said.find('\n', first) - first),
                  "put gcc 11, clang 12 or a later one on PATH as cc");
}

}  // namespace

CpuCode compileToC(const kernel::Kernels& kernels, const CpuTarget& target, const std::string& name) {
  const std::string listing = text(target.level, kernels);
  CpuCode code{.tableSymbol = name + "_ingot_kernels",
               .fingerprint = runtime_v1::format::checksum(listing.data(), listing.size()),
               .triple = target.triple,
               .variants = {{target.level, target.features}}};
  code.source = printC(kernels, code.tableSymbol, code.fingerprint);
  const auto architectureOf = [](const std::string& triple) { return triple.substr(0, triple.find('-')); };
  if (architectureOf(target.triple) == architectureOf(CpuTarget::named("", "").triple))
    code.sharedObject = buildSharedObject(code.source, target);
  return code;
}

}  // namespace ingot
