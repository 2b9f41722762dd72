// Runs packages in this process, through the same C API that applications use.
#pragma once

#include <ingot/ingot.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "backends/package/package.hpp"
#include "compiler/graph/tensor.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

/// Where a package runs.
struct SessionOptions {
  /// 0 means one for each processor.
  int threads = 0;
  /// As ingot_model_options has them.
  std::optional<std::string> device;
  std::optional<std::string> cacheFolder;
  /// With one, each call from the start has the same random draws, so that two packages can be compared.
  std::optional<uint64_t> seed = 0;
};

/// A GPU's driver could not build or run a package's kernels.
class DeviceError : public UserError {
 public:
  using UserError::UserError;
};

/// This machine lacks the processor, the driver or the device that a package needs.
class MissingDevice : public UserError {
 public:
  using UserError::UserError;
};

/// A loaded package with one session, which each call finds without state. A failure of the runtime is a UserError with
/// its message.
class PackageSession {
 public:
  using LaunchObserver = std::function<void(const ingot_launch_event&)>;

  PackageSession(const std::filesystem::path& folder, const SessionOptions& options);
  /// Touches no file. Sessions of a package that was told to `hold` share its weights; otherwise each packs its own.
  PackageSession(const Package& package, const SessionOptions& options);
  PackageSession(const CompiledModel& model, const SessionOptions& options);

  const Manifest& manifest() const { return manifest_; }
  ingot_session& handle() { return *session_; }
  int threads() const { return ingot_session_threads(session_.get()); }
  const ingot_device& device() const { return *ingot_model_device(model_.get()); }
  /// Which of the manifest's modules the device runs, and that one's launches.
  size_t module() const;
  std::vector<Manifest::Kernel> kernels() const;

  /// What an optional input is when a call leaves it out.
  std::optional<Tensor> defaultOf(size_t input) const;
  /// Whether inputs of these shapes pass the checks that come before any launch.
  bool acceptsShapes(const std::vector<std::vector<int64_t>>& shapes);
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  /// Another call on those inputs, which finds the state that the last one left.
  std::vector<Tensor> runOn();

  /// The two halves of `run` that timing needs apart. `bind` puts the inputs on the device, and `repeat` leaves the
  /// outputs there.
  void bind(const std::vector<Tensor>& inputs);
  void repeat();

  /// Has `observer` called after each launch; an empty one turns that off.
  void observeLaunches(LaunchObserver observer);

 private:
  using DeviceBuffer = std::shared_ptr<void>;

  void open(ingot_model_options source, const SessionOptions& options, std::vector<Contents> held = {});
  void startAfresh();
  void call();
  DeviceBuffer upload(const Tensor& tensor);
  Tensor download(const ingot_tensor& output);

  Manifest manifest_;
  std::optional<uint64_t> seed_;
  std::shared_ptr<ingot_model> model_;
  std::vector<DeviceBuffer> uploads_;
  std::unique_ptr<ingot_session, void (*)(ingot_session*)> session_{nullptr, ingot_session_release};
  std::unique_ptr<LaunchObserver> observer_;
  std::vector<Tensor> bound_;
  std::vector<ingot_tensor> inputs_;
  std::vector<ingot_tensor> outputs_;
};

}  // namespace ingot
