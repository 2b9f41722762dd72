#pragma once

#include "compiler/graph/builder.hpp"

namespace ingot::frontend {

/// `logits[:, -1:, :]`, without the work for the other positions.
Value lastPositionOf(Builder& builder, Value logits);

}  // namespace ingot::frontend
