// Inside the runtime a failure is an exception. The C API turns it into a status.
#pragma once

#include <ingot/ingot.h>

#include "platform/compiler.hpp"

namespace ingot::runtime_v1 {

struct Failure {
  ingot_status status;
};

/// This thread's message. It has a fixed size, so that running out of memory can be reported too.
const char* failureMessage();
void setFailureMessage(const char* text);
INGOT_PRINTF(1, 2) void extendFailureMessage(const char* format, ...);

[[noreturn]] INGOT_PRINTF(2, 3) void fail(ingot_status status, const char* format, ...);

/// Refers to a function object, so that the code around it exists once and the runtime stays small.
template <typename... Parameters>
class Action {
 public:
  template <typename Function>
  Action(const Function& function)
      : function_(&function), call_([](const void* object, Parameters... arguments) {
          (*static_cast<const Function*>(object))(arguments...);
        }) {}
  void operator()(Parameters... arguments) const { call_(function_, arguments...); }

 private:
  const void* function_;
  void (*call_)(const void*, Parameters...);
};

/// Turns what the action throws into a status.
ingot_status guarded(Action<> action);

}  // namespace ingot::runtime_v1
