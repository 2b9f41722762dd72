// What `ingot bench --vs` races against: ONNX Runtime, or another package.
#pragma once

#include "frontend_onnx/importer.hpp"
#include "tools/cli/commands.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::cli {

struct Peer {
  /// Its name in a JSON report, and in one for people.
  std::string key;
  std::string title;
  std::string version;
  /// Between its outputs and ours.
  double largestError = 0;
  std::function<void()> repeat;
};

/// Worth calling before a long compile.
void checkPeerFlags(const BenchArguments& arguments);

/// Ready to repeat the call that gave `outputs`, on as many threads. Refuses if it gives other results.
Peer openPeer(const BenchArguments& arguments, const ImportOptions& options, const PackageSession& ours,
              const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);

}  // namespace ingot::cli
