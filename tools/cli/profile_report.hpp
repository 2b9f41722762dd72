// What `ingot profile` measured, in each of the forms that it gives.
#pragma once

#include "tools/cli/report.hpp"
#include "tools/profile/arena_use.hpp"
#include "tools/profile/launch_times.hpp"
#include "tools/profile/roofline.hpp"
#include "tools/profile/tree.hpp"

namespace ingot::cli {

struct Profile {
  std::string name;
  std::string device;
  Json sizes;
  std::vector<Manifest::Kernel> kernels;
  /// With no launch being timed.
  double callSeconds = 0;
  Timings timings;
  Roofline roofline;
  ArenaUse arena;
  Branch tree;

  /// Belongs to the call as a whole. Timing the launches adds to it, so the difference from an untimed call counts if
  /// that is less. Launches that overlap may leave none.
  double hostSeconds() const {
    return std::max(std::min(callSeconds - tree.totals.seconds, timings.outside.median()), 0.0);
  }
};

/// Without a depth, the tree is folded to fit a screen.
void print(const Profile& profile, std::optional<size_t> depth);
Json toJson(const Profile& profile);
/// One call, in the JSON trace format that Perfetto opens.
std::string traceOf(const Profile& profile);
/// A page that needs no other file. `sources` is indexed by function, or empty.
std::string pageOf(const Profile& profile, const std::vector<std::string>& sources);

}  // namespace ingot::cli
