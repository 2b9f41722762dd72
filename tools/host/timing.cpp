#include "tools/host/timing.hpp"

#include <algorithm>
#include <ctime>
#include <thread>

namespace ingot {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kBlocks = 8;
/// The start of a block refills the caches and wakes the workers, and is not counted.
constexpr double kWarmUpShare = 0.1;

/// Sleeps until the process's other threads use no processor time. Some runtimes spin for a fifth of a second.
void waitForIdleWorkers() {
  constexpr auto kNap = 10ms;
  constexpr auto kIdleTime = 500us;
  constexpr auto kLongestWait = 1s;
  for (auto waited = 0ms; waited < kLongestWait; waited += kNap) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(kNap);
    if (Seconds(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC) < kIdleTime) return;
  }
}

/// At least once.
void repeatFor(Seconds duration, const std::function<void()>& call, Samples& samples) {
  const Clock::time_point start = Clock::now();
  do {
    const Clock::time_point before = Clock::now();
    call();
    samples.add(Seconds(Clock::now() - before).count());
  } while (Clock::now() - start < duration);
}

}  // namespace

double Samples::quantile(double share) const {
  if (seconds_.empty()) return 0;
  std::vector<double> sorted = seconds_;
  const auto chosen = sorted.begin() + std::min<size_t>(share * sorted.size(), sorted.size() - 1);
  std::ranges::nth_element(sorted, chosen);
  return *chosen;
}

std::vector<Samples> timeInterleaved(const std::vector<std::function<void()>>& calls, Seconds budget) {
  std::vector<Samples> samples(calls.size());
  for (int block = 0; block < kBlocks; ++block) {
    for (size_t k = 0; k < calls.size(); ++k) {
      waitForIdleWorkers();
      Samples discarded;
      repeatFor(budget / kBlocks * kWarmUpShare, calls[k], discarded);
      repeatFor(budget / kBlocks, calls[k], samples[k]);
    }
  }
  return samples;
}

}  // namespace ingot
