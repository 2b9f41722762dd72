// What the classifiers and regressors of ai.onnx.ml share.
#pragma once

#include "frontend_onnx/call.hpp"

namespace ingot::frontend {

/// Input 0 as [rows, features], in float64 if it has that type and otherwise in float32.
Array featuresOf(const Call& call);

enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The attribute "post_transform".
Transform transformOf(const Call& call);
/// Of [rows, scores].
Array transformed(const Array& scores, Transform transform);

/// A classifier's labels, which are strings or integers.
class Classes {
 public:
  /// `integers` names the attribute that has those.
  Classes(const Call& call, const char* integers);

  int64_t count() const { return std::ssize(strings_) + std::ssize(integers_); }
  Datum at(const Array& positions) const;
  /// The first with each row's greatest score.
  Datum best(const Array& scores) const { return at(scores.positionOf(ScalarOp::Max, 1).without({1})); }

 private:
  Names strings_;
  Integers integers_;
};

/// Integers in the order of these floats, none of which may be NaN. The two zeros are one.
Array orderedKeys(const Array& x);
/// The same for one number of that type.
int64_t orderedKey(Scalar x);

}  // namespace ingot::frontend
