#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "compiler/graph/scalar.hpp"

namespace ingot {

/// A dense row-major array. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DType type, std::vector<int64_t> shape);
  /// Over memory that `data` keeps alive, such as a mapped file. It need not be aligned, and must not be written to.
  Tensor(DType type, std::vector<int64_t> shape, const std::shared_ptr<const std::byte>& data)
      : type_(type), shape_(std::move(shape)), data_(std::const_pointer_cast<std::byte>(data)) {}
  static Tensor of(Scalar value);

  DType type() const { return type_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t count() const;
  size_t bytes() const { return count() * byteSize(type_); }
  const std::byte* data() const { return data_.get(); }
  std::byte* data() { return data_.get(); }

  Scalar get(int64_t position) const;
  void set(int64_t position, Scalar value);

 private:
  DType type_ = DType::F32;
  std::vector<int64_t> shape_{0};
  std::shared_ptr<std::byte> data_;
};

/// The tensor must be aligned, as those that own their memory are.
template <typename Element>
std::span<const Element> elementsOf(const Tensor& tensor) {
  return {reinterpret_cast<const Element*>(tensor.data()), tensor.bytes() / sizeof(Element)};
}

template <typename Element>
std::span<Element> elementsOf(Tensor& tensor) {
  return {reinterpret_cast<Element*>(tensor.data()), tensor.bytes() / sizeof(Element)};
}

/// A list of float, double, int32_t or int64_t.
template <typename Number>
Tensor tensorOf(const std::vector<Number>& numbers) {
  constexpr bool kIsWide = sizeof(Number) == 8;
  constexpr DType kReal = kIsWide ? DType::F64 : DType::F32;
  constexpr DType kInteger = kIsWide ? DType::I64 : DType::I32;
  Tensor tensor(std::is_floating_point_v<Number> ? kReal : kInteger, {std::ssize(numbers)});
  std::copy(numbers.begin(), numbers.end(), elementsOf<Number>(tensor).begin());
  return tensor;
}

/// The bytes of a tensor of this type and shape. Refuses negative sizes, and totals past what memory could hold.
size_t checkedByteSize(DType type, const std::vector<int64_t>& shape);

}  // namespace ingot
