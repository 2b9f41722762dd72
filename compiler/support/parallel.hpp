#pragma once

#include <cstdint>
#include <functional>

namespace ingot {

/// Calls `work` for ranges that together cover 0 to `count`, on all cores if the items come to millions of elements.
/// It is for arithmetic on weights: `work` may not make expressions.
void inParallel(int64_t count, int64_t elementsInEach, const std::function<void(int64_t first, int64_t end)>& work);
/// Calls `work` for each number below `count`. All cores take the next in turn.
void forEachInParallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace ingot
