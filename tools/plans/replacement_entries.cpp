#include "tools/plans/replacement_entries.hpp"

#include <set>

#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"
#include "tools/driver/supplied/calls.hpp"
#include "tools/driver/text_file.hpp"
#include "tools/host/input_files.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace {

using Role = Operand::Role;

/// The most that CUDA allows in a block.
constexpr int64_t kMostThreads = 1024;

std::string formulaIn(const PlanField& field) {
  return field.json().is_string() ? field.string() : text(field.integer());
}

Declaration declarationIn(const PlanField& field) {
  const std::string written = field.string();
  try {
    return Declaration::parse(written);
  } catch (const UserError& error) {
    throw error.within(field.place());
  }
}

Signature::TensorMap tensorMapIn(const PlanField& field, size_t buffers) {
  field.allowKeys({"buffer", "element_bytes", "sizes", "strides", "box", "windows"});
  Signature::TensorMap map{static_cast<size_t>(field["buffer"].integer({0, static_cast<int64_t>(buffers) - 1})),
                           field["element_bytes"].integer({1, 8}), mapped(field["sizes"].items(), formulaIn),
                           mapped(field["strides"].items(), formulaIn),
                           mapped(field["box"].items(), [](const PlanField& size) { return size.integer({1, 256}); })};
  const size_t rank = map.sizes.size();
  constexpr size_t kMostAxes = runtime_v1::format::kMostMapAxes;
  for (const PlanField& window : field.itemsOf("windows")) {
    const std::vector<PlanField> parts = window.items();
    if (parts.size() != 3) window.refuse("it is a lower corner, an upper corner and a step");
    map.windows.push_back(
        {parts[0].integer({INT16_MIN, INT16_MAX}), parts[1].integer({INT16_MIN, INT16_MAX}), parts[2].integer({1, 8})});
  }
  if (!map.windows.empty() && (map.windows.size() + 2 != rank || map.box.size() != 2))
    field.refuse("a map of windows has one for each axis but the first and the last, and a box of channels and pixels");
  if (rank > kMostAxes || map.strides.size() + 1 != rank || (map.windows.empty() && map.box.size() != rank))
    field.refuse(text("a tensor map has up to ", kMostAxes, " sizes, as many for its box, and one stride fewer"));
  return map;
}

OperatorAttribute attributeIn(const PlanField& field) {
  if (field.json().is_string()) return field.string();
  const std::vector<PlanField> numbers = field.json().is_array() ? field.items() : std::vector{field};
  if (std::ranges::all_of(numbers, [](const PlanField& number) { return number.json().is_number_integer(); }))
    return mapped(numbers, [](const PlanField& number) { return number.integer(); });
  return mapped(numbers, [](const PlanField& number) { return static_cast<float>(number.real()); });
}

fs::path pathFrom(const fs::path& folder, const std::string& written) { return folder / replaced(written, "\\", "/"); }

hand_written::Source sourceOf(const PlanField& entry, const PlanContext& context) {
  const std::optional<Target> target = context.target;
  const PlanField field = entry["source"];
  const fs::path file = pathFrom(context.folder, field.string());
  if (target == Target::Wasm || target == Target::WebGpu)
    field.refuse("this target takes no hand-written kernels", "drop the entry, or compile for cpu, c, opencl or cuda");
  const std::string extension = target == Target::OpenCl ? ".cl" : target == Target::Cuda ? ".ptx" : ".c";
  if (target && strcasecmp(file.extension().c_str(), extension.c_str()) != 0) {
    field.refuse(text(quote(field.string()), " is for another target: this one takes a ", extension, " file"),
                 "cpu and c take C, opencl takes OpenCL C, and cuda takes PTX");
  }
  hand_written::Source source{file.filename(), "", entry["function"].string()};
  try {
    source.text = readTextFile(file);
  } catch (const UserError& error) {
    throw error.within(field.place());
  }
  return source;
}

/// NumPy has no types of under 16 bits but integers, so those come as their bytes.
Tensor contentsOf(const PlanField& field, const Declaration& buffer, const fs::path& folder) {
  try {
    Tensor tensor = readTensorFile(pathFrom(folder, field.string()));
    if (!isNarrow(buffer.dtype) || tensor.type() != DType::U8) return tensor;
    Tensor narrow(buffer.dtype, tensor.shape());
    std::copy_n(tensor.data(), tensor.bytes(), narrow.data());
    return narrow;
  } catch (const UserError& error) {
    throw error.within(field.place());
  }
}

ModelRegion regionOf(const PlanField& field, const std::vector<Declaration>& buffers, const fs::path& folder) {
  const auto bufferNamed = [&](const std::string& name, const PlanField& member, const std::vector<Role>& roles) {
    const auto found = std::ranges::find(buffers, name, &Declaration::name);
    if (found == buffers.end()) member.refuse(text("no kernel declares a buffer ", quote(name)));
    if (!contains(roles, found->role())) member.refuse(name + " does not belong here");
    return *found;
  };
  ModelRegion region;
  if (const auto graph = field.find("graph")) region.graph = graph->string();
  for (const auto& [name, tensor] : field.membersOf("reads")) {
    const Declaration buffer = bufferNamed(name, tensor, {Role::Input, Role::Constant, Role::Output});
    if (buffer.mapping && buffer.mapping->placesElements)
      tensor.refuse(name + " is read, so its layout takes \"from\"");
    region.reads[name] = tensor.string();
  }
  std::set<std::string> written;
  for (const auto& [name, tensor] : field["writes"].members()) {
    const Declaration buffer = bufferNamed(name, tensor, {Role::Output});
    if (buffer.mapping && !buffer.mapping->placesElements)
      tensor.refuse(name + " is written, so its layout takes \"at\"");
    region.writes[name] = tensor.string();
    if (!written.insert(tensor.string()).second) tensor.refuse("another buffer has that tensor");
  }
  if (written.empty()) field["writes"].refuse("it is empty");
  for (const auto& [name, file] : field.membersOf("files")) {
    const Declaration buffer = bufferNamed(name, file, {Role::Constant});
    if (region.reads.contains(name)) file.refuse(name + " is among the \"reads\" too");
    if (buffer.mapping || !buffer.axes.empty()) file.refuse(name + " is taken as the file has it, so it has no layout");
    region.contents[name] = contentsOf(file, buffer, folder);
  }
  for (const Declaration& buffer : buffers) {
    const bool isRead = region.reads.contains(buffer.name) || region.contents.contains(buffer.name);
    if (buffer.isRead() && !isRead) field.refuse(buffer.name + " is not among its \"reads\"");
    if (buffer.role() == Role::Output && !region.writes.contains(buffer.name))
      field.refuse(buffer.name + " is not among its \"writes\"");
  }
  return region;
}

void readOperator(const PlanField& entry, Replacement& replacement) {
  replacement.operatorName = entry["operator"].string();
  if (replacement.operatorName.empty()) entry["operator"].refuse("the name is empty");
  for (const auto& [name, value] : entry.membersOf("attributes")) replacement.attributes[name] = attributeIn(value);
  for (const Declaration& buffer : buffersOf(replacement)) {
    if (buffer.role() == Role::Constant || buffer.mapping || !buffer.axes.empty())
      entry.refuse(text(quote(text(buffer)), ": an operator has only row-major inputs, outputs and scratch buffers"));
  }
}

void requireOneMeaningEach(const PlanField& entry, const std::vector<Declaration>& buffers) {
  for (const Declaration& buffer : buffers) {
    if (std::ranges::count(buffers, buffer.name, &Declaration::name) > 1)
      entry.refuse(buffer.name + " is declared in two ways");
    if (buffer.isPacked) {
      entry.refuse(text(buffer.name, " is \"packed\", which does not say how"),
                   "declare it as the plan.json of `ingot inspect --extract` does");
    }
  }
}

}  // namespace

Signature signatureOf(const PlanField& entry) {
  Signature signature{.buffers = mapped(entry["buffers"].items(), declarationIn),
                      .scalars = mapped(entry.itemsOf("scalars"), formulaIn),
                      .tasks = formulaIn(entry["tasks"]),
                      .faults = mapped(entry.itemsOf("faults"), std::mem_fn(&PlanField::string))};
  if (const auto grain = entry.find("grain")) signature.grain = formulaIn(*grain);
  if (const auto threads = entry.find("threads")) signature.threads = threads->integer({1, kMostThreads});
  if (const auto bytes = entry.find("local_bytes")) signature.localBytes = formulaIn(*bytes);
  for (const PlanField& map : entry.itemsOf("tensor_maps"))
    signature.tensorMaps.push_back(tensorMapIn(map, signature.buffers.size()));
  return signature;
}

std::vector<std::string_view> kernelKeys() {
  return {"source", "function", "buffers",     "scalars", "tasks",
          "grain",  "threads",  "local_bytes", "faults",  "tensor_maps"};
}

SuppliedKernel kernelOf(const PlanField& entry, const PlanContext& context) {
  SuppliedKernel kernel{sourceOf(entry, context), signatureOf(entry)};
  if (const auto maps = entry.find("tensor_maps"); maps && context.target && context.target != Target::Cuda)
    maps->refuse("only CUDA has tensor maps");
  std::set<std::string> names;
  for (const Declaration& buffer : kernel.signature.buffers) {
    if (!buffer.isRead() && !names.insert(buffer.name).second)
      entry["buffers"].refuse(buffer.name + " is declared twice");
  }
  return kernel;
}

Replacement replacementOf(const PlanField& entry, const PlanContext& context) {
  using Keys = std::vector<std::string_view>;
  const Keys regionKeys = {"reads", "writes", "files", "graph"};
  const auto kinds = filtered<std::string>({"writes", "regions", "operator"},
                                           [&](const std::string& key) { return entry.find(key).has_value(); });
  if (kinds.size() != 1) entry.refuse(R"(it needs exactly one of "writes", "regions" and "operator")");
  const Keys scopeKeys = kinds[0] == "operator"  ? Keys{"operator", "attributes"}
                         : kinds[0] == "regions" ? Keys{"regions", "when"}
                                                 : concatenated(regionKeys, {"when"});
  const std::optional<PlanField> several = entry.find("kernels");
  entry.allowKeys(joined({scopeKeys, {"sizes"}, several ? Keys{"kernels"} : kernelKeys()}));

  Replacement replacement{.place = entry.place(), .when = mapped(entry.itemsOf("when"), formulaIn)};
  for (const auto& [name, formula] : entry.membersOf("sizes")) replacement.sizes.emplace_back(name, formulaIn(formula));
  for (const PlanField& kernel : several ? several->items() : std::vector{entry}) {
    if (several) kernel.allowKeys(kernelKeys());
    replacement.kernels.push_back(kernelOf(kernel, context));
  }
  if (replacement.kernels.empty()) entry["kernels"].refuse("it is empty");
  const std::vector<Declaration> buffers = buffersOf(replacement);
  requireOneMeaningEach(entry, buffers);

  if (kinds[0] == "operator") readOperator(entry, replacement);
  if (kinds[0] == "writes") replacement.regions = {regionOf(entry, buffers, context.folder)};
  for (const PlanField& region : entry.itemsOf("regions")) {
    region.allowKeys(regionKeys);
    replacement.regions.push_back(regionOf(region, buffers, context.folder));
  }
  if (kinds[0] == "regions" && replacement.regions.empty()) entry["regions"].refuse("it is empty");
  return replacement;
}

Json movedEntry(Json entry, const fs::path& from, const fs::path& to) {
  const auto move = [&](Json& path) { path = proximate(pathFrom(from, path), to).string(); };
  if (entry.contains("source")) move(entry["source"]);
  if (entry.contains("files")) std::for_each(entry["files"].begin(), entry["files"].end(), move);
  for (const char* key : {"kernels", "regions"}) {
    if (!entry.contains(key)) continue;
    for (Json& item : entry[key]) item = movedEntry(item, from, to);
  }
  return entry;
}

}  // namespace ingot
