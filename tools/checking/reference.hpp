// ONNX Runtime's view of the call that a package is given.
#pragma once

#include "tools/driver/pipeline.hpp"
#include "tools/host/onnx_runtime.hpp"
#include "tools/host/package_session.hpp"

namespace ingot {

/// How one output compares with a reference's.
struct Agreement {
  std::string name;
  /// As `relativeError` measures it.
  double error = 0;
  double limit = 0;
  /// Whether the limit comes from how far rounding moves the reference's own result.
  bool limitIsMeasured = false;
  /// Whether that limit is so wide that a fault could hide under it.
  bool isUndecided = false;
  /// Whether rounding moves the reference's own result without limit, as to another shape.
  bool isUnbounded = false;
  /// Whether the error is the share of codes that are one step apart.
  bool countsCodes = false;
  std::string type;
  std::string expectedType;

  /// Without `maxError`, the type sets the limit.
  static Agreement between(std::string name, const Tensor& actual, const Tensor& expected,
                           std::optional<double> maxError = {});
  bool holds() const { return error <= limit; }
  std::string describe() const;
};

/// The limit for a package that was asked to compute in a narrower type than its outputs have.
std::optional<double> allowedError(const Manifest& manifest);

class Reference {
 public:
  Reference(std::filesystem::path model, const CompileOptions& compiledWith, const std::optional<std::string>& library,
            const PackageSession& session, const std::vector<Tensor>& inputs);

  /// With the constants that flags gave.
  const NamedTensors& inputs() const { return inputs_; }
  /// With its optimisations off.
  std::unique_ptr<OnnxRuntimeSession> open(const std::filesystem::path& model) const;
  std::vector<Agreement> compare(const std::vector<Tensor>& outputs, std::optional<double> maxError) const {
    return compare(model_, outputNames_, outputs, maxError);
  }
  /// With all its optimisations and as many threads as the package has, ready to repeat the call.
  std::unique_ptr<OnnxRuntimeSession> openForTiming() const;

 private:
  std::vector<Agreement> compare(const std::filesystem::path& model, const std::vector<std::string>& names,
                                 const std::vector<Tensor>& outputs, std::optional<double> maxError) const;
  /// What the package should give, by a model that takes those inputs.
  std::vector<Tensor> expectedOf(const std::filesystem::path& model, const std::vector<std::string>& names) const;

  std::filesystem::path model_;
  bool lastLogits_;
  bool fullAccuracy_;
  bool dependsOnThreads_;
  OnnxRuntimeSession::Options options_;
  NamedTensors inputs_;
  std::vector<std::string> outputNames_;
};

}  // namespace ingot
