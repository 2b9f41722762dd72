// The commands and their arguments, as command_line.cpp parses them. Each has a file, and returns the exit status.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tools/checking/test_case.hpp"
#include "tools/host/workload.hpp"

namespace ingot::cli {

enum ExitStatus : int { kSuccess = 0, kRefused = 1, kWrongCall = 2, kBug = 70 };

/// A mistake in the command line itself.
class UsageError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Which model to compile, and how. Some commands take a package in its place.
struct ModelArguments {
  std::filesystem::path path;
  /// In place of that file, which then only names the package.
  std::optional<ModelSource> contents;
  std::optional<std::string> name;
  /// The values of --dim, --shape, --const, --state and --option, as written.
  std::vector<std::string> dimensions;
  std::vector<std::string> shapes;
  std::vector<std::string> constants;
  std::vector<std::string> states;
  std::vector<std::string> kernelOptions;
  std::optional<std::filesystem::path> plan;
  /// A folder of samples.
  std::optional<std::filesystem::path> data;
  CompileOptions options;
  /// Those of the compile flags that the command line has.
  std::vector<std::string> givenFlags;

  ModelSource source() const { return contents.value_or(path); }
};

/// What to feed it.
struct InputArguments {
  /// Each FILE or NAME=FILE.
  std::vector<std::string> files;
  /// Each NAME=N.
  std::vector<std::string> sizes;
  uint64_t seed = 0;
  SessionOptions session;
};

struct CompileArguments {
  ModelArguments model;
  std::vector<std::string> sizes;
  std::filesystem::path output;
  /// For a CachedCompiler.
  uint64_t cacheBytes = uint64_t{4} << 30;
  bool json = false;
};
ExitStatus compile(const CompileArguments& arguments);
/// The same without a report.
Manifest compileAndWrite(const CompileArguments& arguments);

/// Replaces this process, and passes on the words after `ingot generate`.
[[noreturn]] void becomeGenerate(const std::vector<std::string>& words);

struct RunArguments {
  std::filesystem::path package;
  InputArguments inputs;
  std::filesystem::path output;
  std::string format = "npy";
  bool json = false;
};
ExitStatus run(const RunArguments& arguments);

struct CheckArguments {
  ModelArguments model;
  InputArguments inputs;
  std::optional<std::string> onnxRuntimeLibrary;
  std::optional<double> maxError;
  std::optional<std::filesystem::path> caseFolder;
  bool json = false;
};
ExitStatus check(const CheckArguments& arguments);

struct BenchArguments {
  ModelArguments model;
  InputArguments inputs;
  std::optional<std::string> peer;
  std::optional<std::filesystem::path> peerModel;
  std::optional<std::string> onnxRuntimeLibrary;
  std::optional<double> maxError;
  double seconds = 2;
  bool kernels = false;
  bool json = false;
};
ExitStatus bench(const BenchArguments& arguments);

struct ProfileArguments {
  ModelArguments model;
  InputArguments inputs;
  double seconds = 2;
  std::optional<size_t> depth;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> html;
  bool json = false;
};
ExitStatus profile(const ProfileArguments& arguments);

struct TuneArguments {
  ModelArguments model;
  InputArguments inputs;
  std::filesystem::path output;
  std::optional<std::filesystem::path> cache;
  double budgetSeconds = 60;
  /// Makes it search the layers' forms.
  std::optional<double> maxError;
  bool json = false;
};
ExitStatus tune(const TuneArguments& arguments);

struct TestArguments {
  std::vector<std::filesystem::path> folders;
  ModelArguments model;
  std::optional<std::filesystem::path> expectedFailures;
  TestOptions options;
  bool json = false;
};
ExitStatus test(const TestArguments& arguments);

struct InspectArguments {
  ModelArguments model;
  InputArguments inputs;
  bool kernels = false;
  bool layers = false;
  /// A launch's id.
  std::optional<std::string> kernel;
  std::optional<std::filesystem::path> extract;
  bool json = false;
};
ExitStatus inspect(const InspectArguments& arguments);

}  // namespace ingot::cli
