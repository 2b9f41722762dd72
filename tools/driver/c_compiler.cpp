#include "tools/driver/c_compiler.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/c/source.hpp"
#include "backends/cpu/machine_code.hpp"
#include "backends/llvm/triple.hpp"
#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"

namespace ingot {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kCompilerFix = "put gcc 11, clang 12 or a later one on PATH as cc";

/// The first line that tells of an error.
std::string causeIn(const std::string& log) {
  const size_t mention = std::min(log.find("error"), log.find("undefined"));
  const size_t start = mention == std::string::npos ? 0 : log.rfind('\n', mention) + 1;
  return log.substr(start, log.find('\n', start) - start);
}

/// Runs `cc` in the folder. Says whether there is one.
bool runCompiler(const std::filesystem::path& folder, Words words, const std::string& fix) {
  const std::string log = folder / "log";
  words.insert(words.begin(), "cc");
  std::vector<char*> arguments = mapped(counting(words.size()), [&](size_t k) { return words[k].data(); });
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error = posix_spawnp(&child, "cc", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return false;
  if (int status = 0; waitpid(child, &status, 0) == child && status == 0) return true;
  throw UserError("cc cannot build the kernels: " + causeIn(readFile(log)), fix);
}

Words flagsFor(const CpuTarget& target) {
  Words flags = {"-O2", "-fno-math-errno", "-fno-trapping-math", "-fPIC", "-Werror=implicit-function-declaration"};
  if (target.level != "generic") flags.push_back("-march=" + target.level);
  return flags;
}

const Words kLinkFlags = {"-shared", "-s", "-lm", "-Wl,--no-undefined", "-o", "kernels.so"};

bool isForThisMachine(const CpuTarget& target) {
  const std::string own = canonicalTriple("");
  return machineNameOf(target.triple) == machineNameOf(own) && target.processor.system == platformOf(own).system &&
         target.processor.pointerBits == platformOf(own).pointerBits;
}

}  // namespace

CpuCode compileToC(const kernel::Kernels& kernels, const CpuTarget& target, const std::string& name) {
  const std::string listing = text(target.level, kernels);
  CpuCode code{.tableSymbol = name + "_ingot_kernels",
               .fingerprint = runtime_v1::format::checksum(listing.data(), listing.size()),
               .triple = target.triple,
               .modules = {{target.level, target.features}}};
  code.source = printC(kernels, code.tableSymbol, code.fingerprint);
  if (!isForThisMachine(target)) return code;
  const TemporaryFolder scratch;
  writeFile(scratch.path() / "kernels.c", code.source);
  const char* const fix = std::ranges::any_of(kernels, &kernel::Kernel::isHandWritten) ? "" : kCompilerFix;
  if (runCompiler(scratch.path(), joined({flagsFor(target), {"kernels.c"}, kLinkFlags}), fix))
    code.sharedObject = readFile(scratch.path() / "kernels.so");
  return code;
}

void linkHandWritten(CpuCode& code, const std::vector<kernel::Kernels>& kernels,
                     const std::vector<CpuTarget>& targets) {
  if (!isForThisMachine(targets.back())) {
    throw UserError("hand-written C is built with this machine's cc, which cannot build for " + code.triple,
                    "pass --target c, and build the package with your own compiler");
  }
  const TemporaryFolder scratch;
  const auto run = [&](const Words& words) {
    if (!runCompiler(scratch.path(), words, "")) throw UserError("hand-written C needs a C compiler", kCompilerFix);
  };
  Words objects = {"generated.o"};
  writeFile(scratch.path() / objects[0], code.object);
  for (const size_t variant : counting(targets.size())) {
    for (const size_t k : counting(kernels[variant].size())) {
      if (!kernels[variant][k].isHandWritten()) continue;
      const std::string symbol = handWrittenSymbol(code, variant, k);
      writeFile(scratch.path() / (symbol + ".c"), kernels[variant][k].handWrittenAs(symbol));
      run(concatenated(flagsFor(targets[variant]), {"-O3", "-fvisibility=hidden", "-c", symbol + ".c"}));
      objects.push_back(symbol + ".o");
    }
  }
  run(concatenated(objects, {"-r", "-nostdlib", "-o", "kernels.o"}));
  run(concatenated({"kernels.o"}, kLinkFlags));
  code.object = readFile(scratch.path() / "kernels.o");
  code.sharedObject = readFile(scratch.path() / "kernels.so");
}

}  // namespace ingot
