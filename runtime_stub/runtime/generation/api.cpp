// The generator's C API: checks its arguments, and keeps exceptions on this side.
#include <ingot/generator.h>

#include "../failure.hpp"
#include "generator.hpp"

using namespace ingot::runtime_v1;

struct ingot_generator {
  Generator generator;
};

ingot_status ingot_generator_create(const ingot_generator_options* options, ingot_generator** generator) {
  return guarded([&] {
    requirePointer(static_cast<void*>(generator), "generator");
    *generator = nullptr;
    const ingot_generator_options chosen = copyOf(options, "options");
    *generator = new ingot_generator{{copyOf(chosen.model, "model"), chosen.session, chosen}};
  });
}

/// In a forked child, what belongs to the parent's threads or to its driver is left as it is.
void ingot_generator_release(ingot_generator* generator) {
  const ingot_session* const session = generator != nullptr ? generator->generator.info().session : nullptr;
  if (session != nullptr && session->user.load() == 0 && !session->session.device().isInherited()) delete generator;
}

const ingot_generator_info* ingot_generator_describe(const ingot_generator* generator) {
  return generator != nullptr ? &generator->generator.info() : nullptr;
}

ingot_status ingot_generator_add(ingot_generator* generator, const ingot_request* request, int64_t* number) {
  return guarded([&] {
    requirePointer(generator, "generator");
    requirePointer(number, "number");
    *number = generator->generator.add(copyOf(request, "request"));
  });
}

ingot_status ingot_generator_step(ingot_generator* generator, const ingot_event** events, size_t* count) {
  return guarded([&] {
    requirePointer(generator, "generator");
    requirePointer(static_cast<const void*>(events), "events");
    requirePointer(count, "count");
    *count = 0;
    const std::vector<ingot_event>& happened = generator->generator.step();
    *events = happened.data();
    *count = happened.size();
  });
}

void ingot_generator_drop(ingot_generator* generator, int64_t number) {
  if (generator != nullptr) generator->generator.drop(number);
}

void ingot_generator_reset(ingot_generator* generator) {
  if (generator != nullptr) generator->generator.reset();
}
