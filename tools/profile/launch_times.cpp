#include "tools/profile/launch_times.hpp"

#include <numeric>
#include <utility>

namespace ingot {
namespace {

int64_t nanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Timings timeLaunches(PackageSession& session, Seconds budget) {
  Timings timings{std::vector<LaunchTimes>(session.manifest().kernels.size())};
  TimedCall& last = timings.lastCall;
  std::vector<int64_t> nanoseconds(timings.launches.size());
  session.observeLaunches([&](const ingot_launch_event& event) { last.events.push_back(event); });
  const auto call = [&] {
    last.events.clear();
    last.startNs = nanosecondsNow();
    session.repeat();
    last.durationNs = nanosecondsNow() - last.startNs;
    for (const ingot_launch_event& event : last.events) nanoseconds[event.launch] += event.duration_ns;
    timings.outside.add((last.durationNs - std::reduce(nanoseconds.begin(), nanoseconds.end())) * 1e-9);
    for (size_t k = 0; k < nanoseconds.size(); ++k)
      timings.launches[k].seconds.add(std::exchange(nanoseconds[k], 0) * 1e-9);
  };
  timeInterleaved({call}, budget);
  session.observeLaunches({});

  for (const ingot_launch_event& event : last.events) {
    LaunchTimes& launch = timings.launches[event.launch];
    ++launch.runs;
    launch.flops += event.flops;
    launch.bytes += event.bytes;
    launch.event = event;
  }
  return timings;
}

}  // namespace ingot
