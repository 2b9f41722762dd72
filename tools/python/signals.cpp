// Calls that let Python handle its signals meanwhile, so that Ctrl-C stops them. Python calls these with the GIL held.
#include "tools/python/signals.hpp"

#include <Python.h>
#include <ingot/generator.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "tools/cli/entries.h"

namespace {

/// Taking the GIL can cost Python's switch interval, 5 ms, so it is done seldom.
constexpr int64_t kMillisecondsBetweenChecks = 100;

int64_t millisecondsNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000);
}

struct Watch {
  PyThreadState* thread;
  int64_t lastCheck;
};

/// An exception that a handler raises stays set, and ctypes raises it when the call has returned.
int32_t aHandlerRaises(void* context) {
  Watch& watch = *static_cast<Watch*>(context);
  if (millisecondsNow() - watch.lastCheck < kMillisecondsBetweenChecks) return 0;
  bool raises = false;
  // Only the main thread runs handlers.
  if (syscall(SYS_gettid) == getpid()) {
    PyEval_RestoreThread(watch.thread);
    raises = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
  }
  watch.lastCheck = millisecondsNow();
  return raises ? 1 : 0;
}

/// The hook stays set afterward, and only these calls use it.
template <auto function, typename... Arguments>
ingot_status watched(ingot_session* session, Arguments... arguments) {
  Watch watch{PyEval_SaveThread(), millisecondsNow()};
  ingot_status status = ingot_session_set_cancel_hook(session, aHandlerRaises, &watch);
  if (status == INGOT_OK) status = function(arguments...);
  PyEval_RestoreThread(watch.thread);
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" ingot_status ingot_python_run(ingot_session* session, const ingot_tensor* inputs, size_t inputCount,
                                         ingot_tensor* outputs, size_t outputCount) {
  return watched<ingot_session_run>(session, session, inputs, inputCount, outputs, outputCount);
}

extern "C" ingot_status ingot_python_enqueue(ingot_session* session, const ingot_tensor* inputs, size_t inputCount,
                                             ingot_tensor* outputs, size_t outputCount) {
  return watched<ingot_session_enqueue>(session, session, inputs, inputCount, outputs, outputCount);
}

extern "C" ingot_status ingot_python_step(ingot_generator* generator, const ingot_event** events, size_t* count) {
  return watched<ingot_generator_step>(ingot_generator_describe(generator)->session, generator, events, count);
}

/// `compile` is in the compiler's library, which is loaded only when it is needed.
extern "C" int32_t ingot_python_compile(decltype(&ingot_compile) compile, ingot_compile_call* call) {
  Watch watch{PyEval_SaveThread(), millisecondsNow()};
  const int32_t status = compile(call, aHandlerRaises, &watch);
  PyEval_RestoreThread(watch.thread);
  return status;
}
// NOLINTEND(readability-identifier-naming)
