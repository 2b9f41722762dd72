#include "backends/package/schedule_encoder.hpp"

#include <bit>
#include <cstring>

#include "backends/llvm/triple.hpp"
#include "compiler/graph/random_key.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/sym/program.hpp"
#include "runtime_stub/include/ingot/ingot.h"

namespace ingot {
namespace {

namespace format = runtime_v1::format;
static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kEveryModule = UINT64_MAX;

format::Op encode(ExprProgram::Op op) {
  using enum ExprProgram::Op;
  switch (op) {
    case Constant: return format::Op::Constant;
    case Variable: return format::Op::Symbol;
    case Add: return format::Op::Add;
    case Multiply: return format::Op::Multiply;
    case FloorDiv: return format::Op::FloorDiv;
    case Mod: return format::Op::Mod;
    case Min: return format::Op::Min;
    case Max: return format::Op::Max;
    case LessEqual: return format::Op::LessEqual;
    case Equal: return format::Op::Equal;
    case Select: return format::Op::Select;
  }
  internalError("unknown instruction");
}

uint32_t narrow(size_t number) {
  if (number >= format::kNone) throw UserError("the model's schedule would be larger than 4 GB");
  return static_cast<uint32_t>(number);
}

uint64_t checksumOf(const Contents& file) {
  const std::string contents = file.text();
  return format::checksum(contents.data(), contents.size());
}

format::Storage storageOf(const Buffer& buffer) {
  using enum format::Storage;
  return !buffer.image ? Buffer : buffer.image == DType::F16 ? HalfImage : FloatImage;
}

bool drawsAfresh(const Schedule& schedule) {
  bool draws = false;
  forEachStep(schedule.steps, [&](const Step& step) {
    const auto* launch = std::get_if<step::Launch>(&step.action);
    if (launch != nullptr)
      draws |= std::ranges::any_of(launch->scalars, [](Expr scalar) { return scalar.mentions(randomKey()); });
  });
  return draws;
}

/// Writes records bottom-up: each is appended after those that it refers to, and the root goes in last.
class Encoder {
 public:
  Encoder(const Schedule& schedule, size_t modules)
      : schedule_(schedule), launches_(modules), users_(schedule.buffers.size()) {}

  std::string finish(const Manifest::Code& code, const Package& package, const std::vector<uint64_t>& weightOffsets) {
    format::Root root{};
    const auto inputs = concatenated(schedule_.inputs, mapped(schedule_.states, std::mem_fn(&State::input)));
    root.symbols = storeSymbols(inputs);
    root.inputs = storePorts(inputs);
    root.outputs = storePorts(concatenated(schedule_.outputs, mapped(schedule_.states, std::mem_fn(&State::output))));
    root.notes = storeNotes(inputs);
    root.states = storeStates();
    root.arena = storeArena();
    const Steps& steps = schedule_.steps;
    const auto afterChecks =
        std::ranges::find_if(steps, [](const Step& step) { return !std::holds_alternative<step::Check>(step.action); });
    root.shapeChecks = storeSteps({steps.begin(), afterChecks});
    root.steps = storeSteps({afterChecks, steps.end()});
    root.weights = storeWeights(weightOffsets);
    root.code = storeCode(code, package);
    root.program = storeProgram();
    root.bufferCount = narrow(schedule_.buffers.size());
    root.mostOperands = narrow(mostOperands_);

    overwrite(sizeof(format::Header), root);
    overwrite(0, format::Header{format::kScheduleMagic, version_, narrow(bytes_.size()), 0});
    return std::move(bytes_);
  }

 private:
  template <typename Record>
  void overwrite(size_t offset, const Record& record) {
    static_assert(std::has_unique_object_representations_v<Record>, "padding would differ between compiles");
    std::memcpy(&bytes_[offset], &record, sizeof record);
  }

  template <typename Record>
  format::List<Record> storeList(const std::vector<Record>& records) {
    const size_t start = bytes_.size();
    bytes_.resize(roundUp(start + (records.size() * sizeof(Record)), sizeof(uint64_t)));
    for (size_t k = 0; k < records.size(); ++k) overwrite(start + (k * sizeof(Record)), records[k]);
    return {narrow(start), narrow(records.size())};
  }

  template <typename Record>
  format::Step storeStep(format::StepKind kind, const Record& record) {
    return {kind, storeList(std::vector{record}).offset};
  }

  format::Text store(const std::string& string) {
    return {storeList(std::vector(string.c_str(), string.c_str() + string.size() + 1)).offset, narrow(string.size())};
  }

  format::List<format::Text> store(const std::vector<std::string>& strings) {
    return storeList(mapped(strings, [&](const std::string& string) { return store(string); }));
  }

  format::List<format::BufferId> store(const std::vector<BufferId>& buffers) {
    return storeList(mapped(buffers, narrow));
  }

  format::List<format::Slot> store(const Exprs& sizes) {
    return storeList(mapped(sizes, [&](Expr size) { return slotOf(size); }));
  }

  format::Slot slotOf(Expr size) {
    for (const Atom* variable : size.variables()) {
      if (!contains(symbols_, Expr::of(variable))) internalError(text("nothing binds ", Expr::of(variable)));
    }
    return program_.slotOf(size);
  }

  /// Comes before any other use of the program, so that the symbols get the first slots.
  format::List<format::Symbol> storeSymbols(const std::vector<Port>& inputs) {
    std::vector<format::Symbol> records;
    const auto declare = [&](Expr symbol, uint32_t input, uint32_t axis) {
      invariant(symbol.atom() != nullptr && symbol.atom()->kind == AtomKind::Symbol, "only symbols can be bound");
      if (addUnique(symbols_, symbol) < records.size()) return;
      program_.slotOf(symbol);
      records.push_back({store(text(symbol)), input, axis, symbol.bounds().lo, symbol.bounds().hi});
    };
    for (size_t input = 0; input < inputs.size(); ++input) {
      const Shape& shape = inputs[input].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!shape[axis].isConstant()) declare(shape[axis], narrow(input), narrow(axis));
      }
    }
    for (const State& state : schedule_.states) {
      if (state.capacity && !state.capacity->isConstant()) declare(*state.capacity, format::kNone, format::kNone);
    }
    forEachStep(schedule_.steps, [&](const Step& step) {
      Exprs bound;
      if (const auto* read = std::get_if<step::Read>(&step.action)) bound = read->symbols;
      if (const auto* assign = std::get_if<step::Assign>(&step.action)) bound = assign->symbols;
      for (const Expr symbol : bound) declare(symbol, format::kNone, format::kNone);
    });
    declare(threadCount(), format::kNone, format::kThreads);
    if (drawsAfresh(schedule_)) {
      declare(randomKey(), format::kNone, format::kRandomKey);
      version_ = std::max(version_, 2U);
    }
    return storeList(records);
  }

  format::List<format::Instruction> storeProgram() {
    return storeList(mapped(program_.instructions(), [](const ExprProgram::Instruction& instruction) {
      return format::Instruction{encode(instruction.op), instruction.a, instruction.b, instruction.c,
                                 instruction.constant};
    }));
  }

  format::List<format::State> storeStates() {
    return storeList(mapped(schedule_.states, [&](const State& state) {
      invariant(
          !state.capacity || (state.axis && state.input.buffer == state.output.buffer && !state.output.sizedDuringCall),
          "a state with a capacity has one buffer, and a length that the inputs' shapes decide");
      using enum format::Rewind;
      const format::Rewind rewind = state.isWrittenOnce ? Keeps : state.survivesRewind ? Shortens : Refused;
      return format::State{state.axis ? narrow(*state.axis) : format::kNone,
                           state.capacity ? slotOf(*state.capacity) : format::kNone, rewind};
    }));
  }

  format::List<format::Port> storePorts(const std::vector<Port>& ports) {
    return storeList(mapped(ports, [&](const Port& port) {
      invariant(port.shape.size() <= INGOT_MAX_RANK, "a port has too many axes for the C API");
      const size_t elementBytes = byteSize(port.dtype);
      return format::Port{.name = store(port.name),
                          .type = static_cast<int32_t>(port.dtype),
                          .elementBytes = narrow(elementBytes),
                          .shape = store(port.shape),
                          .bytes = slotOf(product(port.shape) * static_cast<int64_t>(elementBytes)),
                          .buffer = narrow(port.buffer),
                          .sizedDuringCall = port.sizedDuringCall};
    }));
  }

  format::List<format::PortNote> storeNotes(const std::vector<Port>& inputs) {
    const auto& [defaults, fixedInputs, labels, ranks, metadata] = schedule_.interface;
    std::vector<format::PortNote> notes;
    for (size_t k = 0; k < inputs.size(); ++k) {
      const auto found = defaults.find(inputs[k].name);
      if (found == defaults.end()) continue;
      const Tensor& value = found->second;
      std::vector<uint64_t> words(divideUp(value.bytes(), sizeof(uint64_t)));
      std::copy_n(value.data(), value.bytes(), reinterpret_cast<std::byte*>(words.data()));
      notes.push_back({narrow(k), format::kNone, INGOT_NO_LABELS, 1, {}, storeList(value.shape()), storeList(words)});
    }
    for (size_t k = 0; k < schedule_.outputs.size(); ++k) {
      const std::string& name = schedule_.outputs[k].name;
      if (!ranks.contains(name) && !labels.contains(name)) continue;
      auto& note =
          notes.emplace_back(narrow(inputs.size() + k), ranks.contains(name) ? slotOf(ranks.at(name)) : format::kNone);
      if (!labels.contains(name)) continue;
      note.labelRole = static_cast<int32_t>(labels.at(name).role);
      note.labels = store(labels.at(name).names);
    }
    if (!notes.empty()) version_ = std::max(version_, 4U);
    return storeList(notes);
  }

  format::Code storeCode(const Manifest::Code& code, const Package& package) {
    const auto storeModule = [&](size_t k) {
      const Manifest::Module& module = code.modules[k];
      return format::Module{store(module.name), store(module.features), store(module.file),
                            checksumOf(package.files.at(module.file)), storeList(launches_[k])};
    };
    return {.fingerprint = code.fingerprint,
            .target = code.target == "cuda"     ? INGOT_CUDA
                      : code.target == "opencl" ? INGOT_OPENCL
                      : code.target == "webgpu" ? INGOT_WEBGPU
                                                : INGOT_CPU,
            .isSource = code.target == "c",
            .architecture = store(machineNameOf(code.triple)),
            .modules = storeList(mapped(counting(code.modules.size()), storeModule)),
            .objectChecksum = checksumOf(package.files.at(code.object)),
            .tableSymbol = store(code.symbol)};
  }

  /// Comes after the steps, which tell who uses each.
  format::List<format::Weight> storeWeights(const std::vector<uint64_t>& offsets) {
    std::vector<format::Weight> records;
    for (BufferId id = 0; id < schedule_.buffers.size(); ++id) {
      const Buffer& buffer = schedule_.buffers[id];
      if (buffer.region != Region::Weight) continue;
      const uint64_t bytes = roundUp(schedule_.weights[buffer.position].bytes, kBufferAlignment);
      records.push_back({narrow(id), storageOf(buffer), offsets.at(buffer.position), bytes, users_[id]});
    }
    return storeList(records);
  }

  format::List<format::Placement> storeArena() {
    return storeList(mapped(schedule_.arenaOrder, [&](BufferId id) {
      return format::Placement{narrow(id), slotOf(schedule_.buffers[id].bytes), store(schedule_.buffers[id].above)};
    }));
  }

  /// In the order of forEachStep, which numbers the launches as the manifest does.
  format::List<format::Step> storeSteps(std::span<const Step> steps) {
    return storeList(mapped(steps, [&](const Step& step) {
      return std::visit([&](const auto& action) { return storeAction(action); }, step.action);
    }));
  }

  format::Launch storeLaunch(const step::Launch& preferred, size_t module) {
    const step::Launch& launch = module == 0 ? preferred : preferred.fallbacks.at(module - 1);
    mostOperands_ = std::max({mostOperands_, launch.buffers.size(), launch.scalars.size()});
    for (const BufferId id : launch.buffers) users_[id] |= uint64_t{1} << module;
    const auto storeMap = [&](const TensorMap& map) {
      invariant(map.sizes.size() <= format::kMostMapAxes && map.strides.size() + 1 == map.sizes.size(),
                "a tensor map has a stride for each axis but the first");
      std::vector<int64_t> box = map.box;
      for (const auto& [lower, upper, step] : map.windows) {
        box.insert(box.end(), {lower + format::kCornerBias, upper + format::kCornerBias, step});
        version_ = std::max(version_, 3U);
      }
      return format::TensorMap{narrow(launch.buffers[map.buffer]), narrow(map.elementBytes), store(map.sizes),
                               store(map.strides), storeList(mapped(box, narrow))};
    };
    return {narrow(launches_[module].size()),
            narrow(launch.kernel),
            store(launch.buffers),
            store(launch.scalars),
            slotOf(launch.tasks),
            slotOf(launch.grain),
            slotOf(launch.scratchBytes),
            narrow(launch.threads),
            store(launch.faults),
            storeList(mapped(launch.tensorMaps, storeMap)),
            slotOf(preferred.flops),
            slotOf(preferred.bytes)};
  }

  format::Step storeAction(const step::Launch& launch) {
    for (size_t module = 0; module < launches_.size(); ++module) {
      launches_[module].push_back(storeLaunch(launch, module));
    }
    return {format::StepKind::Launch, launches_.front().back().number};
  }

  format::Step storeAction(const step::Copy& copy) {
    users_[copy.from] = kEveryModule;
    return storeStep(format::StepKind::Copy,
                     format::Copy{narrow(copy.from), narrow(copy.to), slotOf(copy.toOffset), slotOf(copy.bytes)});
  }

  format::Step storeAction(const step::Check& check) {
    const Exprs symbols = mapped(check.condition.variables(), [](const Atom* symbol) { return Expr::of(symbol); });
    return storeStep(format::StepKind::Check,
                     format::Check{slotOf(check.condition), store(check.message), store(symbols)});
  }

  format::Step storeAction(const step::Read& read) {
    users_[read.buffer] = kEveryModule;
    mostOperands_ = std::max(mostOperands_, read.symbols.size());
    return storeStep(format::StepKind::Read, format::Read{narrow(read.buffer), store(read.symbols)});
  }

  format::Step storeAction(const step::Assign& assign) {
    invariant(assign.symbols.size() == assign.values.size(), "an assignment needs a value for each symbol");
    mostOperands_ = std::max(mostOperands_, assign.values.size());
    return storeStep(format::StepKind::Assign, format::Assign{store(assign.symbols), store(assign.values)});
  }

  format::Step storeAction(const step::Allocate& allocate) {
    return storeStep(format::StepKind::Allocate,
                     format::Allocate{narrow(allocate.buffer), slotOf(allocate.bytes), allocate.keepContents,
                                      storageOf(schedule_.buffers[allocate.buffer])});
  }

  format::Step storeAction(const step::If& branch) {
    return storeStep(format::StepKind::If,
                     format::If{slotOf(branch.condition), storeSteps(branch.then), storeSteps(branch.otherwise)});
  }

  format::Step storeAction(const step::While& loop) {
    return storeStep(format::StepKind::While, format::While{slotOf(loop.condition), storeSteps(loop.body)});
  }

  const Schedule& schedule_;
  std::string bytes_ = std::string(sizeof(format::Header) + sizeof(format::Root), '\0');
  ExprProgram program_;
  Exprs symbols_;
  /// By module.
  std::vector<std::vector<format::Launch>> launches_;
  /// By buffer: a bit for each module that uses it.
  std::vector<uint64_t> users_;
  size_t mostOperands_ = 0;
  /// The lowest that has all that the schedule uses.
  uint32_t version_ = 1;
};

}  // namespace

std::string encodeSchedule(const Schedule& schedule, const Manifest::Code& code, const Package& package,
                           const std::vector<uint64_t>& weightOffsets) {
  return Encoder(schedule, code.modules.size()).finish(code, package, weightOffsets);
}

std::string sealSchedule(std::string encoded, const format::WeightsTrailer& weights) {
  const std::span<char> body = std::span(encoded).subspan(sizeof(format::Header));
  std::memcpy(&body[offsetof(format::Root, weightsTrailer)], &weights, sizeof weights);
  const uint64_t checksum = format::checksum(body.data(), body.size());
  std::memcpy(&encoded[offsetof(format::Header, checksum)], &checksum, sizeof checksum);
  return encoded;
}

}  // namespace ingot
