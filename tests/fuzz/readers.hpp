// Our readers of files, as functions of any bytes. Each returns whether it accepted them. Any other end is a bug.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::test {

/// Imports and verifies the model, and evaluates it if it is small.
bool acceptsModel(std::string_view bytes);
bool acceptsNpy(std::string_view bytes);
/// Mends the length and the checksum first, so that the records are reached. Stops short of running the kernels.
bool acceptsSchedule(std::string_view bytes);

/// Changes one field of a model. Changes to bytes seldom leave a message that parses.
std::string withOneFieldChanged(std::string_view model, uint64_t seed);

}  // namespace ingot::test
