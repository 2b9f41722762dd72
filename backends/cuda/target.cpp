#include "backends/cuda/target.hpp"

#include <charconv>
#include <map>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// By capability, from a well-known large GPU of each. One that is not listed is taken for the one before it.
int64_t multiprocessorsOf(int capability) {
  const std::map<int, int64_t> counts = {
      {80, 108},   // A100
      {86, 84},    // A40
      {87, 16},    // Jetson AGX Orin
      {89, 128},   // RTX 4090
      {90, 132},   // H100
      {100, 148},  // B200
      {120, 170},  // RTX 5090
  };
  return std::prev(counts.upper_bound(capability))->second;
}

kernel::Target sm80(int64_t multiprocessors) {
  // What the GPUs with the least have: sm_86, sm_89 and sm_120.
  constexpr int64_t kScratchBytes = 99 << 10;
  return {.doubles = kernel::Doubles::Avoided,
          .convertsHalves = true,
          .convertsBfloats = true,
          .narrowsWithSaturation = true,
          .hasFloatExtremes = true,
          .hasApproximations = true,
          .prefersNarrowIndices = true,
          .needsAlignedVectors = true,
          .predicatesLoads = true,
          .hasWorkGroups = true,
          .exchangesInWarps = true,
          .copiesAsynchronously = true,
          .multipliesInWarps = true,
          .workGroupThreads = 1024,
          .workGroupScratchBytes = kScratchBytes,
          .multiprocessors = multiprocessors,
          .multiprocessorRegisters = 64 << 10,
          .multiprocessorScratchBytes = kScratchBytes};
}

kernel::Target sm90a(int64_t multiprocessors) {
  kernel::Target target = sm80(multiprocessors);
  target.multipliesInWarpgroups = target.hasCopyEngine = target.overlapsLaunches = true;
  target.workGroupScratchBytes = target.multiprocessorScratchBytes = 227 << 10;
  return target;
}

}  // namespace

int capabilityOf(const std::string& gpu) {
  int number = 0;
  if (gpu.starts_with("sm_")) std::from_chars(gpu.data() + 3, gpu.data() + gpu.size(), number);
  return number;
}

// Code for sm_90a runs on that alone, so code for sm_80, which every later GPU runs, ships beside it.
std::vector<CudaTarget> CudaTarget::upTo(const std::string& gpu) {
  const int capability = gpu.empty() ? 90 : capabilityOf(gpu);
  if (capability < 80)
    throw UserError(text("--gpu ", quote(gpu), " is not supported"), "name sm_80 or a later architecture");
  const int64_t multiprocessors = multiprocessorsOf(capability);
  const CudaTarget portable{"sm_80", sm80(multiprocessors)};
  if (capability != 90) return {portable};
  return {{"sm_90a", sm90a(multiprocessors)}, portable};
}

}  // namespace ingot
