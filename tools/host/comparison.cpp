#include "tools/host/comparison.hpp"

#include <cmath>
#include <limits>

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool haveOneType(const Tensor& a, const Tensor& b) { return a.type() == b.type() && a.shape() == b.shape(); }

double distance(Scalar a, Scalar b) {
  if (a == b) return 0;
  const double x = a.real();
  const double y = b.real();
  // Two large integers may round to one double.
  if (!isFloat(a.type)) return std::max(std::abs(x - y), 1.0);
  if (std::isnan(x) && std::isnan(y)) return 0;
  return std::isfinite(x) && std::isfinite(y) ? std::abs(x - y) : kInfinity;
}

double finiteMagnitude(Scalar value) { return std::isfinite(value.real()) ? std::abs(value.real()) : 0; }

std::vector<int64_t> coordinatesOf(int64_t position, std::vector<int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t size = shape[axis];
    shape[axis] = position % size;
    position /= size;
  }
  return shape;
}

/// The usual case, many times as fast. It is not finite unless every element is.
double errorOfFloats(std::span<const float> actual, std::span<const float> expected) {
  double difference = 0;
  double reference = 0;
  for (size_t k = 0; k < expected.size(); ++k) {
    const double exact = expected[k];
    difference += (actual[k] - exact) * (actual[k] - exact);
    reference += exact * exact;
  }
  return std::sqrt(difference / reference);
}

}  // namespace

Tolerance elementTolerance(DType type) {
  if (isStorageOnly(type)) return {.relative = 1e-2, .absolute = 1e-2};
  return isFloat(type) ? Tolerance{.relative = 1e-3, .absolute = 1e-5} : Tolerance{};
}

std::optional<std::string> findMismatch(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (!haveOneType(actual, expected)) return text("it is ", describeType(actual), ", not ", describeType(expected));
  const int64_t count = expected.count();
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t k = 0; k < count; ++k) {
    const double allowed = tolerance.absolute + (tolerance.relative * finiteMagnitude(expected.get(k)));
    if (distance(actual.get(k), expected.get(k)) > allowed && wrong++ == 0) first = k;
  }
  if (wrong == 0) return std::nullopt;
  return text(wrong, " of ", count, " elements differ; at [", join(coordinatesOf(first, expected.shape())), "] it is ",
              actual.get(first), ", not ", expected.get(first));
}

double relativeError(const Tensor& actual, const Tensor& expected) {
  if (!haveOneType(actual, expected)) return kInfinity;
  if (expected.type() == DType::F32) {
    const double error = errorOfFloats(elementsOf<float>(actual), elementsOf<float>(expected));
    if (std::isfinite(error)) return error;
  }
  // The square of a large double needs the wider exponent.
  long double difference = 0;
  long double reference = 0;
  const auto squared = [](long double x) { return x * x; };
  for (int64_t k = 0, count = expected.count(); k < count; ++k) {
    difference += squared(distance(actual.get(k), expected.get(k)));
    reference += squared(finiteMagnitude(expected.get(k)));
  }
  return difference == 0 ? 0 : static_cast<double>(std::sqrt(difference / reference));
}

Gaps gapsBetween(const Tensor& actual, const Tensor& expected) {
  Gaps gaps;
  for (int64_t k = 0, count = expected.count(); k < count; ++k) {
    const double gap = distance(actual.get(k), expected.get(k));
    gaps = {gaps.count + (gap > 0 ? 1 : 0), std::max(gaps.widest, gap)};
  }
  return gaps;
}

double roundingError(DType type) {
  if (isStorageOnly(type)) return 1e-2;
  return isFloat(type) ? 1e-4 : 0;
}

std::string describeType(const Tensor& tensor) { return text(tensor.type(), " [", join(tensor.shape()), ']'); }

bool couldShareADistribution(const Tensor& actual, const Tensor& expected) {
  constexpr int64_t kFewestDraws = 100;
  constexpr double kStandardErrors = 7;
  const int64_t count = expected.count();
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) return false;
  if (count < kFewestDraws) return true;
  const auto meanOf = [&](const auto& term) {
    double sum = 0;
    for (int64_t k = 0; k < count; ++k) sum += term(k);
    return sum / static_cast<double>(count);
  };
  const double centre = meanOf([&](int64_t k) { return expected.get(k).real(); });
  return std::ranges::all_of(std::array{1, 2}, [&](int power) {
    const auto gap = [&](int64_t k) {
      return std::pow(actual.get(k).real() - centre, power) - std::pow(expected.get(k).real() - centre, power);
    };
    const double meanSquare = meanOf([&](int64_t k) { return std::pow(gap(k), 2); });
    return std::abs(meanOf(gap)) <= kStandardErrors * std::sqrt(meanSquare / static_cast<double>(count));
  });
}

}  // namespace ingot
