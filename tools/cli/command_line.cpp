#include "tools/cli/command_line.hpp"

#include <ingot/ingot.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "backends/package/manifest.hpp"
#include "compiler/support/error.hpp"
#include "tools/cli/progress.hpp"

namespace ingot::cli {
namespace {

/// One value after each use of the flag, so that it never swallows a file name.
void addRepeatable(CLI::App& command, const char* flag, std::vector<std::string>& values, const char* form,
                   const char* help) {
  command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

template <typename Choice>
void addChoice(CLI::App& command, const char* flag, Choice& choice, const std::map<std::string, Choice>& names,
               const char* help) {
  command
      .add_option_function<std::string>(
          flag, [&choice, names](const std::string& name) { choice = names.at(name); }, help)
      ->check(CLI::IsMember(names));
}

template <typename Field, typename Parse>
void addParsed(CLI::App& command, const char* flag, Field& field, Parse parse, const char* form, const char* help) {
  const auto assign = [flag, &field, parse](const std::string& spelling) {
    try {
      field = parse(spelling);
    } catch (const UserError& error) {
      throw UsageError(text(flag, ": ", error.what(), "; ", error.fix()));
    }
  };
  command.add_option_function<std::string>(flag, assign, help)->type_name(form);
}

void addCompileFlags(CLI::App& command, ModelArguments& model) {
  CLI::App& group = *command.add_option_group("Compiling");
  CompileOptions& options = model.options;
  options.note = printNote;
  addChoice(group, "--target", options.target,
            {{"cpu", Target::Cpu},
             {"opencl", Target::OpenCl},
             {"cuda", Target::Cuda},
             {"c", Target::C},
             {"wasm", Target::Wasm},
             {"webgpu", Target::WebGpu}},
            "Where the kernels run; default: cpu");
  group.add_option("--cpu", options.cpu, "Processors, as LLVM names them; default: this one")
      ->type_name("NAME[,NAME...]");
  group.add_option("--triple", options.triple, "The target triple; default: this machine's")->type_name("TRIPLE");
  group.add_option("--gpu", options.gpu, "The newest NVIDIA architecture to serve; default: sm_90")->type_name("sm_NN");
  group.add_option("--multiprocessors", options.multiprocessors, "How many the GPU has; default: as a large one")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  group.add_flag("--opencl-images", options.openClImages, "Keep weights and activations in images, for mobile GPUs");
  addParsed(group, "--weights", options.weights, WeightForm::parse, "FORM",
            "How to store weights: f16, bf16, int8, int4, mxfp8, mxfp4, ternary or lowrank:R");
  addParsed(group, "--compute", options.precision, parsePrecision, "f32|tf32|f16|bf16|int8",
            "What to round the factors of float32 products to");
  addParsed(group, "--accumulate", options.accumulation, Accumulation::parse, "f32|f16|f16:BLOCK",
            "What to sum products in, under --compute f16");
  group.add_flag("--full-accuracy", options.fullAccuracy, "Keep float32 where the model's accuracy_level allows bytes");
  group.add_option("--data", model.data, "Sample inputs, which fix the scales of int8 activations")->type_name("DIR");
  group.add_option("--name", model.name, "The prefix of symbols and files; default: the file's name")
      ->type_name("NAME");
  addRepeatable(group, "--dim", model.dimensions, "NAME=N|NAME=LO:HI", "Pin or bound a named dimension");
  addRepeatable(group, "--shape", model.shapes, "INPUT=1,3,h,w", "Set or rename an input's dimensions");
  addRepeatable(group, "--const", model.constants, "INPUT=FILE", "Make an input a constant");
  addRepeatable(group, "--optional", options.optionalInputs, "INPUT",
                "Let calls give an input that has an initializer");
  addRepeatable(group, "--state", model.states, "IN=OUT", "Keep an output in the session, as the next call's input");
  group.add_flag("--kv-cache", options.kvCache, "Do that for a decoder's caches, found by their names");
  group.add_flag("--last-logits", options.lastLogits, "Compute a decoder's logits only for the last position");
  group.add_option("--plan", model.plan, "Options for each kernel, and kernels of your own")->type_name("FILE");
  group.add_option("--dump", options.dumpFolder, "Write the IR after each pass")->type_name("DIR");
  group.add_flag("--verify", options.verify, "Check the IR after each pass, and a package's weights");
  addRepeatable(group, "--option", model.kernelOptions, "NAME=N",
                "Set a kernel generator's option wherever it is legal");
  group.add_option("--random-options", options.randomOptionsSeed, "Draw the kernels' options at random, to test them")
      ->type_name("SEED");
  group.callback([&group, &model] {
    for (const CLI::Option* flag : group.parse_order()) model.givenFlags.push_back(flag->get_name());
  });
}

void addModel(CLI::App& command, ModelArguments& model, const char* name, const char* help) {
  command.add_option(name, model.path, help)->required();
  addCompileFlags(command, model);
}

void addSessionFlags(CLI::App& command, SessionOptions& session) {
  command.add_option("--device", session.device, "A GPU's number, or a part of its name; default: the first GPU")
      ->type_name("DEVICE");
  command.add_option("--threads", session.threads, "Threads that work on a call; default: one for each processor")
      ->check(CLI::Range(1, INGOT_MAX_THREADS));
}

void addInputs(CLI::App& command, InputArguments& inputs) {
  command.add_option("inputs", inputs.files, ".npy or .pb files, by name or in the model's order")
      ->type_name("[NAME=]FILE");
  addRepeatable(command, "--size", inputs.sizes, "NAME=N", "The size of a free dimension in seeded inputs");
  const auto setSeed = [&inputs](uint64_t seed) { inputs.session.seed = inputs.seed = seed; };
  command.add_option_function<uint64_t>("--seed", setSeed,
                                        "The seed of random operators, and of inputs that no file gives");
  addSessionFlags(command, inputs.session);
}

void addOnnxRuntime(CLI::App& command, std::optional<std::string>& library) {
  command.add_option("--onnxruntime", library, "ONNX Runtime's shared library")->type_name("PATH");
}

void addMaxError(CLI::App& command, std::optional<double>& maxError) {
  command.add_option("--max-error", maxError, "The relative norm of error to allow; default: 1e-4 in float32")
      ->check(CLI::NonNegativeNumber);
}

void addSizeHints(CLI::App& command, CompileArguments& arguments) {
  addRepeatable(command, "--size", arguments.sizes, "NAME=N[,N...]",
                "The sizes of a free dimension to be fastest at; all others still work");
}

void declare(CLI::App& command, CompileArguments& arguments) {
  addModel(command, arguments.model, "model", "An ONNX file");
  command.add_option("-o,--output", arguments.output, "The package's folder")->type_name("PKG")->required();
  addSizeHints(command, arguments);
  command.add_flag("--embed", arguments.model.options.embed,
                   "Put the weights and the schedule in the package's library");
}

void declare(CLI::App& command, RunArguments& arguments) {
  command.add_option("package", arguments.package, "A package's folder")->required();
  // It compares nothing, so random operators draw afresh unless there is a --seed.
  arguments.inputs.session.seed.reset();
  addInputs(command, arguments.inputs);
  command.add_option("-o,--output", arguments.output, "The folder for output_K files")->type_name("DIR")->required();
  command.add_option("--format", arguments.format, "Of those files")->check(CLI::IsMember({"npy", "pb"}));
}

void declare(CLI::App& command, CheckArguments& arguments) {
  addModel(command, arguments.model, "model", "An ONNX file");
  addInputs(command, arguments.inputs);
  addOnnxRuntime(command, arguments.onnxRuntimeLibrary);
  addMaxError(command, arguments.maxError);
  command.add_option("--save-case", arguments.caseFolder, "Write the first node that differs as a test case")
      ->type_name("DIR");
}

void declare(CLI::App& command, BenchArguments& arguments) {
  addModel(command, arguments.model, "model", "An ONNX file or a package");
  addInputs(command, arguments.inputs);
  CLI::Option* peer = command.add_option("--vs", arguments.peer, "Time another engine or package in the same run");
  peer->type_name("onnxruntime|PKG");
  command.add_option("--vs-model", arguments.peerModel, "ONNX Runtime's file, when timing a package")
      ->type_name("MODEL")
      ->needs(peer);
  addOnnxRuntime(command, arguments.onnxRuntimeLibrary);
  addMaxError(command, arguments.maxError);
  command.add_option("--seconds", arguments.seconds, "How long to time each engine; default: 2")
      ->check(CLI::PositiveNumber);
  command.add_flag("--kernels", arguments.kernels, "Time each launch too");
}

void declare(CLI::App& command, ProfileArguments& arguments) {
  addModel(command, arguments.model, "model", "An ONNX file or a package");
  addInputs(command, arguments.inputs);
  command.add_option("--seconds", arguments.seconds, "How long to time the model; default: 2")
      ->check(CLI::PositiveNumber);
  command.add_option("--depth", arguments.depth, "Print this many levels of the tree, unfolded")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--trace", arguments.trace, "Write one call as a trace for Perfetto")->type_name("FILE");
  command.add_option("--html", arguments.html, "Write a page with the tree, plots and each kernel's source")
      ->type_name("FILE");
}

void declare(CLI::App& command, TuneArguments& arguments) {
  addModel(command, arguments.model, "model", "An ONNX file");
  addInputs(command, arguments.inputs);
  command.add_option("-o,--output", arguments.output, "The plan's file")->type_name("PLAN")->required();
  command.add_option("--budget", arguments.budgetSeconds, "How long to search; default: 60")
      ->type_name("SECONDS")
      ->check(CLI::NonNegativeNumber);
  command
      .add_option("--max-error", arguments.maxError,
                  "Search the layers' precision, within this relative error on --data")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--cache", arguments.cache, "Where results are kept; default: ~/.cache/ingot/tuning")
      ->type_name("DIR");
}

void declare(CLI::App& command, TestArguments& arguments) {
  command.add_option("cases", arguments.folders, "Folders in the ONNX test layout, or folders of those")->required();
  addCompileFlags(command, arguments.model);
  addSessionFlags(command, arguments.options.session);
  command.add_option("--expected-failures", arguments.expectedFailures, "Cases that must be refused, one a line")
      ->type_name("FILE");
  command.add_option("--rtol", arguments.options.relativeTolerance, "Relative tolerance")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--atol", arguments.options.absoluteTolerance, "Absolute tolerance")
      ->check(CLI::NonNegativeNumber);
  command.add_option("-j,--jobs", arguments.options.jobs, "Cases to run at once")
      ->check(CLI::Range(1, INGOT_MAX_THREADS));
  command.add_option("--timeout", arguments.options.timeoutSeconds, "For each case; default: 300")
      ->type_name("SECONDS");
}

void declare(CLI::App& command, InspectArguments& arguments) {
  addModel(command, arguments.model, "model", "An ONNX file or a package");
  command.add_flag("--kernels", arguments.kernels, "List each launch");
  command.add_flag("--layers", arguments.layers, "List each layer, with its precision");
  CLI::Option* kernel =
      command.add_option("--kernel", arguments.kernel, "Show one launch's signature")->type_name("ID");
  command.add_option("--extract", arguments.extract, "Write its source, its signature, its values and a plan for it")
      ->type_name("DIR")
      ->needs(kernel);
  addInputs(command, arguments.inputs);
}

template <typename Arguments>
void declareWithJson(CLI::App& command, Arguments& arguments) {
  declare(command, arguments);
  command.add_flag("--json", arguments.json, "Report as JSON");
}

template <typename Arguments>
void addCommand(CLI::App& app, const char* name, ExitStatus (*perform)(const Arguments&), ExitStatus& status,
                const char* help) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand(name, help);
  declareWithJson(command, *arguments);
  command.callback([arguments, perform, &status] { status = perform(*arguments); });
}

void parse(CLI::App& command, const std::vector<std::string>& words) {
  try {
    // CLI11 takes them from the back.
    command.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    throw UsageError("--help is for the command line");
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

ExitStatus parseAndPerform(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "generate") becomeGenerate({argv + 2, argv + argc});
  ExitStatus status = kSuccess;
  CLI::App app("Compiles ONNX models ahead of time.", "ingot");
  app.set_version_flag("--version", compilerVersion());
  app.require_subcommand(0, 1);
  addCommand(app, "compile", compile, status, "Write a package");
  addCommand(app, "run", run, status, "Run a package on files");
  app.add_subcommand("generate", "Stream a language model's text");
  addCommand(app, "check", check, status, "Compile, run and compare with ONNX Runtime");
  addCommand(app, "bench", bench, status, "Time a model or a package");
  addCommand(app, "profile", profile, status, "Show where the time goes");
  addCommand(app, "tune", tune, status, "Search the kernels' options or the layers' precision, and write a plan");
  addCommand(app, "test", test, status, "Run folders in the ONNX test layout");
  addCommand(app, "inspect", inspect, status, "Show the signature, unsupported operators, kernels and memory");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& helpOrVersion) {
    app.exit(helpOrVersion);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!app.get_subcommands().empty()) return status;
  std::cerr << app.help();
  return kWrongCall;
}

CompileArguments parseCompileArguments(const std::vector<std::string>& words) {
  CompileArguments arguments;
  CLI::App command;
  declareWithJson(command, arguments);
  parse(command, words);
  return arguments;
}

CompileArguments parseCachedArguments(const std::vector<std::string>& words) {
  CompileArguments arguments;
  CLI::App command;
  addCompileFlags(command, arguments.model);
  addSizeHints(command, arguments);
  command.add_option("--cache-size", arguments.cacheBytes)->transform(CLI::AsSizeValue(false));
  parse(command, words);
  return arguments;
}

std::vector<std::string> wordsOf(const std::string& line) {
  std::vector<std::string> words = CLI::detail::split_up(line);
  CLI::detail::remove_quotes(words);
  return words;
}

}  // namespace ingot::cli
