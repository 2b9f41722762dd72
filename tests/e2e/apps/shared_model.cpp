// Sessions on several threads share one model and the pool of workers, and give the bits that one session gives alone.
// Each one's hook hears of its own launches, on its own thread.
#include <digits.hpp>
#include <thread>

#include "images.hpp"

static thread_local int launchesHeard;

static void countLaunch(void* counter, const ingot_launch_event* event) {
  REQUIRE(counter == &launchesHeard && event->duration_ns >= 0);
  ++launchesHeard;
}

int main(int /*argc*/, char** argv) {
  using namespace ingot::digits;
  const Model model(argv[1]);
  std::vector<std::thread> callers;
  for (const int threads : {1, 2, 2, 3}) {
    const int64_t batch = kLargeBatch - threads;
    Session alone(model, threads);
    callers.emplace_back([&model, threads, batch, expected = classify<Outputs>(alone, batch)] {
      for (int round = 0; round < 5; ++round) {
        Session session(model, threads);
        for (int call = 0; call < 10; ++call) {
          const bool listens = call % 2 == 0;
          launchesHeard = 0;
          REQUIRE(ingot_session_set_launch_hook(session.handle(), listens ? countLaunch : nullptr, &launchesHeard) ==
                  INGOT_OK);
          REQUIRE(classify<Outputs>(session, batch) == expected);
          REQUIRE((launchesHeard > 0) == listens);
        }
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}
