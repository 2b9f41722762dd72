#include "frontend_onnx/proto/skimming.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <span>

namespace ingot::frontend {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;
using Wire = google::protobuf::internal::WireFormatLite;

/// The note is this field, which ONNX does not use, twice: the offset and the size.
constexpr int kNoteField = 1 << 28;

/// Copies a message, but for the field that is reached through the field numbers of `path`.
std::string skim(std::string_view message, std::span<const int> path, std::string_view file) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                                            static_cast<int>(message.size()));
  const uint32_t wanted = Wire::MakeTag(path[0], Wire::WIRETYPE_LENGTH_DELIMITED);
  std::string copy;
  for (size_t start = 0; start < message.size(); start = in.CurrentPosition()) {
    const uint32_t tag = in.ReadTag();
    int size = 0;
    if (tag == wanted ? !in.ReadVarintSizeAsInt(&size) || !in.Skip(size) : !Wire::SkipField(&in, tag)) {
      return copy.append(message.substr(start));
    }
    if (tag != wanted) {
      copy += message.substr(start, in.CurrentPosition() - start);
      continue;
    }
    const std::string_view contents = message.substr(in.CurrentPosition() - size, size);
    UnknownFieldSet fields;
    if (path.size() > 1) {
      fields.AddLengthDelimited(path[0], std::string_view(skim(contents, path.subspan(1), file)));
    } else {
      fields.AddVarint(kNoteField, contents.data() - file.data());
      fields.AddVarint(kNoteField, contents.size());
    }
    std::string encoded;
    std::ignore = fields.SerializeToString(&encoded);
    copy += encoded;
  }
  return copy;
}

}  // namespace

std::string skimModel(std::string_view file) {
  constexpr std::array<int, 3> kPath = {onnx::ModelProto::kGraphFieldNumber, onnx::GraphProto::kInitializerFieldNumber,
                                        onnx::TensorProto::kRawDataFieldNumber};
  return skim(file, kPath, file);
}

std::optional<FileSpan> spanInFile(const onnx::TensorProto& tensor) {
  std::vector<size_t> numbers;
  const UnknownFieldSet& fields = tensor.unknown_fields();
  for (int k = 0; k < fields.field_count(); ++k) {
    const UnknownField& field = fields.field(k);
    if (field.number() == kNoteField && field.type() == UnknownField::TYPE_VARINT) numbers.push_back(field.varint());
  }
  return numbers.size() < 2 ? std::nullopt : std::optional(FileSpan{numbers.end()[-2], numbers.back()});
}

}  // namespace ingot::frontend
