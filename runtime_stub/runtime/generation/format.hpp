// The layout of generation.bin, and the inputs of its schedule. The compiler and the generator share this header.
//
// The file is a Generation, and then a schedule like schedule.bin, with the same weights and kernels of its own. A call
// of it is a *step*: it feeds a chunk of one sequence's tokens, or one token of each of several, and gives the next
// token of each as int32, or -1 if no logit is a number.
#pragma once

#include "../schedule_format.hpp"

namespace ingot::runtime_v1::format {

inline constexpr const char* kGenerationFile = "generation.bin";
/// "INGOTGEN".
inline constexpr uint64_t kGenerationMagic = 0x4e4547544f474e49;
inline constexpr uint32_t kGenerationVersion = 1;
inline constexpr size_t kMostStopTokens = 16;

struct Generation {
  uint64_t magic;
  /// Of the rest of this record.
  uint64_t checksum;
  uint32_t version;
  /// Whether a step can take several sequences. Otherwise they take turns.
  uint32_t takesRows;
  /// Whether a sequence can go back to any earlier length.
  uint32_t rewinds;
  /// Whether a sequence starts from an encoder's output, and with all of its prompt.
  uint32_t takesEncoding;
  int64_t vocabulary;
  /// The most tokens that a sequence can be fed, in all and in one step.
  int64_t context;
  int64_t longestChunk;
  /// Positions are embedded differently in a longer sequence than this, so a longer prompt is fed whole.
  int64_t longestSplit;

  // The defaults of a request.
  int64_t maxNewTokens;
  int64_t topK;
  float temperature;
  float topP;
  float repetitionPenalty;
  uint32_t stopCount;
  int64_t stops[kMostStopTokens];

  /// Why the model has no steps, if it has none.
  char refusal[800];
};
static_assert(sizeof(Generation) % kAlignment == 0);

inline uint64_t checksumOf(const Generation& generation) {
  return checksum(&generation.version, sizeof generation - offsetof(Generation, version));
}

/// The inputs of a step.
enum StepInput : uint32_t {
  /// int32 [rows, kColumns + the tokens of each].
  kTable,
  /// uint32 [rows, words]: a bit for each token that a row has had. There are no words if no row has a penalty.
  kSeen,
  /// It has no elements. Its sizes are those of StepSize.
  kSizes,
  /// [1, frames, width], with no frames after a sequence's first step.
  kEncoding,
  /// Each of the rest is a cache that the step updates in place: [slots, lines, capacity, elements].
  kFirstCache,
};

/// The columns of a row of the table. Its tokens follow.
enum Column : uint32_t {
  kSlot,
  kPast,
  kFrames,
  /// A cache of a fixed size has two lines. A step reads this one, and writes the other.
  kSide,
  kTopK,
  /// As their bits.
  kTemperature,
  kTopP,
  kPenalty,
  kSeedLow,
  kSeedHigh,
  kColumns,
};

/// The axes of kSizes. Those that are columns too have their greatest value of any row.
enum StepSize : uint32_t {
  kNothing,
  kSequence,
  kLongestPast,
  kMostFrames,
  kLastSlot,
  kLastSide,
  /// Whether any row needs more than its greatest logit, and whether any has a top-k and a top-p.
  kDraws,
  kCutsByCount,
  kCutsByMass,
  kStepSizes,
};

/// The names of the caches' third axes, where those are free.
inline constexpr const char* kTokenCapacity = "token capacity";
inline constexpr const char* kFrameCapacity = "frame capacity";

}  // namespace ingot::runtime_v1::format
