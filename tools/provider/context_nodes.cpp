#include "tools/provider/context_nodes.hpp"

#include "backends/package/files.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cache/digest.hpp"

namespace ingot::provider {
namespace fs = std::filesystem;
namespace {

constexpr const char* kOperator = "EPContext";
constexpr const char* kDomain = "com.microsoft";

template <typename Value>
Value attributeOf(Ort::ConstNode node, const char* name, Value value) {
  Ort::ConstOpAttr attribute;
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute) Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

fs::path folderOf(const fs::path& model) {
  if (model.empty()) {
    throw UserError("the compiled parts are files beside the model, which has no path",
                    "set ep.context_file_path, or compile with ep.context_embed_mode=1");
  }
  return model.parent_path();
}

/// Named by its contents, so that writing a new model never spoils an old one.
std::string writeBeside(const fs::path& model, const Bundle& bundle) {
  Digest digest;
  digest.addField(bundle.bytes());
  const std::string name = text(model.stem().string(), '_', kName, '_', digest.hexadecimal().substr(0, 16), ".bin");
  replaceFile(folderOf(model) / name, bundle.bytes());
  return name;
}

}  // namespace

bool isContextNode(Ort::ConstNode node) { return node.GetOperatorType() == kOperator && node.GetDomain() == kDomain; }

bool isOwnContextNode(Ort::ConstNode node) {
  return isContextNode(node) && attributeOf<std::string>(node, "source", "") == kName;
}

ContextPorts portsOf(Ort::ConstNode node) {
  return {mapped(node.GetInputs(), nameOf), mapped(node.GetOutputs(), nameOf)};
}

Bundle readContextNode(Ort::ConstNode node, const fs::path& model) {
  const auto context = attributeOf<std::string>(node, "ep_cache_context", "");
  if (attributeOf<int64_t>(node, "embed_mode", 1) != 0) return Bundle(Contents(context));
  const fs::path file = fs::path(context).lexically_normal();
  if (file.empty() || file.is_absolute() || *file.begin() == "..")
    throw UserError(text("the compiled part ", quote(context), " must be a file inside the model's folder"));
  return Bundle(folderOf(model) / file);
}

Ort::Node makeContextNode(const std::string& name, const ContextPorts& ports, const Bundle& bundle, bool embeds,
                          const fs::path& model) {
  std::vector<Ort::OpAttr> attributes;
  const auto addText = [&](const char* key, std::string_view value) {
    if (value.size() > INT32_MAX) throw UserError("a model cannot hold over 2 GB", "set ep.context_embed_mode=0");
    attributes.emplace_back(key, value.data(), static_cast<int>(value.size()), ORT_OP_ATTR_STRING);
  };
  const int64_t mode = embeds ? 1 : 0;
  attributes.emplace_back("embed_mode", &mode, 1, ORT_OP_ATTR_INT);
  embeds ? addText("ep_cache_context", bundle.bytes()) : addText("ep_cache_context", writeBeside(model, bundle));
  addText("source", kName);
  addText("ep_sdk_version", compilerVersion());
  addText("partition_name", name);
  return {kOperator, kDomain, name, ports.inputs, ports.outputs, attributes};
}

}  // namespace ingot::provider
