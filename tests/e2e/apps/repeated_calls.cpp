// A call that is no larger than an earlier one allocates nothing, on any thread.
#include <atomic>
#include <digits.hpp>

#include "images.hpp"

static std::atomic<int> allocations;

// glibc lets a program replace its allocator. operator new comes here too.
extern "C" {
void* __libc_memalign(size_t alignment, size_t size);

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}

void* malloc(size_t size) noexcept { return aligned_alloc(alignof(std::max_align_t), size); }

int posix_memalign(void** memptr, size_t alignment, size_t size) noexcept {
  *memptr = aligned_alloc(alignment, size);
  return *memptr == nullptr ? ENOMEM : 0;
}
}

int main(int /*argc*/, char** argv) {
  using namespace ingot::digits;
  const Model model(argv[1]);
  const float* pixels = images();
  for (const int threads : {1, 3}) {
    Session session(model, threads);
    const auto allocationsOfCall = [&](int64_t batch) {
      const int before = allocations;
      Outputs outputs;
      REQUIRE(session.run({{pixels, {batch, 1, 8, 8}}}, outputs).ok());
      return allocations - before;
    };
    REQUIRE(allocationsOfCall(kLargeBatch) > 0);
    for (const int64_t batch : {kLargeBatch, kLargeBatch / 3, int64_t{1}, int64_t{0}, kLargeBatch}) {
      REQUIRE(allocationsOfCall(batch) == 0);
    }
  }
}
