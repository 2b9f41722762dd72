#include "tools/cli/test_processes.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>
#include <map>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"

namespace ingot::cli {
namespace fs = std::filesystem;
namespace {

/// Starting a GPU's driver takes longer than most cases do, so a process runs several.
constexpr size_t kCasesForEachDriver = 48;

/// Cases [first, last), which one process runs in order.
struct Batch {
  size_t first;
  size_t last;
};

/// A child leaves each case's verdict, as one byte, and then the detail in a file.
fs::path outcomeFile(const fs::path& scratch, size_t number) { return scratch / text(number, ".outcome"); }

pid_t start(const std::vector<fs::path>& cases, Batch batch, const fs::path& scratch, const TestArguments& arguments) {
  std::cout.flush();
  const pid_t child = fork();
  if (child < 0) throw UserError(text("cannot start a process: ", std::strerror(errno)), "pass a smaller --jobs");
  if (child > 0) return child;
  // Only the parent hears interrupts.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (size_t k = batch.first; k < batch.last; ++k) {
    alarm(arguments.timeoutSeconds);
    const Outcome outcome = runCase(cases[k], scratch / text(k), arguments);
    std::ofstream(outcomeFile(scratch, k)) << static_cast<char>(outcome.verdict) << outcome.detail;
    // A kernel that goes wrong may leave the driver unusable.
    if (outcome.verdict > Verdict::Refused) break;
    std::error_code ignored;
    fs::remove_all(scratch / text(k), ignored);
  }
  std::_Exit(0);
}

std::optional<Outcome> readOutcome(const fs::path& file) {
  const std::string record = fs::exists(file) ? readFile(file) : "";
  if (record.empty()) return std::nullopt;
  return Outcome{static_cast<Verdict>(record.front()), record.substr(1)};
}

Outcome crashWith(int status) {
  if (!WIFSIGNALED(status)) return {Verdict::Crashed, text("it exited with status ", WEXITSTATUS(status))};
  return {Verdict::Crashed, WTERMSIG(status) == SIGALRM ? "it ran out of time" : strsignal(WTERMSIG(status))};
}

std::deque<Batch> divide(size_t count, const TestArguments& arguments) {
  const bool opensDriver = arguments.model.options.target != Target::Cpu;
  const size_t size = opensDriver ? std::clamp<size_t>(count / arguments.jobs, 1, kCasesForEachDriver) : 1;
  std::deque<Batch> batches;
  for (size_t first = 0; first < count; first += size) batches.push_back({first, std::min(first + size, count)});
  return batches;
}

}  // namespace

void runInProcesses(const std::vector<fs::path>& cases, const TestArguments& arguments,
                    const std::function<void(size_t, const Outcome&)>& report) {
  const TemporaryFolder scratch;
  std::deque<Batch> waiting = divide(cases.size(), arguments);
  std::map<pid_t, Batch> running;
  std::vector<std::optional<Outcome>> outcomes(cases.size());
  for (size_t reported = 0; reported < cases.size();) {
    for (; !waiting.empty() && std::ssize(running) < arguments.jobs; waiting.pop_front()) {
      running[start(cases, waiting.front(), scratch.path(), arguments)] = waiting.front();
    }
    int status = 0;
    const auto ended = running.extract(wait(&status));
    invariant(!ended.empty(), "only the cases' processes are children");
    Batch rest = ended.mapped();
    for (bool wentOn = true; wentOn && rest.first < rest.last; ++rest.first) {
      outcomes[rest.first] = readOutcome(outcomeFile(scratch.path(), rest.first)).value_or(crashWith(status));
      wentOn = outcomes[rest.first]->verdict <= Verdict::Refused;
    }
    if (rest.first < rest.last) waiting.push_front(rest);
    for (; reported < cases.size() && outcomes[reported]; ++reported) report(reported, *outcomes[reported]);
  }
}

}  // namespace ingot::cli
