// Two packages in one program, one of them linked in whole; and an application's own buffers, arena and threads.
#include <digits.hpp>
#include <embedded.hpp>
#include <memory>

#include "images.hpp"

namespace {

using namespace ingot::embedded;

void checkOwnBuffer(const Model& model, const std::vector<float>& expected) {
  Session session(model, 2);
  const Inputs inputs{{images(), {kLargeBatch, 1, 8, 8}}};
  std::vector<float> buffer(expected.size());
  Outputs outputs{{buffer.data(), buffer.size() - 1}};
  REQUIRE(session.run(inputs, outputs).code() == INGOT_BUFFER_TOO_SMALL);
  REQUIRE(outputs.probabilities.size() == buffer.size());
  outputs.probabilities.capacity = buffer.size();
  REQUIRE(session.run(inputs, outputs).ok());
  REQUIRE(buffer == expected);
}

void checkOwnArena(const Model& model, const std::vector<float>& expected) {
  Session session(model, 2);
  const Inputs inputs{{images(), {kLargeBatch, 1, 8, 8}}};
  size_t bytes = 0;
  REQUIRE(session.arenaBytes(inputs, bytes).ok());
  const std::unique_ptr<void, void (*)(void*)> arena(aligned_alloc(INGOT_ALIGNMENT, bytes), free);
  Outputs outputs;
  REQUIRE(session.setArena(arena.get(), bytes - 1).ok());
  REQUIRE(session.run(inputs, outputs).code() == INGOT_BUFFER_TOO_SMALL);
  REQUIRE(session.setArena(arena.get(), bytes).ok());
  REQUIRE(classify<Outputs>(session, kLargeBatch) == expected);
}

void checkOwnThreads(const Model& model, const std::vector<float>& expected) {
  const ingot_parallel_for backwards = [](void* uses, uint32_t count, void (*work)(void*, uint32_t), void* context) {
    ++*static_cast<int*>(uses);
    while (count > 0) work(context, --count);
  };
  int uses = 0;
  Session session(model, 2, backwards, &uses);
  REQUIRE(classify<Outputs>(session, kLargeBatch) == expected);
  REQUIRE(uses > 0);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  ingot::digits::Session mapped(ingot::digits::Model(argv[1]), 2);
  const std::vector<float> expected = classify<ingot::digits::Outputs>(mapped, kLargeBatch);
  const Model embedded;
  checkOwnBuffer(embedded, expected);
  checkOwnArena(embedded, expected);
  checkOwnThreads(embedded, expected);
}
