#include "compiler/graph/tensor.hpp"

#include <cstdlib>
#include <numeric>

#include "compiler/support/error.hpp"
#include "compiler/sym/indexing.hpp"

namespace ingot {

size_t checkedByteSize(DType type, const std::vector<int64_t>& shape) {
  auto bytes = static_cast<int64_t>(byteSize(type));
  for (const int64_t size : shape) {
    if (size < 0) throw UserError(text("the shape [", join(shape), "] has a negative size"));
    bytes = saturatingMultiply(bytes, size);
  }
  if (bytes > kMaxSizeValue) throw UserError(text("a tensor of shape [", join(shape), "] is too large"));
  return bytes;
}

Tensor::Tensor(DType type, std::vector<int64_t> shape) : type_(type), shape_(std::move(shape)) {
  // One spare byte gives an empty tensor an address too. Large blocks come as zeros without being touched.
  data_ = {static_cast<std::byte*>(std::calloc(checkedByteSize(type_, shape_) + 1, 1)), std::free};
  if (!data_) throw std::bad_alloc();
}

Tensor Tensor::of(Scalar value) {
  Tensor tensor(value.type, {});
  tensor.set(0, value);
  return tensor;
}

int64_t Tensor::count() const { return std::accumulate(shape_.begin(), shape_.end(), int64_t{1}, saturatingMultiply); }

Scalar Tensor::get(int64_t position) const {
  const size_t size = byteSize(type_);
  Scalar value{.type = type_};
  std::memcpy(&value.bits, data() + (position * size), size);
  return type_ == DType::Bool ? Scalar::ofInteger(type_, value.integer()) : value;
}

void Tensor::set(int64_t position, Scalar value) {
  const size_t size = byteSize(type_);
  std::memcpy(data() + (position * size), &value.bits, size);
}

}  // namespace ingot
