// The layout of schedule.bin and weights.bin. The package writer and the runtime share this header.
//
// schedule.bin is a Header, a Root, and then the records that the root refers to, each aligned to 8 bytes. It is
// little-endian and is used where it is mapped. A later version may add kinds of step, and fields at the end of the
// root; it changes no record that an earlier one wrote.
//
// Every size is a slot: the result of one instruction of a straight-line program over the symbols. Slot k, for k below
// the number of symbols, holds symbol k.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ingot::runtime_v1::format {

/// A schedule has the lowest version that can express it. Version 2 added the symbol kRandomKey, 3 tensor
/// maps of windows, and 4 the notes on ports.
inline constexpr uint32_t kVersion = 4;
/// "INGOTSCH" and "INGOTWTS".
inline constexpr uint64_t kScheduleMagic = 0x484353544f474e49;
inline constexpr uint64_t kWeightsMagic = 0x535457544f474e49;
inline constexpr const char* kScheduleFile = "schedule.bin";
inline constexpr const char* kWeightsFile = "weights.bin";
inline constexpr int64_t kAlignment = 64;
inline constexpr size_t kMostMapAxes = 5;
inline constexpr uint32_t kNone = UINT32_MAX;

/// Extends a checksum, by 8-byte words of which the last may be short. It detects damage; it does not resist forgery.
inline uint64_t checksum(const void* data, size_t bytes, uint64_t sum = kScheduleMagic) {
  for (size_t at = 0; at < bytes; at += sizeof sum) {
    uint64_t word = 0;
    if (const char* source = static_cast<const char*>(data) + at; bytes - at >= sizeof word) {
      std::memcpy(&word, source, sizeof word);
    } else {
      std::memcpy(&word, source, bytes - at);
    }
    sum = (sum ^ word) * 0x9e3779b97f4a7c15;
    sum ^= sum >> 32;
  }
  return sum;
}

/// `count` items, `offset` bytes into the file.
template <typename Item>
struct List {
  uint32_t offset;
  uint32_t count;
};

/// A zero byte follows its last character.
using Text = List<char>;
using Slot = uint32_t;
using BufferId = uint32_t;

/// Arithmetic saturates. Where the divisor is not positive, FloorDiv gives its dividend and Mod gives 0.
enum class Op : uint32_t { Constant, Symbol, Add, Multiply, FloorDiv, Mod, Min, Max, LessEqual, Equal, Select };

struct Instruction {
  Op op;
  Slot a;
  Slot b;
  Slot c;
  int64_t constant;
};

inline constexpr uint32_t kThreads = kNone - 1;
inline constexpr uint32_t kRandomKey = kNone - 2;

struct Symbol {
  Text name;
  /// Where it first appears among the inputs' sizes; kNone if a step gives it its value.
  uint32_t input;
  /// In that input; or kThreads for the symbol that counts the session's threads; or kRandomKey for the one that has
  /// new random bits in each call, as many as its highest value has.
  uint32_t axis;
  int64_t lowest;
  int64_t highest;
};

struct Port {
  Text name;
  int32_t type;
  uint32_t elementBytes;
  List<Slot> shape;
  Slot bytes;
  BufferId buffer;
  uint32_t sizedDuringCall;
};

/// What only a few ports have.
struct PortNote {
  /// The port's position among the inputs followed by the outputs.
  uint32_t port;
  /// For an output: how many of its last axes a call gives, or kNone for all.
  Slot rank;
  /// As the C API numbers it.
  int32_t labelRole;
  uint32_t isOptional;
  List<Text> labels;
  /// What an optional input is when it is left out. The elements are padded to whole words.
  List<int64_t> shape;
  List<uint64_t> elements;
};

/// What going back to an earlier length does to a state.
enum class Rewind : uint32_t {
  Refused,
  /// Shortens its axis, if it has one.
  Shortens,
  /// Nothing: only the first call wrote it.
  Keeps,
};

/// A tensor that stays in the session. Its ports have one buffer if kernels update it in place.
struct State {
  /// To which a call appends, or kNone.
  uint32_t axis;
  /// The size of that axis in the buffer's layout, or kNone if the buffer is dense. The runtime binds a symbol.
  Slot capacity;
  Rewind rewind;
};

/// An image has four channels, and its texels hold the elements in order, row after row.
enum class Storage : uint32_t { Buffer, FloatImage, HalfImage };

struct Weight {
  BufferId buffer;
  Storage storage;
  uint64_t offset;
  /// A multiple of kAlignment.
  uint64_t bytes;
  /// Bit k says whether module k needs it.
  uint64_t modules;
};

/// A buffer of the arena. It starts where the highest of `above` ends.
struct Placement {
  BufferId buffer;
  Slot bytes;
  List<BufferId> above;
};

enum class StepKind : uint32_t { Launch, Copy, Check, Read, Assign, Allocate, If, While };

struct Step {
  StepKind kind;
  /// Where the record of that kind is. Each module has its own for a launch, so that has its number here.
  uint32_t offset;
};

inline constexpr uint32_t kCornerBias = 1 << 16;

/// Describes a strided tensor to a GPU's copy engine. The contiguous axis comes first, and has no stride.
struct TensorMap {
  BufferId buffer;
  uint32_t elementBytes;
  List<Slot> sizes;
  List<Slot> strides;
  /// A size for each axis. Or, for windows, the channels and the pixels, and then for each axis between the first and
  /// the last its lower and upper corners, plus kCornerBias, and its step.
  List<uint32_t> box;
};

struct Launch {
  /// Its position in the manifest's list of kernels.
  uint32_t number;
  uint32_t kernel;
  List<BufferId> buffers;
  List<Slot> scalars;
  Slot tasks;
  Slot grain;
  /// On a GPU it is a constant, and a task is a work-group of `threads` threads.
  Slot scratchBytes;
  uint32_t threads;
  /// The message for status k is number k - 1.
  List<Text> faults;
  List<TensorMap> tensorMaps;
  /// For profiles.
  Slot flops;
  Slot bytes;
};

struct Copy {
  BufferId from;
  BufferId to;
  Slot toOffset;
  Slot bytes;
};

struct Check {
  Slot condition;
  Text message;
  /// The symbols that the condition mentions.
  List<Slot> symbols;
};

struct Read {
  BufferId buffer;
  List<Slot> symbols;
};

struct Assign {
  List<Slot> symbols;
  List<Slot> values;
};

struct Allocate {
  BufferId buffer;
  Slot bytes;
  uint32_t keepContents;
  Storage storage;
};

struct If {
  Slot condition;
  List<Step> then;
  List<Step> otherwise;
};

struct While {
  Slot condition;
  List<Step> body;
};

/// The kernels for one kind of processor.
struct Module {
  /// As the compiler's flags name it.
  Text name;
  /// The instruction sets that a CPU needs, by LLVM's names.
  List<Text> features;
  /// A path from the package's folder to a shared object, or to text for a GPU's driver.
  Text file;
  uint64_t checksum;
  List<Launch> launches;
};

struct Code {
  uint64_t fingerprint;
  /// As the C API numbers it.
  int32_t target;
  /// Whether an application that links the kernels builds them itself, for its own processor.
  uint32_t isSource;
  /// The first part of the target triple, and then "-windows" or "-macos" for those systems.
  Text architecture;
  /// A device runs the first that it can.
  List<Module> modules;
  uint64_t objectChecksum;
  Text tableSymbol;
};

/// The last bytes of weights.bin. The schedule holds a copy, which ties the two files together.
struct WeightsTrailer {
  uint64_t magic;
  /// The length and the checksum of what comes before.
  uint64_t bytes;
  uint64_t checksum;
};

struct Root {
  Code code;
  WeightsTrailer weightsTrailer;
  List<Symbol> symbols;
  List<Instruction> program;
  /// Each ends with one port for each state.
  List<Port> inputs;
  List<Port> outputs;
  List<State> states;
  List<Weight> weights;
  List<Placement> arena;
  /// The checks that need only the inputs' shapes. They run before any memory is laid out.
  List<Step> shapeChecks;
  List<Step> steps;
  uint32_t bufferCount;
  /// The most buffers or scalars of any launch, and symbols of any step.
  uint32_t mostOperands;
  /// From version 4 on.
  List<PortNote> notes;
};

struct Header {
  uint64_t magic;
  uint32_t version;
  /// Of the whole file.
  uint32_t bytes;
  /// Of everything after the header.
  uint64_t checksum;
};

}  // namespace ingot::runtime_v1::format
