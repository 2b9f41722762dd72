// TensorProto messages, inside models and as files. Elements are used where they lie whenever their form allows.
#include <bit>
#include <charconv>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/proto/decoder.hpp"
#include "frontend_onnx/tensor_file.hpp"

namespace ingot::frontend {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores elements in little-endian order");

std::optional<std::string> externalField(const onnx::TensorProto& proto, std::string_view key) {
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == key) return entry.value();
  }
  return std::nullopt;
}

std::optional<size_t> externalNumber(const onnx::TensorProto& proto, std::string_view key) {
  const auto digits = externalField(proto, key);
  if (!digits) return std::nullopt;
  size_t number = 0;
  const auto [end, error] = std::from_chars(digits->data(), digits->data() + digits->size(), number);
  if (error != std::errc() || *end != '\0') throw UserError(text("its ", key, ' ', quote(*digits), " is not a size"));
  return number;
}

}  // namespace

DType elementTypeOf(int64_t number) {
  if (const auto type = dtypeFromNumber(number)) return *type;
  if (!std::in_range<int>(number) || !onnx::TensorProto::DataType_IsValid(static_cast<int>(number))) {
    throw UserError(text(number, " is not one of ONNX's element types"));
  }
  const auto type = static_cast<onnx::TensorProto::DataType>(number);
  throw UserError(text("the element type ", onnx::TensorProto::DataType_Name(type), " is not supported"));
}

Decoder::Bytes Decoder::externalBytes(const onnx::TensorProto& proto) {
  const std::string location = externalField(proto, "location").value_or("");
  try {
    // Only the spelling is checked: caches such as Hugging Face's make each file a link to somewhere else.
    const std::filesystem::path path = std::filesystem::path(location).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == "..") {
      throw UserError("the path must be relative, and stay inside the model's folder");
    }
    const MappedFile& file = files_.try_emplace(path, folder_ / path).first->second;
    const size_t offset = externalNumber(proto, "offset").value_or(0);
    const size_t length = checkedByteSize(elementTypeOf(proto.data_type()), {proto.dims().begin(), proto.dims().end()});
    if (length > 0) refusePlaceholder(file);
    if (offset > file.size || length > file.size - offset) {
      throw UserError(text("the file has ", file.size, " bytes, too few for ", length, " at offset ", offset),
                      "download or export it again");
    }
    return {{file.data, file.data.get() + offset}, externalNumber(proto, "length").value_or(length)};
  } catch (const UserError& error) {
    throw error.within("external data " + quote(location));
  }
}

Decoder::Bytes Decoder::elementsOf(const onnx::TensorProto& proto, DType type) {
  const auto inPlace = [&](const auto& field) -> Bytes {
    return {{message_, reinterpret_cast<const std::byte*>(field.data())}, field.size() * sizeof(field[0])};
  };
  const auto narrowed = [&](const auto& field) -> Bytes {
    const auto tensor = std::make_shared<Tensor>(type, Integers{field.size()});
    for (int k = 0; k < field.size(); ++k) tensor->set(k, {type, static_cast<uint64_t>(field[k])});
    return {{tensor, tensor->data()}, tensor->bytes()};
  };
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) return externalBytes(proto);
  if (proto.has_raw_data()) return inPlace(proto.raw_data());
  switch (type) {
    case DType::F32: return inPlace(proto.float_data());
    case DType::F64: return inPlace(proto.double_data());
    case DType::I32: return inPlace(proto.int32_data());
    case DType::I64: return inPlace(proto.int64_data());
    case DType::U64: return inPlace(proto.uint64_data());
    case DType::U32: return narrowed(proto.uint64_data());
    default: return narrowed(proto.int32_data());
  }
}

Tensor Decoder::tensor(const onnx::TensorProto& proto) {
  try {
    const DType type = elementTypeOf(proto.data_type());
    const Integers shape(proto.dims().begin(), proto.dims().end());
    const size_t expected = checkedByteSize(type, shape);
    const Bytes bytes = elementsOf(proto, type);
    if (bytes.size != expected) {
      throw UserError(text("it has ", bytes.size, " bytes, but ", type, '[', join(shape), "] takes ", expected));
    }
    const bool aligned = std::bit_cast<uintptr_t>(bytes.data.get()) % byteSize(type) == 0;
    if (aligned && expected > 0) return {type, shape, bytes.data};
    Tensor copy(type, shape);
    std::copy_n(bytes.data.get(), expected, copy.data());
    return copy;
  } catch (const UserError& error) {
    throw proto.name().empty() ? error : error.within("tensor " + quote(proto.name()));
  }
}

Tensor Decoder::tensor(const onnx::SparseTensorProto& proto) {
  const Tensor values = tensor(proto.values());
  const Tensor indices = tensor(proto.indices());
  const Integers shape(proto.dims().begin(), proto.dims().end());
  const auto refuse = [&](std::string_view cause) {
    throw UserError(text("the sparse tensor ", quote(proto.values().name()), ' ', cause));
  };
  constexpr size_t kMostDenseBytes = size_t{1} << 30;
  if (checkedByteSize(values.type(), shape) > kMostDenseBytes) refuse("would take more than 1 GB when dense");
  Tensor dense(values.type(), shape);
  // Each value has either its position or all its coordinates.
  const Integers extents = indices.shape().size() == 1 ? Integers{dense.count()} : shape;
  if (indices.count() != values.count() * std::ssize(extents)) refuse("has the wrong number of indices");
  for (int64_t k = 0, next = 0; k < values.count(); ++k) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t coordinate = indices.get(next++).integer();
      if (coordinate < 0 || coordinate >= extent) refuse("has an index out of range");
      position = (position * extent) + coordinate;
    }
    dense.set(position, values.get(k));
  }
  return dense;
}

}  // namespace ingot::frontend

namespace ingot {

Tensor readTensorProto(const std::filesystem::path& file) {
  try {
    const auto proto = std::make_shared<onnx::TensorProto>();
    frontend::parseFile(file, *proto, "an ONNX tensor");
    return frontend::Decoder(proto, file.parent_path()).tensor(*proto);
  } catch (const UserError& error) {
    throw error.within(file.string());
  }
}

std::string encodeTensorProto(const Tensor& tensor, const std::string& name) {
  onnx::TensorProto proto;
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(tensor.type()));
  for (const int64_t size : tensor.shape()) proto.add_dims(size);
  proto.set_raw_data(std::string(reinterpret_cast<const char*>(tensor.data()), tensor.bytes()));
  std::string bytes;
  if (!proto.SerializeToString(&bytes)) throw UserError(text(quote(name), " is over 2 GB, too large for a .pb file"));
  return bytes;
}

}  // namespace ingot
