// Runs one work-group of a GPU kernel, with all its threads in step, or with each warp on its own if they have
// different jobs. Whatever a GPU leaves undefined is an
// InternalError here: a stray or misaligned access, a race, a barrier that some threads miss, a wait that never ends.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "codegen/ir/kernel.hpp"
#include "tests/unit/interpreter/scratch_memory.hpp"

namespace ingot::test {

struct KernelArguments {
  /// A TensorMap with its sizes known.
  struct Map {
    size_t buffer = 0;
    int64_t elementBytes = 0;
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
    std::vector<int64_t> box;
    std::vector<std::array<int64_t, 3>> windows;
  };

  std::vector<std::span<std::byte>> buffers;
  std::vector<int64_t> scalars;
  std::vector<Map> maps;
};

class WorkGroup {
 public:
  WorkGroup(const kernel::Kernel& kernel, const KernelArguments& arguments, int64_t task);
  /// Returns the kernel's status.
  int64_t run(std::map<kernel::Op, int64_t>* census);

 private:
  using Instruction = kernel::Instruction;
  using Threads = std::vector<int>;
  using Range = ScratchMemory::Range;
  using Batches = std::deque<std::vector<Range>>;

  struct Signal {
    int64_t arrivalsNeeded = 0;
    int64_t arrivals = 0;
    int64_t bytesMissing = 0;
    uint64_t phase = 0;
    std::vector<Range> copies;
    /// What this phase's arrivals have told, and what the last one's did.
    ScratchMemory::Knowledge told;
    ScratchMemory::Knowledge ended;

    bool isComplete() const { return arrivals == arrivalsNeeded && bytesMissing == 0; }
  };

  /// One batch of an agent's unfinished multiplications.
  struct Multiplies {
    std::vector<Range> tiles;
    std::vector<kernel::Id> sums;
    /// Those variables, and any that hold a left operand.
    std::vector<kernel::Id> held;
  };

  /// A lane of a value. An address is an offset in bytes from its origin.
  uint64_t& bits(kernel::Id id, int thread, int lane = 0);
  Scalar scalar(kernel::Id id, int thread, int lane = 0) { return {typeOf(id).element, bits(id, thread, lane)}; }
  kernel::Type typeOf(kernel::Id id) const { return kernel_.instructions[id].type; }
  /// Of the running agent.
  void requireAll(const Threads& threads) const;
  std::deque<Multiplies>& ownMultiplies() { return multiplies_[agents_.current()]; }

  // work_group.cpp: what every GPU has.
  void execute(const kernel::Body& body, Threads threads);
  void execute(kernel::Id id, const Threads& threads);
  uint64_t compute(const Instruction& instruction, int thread, int lane);
  void loop(const Instruction& instruction, const Threads& threads);
  void branch(const Instruction& instruction, const Threads& threads);
  void barrier();
  std::byte* global(size_t buffer, Range range) const;
  /// The lane's place for a load or a store, unless its mask is off.
  std::optional<Range> placeOf(const Instruction& access, size_t maskPosition, int thread, int lane);
  uint64_t load(const Instruction& instruction, int thread, int lane);
  void store(const Instruction& instruction, int thread, int lane);

  // copies.cpp
  void copyAsync(const Instruction& instruction, int thread);
  void awaitCopies(size_t pending, int thread);
  void copyTile(const Instruction& instruction, int thread);
  Signal& signalAt(kernel::Id address, int thread) { return signals_.at(bits(address, thread)); }
  void arrive(Signal& signal, int64_t bytes);
  void endPhaseIfComplete(Signal& signal);
  void awaitSignal(const Instruction& instruction, int thread);

  // tensor_cores.cpp
  uint64_t loadFragment(const Instruction& instruction, int thread, int lane);
  void multiplyFragments(const Instruction& instruction, int thread);
  std::vector<double> holdTile(const Instruction& instruction, size_t operand, int thread, int64_t first,
                               int64_t extent);
  std::vector<double> fragmentsOf(const Instruction& instruction, int first, int count);
  void multiplyTiles(const Instruction& instruction, const Threads& threads);
  void requireIdle(const Instruction& access);
  void awaitMultiplies(size_t pending);
  void addTo(kernel::Id variable, int thread, int lane, double addend);

  const kernel::Kernel& kernel_;
  const KernelArguments& arguments_;
  int64_t task_;
  int threads_;
  std::vector<std::vector<uint64_t>> values_;
  std::vector<bool> hasLeft_;
  int agentCount_;
  Agents agents_;
  ScratchMemory scratch_;
  int arrivalsAtBarriers_ = 0;
  int64_t status_ = 0;
  std::map<kernel::Op, int64_t>* census_ = nullptr;
  bool inputsReady_;

  /// The last batch of each is still open.
  std::vector<Batches> copies_;
  /// By agent, and likewise.
  std::vector<std::deque<Multiplies>> multiplies_;
  std::map<uint64_t, Signal> signals_;
};

/// Where the 128-byte swizzle moves a byte of scratch memory.
inline int64_t swizzled(int64_t address) { return address ^ (((address >> 7) & 7) << 4); }

}  // namespace ingot::test
