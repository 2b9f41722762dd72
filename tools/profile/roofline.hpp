#pragma once

#include "tools/host/package_session.hpp"

namespace ingot {

/// The most that a device was seen to compute and to stream from its memory.
struct Roofline {
  double flopsPerSecond = 0;
  double bytesPerSecond = 0;

  /// How long the work takes if one of the two is all that limits it.
  double floorSeconds(double flops, double bytes) const {
    return std::max(flops / flopsPerSecond, bytes / bytesPerSecond);
  }
};

/// Times a few small models that are compiled as the session's package was.
Roofline measureRoofline(const PackageSession& session, const SessionOptions& options);

}  // namespace ingot
