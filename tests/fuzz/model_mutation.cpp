#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <limits>
#include <random>

#include "tests/fuzz/readers.hpp"

namespace ingot::test {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

class Mutation {
 public:
  Mutation(Message& model, uint64_t seed) : random_(seed) { list(model); }

  void apply() {
    if (places_.empty()) return;
    const Place place = anyOf(places_);
    if (place.field->name() == "op_type") return changeOperator(static_cast<onnx::NodeProto&>(*place.message));
    if (place.field->is_repeated() && below(3) == 0) return resize(place);
    const auto& [message, field, position] = place;
    const auto* access = message->GetReflection();
    const auto set = [&](auto single, auto repeated, auto value) {
      field->is_repeated() ? (access->*repeated)(message, field, position, value)
                           : (access->*single)(message, field, value);
    };
    using Access = google::protobuf::Reflection;
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32: return set(&Access::SetInt32, &Access::SetRepeatedInt32, below(28));
      case FieldDescriptor::CPPTYPE_INT64: return set(&Access::SetInt64, &Access::SetRepeatedInt64, integer());
      case FieldDescriptor::CPPTYPE_FLOAT: return set(&Access::SetFloat, &Access::SetRepeatedFloat, real());
      case FieldDescriptor::CPPTYPE_STRING:
        if (field->is_repeated()) return access->SetRepeatedString(message, field, position, word());
        if (field->name() != "raw_data") return access->SetString(message, field, word());
        return access->SetString(message, field, withOneElementChanged(access->GetString(*message, field)));
      default: return field->is_repeated() ? resize(place) : access->ClearField(message, field);
    }
  }

 private:
  struct Place {
    Message* message;
    const FieldDescriptor* field;
    int position;
  };

  void list(Message& message) {
    constexpr int kMostScalars = 8;
    const auto* access = message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    access->ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      // The importer ignores these.
      if (field->name() == "value_info" || field->name() == "doc_string" || field->name() == "producer_name") continue;
      const bool nests = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
      const bool many = field->is_repeated();
      const int count = many ? access->FieldSize(message, field) : 1;
      for (int k = 0; k < (nests ? count : std::min(count, kMostScalars)); ++k) {
        if (many || !nests) places_.push_back({&message, field, k});
        if (nests)
          list(many ? *access->MutableRepeatedMessage(&message, field, k) : *access->MutableMessage(&message, field));
        if (many && field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
          words_.push_back(access->GetRepeatedString(message, field, k));
        }
      }
    }
  }

  /// Makes it another operator of the standard, or gives it one more of its own attributes.
  void changeOperator(onnx::NodeProto& node) {
    static const std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas();
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type());
    if (schema == nullptr || schema->attributes().empty() || below(2) == 0) {
      return node.set_op_type(schemas[below(schemas.size())].Name());
    }
    const auto& declared = std::next(schema->attributes().begin(), below(schema->attributes().size()))->second;
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(declared.name);
    attribute.set_type(declared.type);
    if (declared.type == onnx::AttributeProto::INT) attribute.set_i(integer());
    if (declared.type == onnx::AttributeProto::FLOAT) attribute.set_f(real());
    for (size_t k = declared.type == onnx::AttributeProto::INTS ? below(5) : 0; k > 0; --k)
      attribute.add_ints(integer());
  }

  /// Drops the element, or adds one.
  void resize(const Place& place) {
    const auto& [message, field, position] = place;
    const auto* access = message->GetReflection();
    if (below(2) == 0) {
      for (int k = position + 1; k < access->FieldSize(*message, field); ++k)
        access->SwapElements(message, field, k - 1, k);
      return access->RemoveLast(message, field);
    }
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) access->AddInt64(message, field, integer());
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) access->AddString(message, field, word());
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      access->AddMessage(message, field)->CopyFrom(access->GetRepeatedMessage(*message, field, position));
    }
  }

  std::string withOneElementChanged(std::string bytes) {
    const int64_t whole = integer();
    const float number = real();
    const auto overwrite = [&](const auto& value) {
      if (bytes.size() >= sizeof value)
        std::memcpy(&bytes[below(bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
    };
    below(3) == 0 ? overwrite(number) : overwrite(whole);
    return bytes;
  }

  size_t below(size_t limit) { return random_() % limit; }
  template <typename Items>
  Items::value_type anyOf(const Items& items) {
    return items[below(items.size())];
  }

  int64_t integer() {
    constexpr std::array<int64_t, 8> kExtremes = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX,
                                                  1 << 16,   1L << 32,  1L << 62,  100};
    return below(5) == 0 ? anyOf(kExtremes) : static_cast<int64_t>(below(below(2) == 0 ? 7 : 30)) - 2;
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    return anyOf(
        std::array{0.F, -1.F, 0.3F, 2.F, 1e9F, 1e-30F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  }

  std::string word() { return anyOf(words_); }

  std::mt19937_64 random_;
  std::vector<Place> places_;
  /// The names of the model's tensors.
  std::vector<std::string> words_ = {""};
};

}  // namespace

std::string withOneFieldChanged(std::string_view model, uint64_t seed) {
  onnx::ModelProto message;
  if (!message.ParseFromString(model)) return {};
  Mutation(message, seed).apply();
  return message.SerializeAsString();
}

}  // namespace ingot::test
