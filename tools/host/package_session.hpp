// Runs packages in this process, through the same C API that applications use.
#pragma once

#include <ingot/ingot.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "backends/package/manifest.hpp"
#include "compiler/graph/tensor.hpp"

namespace ingot {

/// A loaded package with one session. A failure of the runtime is a UserError with its message.
class PackageSession {
 public:
  using LaunchObserver = std::function<void(const ingot_launch_event&)>;

  /// With 0 threads it uses every processor.
  PackageSession(const std::filesystem::path& folder, int threads);
  /// Through a temporary package.
  PackageSession(const CompiledModel& model, int threads);

  const Manifest& manifest() const { return manifest_; }
  int threads() const { return ingot_session_threads(session_.get()); }

  /// Whether inputs of these shapes pass the checks that come before any launch.
  bool acceptsShapes(const std::vector<std::vector<int64_t>>& shapes);
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

  /// The two halves of `run` that timing needs apart. `repeat` leaves the outputs in the session.
  void bind(const std::vector<Tensor>& inputs);
  void repeat();

  /// Has `observer` called after each launch; an empty one turns that off.
  void observeLaunches(LaunchObserver observer);

 private:
  void open(const std::filesystem::path& folder, int threads);

  Manifest manifest_;
  std::unique_ptr<ingot_session, void (*)(ingot_session*)> session_{nullptr, ingot_session_release};
  std::unique_ptr<LaunchObserver> observer_;
  std::vector<Tensor> bound_;
  std::vector<ingot_tensor> inputs_;
  std::vector<ingot_tensor> outputs_;
};

}  // namespace ingot
