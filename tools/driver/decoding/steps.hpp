#pragma once

#include "tools/driver/prepared_model.hpp"

namespace ingot::decoding {

/// What a generator needs of a decoder. If the model is not one that it can drive, this only says why.
CompiledSteps compileSteps(const PreparedModel& decoder, const ModelSource& file, const CompileOptions& options);

}  // namespace ingot::decoding
