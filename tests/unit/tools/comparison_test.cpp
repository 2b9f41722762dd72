// Every other test trusts these comparisons to notice a difference.
#include "tools/host/comparison.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

namespace ingot {
namespace {

Tensor reals(const std::vector<double>& values, DType type = DType::F32) {
  Tensor tensor(type, {std::ssize(values)});
  for (size_t k = 0; k < values.size(); ++k) tensor.set(k, Scalar::ofReal(type, values[k]));
  return tensor;
}

Tensor integer(int64_t value) {
  Tensor tensor(DType::I64, {});
  tensor.set(0, Scalar::ofInteger(DType::I64, value));
  return tensor;
}

/// How many of the two comparisons notice.
int objections(const Tensor& actual, const Tensor& expected) {
  return (findMismatch(actual, expected, elementTolerance(expected.type())) ? 1 : 0) +
         (relativeError(actual, expected) <= roundingError(expected.type()) ? 0 : 1);
}

}  // namespace

TEST_CASE("Comparisons allow rounding and no more") {
  CHECK(objections(reals({1.00001, 2}), reals({1, 2})) == 0);
  CHECK(objections(reals({1.01, 2}), reals({1, 2})) == 2);
  CHECK(objections(reals({0.001}), reals({0})) == 2);
  CHECK(objections(reals({2e300}, DType::F64), reals({1e300}, DType::F64)) == 2);
  CHECK(relativeError(reals({3, 5}), reals({3, 4})) == 0.2);
}

TEST_CASE("A NaN or an infinity agrees only with itself, and hides no other difference") {
  const std::vector<double> values = {NAN, INFINITY, -INFINITY, 1};
  for (size_t a = 0; a < values.size(); ++a) {
    for (size_t b = 0; b < values.size(); ++b) {
      CHECK(objections(reals({values[a], 1}), reals({values[b], 1})) == (a == b ? 0 : 2));
    }
    CHECK(objections(reals({values[a], 1}), reals({values[a], 2})) == 2);
  }
}

TEST_CASE("Integers, types and shapes must be equal") {
  CHECK(objections(integer(INT64_MAX), integer(INT64_MAX)) == 0);
  CHECK(objections(integer(INT64_MAX - 1), integer(INT64_MAX)) == 2);
  CHECK(objections(reals({1}, DType::F64), reals({1})) == 2);
  CHECK(objections(Tensor(DType::F32, {0, 2}), Tensor(DType::F32, {2, 0})) == 2);
}

}  // namespace ingot
