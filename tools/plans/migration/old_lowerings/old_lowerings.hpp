// How the first release lowered the operators whose results have been corrected since. A kernel that stands for a
// launch inside one of them takes that lowering's tables and intermediate values.
#pragma once

#include "frontend_onnx/call.hpp"

namespace ingot::version_1 {

/// Empty where today's lowering has the same launches and buffers.
std::optional<frontend::Data> lowerAsReleased(const frontend::Call& call);

frontend::Data oldAttention(const frontend::Call& call);
frontend::Data oldGroupedAttention(const frontend::Call& call);
frontend::Data oldSuppression(const frontend::Call& call);
frontend::Data oldResize(const frontend::Call& call);

}  // namespace ingot::version_1
