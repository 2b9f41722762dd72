#include "tools/host/npy.hpp"

#include <algorithm>
#include <charconv>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy has no bfloat16, and saves the one that ml_dtypes adds as two opaque bytes.
constexpr std::pair<std::string_view, DType> kTypeCodes[] = {
    {"f4", DType::F32}, {"f8", DType::F64}, {"f2", DType::F16}, {"V2", DType::BF16}, {"b1", DType::Bool},
    {"i1", DType::I8},  {"i2", DType::I16}, {"i4", DType::I32}, {"i8", DType::I64},  {"u1", DType::U8},
    {"u2", DType::U16}, {"u4", DType::U32}, {"u8", DType::U64}};

[[noreturn]] void refuseHeader() { throw UserError("its .npy header is damaged"); }

std::string_view take(std::string_view& rest, size_t bytes) {
  if (rest.size() < bytes) throw UserError("the file is cut off");
  const std::string_view taken = rest.substr(0, bytes);
  rest.remove_prefix(bytes);
  return taken;
}

/// The header is a Python dictionary. Gives the text from the start of one value onward.
std::string_view valueOf(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) refuseHeader();
  return header.substr(start);
}

DType typeOf(std::string_view description) {
  for (const auto& [code, type] : kTypeCodes) {
    if (description.size() > 1 && description.substr(1) == code) return type;
  }
  throw UserError(text("its elements have the NumPy type ", quote(description), ", which no model takes"),
                  "save an array of numbers or booleans");
}

std::vector<int64_t> shapeOf(std::string_view tuple) {
  if (!tuple.starts_with('(') || tuple.find(')') == std::string_view::npos) refuseHeader();
  std::vector<int64_t> shape;
  size_t at = 1;
  while (tuple[at = tuple.find_first_not_of(", L", at)] != ')') {
    const auto [end, error] = std::from_chars(&tuple[at], tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc()) refuseHeader();
    at = end - tuple.data();
  }
  return shape;
}

void swapBytes(Tensor& tensor) {
  const size_t size = byteSize(tensor.type());
  for (size_t at = 0, end = tensor.bytes(); at < end; at += size) {
    std::reverse(tensor.data() + at, tensor.data() + at + size);
  }
}

Tensor fromColumnMajor(const Tensor& stored) {
  Tensor tensor(stored.type(), stored.shape());
  for (int64_t position = 0, count = stored.count(); position < count; ++position) {
    int64_t target = 0;
    int64_t rest = position;
    for (const int64_t size : stored.shape()) {
      target = (target * size) + (rest % size);
      rest /= size;
    }
    tensor.set(target, stored.get(position));
  }
  return tensor;
}

}  // namespace

Tensor decodeNpy(std::string_view contents) {
  if (contents.empty()) throw UserError("the file is empty");
  if (contents.starts_with("PK")) {
    throw UserError("it is a zip archive, as .npz and .pt files are", "save one array with numpy.save");
  }
  if (!contents.starts_with(kMagic)) throw UserError("not a .npy file", "save the array with numpy.save");
  const char version = take(contents, kMagic.size() + 2)[kMagic.size()];
  const std::string_view lengthField = take(contents, version == 1 ? 2 : 4);
  uint32_t headerBytes = 0;
  std::memcpy(&headerBytes, lengthField.data(), lengthField.size());
  const std::string_view header = take(contents, headerBytes);

  const std::string_view quoted = valueOf(header, "descr");
  const std::string_view description = quoted.substr(1, quoted.find(quoted.front(), 1) - 1);
  const DType type = typeOf(description);
  const std::vector<int64_t> shape = shapeOf(valueOf(header, "shape"));
  const std::string_view elements = take(contents, checkedByteSize(type, shape));

  Tensor tensor(type, shape);
  std::memcpy(tensor.data(), elements.data(), elements.size());
  if (description.front() == '>') swapBytes(tensor);
  return valueOf(header, "fortran_order").starts_with("True") ? fromColumnMajor(tensor) : tensor;
}

std::string encodeNpy(const Tensor& tensor) {
  constexpr size_t kPreambleBytes = kMagic.size() + 4;
  constexpr int64_t kDataAlignment = 64;
  const auto* const entry = std::ranges::find(kTypeCodes, tensor.type(), [](const auto& code) { return code.second; });
  if (entry == std::end(kTypeCodes))
    throw UserError(text("an .npy file cannot hold ", tensor.type()), "pass --format pb");
  std::string header = text("{'descr': '<", entry->first, "', 'fortran_order': False, 'shape': (", join(tensor.shape()),
                            tensor.shape().size() == 1 ? "," : "", "), }");
  header.resize(roundUp(kPreambleBytes + header.size() + 1, kDataAlignment) - kPreambleBytes, ' ');
  header.back() = '\n';
  return text(kMagic, '\1', '\0', static_cast<char>(header.size()), static_cast<char>(header.size() >> 8), header)
      .append(reinterpret_cast<const char*>(tensor.data()), tensor.bytes());
}

}  // namespace ingot
