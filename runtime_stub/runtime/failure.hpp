// Inside the runtime a failure is an exception. The C API turns it into a status.
#pragma once

#include <ingot/ingot.h>

namespace ingot::runtime_v1 {

struct Failure {
  ingot_status status;
};

/// This thread's message. It has a fixed size, so that running out of memory can be reported too.
const char* failureMessage();
void setFailureMessage(const char* text);
[[gnu::format(printf, 1, 2)]] void extendFailureMessage(const char* format, ...);

[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(ingot_status status, const char* format, ...);

}  // namespace ingot::runtime_v1
