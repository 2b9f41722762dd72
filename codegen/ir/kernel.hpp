// Kernel IR: structured loops over typed values, with explicit vectors and masks. A kernel is the code of one task.
//
// Each instruction defines at most one value, which later instructions of its body, and of the bodies nested there,
// may use. What changes from turn to turn lives in variables.
//
// On a GPU a task is a work-group. Each of its threads runs the kernel, with vectors of its own, and they share the
// task's scratch memory. `Target` says which of the instructions that are not common to all a kernel may hold.
#pragma once

#include <compare>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/scalar.hpp"

namespace ingot::kernel {

struct Type {
  DType element = DType::I64;
  int lanes = 1;

  auto operator<=>(const Type&) const = default;
};

enum class Op : uint8_t {
  Constant,  // `immediate` holds the bits of every lane
  Ramp,      // 0, 1, 2...
  Task,
  FirstTask,  // on a CPU: the tasks from that one to this have run one after another, with the same scratch memory
  Scalar,     // launch argument number `immediate`

  // Addresses. The type is that of the elements there.
  Buffer,   // launch argument number `immediate`
  Scratch,  // the task's private memory
  Zeros,    // `immediate` bytes of them
  Advance,  // (address, elements)
  Either,   // (condition, address, address)

  /// `function` of the operands, as the hardware has it: integer divisors are neither 0 nor -1, shifts are less than
  /// the width, and there are no transcendentals. Min and Max are on integers, and there are no 16-bit floats, unless
  /// the target says more. A product and the sum that it feeds may round once; a difference never does, so that
  /// x - max(x) is exactly 0. math.hpp builds the graph's functions from these.
  Arithmetic,
  /// (sums, words, words) adds products to each sum: of four unsigned bytes and four signed ones to an int32, of two
  /// pairs of bfloat16 to a float32, and of one pair of float16 to a float16, of which there are twice as many. A
  /// GPU with tensor cores has the last. See kSmallBytes.
  Dot,
  MultiplyAdd,  // (a, b, c) in float32, which is sure to round once
  Reinterpret,
  Splat,
  Shuffle,  // lane k is lane `pattern[k]` of the two operands laid end to end
  Any,      // whether some lane is true

  // An optional mask comes last. Memory is not touched for a lane that is off, and such a lane loads 0. On a GPU the
  // mask of a Load may be a scalar, for all lanes.
  Load,      // (address)
  Store,     // (address, value)
  Gather,    // (address, offsets)
  Scatter,   // (address, offsets, value)
  Prefetch,  // (address), which need not be valid, into cache level `immediate`

  Variable,
  Get,      // (variable)
  Set,      // (variable, value)
  Counter,  // in no body: its For defines it
  For,      // (counter, count), unrolled `immediate` times
  If,       // (condition), with a body for each outcome
  Call,     // (first, end, buffers..., scalars...): on a CPU, those tasks of callee `immediate`, in this scratch memory
  Fault,    // makes `immediate` the launch's status; the task goes on

  // On a CPU with a matrix unit, which holds one square block of sums at a time. All operands but the condition are
  // addresses, and nothing else touches the sums while they are held.
  HoldSums,    // (sums, condition) takes those, or zeros if it is false
  ReturnSums,  // (sums)
  /// (sums, words, words) adds the product of two matrices, as Dots would. It is `immediate` words deep, and `pattern`
  /// has the words in a row of each.
  MultiplyBlocks,
  /// (sums, left, right, ahead) adds one step of float32 factors in bfloat16 parts to the first `immediate` rows. See
  /// `parts`. The right factor has `pattern[0]` parts, and `pattern[1]` cache lines are prefetched from `ahead` on.
  MultiplyParts,

  // In work-groups.
  Thread,   // its number in the work-group
  Leave,    // ends the thread, in a kernel without barriers
  Barrier,  // waits for the whole work-group, and orders its accesses to scratch memory

  // A warp is 32 consecutive threads. The PTX manual gives the layouts of fragments.
  Exchange,           // (32-bit value) of the thread whose number differs from this one's in the bits of `immediate`
  Uniform,            // (32-bit value) that is the same throughout the warp, which the assembler then knows
  Exp2,               // to 2 units in the last place; results too small to be normal numbers are 0
  Reciprocal,         // likewise, and to 1 unit
  Narrow,             // (float32) to a 16-bit float, saturating
  CopyAsync,          // (scratch, address, condition): 16 bytes, or zeros if the condition is false
  CommitCopies,       // closes a batch of this thread's copies
  AwaitCopies,        // until at most `immediate` batches are pending
  LoadFragments,      // (scratch): ldmatrix.x4, which transposes if `immediate`
  MultiplyFragments,  // (lhs, rhs, variable, variable): mma.sync; see `rightFactorFor`

  // A warpgroup is four warps, and a signal is an mbarrier in scratch memory.
  // Only constants may be read before AwaitInputs.
  AwaitInputs,       // until the launch before has finished. The next may start after that, or with `immediate` at once
  PublishScratch,    // shows this thread's writes there to MultiplyTiles and CopyTile
  StartMultiplies,   // (variables...) comes before a batch of MultiplyTiles
  MultiplyTiles,     // (lhs, rhs, variables...): wgmma on swizzled tiles; see `TileOperands`. If `immediate` is 1 it
                     // overwrites
  CommitMultiplies,  // closes the batch
  AwaitMultiplies,   // (variables...) until at most `immediate` batches are pending
  InitSignal,        // (signal) for `immediate` arrivals in each phase
  KeepRegisters,     // the warpgroup gives back, or waits for, registers until each thread has `immediate`
  Arrive,            // (signal)
  ExpectBytes,       // (signal) arrives, and has the phase wait for `immediate` bytes too
  AwaitSignal,       // (signal, parity) until the phase of that parity is over
  CopyTile,          // (scratch, signal, coordinates...): a box of tensor map number `immediate`. For windows, the last
                     // `pattern[0]` coordinates are those of a tap within each
};

inline constexpr int64_t kBlockSide = 32;

/// A step of MultiplyParts is kWords words deep. In it, each part of a factor takes kPartWords: the left one's are
/// [row, word], and the right one's [half of the columns, word, column].
namespace parts {
inline constexpr int64_t kWords = kBlockSide / 2;
inline constexpr int64_t kPartWords = kBlockSide * kWords;
/// A float32 is the sum of this many. The product of parts i and j counts if i + j is less than that.
inline constexpr int64_t kCount = 3;
}  // namespace parts

/// Flags in the `immediate` of loads and stores. The launch does not write this memory:
inline constexpr int64_t kReadOnly = 1;
/// The address is a multiple of the vector's size, or of 16:
inline constexpr int64_t kAligned = 2;
/// The `immediate` of integer arithmetic, or a cast, that cannot overflow. Any other wraps around.
inline constexpr int64_t kExact = 1;
/// That of a Dot whose unsigned bytes are below 128.
inline constexpr int64_t kSmallBytes = 1;

/// The `pattern` of MultiplyTiles has an entry for each operand: 0 if its summed axis is contiguous, and otherwise the
/// bytes from one run of 64 rows or columns to the next.
using TileOperands = std::vector<int>;
/// The entry for a left operand that is four words of each thread, as MultiplyFragments takes them.
inline constexpr int kInRegisters = -1;

/// The type of MultiplyFragments and MultiplyTiles is the left factor's, where float32 means TF32. The sums have the
/// type of their variables: int32 for bytes, and otherwise float32 or, for float16, that.
constexpr DType rightFactorFor(DType left) {
  return left == DType::U8 ? DType::I8 : left == DType::I8 ? DType::U8 : left;
}

/// A position in Kernel::instructions.
using Id = uint32_t;
using Body = std::vector<Id>;

struct Instruction {
  Op op = Op::Constant;
  Type type;
  std::vector<Id> operands;
  int64_t immediate = 0;
  ScalarOp function = ScalarOp::Add;
  std::vector<int> pattern;
  std::vector<Body> bodies;

  auto operator<=>(const Instruction&) const = default;
};

struct Parameter {
  enum class Use : uint8_t { Constant, Read, Written };

  DType type = DType::F32;
  Use use = Use::Read;
  /// Whether it is an RGBA image, whose texels hold the elements in order, row after row.
  bool isImage = false;

  auto operator<=>(const Parameter&) const = default;
};

struct WorkGroup {
  int64_t threads = 1;
  int64_t scratchBytes = 0;
  /// How many must fit on a multiprocessor at once, which limits the registers of each.
  int64_t residents = 1;

  auto operator<=>(const WorkGroup&) const = default;
};

/// What the text of a hand-written kernel has wherever its function's name belongs.
inline constexpr const char* kOwnName = "INGOT_THIS_KERNEL";

struct Kernel {
  std::vector<Instruction> instructions;
  Body body;
  std::vector<Parameter> buffers;
  size_t scalars = 0;
  bool mayFault = false;
  std::vector<Kernel> callees;
  // For a GPU.
  WorkGroup workGroup;
  size_t tensorMaps = 0;
  /// Text in the target's language, which stands in for all of the above.
  std::string handWritten;

  bool isHandWritten() const { return !handWritten.empty(); }
  std::string handWrittenAs(const std::string& name) const;

  /// Whether some value that it uses has such elements.
  bool computesWith(DType type) const;
  /// The instruction that an address was advanced from.
  const Instruction& originOf(Id address) const;
  // Defined later, when the type of the callees is complete.
  std::strong_ordering operator<=>(const Kernel& other) const;
  bool operator==(const Kernel& other) const;
};

using Kernels = std::vector<Kernel>;

/// Whether it does more than define its value.
bool hasEffects(Op op);
/// Throws an InternalError that blames `stage` if a kernel breaks a rule of the IR.
void verify(const Kernels& kernels, std::string_view stage);

std::ostream& operator<<(std::ostream& out, const Kernel& kernel);
std::ostream& operator<<(std::ostream& out, const Kernels& kernels);

}  // namespace ingot::kernel
