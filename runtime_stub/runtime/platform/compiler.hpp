// What gcc and clang spell one way, and MSVC another.
#pragma once

#include <cstdint>

#if defined(_MSC_VER)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define INGOT_X86_64
#elif defined(__aarch64__) && !defined(_MSC_VER)
#define INGOT_AARCH64
#endif

#ifdef _MSC_VER
#define INGOT_NOINLINE __declspec(noinline)
#else
#define INGOT_NOINLINE [[gnu::noinline]]
#endif

// MinGW would check formats against a C library from before C99.
#ifdef _WIN32
#define INGOT_PRINTF(position, first)
#else
#define INGOT_PRINTF(position, first) [[gnu::format(printf, position, first)]]
#endif

/// Defines a function that one of the same name in another object file replaces. The body follows.
#ifdef _MSC_VER
#define INGOT_REPLACEABLE(Result, name) \
  __pragma(comment(linker, "/alternatename:" #name "=" #name "_default")) extern "C" Result name##_default
#else
#define INGOT_REPLACEABLE(Result, name) extern "C" [[gnu::weak]] Result name
#endif

namespace ingot::runtime_v1::platform {

/// Tells the processor that this thread is only waiting.
inline void pause() {
#if defined(INGOT_X86_64) && defined(_MSC_VER)
  _mm_pause();
#elif defined(INGOT_X86_64)
  __builtin_ia32_pause();
#elif defined(INGOT_AARCH64)
  __asm__ volatile("yield");
#endif
}

#if defined(INGOT_X86_64) && defined(_MSC_VER)

/// Leaves the words alone if there is no such leaf.
inline void cpuid(uint32_t leaf, uint32_t subleaf, uint32_t (&words)[4]) {
  int highest[4];
  __cpuid(highest, static_cast<int>(leaf & 0x80000000));
  if (static_cast<uint32_t>(highest[0]) >= leaf)
    __cpuidex(reinterpret_cast<int*>(words), static_cast<int>(leaf), static_cast<int>(subleaf));
}
inline uint32_t savedRegisterState() { return static_cast<uint32_t>(_xgetbv(0)); }
inline uint64_t floatControl() { return _mm_getcsr(); }
inline void setFloatControl(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
inline bool multiplyOverflows(int64_t a, int64_t b, int64_t& product) {
  int64_t high = 0;
  product = _mul128(a, b, &high);
  return high != product >> 63;
}

#elif defined(_MSC_VER)

inline bool multiplyOverflows(int64_t a, int64_t b, int64_t& product) {
  product = static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  return a == -1 ? b == INT64_MIN : a != 0 && product / a != b;
}

#else

inline bool multiplyOverflows(int64_t a, int64_t b, int64_t& product) { return __builtin_mul_overflow(a, b, &product); }

#if defined(INGOT_X86_64)
inline void cpuid(uint32_t leaf, uint32_t subleaf, uint32_t (&words)[4]) {
  __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]);
}
inline uint32_t savedRegisterState() {
  uint32_t low = 0;
  uint32_t high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}
inline uint64_t floatControl() { return __builtin_ia32_stmxcsr(); }
inline void setFloatControl(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#elif defined(INGOT_AARCH64)
inline uint64_t floatControl() {
  uint64_t bits = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void setFloatControl(uint64_t bits) { __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#endif

#endif

}  // namespace ingot::runtime_v1::platform
