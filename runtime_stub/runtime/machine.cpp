#include "machine.hpp"

#include "platform.hpp"
#include "platform/compiler.hpp"

namespace ingot::runtime_v1 {

#ifdef INGOT_X86_64

namespace {

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

/// The bits of XCR0 for the registers of each width.
constexpr uint32_t kYmmState = 0x06;
constexpr uint32_t kZmmState = 0xe6;
constexpr uint32_t kTileState = 0x60000;

struct Feature {
  const char* name;
  uint32_t leaf;
  Register word;
  uint8_t bit;
  uint32_t state;
  uint8_t subleaf = 0;
};

constexpr Feature kFeatures[] = {
    {"sse4.2", 1, Ecx, 20, 0},
    {"movbe", 1, Ecx, 22, 0},
    {"bmi", 7, Ebx, 3, 0},
    {"bmi2", 7, Ebx, 8, 0},
    {"lzcnt", 0x80000001, Ecx, 5, 0},
    {"avx", 1, Ecx, 28, kYmmState},
    {"fma", 1, Ecx, 12, kYmmState},
    {"f16c", 1, Ecx, 29, kYmmState},
    {"avx2", 7, Ebx, 5, kYmmState},
    {"avx512f", 7, Ebx, 16, kZmmState},
    {"avx512dq", 7, Ebx, 17, kZmmState},
    {"avx512cd", 7, Ebx, 28, kZmmState},
    {"avx512bw", 7, Ebx, 30, kZmmState},
    {"avx512vl", 7, Ebx, 31, kZmmState},
    {"avx512vnni", 7, Ecx, 11, kZmmState},
    {"avxvnni", 7, Eax, 4, kYmmState, 1},
    {"avx512bf16", 7, Eax, 5, kZmmState, 1},
    {"avx512fp16", 7, Edx, 23, kZmmState},
    {"amx-bf16", 7, Edx, 22, kTileState},
    {"amx-int8", 7, Edx, 25, kTileState},
};

bool cpuidBit(uint32_t leaf, Register word, unsigned bit, uint32_t subleaf = 0) {
  uint32_t words[4] = {};
  platform::cpuid(leaf, subleaf, words);
  return ((words[word] >> bit) & 1) != 0;
}

constexpr const char* kArchitecture = "x86_64";

}  // namespace

bool machineHas(std::string_view feature) {
  constexpr unsigned kOsxsave = 27;
  static const uint32_t saved = cpuidBit(1, Ecx, kOsxsave) ? platform::savedRegisterState() : 0;
  for (const Feature& known : kFeatures) {
    if (feature == known.name) {
      return (saved & known.state) == known.state && cpuidBit(known.leaf, known.word, known.bit, known.subleaf) &&
             (known.state != kTileState || platform::requestTiles());
    }
  }
  return false;
}

#elif defined(INGOT_AARCH64)

constexpr const char* kArchitecture = "aarch64";
bool machineHas(std::string_view feature) { return feature == "neon" || platform::hasArmFeature(feature); }

#else

#ifdef __wasm__
constexpr const char* kArchitecture = "wasm32";
#else
// Only kernels in C run here.
constexpr const char* kArchitecture = "another architecture";
#endif
bool machineHas(std::string_view /*feature*/) { return false; }

#endif

const char* machineArchitecture() { return kArchitecture; }

namespace {

uint32_t generation = 1;
[[maybe_unused]] const bool countsForks = (platform::aroundForks(nullptr, nullptr, [] { ++generation; }), true);

}  // namespace

uint32_t processGeneration() { return generation; }

}  // namespace ingot::runtime_v1
