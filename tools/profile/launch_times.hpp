#pragma once

#include "tools/host/package_session.hpp"
#include "tools/host/timing.hpp"

namespace ingot {

/// One launch of the schedule. Amounts are for a call, and so are summed over a loop's turns.
struct LaunchTimes {
  Samples seconds;
  int64_t runs = 0;
  double flops = 0;
  double bytes = 0;
  /// Of its last run.
  ingot_launch_event event{};
};

struct TimedCall {
  /// On the monotonic clock.
  int64_t startNs = 0;
  int64_t durationNs = 0;
  std::vector<ingot_launch_event> events;
};

struct Timings {
  /// In the manifest's order.
  std::vector<LaunchTimes> launches;
  /// The rest of each call.
  Samples outside;
  TimedCall lastCall;
};

/// Repeats the call that is bound. Reading the clocks slows it a little, so time whole calls apart from this.
Timings timeLaunches(PackageSession& session, Seconds budget);
/// The sessions take turns, and each gets the budget.
std::vector<Timings> timeLaunches(const std::vector<PackageSession*>& sessions, Seconds budget);

}  // namespace ingot
