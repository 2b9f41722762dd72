// What kernels are written for. Generators ask this record for a capability or a limit, and never know a name.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::kernel {

enum class System : uint8_t { None, Linux, Android, Windows, MacOs, Other };
/// Text is source or PTX, which another compiler finishes.
enum class ObjectFormat : uint8_t { Text, Elf, Coff, MachO, Wasm, Other };

/// Float64. Where some of a target's devices lack it or are slow at it, only a model's own is used.
enum class Doubles : uint8_t { Usual, Avoided, None };

/// The defaults describe the least that a processor can be.
struct Target {
  /// A device has no system of its own.
  System system = System::None;
  ObjectFormat objectFormat = ObjectFormat::Text;
  int pointerBits = 64;

  // Arithmetic.

  Doubles doubles = Doubles::Usual;
  /// Whether its compiler may regroup sums, so that (x + c) - c need not round x.
  bool reassociates = false;
  /// Whether a Cast converts between float32 and each 16-bit float.
  bool convertsHalves = false;
  bool convertsBfloats = false;
  /// Narrow.
  bool narrowsWithSaturation = false;
  /// Min and Max on float32, which pass a NaN on.
  bool hasFloatExtremes = false;
  /// Exp2 and Reciprocal.
  bool hasApproximations = false;
  /// MultiplyAdd.
  bool fusesMultiplyAdds = false;
  /// Dot, on each type of factor.
  bool multipliesBytes = false;
  bool multipliesHalves = false;
  bool multipliesBfloats = false;
  /// HoldSums, ReturnSums, MultiplyBlocks and MultiplyParts.
  bool multipliesBlocks = false;
  /// Whether a multiply-add can take one factor from a lane of a register, so that one load serves several steps.
  bool multipliesByLane = false;

  // Addressing.

  /// Whether 64-bit integers cost more than 32-bit ones, so that indices should be narrow where their bounds allow.
  bool prefersNarrowIndices = false;
  /// Whether a vector moves in one piece only if its access says kAligned.
  bool needsAlignedVectors = false;
  /// Whether the mask of a Load may be a scalar. Otherwise such a load chooses between its address and Zeros.
  bool predicatesLoads = false;
  /// Whether scratch memory that is read by vectors must be written by vectors too.
  bool storesVectorsWhole = false;

  // A core, where a task is one thread.

  int vectorBytes = 16;
  int vectorRegisters = 16;
  /// The share of its second-level cache that a kernel may count on.
  int64_t cacheBytes = int64_t{512} << 10;

  // A device, where a task is a work-group.

  /// Thread, Leave and Barrier. This selects the generators of codegen/gpu.
  bool hasWorkGroups = false;
  /// Exchange and Uniform.
  bool exchangesInWarps = false;
  /// CopyAsync, and the instructions that wait for it.
  bool copiesAsynchronously = false;
  /// LoadFragments and MultiplyFragments.
  bool multipliesInWarps = false;
  /// MultiplyTiles, and the instructions around it.
  bool multipliesInWarpgroups = false;
  /// CopyTile, signals, and KeepRegisters.
  bool hasCopyEngine = false;
  /// AwaitInputs: a launch may start before earlier ones have finished.
  bool overlapsLaunches = false;

  /// The most that a work-group may have, on any device that runs the code.
  int64_t workGroupThreads = 0;
  int64_t workGroupScratchBytes = 0;
  /// The most buffers that a kernel may take.
  size_t launchBuffers = SIZE_MAX;
  /// For cost models only: the device's multiprocessors, and what the work-groups on each share.
  int64_t multiprocessors = 0;
  int64_t multiprocessorRegisters = 0;
  int64_t multiprocessorScratchBytes = 0;
};

}  // namespace ingot::kernel
