// Stops a call before each launch, so that a tool can look into its buffers.
#pragma once

#include "compiler/schedule/signature.hpp"
#include "tools/host/package_session.hpp"

namespace ingot {

/// A launch whose turn has come. Buffers are counted as its kernel takes them.
class HeldLaunch {
 public:
  /// What the launch left in an output. It need not write every byte, as when it fills a part of a concatenation.
  struct Result {
    /// With all bits set in the bytes that it left alone, which makes a float NaN.
    Tensor values;
    std::vector<bool> isWritten;
    /// Whether it depends on what the buffer held. Every byte then counts as written.
    bool isUpdate = false;
  };

  virtual ~HeldLaunch() = default;

  /// Its position in the manifest.
  virtual size_t number() const = 0;
  virtual bool hasWork() const = 0;
  virtual FormulaNames symbols() const = 0;
  virtual BufferId idOf(size_t buffer) const = 0;

  virtual Tensor read(size_t buffer, const Declaration& declaration) = 0;
  virtual void write(size_t buffer, const Tensor& tensor) = 0;
  virtual void run() = 0;
  /// Runs it, and says whether it left its inputs, the rest of the arena and what lies around its own buffers as they
  /// were.
  virtual bool runKeepingToItsOutputs(const Signature& signature) = 0;
  /// Runs it, and gives the result in each output. `updated` lists those that it reads through no other argument.
  virtual std::map<size_t, Result> runWatching(const Signature& signature, const std::vector<size_t>& updated) = 0;
};

/// Repeats the call that is bound. `handle` must run each launch.
void interceptLaunches(PackageSession& session, const std::function<void(HeldLaunch&)>& handle);

}  // namespace ingot
