#include "tests/unit/interpreter/work_group.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "compiler/passes/precision.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::test {

using kernel::Id;
using kernel::Op;

namespace {

int64_t sizeOf(DType type) { return static_cast<int64_t>(byteSize(type)); }

bool has(const kernel::Kernel& kernel, Op op) {
  return std::ranges::count(kernel.instructions, op, &kernel::Instruction::op) > 0;
}

uint64_t narrowed(double value, DType type) {
  const double largest = largestFinite(type);
  return Scalar::ofReal(type, std::clamp(value, -largest, largest)).bits;
}

}  // namespace

WorkGroup::WorkGroup(const kernel::Kernel& kernel, const KernelArguments& arguments, int64_t task)
    : kernel_(kernel),
      arguments_(arguments),
      task_(task),
      threads_(static_cast<int>(kernel.workGroup.threads)),
      values_(kernel.instructions.size()),
      hasLeft_(threads_),
      agentCount_(has(kernel, Op::Arrive) ? threads_ / 32 : 1),
      scratch_(kernel.workGroup.scratchBytes, threads_, agents_, agentCount_),
      inputsReady_(!has(kernel, Op::AwaitInputs)),
      copies_(threads_, Batches(1)),
      multiplies_(agentCount_, std::deque<Multiplies>(1)) {}

int64_t WorkGroup::run(std::map<Op, int64_t>* census) {
  census_ = census;
  agents_.run(agentCount_, [&] {
    Threads own(threads_ / agentCount_);
    std::iota(own.begin(), own.end(), agents_.current() * std::ssize(own));
    execute(kernel_.body, own);
  });
  for (const auto& [address, signal] : signals_) invariant(signal.copies.empty(), "a kernel ends before its copies");
  return status_;
}

uint64_t& WorkGroup::bits(Id id, int thread, int lane) {
  const int lanes = typeOf(id).lanes;
  if (values_[id].empty()) values_[id].resize(static_cast<size_t>(threads_) * lanes);
  return values_[id][(thread * lanes) + (lanes == 1 ? 0 : lane)];
}

void WorkGroup::requireAll(const Threads& threads) const {
  invariant(std::ssize(threads) == threads_ / agentCount_, "some threads miss an instruction that needs them all");
}

void WorkGroup::execute(const kernel::Body& body, Threads threads) {
  for (const Id id : body) {
    if (threads.empty()) return;
    execute(id, threads);
    if (kernel_.instructions[id].op == Op::If) std::erase_if(threads, [&](int thread) { return hasLeft_[thread]; });
  }
}

void WorkGroup::execute(Id id, const Threads& threads) {
  const Instruction& instruction = kernel_.instructions[id];
  const std::vector<Id>& x = instruction.operands;
  const auto forThreads = [&](auto visit) { std::ranges::for_each(threads, visit); };
  const auto forLanes = [&](Id value, auto visit) {
    forThreads([&](int thread) {
      for (int lane = 0; lane < typeOf(value).lanes; ++lane) visit(thread, lane);
    });
  };
  const Op op = instruction.op;
  if (census_ != nullptr) ++(*census_)[op];
  if (op == Op::Barrier || op == Op::Exchange || op == Op::LoadFragments || op == Op::MultiplyFragments ||
      op == Op::MultiplyTiles || op == Op::Uniform || op == Op::KeepRegisters ||
      (op == Op::AwaitSignal && agentCount_ == 1)) {
    requireAll(threads);
  }
  if (op == Op::Get || op == Op::Set) requireIdle(instruction);
  switch (op) {
    case Op::Variable:
    case Op::Prefetch: break;
    case Op::KeepRegisters:
      invariant(instruction.immediate % 8 == 0 && Interval{24, 256}.contains(instruction.immediate),
                "a thread cannot keep that many registers");
      break;
    case Op::StartMultiplies: ownMultiplies().back().held = x; break;
    case Op::Set:
      forLanes(x[0], [&](int thread, int lane) { bits(x[0], thread, lane) = bits(x[1], thread, lane); });
      break;
    case Op::Store:
    case Op::Scatter: forLanes(id, [&](int thread, int lane) { store(instruction, thread, lane); }); break;
    case Op::For: loop(instruction, threads); break;
    case Op::If: branch(instruction, threads); break;
    case Op::Fault: status_ = instruction.immediate; break;
    case Op::Leave: forThreads([&](int thread) { hasLeft_[thread] = true; }); break;
    case Op::Barrier: barrier(); break;
    case Op::CopyAsync: forThreads([&](int thread) { copyAsync(instruction, thread); }); break;
    case Op::CommitCopies: forThreads([&](int thread) { copies_[thread].emplace_back(); }); break;
    case Op::AwaitCopies: forThreads([&](int thread) { awaitCopies(instruction.immediate, thread); }); break;
    case Op::MultiplyFragments: forThreads([&](int thread) { multiplyFragments(instruction, thread); }); break;
    case Op::AwaitInputs: inputsReady_ = true; break;
    case Op::PublishScratch: forThreads([&](int thread) { scratch_.publish(thread); }); break;
    case Op::MultiplyTiles: multiplyTiles(instruction, threads); break;
    case Op::CommitMultiplies: ownMultiplies().emplace_back(); break;
    case Op::AwaitMultiplies: awaitMultiplies(instruction.immediate); break;
    case Op::InitSignal: signals_[bits(x[0], threads[0])] = {instruction.immediate}; break;
    case Op::Arrive:
    case Op::ExpectBytes: forThreads([&](int thread) { arrive(signalAt(x[0], thread), instruction.immediate); }); break;
    case Op::AwaitSignal: awaitSignal(instruction, threads[0]); break;
    case Op::CopyTile: forThreads([&](int thread) { copyTile(instruction, thread); }); break;
    default: forLanes(id, [&](int thread, int lane) { bits(id, thread, lane) = compute(instruction, thread, lane); });
  }
}

uint64_t WorkGroup::compute(const Instruction& instruction, int thread, int lane) {
  const std::vector<Id>& x = instruction.operands;
  const DType type = instruction.type.element;
  switch (instruction.op) {
    case Op::Constant: return instruction.immediate;
    case Op::Ramp: return lane;
    case Op::Task: return task_;
    case Op::Thread: return thread;
    case Op::Scalar: return arguments_.scalars[instruction.immediate];
    case Op::Buffer:
    case Op::Scratch: return 0;
    case Op::Advance:
      return bits(x[0], thread) + (static_cast<uint64_t>(scalar(x[1], thread).integer()) * byteSize(type));
    case Op::Arithmetic: {
      std::array<Scalar, 3> operands;
      for (size_t k = 0; k < x.size(); ++k) operands[k] = scalar(x[k], thread, lane);
      return applyScalar(instruction.function, std::span(operands).first(x.size()), type).bits;
    }
    case Op::Reinterpret: {
      // Lanes lie in order, the first lowest.
      const int64_t from = sizeOf(typeOf(x[0]).element);
      uint64_t whole = 0;
      for (int64_t byte = 0, at = lane * sizeOf(type); byte < sizeOf(type); ++byte, ++at)
        whole |= ((bits(x[0], thread, static_cast<int>(at / from)) >> (at % from * 8)) & 0xff) << (byte * 8);
      return whole;
    }
    case Op::Dot:
      return Scalar::ofReal(type, scalar(x[0], thread, lane).real() +
                                      (scalar(x[1], thread, lane).real() * scalar(x[2], thread, lane).real()))
          .bits;
    case Op::Uniform:
      invariant(bits(x[0], thread) == bits(x[0], thread / 32 * 32), "a value differs within its warp");
      return bits(x[0], thread);
    case Op::Splat:
    case Op::Get: return bits(x[0], thread, lane);
    case Op::Shuffle: {
      const int width = typeOf(x[0]).lanes;
      return bits(x[instruction.pattern[lane] / width], thread, instruction.pattern[lane] % width);
    }
    case Op::Any:
      return std::ranges::any_of(std::span(&bits(x[0], thread), typeOf(x[0]).lanes), std::identity()) ? 1 : 0;
    case Op::Load:
    case Op::Gather: return load(instruction, thread, lane);
    case Op::Exchange: return bits(x[0], thread ^ static_cast<int>(instruction.immediate), lane);
    case Op::Exp2: return Scalar::ofReal(type, std::exp2(scalar(x[0], thread, lane).real())).bits;
    case Op::Reciprocal: return Scalar::ofReal(type, 1 / scalar(x[0], thread, lane).real()).bits;
    case Op::Narrow: return narrowed(scalar(x[0], thread, lane).real(), type);
    case Op::LoadFragments: return loadFragment(instruction, thread, lane);
    default: internalError("a GPU kernel holds an instruction for another target");
  }
}

void WorkGroup::barrier() {
  const int needed = roundUp(++arrivalsAtBarriers_, agentCount_);
  if (arrivalsAtBarriers_ == needed) scratch_.barrier();
  agents_.waitUntil([&] { return arrivalsAtBarriers_ >= needed; });
}

void WorkGroup::loop(const Instruction& instruction, const Threads& threads) {
  for (int64_t turn = 0;; ++turn) {
    const Threads remaining =
        filtered(threads, [&](int thread) { return turn < scalar(instruction.operands[1], thread).integer(); });
    if (remaining.empty()) return;
    for (const int thread : remaining) bits(instruction.operands[0], thread) = turn;
    execute(instruction.bodies[0], remaining);
  }
}

void WorkGroup::branch(const Instruction& instruction, const Threads& threads) {
  for (const uint64_t outcome : {1, 0}) {
    execute(instruction.bodies[1 - outcome],
            filtered(threads, [&](int thread) { return bits(instruction.operands[0], thread) == outcome; }));
  }
}

std::byte* WorkGroup::global(size_t buffer, Range range) const {
  invariant(inputsReady_ || kernel_.buffers[buffer].use == kernel::Parameter::Use::Constant,
            "an access races with the launch before");
  const std::span<std::byte> memory = arguments_.buffers[buffer];
  invariant(range.start >= 0 && range.start + range.bytes <= std::ssize(memory), "an access is outside its buffer");
  return &memory[range.start];
}

std::optional<ScratchMemory::Range> WorkGroup::placeOf(const Instruction& access, size_t maskPosition, int thread,
                                                       int lane) {
  const std::vector<Id>& x = access.operands;
  if (x.size() > maskPosition && bits(x[maskPosition], thread, lane) == 0) return std::nullopt;
  const int64_t size = sizeOf(access.type.element);
  const auto address = static_cast<int64_t>(bits(x[0], thread));
  const int64_t alignment =
      (access.immediate & kernel::kAligned) != 0 ? std::min<int64_t>(size * access.type.lanes, 16) : size;
  invariant(address % alignment == 0, "an access is misaligned");
  const bool scattered = access.op == Op::Gather || access.op == Op::Scatter;
  return Range{address + (size * (scattered ? scalar(x[1], thread, lane).integer() : lane)), size};
}

uint64_t WorkGroup::load(const Instruction& instruction, int thread, int lane) {
  uint64_t loaded = 0;
  if (const auto place = placeOf(instruction, instruction.op == Op::Load ? 1 : 2, thread, lane)) {
    const Instruction& origin = kernel_.originOf(instruction.operands[0]);
    std::memcpy(&loaded, origin.op == Op::Scratch ? scratch_.read(thread, *place) : global(origin.immediate, *place),
                place->bytes);
  }
  return loaded;
}

void WorkGroup::store(const Instruction& instruction, int thread, int lane) {
  const size_t value = instruction.op == Op::Store ? 1 : 2;
  if (const auto place = placeOf(instruction, value + 1, thread, lane)) {
    const Instruction& origin = kernel_.originOf(instruction.operands[0]);
    std::memcpy(origin.op == Op::Scratch ? scratch_.write(thread, *place) : global(origin.immediate, *place),
                &bits(instruction.operands[value], thread, lane), place->bytes);
  }
}

}  // namespace ingot::test
