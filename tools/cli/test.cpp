#include <iostream>
#include <set>

#include "backends/package/files.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/checking/test_processes.hpp"
#include "tools/cli/compile_flags.hpp"
#include "tools/cli/report.hpp"

namespace ingot::cli {
namespace fs = std::filesystem;
namespace {

constexpr size_t kProgressStep = 200;

const char* nameOf(Verdict verdict) {
  constexpr const char* kNames[] = {"passed", "passed with constants", "refused", "wrong", "crashed"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string nameOf(const fs::path& testCase) {
  return (fs::absolute(testCase) / "").lexically_normal().parent_path().filename();
}

/// The first word of each line. A # starts a comment.
std::set<std::string> readNames(const fs::path& file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string contents = readFile(file);
  std::istringstream lines(contents.substr(contents.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  std::set<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    if (std::string name; std::istringstream(line.substr(0, line.find('#'))) >> name) names.insert(name);
  }
  return names;
}

}  // namespace

ExitStatus test(const TestArguments& arguments) {
  // A mistake in a flag is the caller's, not each case's.
  const Target target = compileOptionsOf(arguments.model).target;
  TestOptions options = arguments.options;
  options.isOnGpu = isForGpu(target);
  options.compileOptionsFor = [&](const fs::path& file) {
    ModelArguments model = arguments.model;
    model.path = file;
    CompileOptions quiet = calibratedOptionsOf(model);
    quiet.note = CompileOptions().note;
    return quiet;
  };
  const auto listed = arguments.expectedFailures ? readNames(*arguments.expectedFailures) : std::set<std::string>();
  std::vector<fs::path> cases;
  for (const fs::path& folder : arguments.folders) cases = concatenated(std::move(cases), findCases(folder));

  size_t passed = 0;
  size_t passedWithConstants = 0;
  size_t expectedFailures = 0;
  size_t surprises = 0;
  Json entries = Json::array();
  runInProcesses(cases, options, [&](size_t k, const Outcome& outcome) {
    const std::string name = nameOf(cases[k]);
    const bool passes = outcome.verdict <= Verdict::PassedWithConstants;
    // No list excuses a crash or a wrong result.
    const bool expected = listed.contains(name) ? outcome.verdict == Verdict::Refused : passes;
    ++(!expected                            ? surprises
       : !passes                            ? expectedFailures
       : outcome.verdict == Verdict::Passed ? passed
                                            : passedWithConstants);
    entries.push_back(
        {{"name", name}, {"result", nameOf(outcome.verdict)}, {"expected", expected}, {"detail", outcome.detail}});
    if ((k + 1) % kProgressStep == 0)
      std::cerr << k + 1 << " of " << cases.size() << " cases, " << surprises << " failed\n";
    if (arguments.json || expected) return;
    std::cout << name << ": " << nameOf(outcome.verdict) << ": "
              << (passes ? "take it off the list of expected failures" : outcome.detail) << '\n'
              << std::flush;
  });

  if (arguments.json) {
    printJson({{"passed", passed},
               {"passed_with_constants", passedWithConstants},
               {"expected_failures", expectedFailures},
               {"failed", surprises},
               {"cases", entries}});
  } else {
    std::cout << passed << " passed, "
              << (passedWithConstants > 0 ? text(passedWithConstants, " more with --const, ") : "") << surprises
              << " failed"
              << (arguments.expectedFailures ? text(", ", expectedFailures, " failed as expected\n") : "\n");
  }
  return surprises == 0 ? kSuccess : kRefused;
}

}  // namespace ingot::cli
