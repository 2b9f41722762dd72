#include "backends/webgpu/source.hpp"

#include <array>
#include <bit>

#include "backends/c/nesting.hpp"
#include "backends/webgpu/bindings.hpp"
#include "backends/webgpu/prelude.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace wgsl {
namespace {

using kernel::Id;
using kernel::Instruction;
using kernel::Op;
using kernel::Type;

constexpr const char* kZero = "numbers[0].w";

bool holds(const kernel::Kernel& kernel, Op op) {
  return contains(mapped(kernel.instructions, std::mem_fn(&Instruction::op)), op);
}

/// WGSL has no pointers to add to. This counts elements from a variable's start, in an i32 and a constant.
struct Address {
  const Storage* storage = nullptr;
  int64_t elementBytes = 4;
  Text count;
  int64_t more = 0;

  Address operator+(int64_t elements) const { return {storage, elementBytes, count, more + elements}; }
  /// The number of the run of `bytes` that it lies in, plus `further`. The constant stays apart, for an instruction's
  /// offset.
  Text inUnitsOf(int64_t bytes, int64_t further = 0) const {
    if (bytes <= elementBytes) {
      const int64_t units = elementBytes / bytes;
      return plus(units == 1 ? count : text(count, " * ", units), (more * units) + further);
    }
    const int shift = std::countr_zero(static_cast<uint64_t>(bytes / elementBytes));
    const int64_t whole = more >> shift;
    return plus(text("((", plus(count, more - (whole << shift)), ") >> ", shift, "u)"), whole + further);
  }
  /// How many bits into its word it lies.
  Text bit() const { return text("(u32((", plus(count, more), ") * ", 8 * elementBytes, ") & 31u)"); }

  static Text plus(const Text& term, int64_t constant) {
    return constant == 0 ? term : text(term, " + i32(", static_cast<int32_t>(constant), ')');
  }
};

class Printer {
 public:
  explicit Printer(const kernel::Kernel& kernel)
      : kernel_(kernel),
        algebra_(holds(kernel, Op::Dot)),
        bindings_(kernel),
        nested_(nestedValues(kernel)),
        values_(nested_.size()),
        addresses_(nested_.size()) {}

  Text print(size_t number) {
    line(text("\n//! ", bindings_.uses(), '\n', bindings_.declarations(), "@compute @workgroup_size(",
              kernel_.workGroup.threads, ')'));
    line(text("fn kernel_", number,
              "(@builtin(workgroup_id) place: vec3<u32>, @builtin(local_invocation_index) thread: u32",
              holds(kernel_, Op::Exchange) ? ",\n    @builtin(subgroup_size) subgroup_size: u32" : "", ") {"));
    line("  let task = place.y * numbers[0].y + place.x;\n  if task >= numbers[0].x { return; }");
    printBlock(kernel_.body);
    return out_.str();
  }

 private:
  void line(const Text& statement) { out_ << Text(size_t{2} * depth_, ' ') << statement << '\n'; }

  /// Its head has been written.
  void printBlock(const kernel::Body& body) {
    ++depth_;
    for (const Id id : body) print(id);
    --depth_;
    line("}");
  }

  Text named(const Text& expression) {
    const Text name = text('v', names_++);
    line(text("let ", name, " = ", expression, ';'));
    return name;
  }
  Value named(const Value& value) {
    const bool same = std::ranges::count(value.pieces, value.pieces[0]) == std::ssize(value.pieces);
    if (same) return {value.type, Texts(value.pieces.size(), named(value.pieces[0]))};
    return {value.type, mapped(value.pieces, [&](const Text& piece) { return named(piece); })};
  }

  const Value& operand(const Instruction& instruction, size_t position) const {
    return values_[instruction.operands[position]];
  }
  static Text pairOfNumbers(size_t position) {
    return text("numbers[", position / 2, position % 2 == 0 ? "].xy" : "].zw");
  }

  void print(Id id) {
    const Instruction& instruction = kernel_.instructions[id];
    switch (instruction.op) {
      case Op::Buffer:
      case Op::Scratch: addresses_[id] = startOf(instruction); return;
      case Op::Advance: addresses_[id] = advanced(addresses_[instruction.operands[0]], instruction.operands[1]); return;
      case Op::Variable: values_[id] = declare(instruction.type); return;
      case Op::Set:
        for (const size_t k : counting(operand(instruction, 0).pieces.size()))
          line(text(operand(instruction, 0).pieces[k], " = ", operand(instruction, 1).pieces[k], ';'));
        return;
      case Op::Store:
      case Op::Scatter: return printStore(instruction);
      case Op::For: return printLoop(instruction);
      case Op::If:
        line("if " + steering(instruction, operand(instruction, 0).lane(0), "bool") + " {");
        printBlock(instruction.bodies[0]);
        if (instruction.bodies[1].empty()) return;
        line("else {");
        return printBlock(instruction.bodies[1]);
      case Op::Fault: return line(text("status = vec2(", instruction.immediate, "u, numbers[0].z);"));
      case Op::Leave: return line("return;");
      case Op::Barrier: return line("workgroupBarrier();");
      default: break;
    }
    // Constants have names too: between two literals, an overflow would be an error.
    const bool mayNest = instruction.op == Op::Get || instruction.op == Op::Splat ||
                         (instruction.type.element == DType::F32 && instruction.function != ScalarOp::Div);
    const bool isLane = instruction.op == Op::Shuffle && instruction.type.lanes == 1 &&
                        !nested_[instruction.operands[0]] && !nested_[instruction.operands[1]];
    values_[id] = (nested_[id] && mayNest) || isLane ? valueOf(instruction) : named(valueOf(instruction));
  }

  Value declare(Type type) {
    Value variable{type, Texts(type.lanes / Algebra::widthOf(type))};
    for (Text& piece : variable.pieces)
      line(text("var ", piece = text('v', names_++), ": ", algebra_.pieceType(type), ';'));
    return variable;
  }

  Value valueOf(const Instruction& instruction) {
    const Type type = instruction.type;
    const auto everyLane = [&](const Text& lane) { return Algebra::byLanes(type, [&](int) { return lane; }); };
    switch (instruction.op) {
      case Op::Constant: return everyLane(algebra_.constant(type.element, instruction.immediate, kZero));
      case Op::Ramp: return Algebra::byLanes(type, [&](int k) { return algebra_.constant(type.element, k, kZero); });
      case Op::Task: return algebra_.fromWords({"task", "0u"}, type);
      case Op::Thread: return algebra_.fromWords({"thread", "0u"}, type);
      case Op::Scalar: return everyLane(pairOfNumbers(2 + instruction.immediate));
      case Op::Arithmetic: return arithmetic(instruction);
      case Op::Dot:
        return Algebra::multiplyAdd(operand(instruction, 1), operand(instruction, 2), operand(instruction, 0));
      case Op::Exp2:
      case Op::Reciprocal:
        return Algebra::byLanes(type, [&](int k) {
          return text(instruction.op == Op::Exp2 ? "exp2(" : "(1.0f / ", operand(instruction, 0).lane(k), ')');
        });
      case Op::Reinterpret: return algebra_.fromWords(algebra_.wordsOf(operand(instruction, 0)), type);
      case Op::Splat: return everyLane(operand(instruction, 0).lane(0));
      case Op::Shuffle:
        return Algebra::byLanes(type, [&, width = operand(instruction, 0).type.lanes](int k) {
          return operand(instruction, instruction.pattern[k] / width).lane(instruction.pattern[k] % width);
        });
      case Op::Any:
        return everyLane(join(
            mapped(operand(instruction, 0).pieces, [](const Text& piece) { return "any(" + piece + ')'; }), " | "));
      case Op::Load:
      case Op::Gather: return loaded(instruction);
      case Op::Get: return operand(instruction, 0);
      case Op::Exchange:
        return algebra_.fromWords(
            mapped(algebra_.wordsOf(operand(instruction, 0)),
                   [&](const Text& word) {
                     return named(text("exchange(", word, ", ", instruction.immediate, "u, thread, subgroup_size)"));
                   }),
            type);
      default: internalError("a kernel for WebGPU holds an instruction for another target");
    }
  }

  Value arithmetic(const Instruction& instruction) const {
    const bool isSum = instruction.function == ScalarOp::Add && instruction.type.element == DType::F32;
    for (size_t position = 2; isSum && position-- > 0;) {
      const Instruction& product = kernel_.instructions[instruction.operands[position]];
      if (product.op == Op::Arithmetic && product.function == ScalarOp::Mul)
        return Algebra::multiplyAdd(factor(product, 0), factor(product, 1), operand(instruction, 1 - position));
    }
    std::vector<Value> operands = mapped(instruction.operands, [&](Id id) { return values_[id]; });
    if (instruction.function == ScalarOp::Mul) operands = {factor(instruction, 0), factor(instruction, 1)};
    if (instruction.function == ScalarOp::Select && instruction.type.element == DType::F32)
      operands[0] = conditionKeepingNan(instruction);
    return algebra_.arithmetic(instruction, operands);
  }

  /// A compiler that sees a factor of 0 drops the product, which for an infinity or a NaN is NaN.
  Value factor(const Instruction& product, size_t position) const {
    const Instruction* origin = &kernel_.instructions[product.operands[position]];
    if (origin->op == Op::Splat) origin = &kernel_.instructions[origin->operands[0]];
    if (origin->op != Op::Constant || origin->type.element != DType::F32 || origin->immediate != 0)
      return operand(product, position);
    return Algebra::byLanes(product.type, [&](int) { return algebra_.fromBits(kZero, DType::F32); });
  }

  /// NVIDIA's compiler takes a choice between two compared floats for a minimum or a maximum, which drops a NaN.
  Value conditionKeepingNan(const Instruction& choice) const {
    const Instruction& test = kernel_.instructions[choice.operands[0]];
    Value condition = operand(choice, 0);
    if (test.op != Op::Arithmetic || (test.function != ScalarOp::Less && test.function != ScalarOp::LessEqual))
      return condition;
    for (const Id compared : test.operands) {
      if (kernel_.instructions[compared].op == Op::Constant || !contains(choice.operands, compared)) continue;
      condition = Algebra::byLanes(condition.type, [&](int k) {
        return text('(', condition.lane(k), " & !is_nan(", values_[compared].lane(k), "))");
      });
    }
    return condition;
  }

  /// WGSL takes a barrier only where it can prove that all threads go the same way.
  Text steering(const Instruction& flow, const Text& decider, const char* type) {
    if (!synchronises(flow) || isProvablyUniform(flow.operands.back())) return decider;
    line(text("if thread == 0u { agreed = i32(", decider, "); }"));
    return text(type, "(workgroupUniformLoad(&agreed))");
  }

  bool synchronises(const Instruction& instruction) const {
    const auto holdsOne = [&](const kernel::Body& body) {
      return std::ranges::any_of(body, [&](Id id) { return synchronises(kernel_.instructions[id]); });
    };
    return instruction.op == Op::Barrier || instruction.op == Op::Exchange ||
           std::ranges::any_of(instruction.bodies, holdsOne);
  }

  bool isProvablyUniform(Id id) {
    if (const auto known = uniform_.find(id); known != uniform_.end()) return known->second;
    const Instruction& instruction = kernel_.instructions[id];
    const bool varies = contains(std::array{Op::Thread, Op::Get, Op::Exchange, Op::Scratch}, instruction.op) ||
                        (instruction.op == Op::Buffer && bindings_.storageOf(instruction).isWritten);
    return uniform_[id] = !varies && std::ranges::all_of(instruction.operands,
                                                         [&](Id operand) { return isProvablyUniform(operand); });
  }

  /// WGSL has no way to ask for a loop to be unrolled, so one of a known length is written out.
  void printLoop(const Instruction& loop) {
    const Instruction& count = kernel_.instructions[loop.operands[1]];
    const auto turn = [&](const Text& number) {
      values_[loop.operands[0]] = algebra_.fromWords({number, "0u"}, count.type);
      printBlock(loop.bodies[0]);
    };
    if (count.op == Op::Constant && count.immediate >= 0 && count.immediate <= loop.immediate) {
      for (const int64_t k : counting(count.immediate)) {
        line("{");
        turn(named(text(k, 'u')));
      }
      return;
    }
    const Text counter = text('n', names_++);
    const Text turns = named(steering(
        loop, text(byteSize(count.type.element) == 8 ? "turns_of(" : "i32(", operand(loop, 1).lane(0), ')'), "i32"));
    line(text("for (var ", counter, " = 0i; ", counter, " < ", turns, "; ", counter, "++) {"));
    turn("u32(" + counter + ')');
  }

  Address startOf(const Instruction& origin) {
    const auto bytes = static_cast<int64_t>(byteSize(origin.type.element));
    const bool isSpilled = origin.op == Op::Buffer && bindings_.isSpilled(origin.immediate);
    return {&bindings_.storageOf(origin), bytes,
            named(isSpilled ? text("i32(", pairOfNumbers(2 + kernel_.scalars + origin.immediate), ".x / ", bytes, "u)")
                            : "0i")};
  }

  /// A buffer has under 2 GB, so the low word of each term is enough.
  Address movedBy(const Address& address, const Value& offsets, int lane) {
    const Text offset = offsets.lane(lane) + (byteSize(offsets.type.element) == 8 ? ".x" : "");
    return {address.storage, address.elementBytes, named(text(address.count, " + i32(", offset, ')')), address.more};
  }

  Address advanced(const Address& address, Id elements) {
    const Instruction& step = kernel_.instructions[elements];
    if (step.op != Op::Constant) return movedBy(address, values_[elements], 0);
    return address + Scalar{step.type.element, static_cast<uint64_t>(step.immediate)}.integer();
  }

  Address placeOfLane(const Instruction& access, int lane) {
    const Address& first = addresses_[access.operands[0]];
    return access.op == Op::Gather || access.op == Op::Scatter ? movedBy(first, operand(access, 1), lane)
                                                               : first + lane;
  }

  /// The words of `bytes`, in steps of `stepBytes`. Where the mask is false, they are zeros and no stray place is read.
  Texts read(const Address& address, int bytes, int stepBytes, const Text& mask) {
    const Storage& storage = *address.storage;
    const auto unit = [&](const Text& number) {
      return text(storage.name, '[', mask.empty() ? number : text("select(0, ", number, ", ", mask, ')'), ']');
    };
    const auto masked = [&](const Text& value, const Text& type) {
      return named(mask.empty() ? value : text("select(", type, "(), ", value, ", ", mask, ')'));
    };
    Texts words;
    if (storage.words > 1 && stepBytes >= 4 * storage.words) {
      for (const int k : counting(bytes / 4 / storage.words)) {
        const Text vector = masked(unit(address.inUnitsOf(4 * storage.words, k)), storage.unitType());
        for (const int lane : counting(storage.words)) words.push_back(text(vector, '.', "xyzw"[lane]));
      }
      return words;
    }
    for (const int k : counting(std::max(bytes / 4, 1))) {
      const Text number = address.inUnitsOf(4, k);
      const Text word = storage.isAtomic     ? "atomicLoad(&" + unit(number) + ')'
                        : storage.words == 1 ? unit(number)
                                             : text(unit(text('(', number, ") >> ", storage.words / 2, 'u')), "[(",
                                                    number, ") & ", storage.words - 1, ']');
      words.push_back(masked(bytes < 4 ? text('(', word, " >> ", address.bit(), ')') : word, "u32"));
    }
    return words;
  }

  Value loaded(const Instruction& load) {
    const Type type = load.type;
    const int step = stepBytesOf(kernel_, load);
    const bool isMasked = load.operands.size() > (load.op == Op::Gather ? 2 : 1);
    const auto maskOf = [&](int lane) {
      const Value& mask = values_[load.operands.back()];
      return isMasked ? mask.lane(mask.type.lanes == 1 ? 0 : lane) : "";
    };
    if (!movesLanesApart(kernel_, load)) {
      const auto bytes = static_cast<int>(type.lanes * byteSize(type.element));
      return algebra_.fromWords(read(placeOfLane(load, 0), bytes, step, maskOf(0)), type);
    }
    return Algebra::byLanes(type, [&](int k) {
      return algebra_.fromWords(read(placeOfLane(load, k), step, step, maskOf(k)), {type.element}).lane(0);
    });
  }

  void write(const Address& address, const Value& value) {
    const Storage& storage = *address.storage;
    const Texts words = algebra_.wordsOf(value);
    if (const size_t bytes = value.type.lanes * byteSize(value.type.element); bytes < 4) {
      const Text word = text('&', storage.name, '[', address.inUnitsOf(4), ']');
      line(text("atomicAnd(", word, ", ~(", (1 << (8 * bytes)) - 1, "u << ", address.bit(), "));"));
      return line(text("atomicOr(", word, ", ", words[0], " << ", address.bit(), ");"));
    }
    for (const size_t k : counting(words.size() / storage.words)) {
      const Text unit = text(storage.name, '[', address.inUnitsOf(4 * storage.words, static_cast<int64_t>(k)), ']');
      const Text contents = join(picked(words, counting(k * storage.words, (k + 1) * storage.words)));
      line(storage.isAtomic ? text("atomicStore(&", unit, ", ", contents, ");")
                            : text(unit, " = ", storage.unitType(), '(', contents, ");"));
    }
  }

  void printStore(const Instruction& store) {
    const size_t position = store.op == Op::Scatter ? 2 : 1;
    const Value& value = operand(store, position);
    if (!movesLanesApart(kernel_, store)) return write(placeOfLane(store, 0), value);
    const bool isMasked = store.operands.size() > position + 1;
    for (const int k : counting(value.type.lanes)) {
      if (isMasked) line("if " + operand(store, position + 1).lane(k) + " {");
      depth_ += isMasked ? 1 : 0;
      write(placeOfLane(store, k), {{value.type.element}, {value.lane(k)}});
      depth_ -= isMasked ? 1 : 0;
      if (isMasked) line("}");
    }
  }

  const kernel::Kernel& kernel_;
  Algebra algebra_;
  Bindings bindings_;
  std::vector<bool> nested_;
  std::vector<Value> values_;
  std::vector<Address> addresses_;
  std::map<Id, bool> uniform_;
  std::ostringstream out_;
  int depth_ = 0;
  size_t names_ = 0;
};

}  // namespace
}  // namespace wgsl

std::string printWgsl(const kernel::Kernels& kernels) {
  const auto exchanges = [](const kernel::Kernel& kernel) { return wgsl::holds(kernel, kernel::Op::Exchange); };
  std::string source = text(wgsl::kPrelude, std::ranges::any_of(kernels, exchanges) ? wgsl::kExchange : "");
  for (const size_t k : counting(kernels.size())) source += wgsl::Printer(kernels[k]).print(k);
  return source;
}

}  // namespace ingot
