#include "backends/package/launches_file.hpp"

#include <zstd.h>

#include <set>
#include <unordered_set>

#include "backends/package/files.hpp"
#include "backends/package/weights_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

Json writeMap(const Signature::TensorMap& map) {
  Json json = {{"buffer", map.buffer},
               {"element_bytes", map.elementBytes},
               {"sizes", map.sizes},
               {"strides", map.strides},
               {"box", map.box}};
  if (!map.windows.empty()) json["windows"] = map.windows;
  return json;
}

/// What the compile's options said of the model's dimensions.
std::vector<std::string> conditionsOn(const std::map<std::string, Expr>& dimensions) {
  std::vector<std::string> conditions;
  for (const auto& [label, size] : dimensions) {
    const std::string name = spellingOf(formulaName(label));
    const Interval bounds = size.bounds();
    if (size.isConstant()) conditions.push_back(text(name, " == ", size));
    if (!size.isConstant() && bounds.lo > 0) conditions.push_back(text(name, " >= ", bounds.lo));
    if (!size.isConstant() && bounds.hi < kMaxDimension) conditions.push_back(text(name, " <= ", bounds.hi));
  }
  return conditions;
}

class Recorder {
 public:
  explicit Recorder(const CompiledModel& model)
      : schedule_(model.schedule), offsets_(WeightsFile(model.schedule.weights).offsets()) {
    json_ = {{"version", kLaunchesVersion},
             {"modules", Json::array()},
             {"listings", model.listings},
             {"when", conditionsOn(schedule_.dimensions)}};
    for (const Port& port : schedule_.outputs) kept_.insert(port.buffer);
    for (const State& state : schedule_.states) kept_.insert(state.output.buffer);
    forEachStep(schedule_.steps, [&](const Step& step) {
      if (std::holds_alternative<step::Launch>(step.action) || std::holds_alternative<step::Allocate>(step.action))
        return;
      for (const BufferId id : buffersOf(step)) kept_.insert(id);
    });
  }

  Json run() && {
    record(schedule_.steps);
    FormulaNames dimensions;
    for (const auto& [label, size] : schedule_.dimensions) addSymbols(dimensions, size);
    Json& symbols = json_["symbols"] = Json::object();
    for (const auto& [name, symbol] : symbols_)
      symbols[name] = {{"bounds", {symbol.bounds().lo, symbol.bounds().hi}}, {"dimension", dimensions.contains(name)}};
    return std::move(json_);
  }

 private:
  /// The variants of a launch lie in the block that it does.
  void record(const Steps& steps, std::optional<size_t> outer = std::nullopt) {
    const size_t block = outer ? *outer : blocks_++;
    for (const Step& step : steps) {
      if (const auto* branch = std::get_if<step::If>(&step.action)) {
        const auto shared = picksVariant(*branch) ? std::optional(block) : std::nullopt;
        record(branch->then, shared);
        record(branch->otherwise, shared);
      }
      if (const auto* loop = std::get_if<step::While>(&step.action)) record(loop->body);
      const auto* launch = std::get_if<step::Launch>(&step.action);
      for (size_t module = 0; launch != nullptr && module <= launch->fallbacks.size(); ++module)
        json_["modules"][module].push_back(recordOf(*launch, module, block));
    }
  }

  Json recordOf(const step::Launch& first, size_t module, size_t block) {
    const step::Launch& launch = first.forModule(module);
    note(concatenated(launch.scalars, {launch.tasks, launch.grain, launch.scratchBytes, first.premise}));
    for (const TensorMap& map : launch.tensorMaps) note(concatenated(map.sizes, map.strides));
    const auto buffer = [&](size_t k) { return recordOf(launch.operands[k], launch.buffers[k]); };
    Json json = {{"signature", signatureJson(Signature::of(launch))},
                 {"buffers", mapped(counting(launch.operands.size()), buffer)},
                 {"block", block},
                 {"when", formulasOf(first.premise == 1 ? Exprs() : conjuncts(first.premise))}};
    if (first.variant > 0) json["variant"] = first.variant;
    if (const auto& supply = first.supply)
      json["supply"] = {
          {"entry", supply->call.supplier}, {"kernel", supply->kernel}, {"purpose", supply->call.purpose}};
    return json;
  }

  Json recordOf(const Operand& operand, BufferId id) {
    const Buffer& buffer = schedule_.buffers[id];
    note(operand.shape);
    const bool isWeight = buffer.region == Region::Weight;
    Json json = {{"value", isWeight ? text("weight ", id) : text(operand.source.first, '.', operand.source.second)},
                 {"note", operand.note},
                 {"updated", operand.isUpdated},
                 {"image", buffer.image.has_value()},
                 {"kept", kept_.contains(id)}};
    if (isWeight) json["offset"] = offsets_[buffer.position];
    if (const auto& room = operand.room) {
      note({room->second});
      json["room"] = formulasOf({room->first, room->second});
    }
    if (operand.whole) json["whole"] = recordOf(operand, *operand.whole);
    if (operand.part) json["part"] = recordOf(operand, *operand.part);
    return json;
  }

  Json recordOf(const Operand& operand, const Operand::Tensor& tensor) {
    note(tensor.arrangement.shape);
    if (const auto& mapping = tensor.arrangement.mapping)
      note(joined({mapping->tensorShape, mapping->index, {mapping->mask}}));
    return {{"tensor", tensor.name},
            {"graphs", tensor.graphs},
            {"declaration", text(Declaration::of(operand, tensor.arrangement))}};
  }

  void note(const Exprs& formulas) {
    for (const Expr& formula : formulas) {
      for (const Atom* variable : formula.variables()) {
        if (noted_.insert(variable).second) addSymbols(symbols_, Expr::of(variable));
      }
    }
  }

  const Schedule& schedule_;
  std::vector<uint64_t> offsets_;
  /// The buffers that more than launches need.
  std::set<BufferId> kept_;
  FormulaNames symbols_;
  /// The schedule keeps them alive.
  std::unordered_set<const Atom*> noted_;
  size_t blocks_ = 0;
  Json json_;
};

}  // namespace

Json signatureJson(const Signature& signature) {
  const Signature usual;
  Json json = {{"buffers", mapped(signature.buffers, text<Declaration>)},
               {"scalars", signature.scalars},
               {"tasks", signature.tasks}};
  if (signature.grain != usual.grain) json["grain"] = signature.grain;
  if (signature.threads != usual.threads) json["threads"] = signature.threads;
  if (signature.localBytes != usual.localBytes) json["local_bytes"] = signature.localBytes;
  if (!signature.faults.empty()) json["faults"] = signature.faults;
  if (!signature.tensorMaps.empty()) json["tensor_maps"] = mapped(signature.tensorMaps, writeMap);
  return json;
}

std::string encodeLaunches(const CompiledModel& model) {
  const std::string contents = Recorder(model).run().dump(-1, ' ', false, Json::error_handler_t::replace);
  constexpr int kLevel = 9;
  std::string packed(ZSTD_compressBound(contents.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), contents.data(), contents.size(), kLevel));
  return packed;
}

std::string readLaunchesFile(const std::filesystem::path& package) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30;
  const std::string packed = exists(package / kLaunchesFile) ? readFile(package / kLaunchesFile) : "";
  const uint64_t bytes = ZSTD_getFrameContentSize(packed.data(), packed.size());
  std::string contents(bytes <= kMostBytes ? bytes : 0, '\0');
  if (ZSTD_decompress(contents.data(), contents.size(), packed.data(), packed.size()) != bytes || contents.empty())
    throw UserError((package / kLaunchesFile).string() + " is missing or damaged", "compile the model again");
  return contents;
}

}  // namespace ingot
