#include "failure.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <new>
#include <system_error>

namespace ingot::runtime_v1 {
namespace {

thread_local char message[2048];

INGOT_PRINTF(2, 0) void writeAt(size_t start, const char* format, va_list arguments) {
  std::vsnprintf(message + start, sizeof message - start, format, arguments);
  // A name from a model may hold a line break, and a driver's log does.
  for (char* c = message + start; *c != 0; ++c) {
    if (static_cast<unsigned char>(*c) < ' ') *c = *c == '\n' ? ' ' : '?';
  }
}

}  // namespace

const char* failureMessage() { return message; }

void setFailureMessage(const char* text) { std::snprintf(message, sizeof message, "%s", text); }

void extendFailureMessage(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  writeAt(std::strlen(message), format, arguments);
  va_end(arguments);
}

void fail(ingot_status status, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  writeAt(0, format, arguments);
  va_end(arguments);
  throw Failure{status};
}

ingot_status guarded(Action<> action) {
  try {
    action();
    return INGOT_OK;
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::bad_alloc&) {
    setFailureMessage("out of memory");
  } catch (const std::system_error& error) {
    setFailureMessage("cannot start a thread: ");
    extendFailureMessage("%s", error.what());
  }
  return INGOT_OUT_OF_RESOURCES;
}

}  // namespace ingot::runtime_v1
