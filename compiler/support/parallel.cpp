#include "compiler/support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace ingot {

void inParallel(int64_t count, int64_t elementsInEach, const std::function<void(int64_t first, int64_t end)>& work) {
  constexpr int64_t kLeastOfThread = 1 << 19;
  const int64_t most = std::min<int64_t>(std::thread::hardware_concurrency(), count);
  const int64_t threads = std::max<int64_t>(std::min(count * elementsInEach / kLeastOfThread, most), 1);
  forEachInParallel(threads, [&](size_t number) {
    const auto k = static_cast<int64_t>(number);
    work(count * k / threads, count * (k + 1) / threads);
  });
}

void forEachInParallel(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto takeTurns = [&] {
    for (size_t number = next++; number < count; number = next++) work(number);
  };
  std::vector<std::future<void>> others;
  // A new thread takes this one's floating-point mode. Where none can be started, the work is done here.
  for (size_t k = 1; k < std::min<size_t>(std::thread::hardware_concurrency(), count); ++k)
    others.push_back(std::async(takeTurns));
  takeTurns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace ingot
