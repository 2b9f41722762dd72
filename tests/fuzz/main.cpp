// libFuzzer's entry points, for the reader that READER names.
#include <algorithm>

#include "tests/fuzz/readers.hpp"

using namespace ingot::test;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  READER({data, size});
  return 0;
}

#ifdef MUTATOR
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, unsigned seed) {
  const std::string changed = seed % 8 == 0 ? "" : MUTATOR({data, size}, seed);
  if (changed.empty() || changed.size() > room) return LLVMFuzzerMutate(data, size, room);
  return std::ranges::copy(changed, data).out - data;
}
#endif
