#include "tools/profile/launch_times.hpp"

#include <numeric>

namespace ingot {
namespace {

int64_t nanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void timeCall(PackageSession& session, Timings& timings) {
  TimedCall& call = timings.lastCall;
  call.events.clear();
  call.startNs = nanosecondsNow();
  session.repeat();
  call.durationNs = nanosecondsNow() - call.startNs;
  std::vector<int64_t> nanoseconds(timings.launches.size());
  for (const ingot_launch_event& event : call.events) nanoseconds[event.launch] += event.duration_ns;
  timings.outside.add((call.durationNs - std::reduce(nanoseconds.begin(), nanoseconds.end())) * 1e-9);
  for (size_t k = 0; k < nanoseconds.size(); ++k) timings.launches[k].seconds.add(nanoseconds[k] * 1e-9);
}

void sumWork(Timings& timings) {
  for (const ingot_launch_event& event : timings.lastCall.events) {
    LaunchTimes& launch = timings.launches[event.launch];
    ++launch.runs;
    launch.flops += event.flops;
    launch.bytes += event.bytes;
    launch.event = event;
  }
}

}  // namespace

std::vector<Timings> timeLaunches(const std::vector<PackageSession*>& sessions, Seconds budget) {
  std::vector<Timings> timings(sessions.size());
  std::vector<std::function<void()>> calls;
  for (size_t k = 0; k < sessions.size(); ++k) {
    timings[k].launches.resize(sessions[k]->manifest().kernels.size());
    sessions[k]->observeLaunches(
        [&, k](const ingot_launch_event& event) { timings[k].lastCall.events.push_back(event); });
    calls.emplace_back([&, k] { timeCall(*sessions[k], timings[k]); });
  }
  timeInterleaved(calls, budget);
  for (PackageSession* session : sessions) session->observeLaunches({});
  std::ranges::for_each(timings, sumWork);
  return timings;
}

Timings timeLaunches(PackageSession& session, Seconds budget) { return timeLaunches({&session}, budget).front(); }

}  // namespace ingot
