#pragma once

#include <ingot/ingot.h>

/// ingot_session_run, for a caller that holds the GIL. A signal's handler that raises stops it, and leaves its
/// exception.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" ingot_status ingot_python_run(ingot_session* session, const ingot_tensor* inputs, size_t inputCount,
                                         ingot_tensor* outputs, size_t outputCount);
