#include "driver.hpp"

#include "../failure.hpp"

namespace ingot::runtime_v1::cuda {

const Driver& driver() {
  static const Driver opened;
  return opened;
}

void failWith(Result result, const char* what) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver().getErrorName.attempt(result, &name);
  driver().getErrorString.attempt(result, &meaning);
  fail(result == kOutOfMemory ? INGOT_OUT_OF_RESOURCES : INGOT_DEVICE_FAILURE, "%s: %s (%s)", what,
       meaning != nullptr ? meaning : "unknown error", name != nullptr ? name : std::to_string(result).c_str());
}

}  // namespace ingot::runtime_v1::cuda
