// The ways into the library, and the exit status of each kind of failure.
#include "tools/cli/entries.h"

#include <pthread.h>

#include <atomic>
#include <iostream>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"
#include "runtime_stub/runtime/float_mode.hpp"
#include "tools/cli/cached_compile.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/cli/progress.hpp"

namespace ingot::cli {
namespace {

struct Outcome {
  ExitStatus status;
  std::string message;
};

Outcome failure(ExitStatus status, std::string_view cause, std::string_view fix = {}) {
  std::string message = text(status == kBug ? "internal error: " : "error: ", cause, '\n');
  if (!fix.empty()) message += text("  fix: ", fix, '\n');
  return {status, message};
}

Outcome attempt(const std::function<ExitStatus()>& action) {
  try {
    return {action()};
  } catch (const UsageError& error) {
    return failure(kWrongCall, error.what(), "see ingot COMMAND --help");
  } catch (const UserError& error) {
    return failure(kRefused, error.what(), error.fix());
  } catch (const std::filesystem::filesystem_error& error) {
    return failure(kRefused, error.path1().string() + ": " + error.code().message());
  } catch (const std::bad_alloc&) {
    return failure(kRefused, "out of memory");
  } catch (const std::exception& error) {
    return failure(kBug, error.what(), "this is a bug in Ingot; please report it, with the model if you can");
  }
}

/// A child that is forked during a compile may inherit locks that no thread of its own will release.
class CompileInFlight {
 public:
  CompileInFlight() {
    static const int registered = pthread_atfork(nullptr, nullptr, [] { isStranded = count > 0; });
    if (registered != 0) throw std::bad_alloc();
    if (isStranded) {
      throw UserError("this process was forked while its parent was compiling",
                      "compile in the parent, or start the child with \"spawn\"");
    }
    ++count;
  }
  CompileInFlight(const CompileInFlight&) = delete;
  CompileInFlight& operator=(const CompileInFlight&) = delete;
  ~CompileInFlight() { --count; }

 private:
  static inline std::atomic<int> count = 0;
  static inline bool isStranded = false;
};

/// Has a compile's notes and stages reach the caller.
using Listen = std::function<void(CompileOptions&)>;

int32_t serve(ingot_compile_call& call, ingot_cancel_hook hook, void* context,
              const std::function<void(const Listen&)>& action) {
  // Calibration comes before the library sets this itself.
  const runtime_v1::DefaultFloatMode mode;
  std::string notes;
  const auto [status, message] = attempt([&] {
    const CompileInFlight inFlight;
    action([&](CompileOptions& options) {
      options.note = [&](const std::string& note) { notes += lineOfNote(note); };
      options.progress = [&](std::string_view) {
        if (hook != nullptr && hook(context) != 0) throw UserError("the compile was cancelled");
      };
    });
    return kSuccess;
  });
  thread_local std::string messages;
  messages = notes + message;
  call.messages = messages.c_str();
  return status;
}

}  // namespace
}  // namespace ingot::cli

int ingot_main(int argc, char** argv) {
  using namespace ingot::cli;
  const auto [status, message] = attempt([&] {
    ingot::TemporaryFolder::removeAllOnInterrupt();
    const ExitStatus performed = parseAndPerform(argc, argv);
    if (!std::cout.flush()) throw ingot::UserError("cannot write to standard output");
    return performed;
  });
  if (message.empty()) return status;
  std::cout.flush();
  showStatus("");
  std::cerr << message;
  return status;
}

int32_t ingot_compile(ingot_compile_call* call, ingot_cancel_hook hook, void* context) {
  using namespace ingot::cli;
  return serve(*call, hook, context, [&](const Listen& listen) {
    CompileArguments arguments = parseCompileArguments({call->arguments, call->arguments + call->argument_count});
    ModelArguments& model = arguments.model;
    if (call->model != nullptr) model.contents = ingot::ModelSource::ofBytes({call->model, call->model_bytes});
    listen(model.options);
    compileAndWrite(arguments);
  });
}

int32_t ingot_compile_cached(ingot_compile_call* call, ingot_cancel_hook hook, void* context) {
  using namespace ingot;
  return cli::serve(*call, hook, context, [&](const cli::Listen& listen) {
    cli::CachedCompiler compiler({call->arguments + 1, call->arguments + call->argument_count});
    listen(compiler.options());
    auto* const bundle = new Bundle(compiler.compile(
        call->model != nullptr ? ModelSource::ofBytes({call->model, call->model_bytes}) : call->arguments[0]));
    call->files = bundle->files().data();
    call->file_count = bundle->files().size();
    call->owner = bundle;
  });
}

void ingot_release_files(void* owner) { delete static_cast<ingot::Bundle*>(owner); }
