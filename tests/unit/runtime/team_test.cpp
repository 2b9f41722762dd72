#include "runtime_stub/runtime/team.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace ingot::runtime_v1 {
namespace {

constexpr int32_t kFault = 7;

/// Counts each task's visits in buffer 0, and faults on the task that scalar 0 names.
int32_t visit(void* const* buffers, const int64_t* scalars, int64_t first, int64_t last, void* /*scratch*/) {
  for (int64_t task = first; task < last; ++task) ++static_cast<std::atomic<int>*>(buffers[0])[task];
  return first <= scalars[0] && scalars[0] < last ? kFault : 0;
}

int32_t addCount(void* const* buffers, const int64_t* /*scalars*/, int64_t first, int64_t last, void* /*scratch*/) {
  *static_cast<std::atomic<int64_t>*>(buffers[0]) += last - first;
  return 0;
}

}  // namespace

TEST_CASE("A team runs each task once, and reports a fault from any thread") {
  const int32_t threads = GENERATE(1, 2, 5);
  const int64_t tasks = GENERATE(0, 1, 2, 7, 1000);
  const int64_t grain = GENERATE(0, 1, 3, 600);
  CAPTURE(threads, tasks, grain);
  Team team({.threads = threads});
  for (const int64_t faulty : {tasks - 1, int64_t{-1}}) {
    std::vector<std::atomic<int>> visits(tasks);
    void* const buffer = visits.data();
    CHECK(team.run({visit, &buffer, &faulty, tasks, grain, 0}) == (faulty >= 0 ? kFault : 0));
    CHECK(std::ranges::all_of(visits, [](const auto& count) { return count == 1; }));
  }
  team.disband();
}

TEST_CASE("A team runs more tasks than 32 bits can count") {
  constexpr int64_t kTasks = (int64_t{1} << 33) + 5;
  std::atomic<int64_t> done = 0;
  void* const buffer = &done;
  Team team({.threads = 3});
  team.run({addCount, &buffer, nullptr, kTasks, 1, 0});
  team.disband();
  CHECK(done == kTasks);
}

}  // namespace ingot::runtime_v1
