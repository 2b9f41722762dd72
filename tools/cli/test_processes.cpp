#include "tools/cli/test_processes.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"

namespace ingot::cli {
namespace fs = std::filesystem;
namespace {

/// A child leaves its verdict, as one byte, and then the detail in this file of its folder.
constexpr const char* kOutcomeFile = "outcome";

pid_t start(const fs::path& testCase, const fs::path& scratch, const TestArguments& arguments) {
  fs::create_directory(scratch);
  std::cout.flush();
  const pid_t child = fork();
  if (child < 0) throw UserError(text("cannot start a process: ", std::strerror(errno)), "pass a smaller --jobs");
  if (child > 0) return child;
  // Only the parent hears interrupts.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(arguments.timeoutSeconds);
  const Outcome outcome = runCase(testCase, scratch / "package", arguments);
  std::ofstream(scratch / kOutcomeFile) << static_cast<char>(outcome.verdict) << outcome.detail;
  std::_Exit(0);
}

Outcome collect(int status, const fs::path& scratch) {
  if (WIFSIGNALED(status)) {
    return {Verdict::Crashed, WTERMSIG(status) == SIGALRM ? "it ran out of time" : strsignal(WTERMSIG(status))};
  }
  const std::string record = fs::exists(scratch / kOutcomeFile) ? readFile(scratch / kOutcomeFile) : "";
  if (record.empty()) return {Verdict::Crashed, text("it exited with status ", WEXITSTATUS(status))};
  return {static_cast<Verdict>(record.front()), record.substr(1)};
}

}  // namespace

void runInProcesses(const std::vector<fs::path>& cases, const TestArguments& arguments,
                    const std::function<void(size_t, const Outcome&)>& report) {
  const TemporaryFolder scratch;
  const auto folderOf = [&](size_t k) { return scratch.path() / text(k); };
  std::map<pid_t, size_t> running;
  std::vector<std::optional<Outcome>> outcomes(cases.size());
  for (size_t started = 0, reported = 0; reported < cases.size();) {
    for (; started < cases.size() && std::ssize(running) < arguments.jobs; ++started) {
      running[start(cases[started], folderOf(started), arguments)] = started;
    }
    int status = 0;
    const auto ended = running.extract(wait(&status));
    invariant(!ended.empty(), "only the cases' processes are children");
    outcomes[ended.mapped()] = collect(status, folderOf(ended.mapped()));
    fs::remove_all(folderOf(ended.mapped()));
    for (; reported < cases.size() && outcomes[reported]; ++reported) report(reported, *outcomes[reported]);
  }
}

}  // namespace ingot::cli
