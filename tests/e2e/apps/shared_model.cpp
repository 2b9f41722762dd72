// Sessions on several threads share one model and the pool of workers, and give the bits that one session gives alone.
#include <digits.hpp>
#include <thread>

#include "images.hpp"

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
        for (int call = 0; call < 10; ++call) REQUIRE(classify<Outputs>(session, batch) == expected);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}
