// Checks that every offset, slot and number in a schedule refers to something that it holds.
#include <algorithm>

#include "failure.hpp"
#include "schedule_file.hpp"

namespace ingot::runtime_v1 {
namespace {

using namespace format;

constexpr int kMostNesting = 128;

class Validator {
 public:
  explicit Validator(const ScheduleFile& schedule, size_t bytes)
      : schedule_(schedule), bytes_(bytes), root_(record<Root>(sizeof(Header))), stepsLeft_(bytes / sizeof(Step)) {}

  void checkRoot() {
    require(root_.bufferCount <= bytes_ && root_.mostOperands <= bytes_ && root_.symbols.count <= root_.program.count);
    require(root_.states.count <= root_.inputs.count && root_.states.count <= root_.outputs.count);
    require(root_.weightsTrailer.bytes <= INT64_MAX);
    for (const Instruction& instruction : items(root_.program)) {
      require(instruction.op <= Op::Select);
      for (const Slot operand : {instruction.a, instruction.b, instruction.c}) checkSlot(operand);
    }
    for (const Port& port : items(root_.inputs)) check(port);
    for (const Port& port : items(root_.outputs)) check(port);
    for (const PortNote& note : items(schedule_.notes())) check(note);
    for (const Symbol& symbol : items(root_.symbols)) {
      check(symbol.name);
      require(symbol.lowest <= symbol.highest && (symbol.input == kNone || symbol.input < root_.inputs.count));
    }
    for (const Port& port : items(root_.inputs)) {
      for (const Slot size : items(port.shape))
        require(size >= root_.symbols.count || schedule_.symbolIn(size)->input != kNone);
    }
    for (uint32_t k = 0; k < root_.states.count; ++k) checkState(k);
    const uint64_t weightBytes = root_.weightsTrailer.bytes;
    for (const Weight& weight : items(root_.weights)) {
      checkBuffer(weight.buffer);
      require(weight.offset <= weightBytes && weight.bytes <= weightBytes - weight.offset);
    }
    for (const Placement& placement : items(root_.arena)) {
      checkBuffer(placement.buffer);
      checkSlot(placement.bytes);
      checkBuffers(placement.above);
    }
    check(root_.code);
    for (const Step& step : items(root_.shapeChecks)) require(step.kind == StepKind::Check);
    check(root_.shapeChecks, 0);
    check(root_.steps, 0);
  }

 private:
  INGOT_NOINLINE void require(bool holds) const {
    if (!holds)
      fail(INGOT_BAD_PACKAGE, "%s is malformed: a record refers to something that is not there", schedule_.path());
  }

  INGOT_NOINLINE void requireInFile(uint64_t offset, uint64_t bytes, size_t alignment) const {
    require(offset % alignment == 0 && offset + bytes <= bytes_);
  }

  template <typename Record>
  const Record& record(uint32_t offset) const {
    requireInFile(offset, sizeof(Record), alignof(Record));
    return schedule_.at<Record>(offset);
  }

  template <typename Item>
  Span<Item> items(List<Item> list) const {
    requireInFile(list.offset, uint64_t{list.count} * sizeof(Item), alignof(Item));
    return schedule_[list];
  }

  void checkBelow(List<uint32_t> numbers, uint32_t limit, uint32_t mostItems) const {
    require(numbers.count <= mostItems);
    for (const uint32_t number : items(numbers)) require(number < limit);
  }

  void checkSlot(Slot slot) const { require(slot < root_.program.count); }
  void checkBuffer(BufferId buffer) const { require(buffer < root_.bufferCount); }
  void checkSlots(List<Slot> slots, uint32_t most) const { checkBelow(slots, root_.program.count, most); }
  void checkBuffers(List<BufferId> buffers, uint32_t most = kNone) const {
    checkBelow(buffers, root_.bufferCount, most);
  }
  void checkSymbols(List<Slot> slots, uint32_t most) const { checkBelow(slots, root_.symbols.count, most); }

  void check(Text text) const {
    requireInFile(text.offset, uint64_t{text.count} + 1, 1);
    require(schedule_[text][text.count] == '\0');
  }

  void check(const Port& port) const {
    check(port.name);
    checkSlots(port.shape, INGOT_MAX_RANK);
    checkSlot(port.bytes);
    checkBuffer(port.buffer);
    require(port.elementBytes > 0);
  }

  void check(const PortNote& note) const {
    require(note.port < root_.inputs.count + root_.outputs.count && note.shape.count <= INGOT_MAX_RANK);
    if (note.rank != kNone) checkSlot(note.rank);
    for (const Text label : items(note.labels)) check(label);
    if (note.isOptional == 0) return;
    require(note.port < root_.inputs.count);
    uint64_t bytes = schedule_[root_.inputs][note.port].elementBytes;
    for (const uint64_t size : items(note.shape))
      bytes = std::min(bytes * std::min<uint64_t>(size, kNone), uint64_t{kNone});
    require(bytes <= items(note.elements).count * sizeof(uint64_t));
  }

  void checkState(uint32_t number) const {
    const State& state = items(root_.states)[number];
    const auto rankIn = [&](List<Port> ports) {
      return schedule_[ports][ports.count - root_.states.count + number].shape.count;
    };
    require(rankIn(root_.inputs) == rankIn(root_.outputs));
    require(state.axis == kNone ? state.capacity == kNone : state.axis < rankIn(root_.inputs));
    if (state.capacity != kNone) checkSlot(state.capacity);
  }

  void check(const Code& code) const {
    require(code.target >= INGOT_CPU && code.target <= INGOT_WEBGPU);
    check(code.architecture);
    check(code.tableSymbol);
    // Weight::modules has a bit for each.
    require(code.modules.count >= 1 && code.modules.count <= 8 * sizeof(Weight::modules));
    for (const Module& module : items(code.modules)) {
      check(module.name);
      check(module.file);
      for (const Text feature : items(module.features)) check(feature);
      require(module.launches.count == launchCount());
      for (const Launch& launch : items(module.launches)) check(launch);
    }
  }

  uint32_t launchCount() const { return schedule_[root_.code.modules][0].launches.count; }

  void check(const Launch& launch) const {
    checkBuffers(launch.buffers, root_.mostOperands);
    checkSlots(launch.scalars, root_.mostOperands);
    for (const Slot slot : {launch.tasks, launch.grain, launch.scratchBytes, launch.flops, launch.bytes})
      checkSlot(slot);
    for (const Text fault : items(launch.faults)) check(fault);
    for (const TensorMap& map : items(launch.tensorMaps)) {
      checkBuffer(map.buffer);
      checkSlots(map.sizes, INGOT_MAX_RANK);
      checkSlots(map.strides, map.sizes.count);
      const uint32_t rank = map.sizes.count;
      require(rank <= kMostMapAxes && map.strides.count + 1 == rank);
      require(map.box.count == rank || (rank > 2 && map.box.count == (3 * rank) - 4));
      checkBelow(map.box, kNone, kNone);
    }
  }

  void check(List<Step> steps, int depth) {
    // Lists that share steps could otherwise make a cycle, or a tree far larger than the file.
    require(depth <= kMostNesting && steps.count <= stepsLeft_);
    stepsLeft_ -= steps.count;
    for (const Step& step : items(steps)) {
      switch (step.kind) {
        case StepKind::Launch: require(step.offset < launchCount()); break;
        case StepKind::Copy: check(record<Copy>(step.offset)); break;
        case StepKind::Check: check(record<Check>(step.offset)); break;
        case StepKind::Read: check(record<Read>(step.offset)); break;
        case StepKind::Assign: check(record<Assign>(step.offset)); break;
        case StepKind::Allocate: check(record<Allocate>(step.offset)); break;
        case StepKind::If: check(record<If>(step.offset), depth + 1); break;
        case StepKind::While: check(record<While>(step.offset), depth + 1); break;
        default: require(false);
      }
    }
  }

  void check(const Copy& copy) const {
    for (const BufferId buffer : {copy.from, copy.to}) checkBuffer(buffer);
    for (const Slot slot : {copy.toOffset, copy.bytes}) checkSlot(slot);
  }

  void check(const Check& step) const {
    checkSlot(step.condition);
    check(step.message);
    checkSymbols(step.symbols, kNone);
  }

  void check(const Read& read) const {
    checkBuffer(read.buffer);
    checkSymbols(read.symbols, root_.mostOperands);
  }

  void check(const Assign& assign) const {
    checkSlots(assign.values, root_.mostOperands);
    checkSymbols(assign.symbols, assign.values.count);
  }

  void check(const Allocate& allocate) const {
    checkBuffer(allocate.buffer);
    checkSlot(allocate.bytes);
  }

  void check(const If& branch, int depth) {
    checkSlot(branch.condition);
    check(branch.then, depth);
    check(branch.otherwise, depth);
  }

  void check(const While& loop, int depth) {
    checkSlot(loop.condition);
    check(loop.body, depth);
  }

  const ScheduleFile& schedule_;
  size_t bytes_;
  const Root& root_;
  size_t stepsLeft_;
};

}  // namespace

void ScheduleFile::validate() const { Validator(*this, file_.size()).checkRoot(); }

}  // namespace ingot::runtime_v1
