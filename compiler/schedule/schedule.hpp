// What a call does, in order. The package writer stores it and the runtime replays it.
//
// Expressions mention symbols only. A symbol gets its value from an input's shape, or from a Read or an Assign step.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Weights and the runtime's own buffers start at a multiple of this. The caller's are aligned to their elements only.
inline constexpr int64_t kBufferAlignment = 64;

/// The symbol for the number of threads that work on a call, or on CUDA of multiprocessors. It may decide how work is
/// cut into tasks, and nothing else. The earliest runtimes leave it 0.
inline Expr threadCount() { return Expr::symbol("threads", {0, 1024}, 1); }

/// A position in Schedule::buffers.
using BufferId = size_t;

enum class Region : uint8_t {
  Input,
  /// The caller's memory if it gives any, and otherwise the session's.
  Output,
  Weight,
  /// One block for the whole call, in which buffers that are never live together overlap.
  Arena,
  /// A block of its own, which Allocate steps size.
  Dynamic,
};

struct Buffer {
  Region region = Region::Arena;
  /// Which input, output or weight it is.
  size_t position = 0;
  /// For the arena. Follows from the inputs' shapes alone.
  Expr bytes;
  /// For the arena: it starts where the highest of these ends, or at 0. They lie lower in `Schedule::arenaOrder`.
  std::vector<BufferId> above;
  /// For a weight or a dynamic buffer that is an RGBA image: the type of its elements, float32 or float16.
  std::optional<DType> image;
};

/// A constant in the form that kernels read. Packed only when the package is written, one at a time.
struct Weight {
  int64_t bytes = 0;
  /// Gets `bytes` zeros to overwrite.
  std::function<void(std::span<std::byte>)> pack;
  /// Equal for those of equal contents, in all the schedules of one compile.
  std::string identity;
};

/// How a buffer holds a tensor. The buffer itself is dense and row-major in `shape`.
struct Arrangement {
  /// For one that is no mere reordering of axes.
  struct Mapping {
    Shape tensorShape;
    /// Whether it gives each element's position in the buffer, or else each position's element.
    bool placesElements = false;
    Index index;
    /// The positions that hold an element, where the tensor's bounds alone do not say.
    Expr mask = 1;
  };

  Shape shape;
  /// The tensor's axes in the buffer's order; empty if that is their own.
  Axes axes;
  std::optional<Mapping> mapping;
};

/// What a launch finds in one of its buffers, for people who write a kernel by hand.
struct Operand {
  enum class Role : uint8_t { Input, Constant, Output, Scratch };
  /// The value's node and result, which order operands as the model computes them.
  using Source = std::pair<size_t, size_t>;
  /// The same bytes, in the model's terms.
  struct Tensor {
    /// See NamedTensor.
    std::string name;
    std::vector<std::string> graphs;
    Arrangement arrangement;
  };

  Role role = Role::Input;
  Source source;
  std::string name;
  DType dtype = DType::F32;
  Shape shape;
  /// As an Arrangement has them.
  Axes axes;
  /// Whether it is a constant in a generator's own form.
  bool isPacked = false;
  std::string note;
  /// For an output: whether its earlier contents matter.
  bool isUpdated = false;
  /// For a cache: the entries that it has room for, and those that it has.
  std::optional<std::pair<Expr, Expr>> room;
  /// What it holds once every launch that writes it has run, if the model has a name for that.
  std::optional<Tensor> whole;
  /// For an output that other launches write too: what this one puts in.
  std::optional<Tensor> part;
};

struct Step;
using Steps = std::vector<Step>;

/// Describes a strided tensor to a GPU's copy engine, which moves boxes of it. The contiguous axis comes first.
struct TensorMap {
  /// A position in the launch's buffers.
  size_t buffer = 0;
  int64_t elementBytes = 2;
  Exprs sizes;
  /// In bytes, for each axis but the first.
  Exprs strides;
  std::vector<int64_t> box;
  /// With any, a box is the channels of some pixels, one for each of consecutive windows. For each axis between the
  /// first and the last: where the first window starts, how far past the axis's last element the last may, and their
  /// step.
  std::vector<std::array<int64_t, 3>> windows;
};

/// The part of a buffer that each row of a kernel's work touches. The buffer is a stack of images, each a stack of
/// lines, and row k of an image touches the lines at `k * stride + taps` of that image.
struct Reach {
  Expr lineBytes;
  Expr linesPerImage;
  Expr rowsPerImage;
  int64_t stride = 1;
  Interval taps{0, 0};
  /// For cost models.
  double sampleBytes = 0;

  bool isRowForRow() const { return stride == 1 && taps.lo == 0 && taps.hi == 0 && linesPerImage == rowsPerImage; }
};

/// Says that a kernel goes through rows in order: each group of consecutive tasks does all the work of a group of rows.
struct Sweep {
  Expr rows;
  Expr rowsPerGroup;
  Expr tasksPerGroup;
  /// By position in the launch's buffers, where it is known.
  std::map<size_t, Reach> reaches;
};

/// What a launch is to one of a plan's replacements.
struct Supply {
  op::Call call;
  /// Which of that one's kernels it runs.
  size_t kernel = 0;
};

namespace step {

/// Runs tasks [0, tasks) of a kernel, in any order and on any threads. See KernelFunction in the runtime.
struct Launch {
  size_t kernel = 0;
  std::vector<BufferId> buffers;
  Exprs scalars;
  Expr tasks;
  /// The fewest tasks that are worth handing to another thread; at least 1.
  Expr grain = 1;
  /// Private memory for each thread, aligned like a buffer.
  Expr scratchBytes;
  /// The message for each nonzero status that the kernel may return: status k means `faults[k - 1]`.
  std::vector<std::string> faults;
  /// On a GPU a task is a work-group of this many threads, and they share its scratch memory.
  int64_t threads = 1;
  std::vector<TensorMap> tensorMaps;
  /// The same work for each of the package's other processors, in their order.
  std::vector<Launch> fallbacks;
  std::optional<Sweep> sweep;

  /// For profiles: see `Work`.
  Expr flops;
  Expr bytes;
  /// For the manifest: a name that is the same in every compile of the model, and what the kernel is.
  std::string id;
  std::string generator;
  std::vector<std::pair<std::string, int64_t>> options;
  std::vector<std::string> origins;
  /// The one that the others are fused into.
  std::string mainOrigin;

  /// One for each buffer.
  std::vector<Operand> operands;
  /// The calls that its kernel was generated for.
  Expr premise = 1;
  std::optional<Supply> supply;

  /// For one of several variants, which do the same work: its number, and the sizes that it is picked for unless an
  /// earlier one is. Each is right at all sizes.
  size_t variant = 0;
  Expr pickedWhen = 1;
  /// The first holds the others, until `branchOnVariants`.
  std::vector<Launch> laterVariants;

  /// Itself, or a fallback.
  const Launch& forModule(size_t module) const { return module == 0 ? *this : fallbacks[module - 1]; }
  Launch& forModule(size_t module) { return module == 0 ? *this : fallbacks[module - 1]; }
};

struct Copy {
  BufferId from = 0;
  BufferId to = 0;
  Expr toOffset;
  Expr bytes;
};

/// Stops the call unless the condition holds. Those that depend on the inputs' shapes alone lead the schedule.
struct Check {
  Expr condition;
  std::string message;
};

/// Gives each symbol an int64 element of the buffer, clamped to the symbol's bounds.
struct Read {
  BufferId buffer = 0;
  Exprs symbols;
};

/// Evaluates all the values, then gives them to the symbols.
struct Assign {
  Exprs symbols;
  Exprs values;
};

/// Makes room in a dynamic buffer, or in an output whose shape is learned during the call.
struct Allocate {
  BufferId buffer = 0;
  Expr bytes;
  bool keepContents = false;
};

struct If {
  Expr condition;
  Steps then;
  Steps otherwise;
};

/// Runs the body for as long as the condition holds, testing it before each turn.
struct While {
  Expr condition;
  Steps body;
};

}  // namespace step

struct Step {
  std::variant<step::Launch, step::Copy, step::Check, step::Read, step::Assign, step::Allocate, step::If, step::While>
      action;
};

/// An input or an output: dense and row-major.
struct Port {
  std::string name;
  DType dtype = DType::F32;
  /// An input's sizes are constants and symbols, and a symbol's bounds limit what callers may pass.
  Shape shape;
  BufferId buffer = 0;
  /// For an output whose shape is known only when the call ends. An Allocate step comes before any write to it.
  bool sizedDuringCall = false;
  /// For an integer input that indexes a table: the table's size. Tools use it to make valid inputs.
  std::optional<Expr> indexLimit;
};

/// A tensor that stays in the session: each call's output is the next one's input. It starts as zeros.
///
/// If the two ports have one buffer, kernels update it in place. Otherwise the runtime has two blocks change places.
struct State {
  Port input;
  Port output;
  /// The axis to which a call appends.
  std::optional<size_t> axis;
  /// For appending in place: the size that the buffer's layout has along that axis. It is a constant, or a symbol of
  /// its own that the runtime binds. Entries past the length are zeros, or what was there before a rewind.
  std::optional<Expr> capacity;
  /// Whether shortening the axis, or leaving it alone if it has none, gives its value at an earlier length.
  bool survivesRewind = false;
  /// Whether only the first call appends to it, as to a cross-attention cache.
  bool isWrittenOnce = false;
};

struct Schedule {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> states;
  /// See Graph.
  std::map<std::string, Expr> dimensions;
  Interface interface;
  std::vector<Buffer> buffers;
  /// The arena's buffers, each after those that it lies above.
  std::vector<BufferId> arenaOrder;
  std::vector<Weight> weights;
  Steps steps;
};

/// Those that the step itself reads or writes, each once.
std::vector<BufferId> buffersOf(const Step& step);
/// Visits every step, an If or a While before the steps inside it.
void forEachStep(const Steps& steps, const std::function<void(const Step&)>& visit);
void forEachLaunch(Steps& steps, const std::function<void(step::Launch&)>& visit);
/// Puts a ladder of Ifs in the place of each launch that has later variants.
void branchOnVariants(Steps& steps);
/// Whether it is a rung of such a ladder.
bool picksVariant(const step::If& branch);

}  // namespace ingot
