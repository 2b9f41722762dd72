// The C API: checks its arguments, and keeps exceptions on this side.
#include <ingot/ingot.h>

#include <algorithm>
#include <memory>

#include "failure.hpp"
#include "machine.hpp"
#include "platform.hpp"
#include "session.hpp"

using namespace ingot::runtime_v1;

struct ingot_model {
  std::shared_ptr<const Model> model;
};

namespace {

/// Gives `action` the session to itself.
ingot_status withSession(ingot_session* session, Action<Session&> action) {
  return guarded([&] {
    requirePointer(session, "session");
    session->session.device().requireNotInherited();
    if (uint32_t user = 0;
        !session->user.compare_exchange_strong(user, processGeneration(), std::memory_order_acquire)) {
      fail(INGOT_INVALID_ARGUMENT, "%s",
           user == processGeneration() ? "the session is in another call; give each thread a session of its own"
                                       : "the session was in a call when this process was forked; make a new session");
    }
    const auto release = [](ingot_session* held) { held->user.store(0, std::memory_order_release); };
    const std::unique_ptr<ingot_session, decltype(release)> held(session, release);
    action(session->session);
  });
}

/// Gives `action` the session to put work in its queue. After a failure, none of that is left running.
ingot_status withQueue(ingot_session* session, Action<Session&> action) {
  return withSession(session, [&](Session& held) {
    try {
      action(held);
    } catch (...) {
      held.recover();
      throw;
    }
  });
}

ingot_status call(ingot_session* session, const ingot_tensor* inputs, size_t inputCount, ingot_tensor* outputs,
                  size_t outputCount, bool mustWait) {
  return withQueue(session, [&](Session& held) {
    held.run(GivenTensors(inputs, inputCount, "inputs", session->spareInputs),
             GivenTensors(outputs, outputCount, "outputs", session->spareOutputs), mustWait);
  });
}

ingot_status transfer(ingot_session* session, const void* from, void* to, size_t bytes, bool toDevice) {
  return withQueue(session, [&](Session& held) {
    if (bytes == 0) return;
    requirePointer(from, "from");
    requirePointer(to, "to");
    const Device& device = held.device();
    if (bytes > static_cast<size_t>(kMaxBytes) || !device.holds(toDevice ? to : from, bytes)) {
      fail(INGOT_INVALID_ARGUMENT, "%s is not a buffer of %zu bytes on %s", toDevice ? "to" : "from", bytes,
           device.description().name);
    }
    toDevice ? held.queue().write(from, device.addressOf(to), bytes)
             : held.queue().read(device.addressOf(from), to, bytes);
    held.wait();
  });
}

}  // namespace

ingot_session* ingot::runtime_v1::newSession(const std::shared_ptr<const Model>& model,
                                             const ingot_session_options* options) {
  model->device().requireNotInherited();
  ingot_session_options chosen = options != nullptr ? copyOf(options, "options") : ingot_session_options{};
  if (chosen.threads < 0 || chosen.threads > INGOT_MAX_THREADS) {
    fail(INGOT_INVALID_ARGUMENT, "threads must be from 0 to %d, not %d", INGOT_MAX_THREADS, chosen.threads);
  }
  if (chosen.threads == 0) chosen.threads = std::min(platform::usableProcessors(), INGOT_MAX_THREADS);
  return new ingot_session{Session(model, chosen)};
}

const char* ingot_last_error() { return failureMessage(); }

ingot_status ingot_model_load(const ingot_model_options* options, ingot_model** model) {
  return guarded([&] {
    requirePointer(static_cast<void*>(model), "model");
    *model = nullptr;
    *model = new ingot_model{std::make_shared<const Model>(copyOf(options, "options"))};
  });
}

void ingot_model_release(ingot_model* model) {
  if (model != nullptr && !model->model->device().isInherited()) delete model;
}

size_t ingot_model_input_count(const ingot_model* model) { return model != nullptr ? model->model->inputCount() : 0; }

size_t ingot_model_output_count(const ingot_model* model) { return model != nullptr ? model->model->outputCount() : 0; }

size_t ingot_model_state_count(const ingot_model* model) {
  return model != nullptr ? model->model->schedule().root().states.count : 0;
}

const ingot_port* ingot_model_input(const ingot_model* model, size_t position) {
  return position < ingot_model_input_count(model) ? &model->model->inputs()[position] : nullptr;
}

const ingot_port* ingot_model_output(const ingot_model* model, size_t position) {
  return position < ingot_model_output_count(model) ? &model->model->outputs()[position] : nullptr;
}

const ingot_device* ingot_model_device(const ingot_model* model) {
  return model != nullptr ? &model->model->device().description() : nullptr;
}

ingot_status ingot_model_allocate(const ingot_model* model, size_t bytes, void** buffer) {
  return guarded([&] {
    requirePointer(static_cast<void*>(buffer), "buffer");
    *buffer = nullptr;
    requirePointer(model, "model");
    model->model->device().requireNotInherited();
    const int64_t rounded = alignUp(std::clamp<size_t>(bytes, 1, kMaxBytes), INGOT_ALIGNMENT);
    *buffer = model->model->device().allocate(rounded, {}, nullptr).handle();
  });
}

void ingot_model_free(const ingot_model* model, void* buffer) {
  if (model == nullptr || buffer == nullptr) return;
  const Device& device = model->model->device();
  if (!device.isInherited()) device.release(device.addressOf(buffer));
}

ingot_status ingot_session_create(const ingot_model* model, const ingot_session_options* options,
                                  ingot_session** session) {
  return guarded([&] {
    requirePointer(static_cast<void*>(session), "session");
    *session = nullptr;
    requirePointer(model, "model");
    *session = newSession(model->model, options);
  });
}

/// In a forked child, what belongs to the parent's threads or to its driver is left as it is.
void ingot_session_release(ingot_session* session) {
  if (session != nullptr && session->user.load() == 0 && !session->session.device().isInherited()) delete session;
}

int32_t ingot_session_threads(const ingot_session* session) {
  return session != nullptr ? session->session.threads() : 0;
}

ingot_status ingot_session_run(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                               ingot_tensor* outputs, size_t output_count) {
  return call(session, inputs, input_count, outputs, output_count, true);
}

ingot_status ingot_session_enqueue(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                                   ingot_tensor* outputs, size_t output_count) {
  return call(session, inputs, input_count, outputs, output_count, false);
}

int64_t ingot_session_length(const ingot_session* session) {
  return session != nullptr ? session->session.length() : 0;
}

ingot_status ingot_session_rewind(ingot_session* session, int64_t length) {
  return withQueue(session, [&](Session& held) { held.rewind(length); });
}

ingot_status ingot_session_wait(ingot_session* session) {
  return withQueue(session, [](Session& held) { held.wait(); });
}

ingot_status ingot_session_set_queue(ingot_session* session, void* queue) {
  return withQueue(session, [&](Session& held) { held.setQueue(queue, true); });
}

ingot_status ingot_session_switch_queue(ingot_session* session, void* queue) {
  return withQueue(session, [&](Session& held) { held.setQueue(queue, false); });
}

ingot_status ingot_session_set_seed(ingot_session* session, uint64_t seed) {
  return withSession(session, [&](Session& held) { held.setSeed(seed); });
}

void ingot_session_cancel(ingot_session* session) {
  if (session != nullptr) session->session.queue().cancellation().request();
}

ingot_status ingot_session_set_cancel_hook(ingot_session* session, ingot_cancel_hook hook, void* context) {
  return withSession(session, [&](Session& held) { held.queue().cancellation().setHook(hook, context); });
}

ingot_status ingot_session_release_memory(ingot_session* session) {
  return withQueue(session, [](Session& held) { held.releaseMemory(); });
}

ingot_status ingot_session_write(ingot_session* session, const void* from, void* to, size_t bytes) {
  return transfer(session, from, to, bytes, true);
}

ingot_status ingot_session_read(ingot_session* session, const void* from, void* to, size_t bytes) {
  return transfer(session, from, to, bytes, false);
}

ingot_status ingot_session_infer_shapes(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                                        ingot_tensor* outputs, size_t output_count) {
  return withSession(session, [&](Session& held) {
    held.inferShapes(GivenTensors(inputs, input_count, "inputs", session->spareInputs),
                     GivenTensors(outputs, output_count, "outputs", session->spareOutputs));
  });
}

ingot_status ingot_session_arena_bytes(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                                       size_t* bytes) {
  return withSession(session, [&](Session& held) {
    requirePointer(bytes, "bytes");
    *bytes = held.arenaBytes(GivenTensors(inputs, input_count, "inputs", session->spareInputs));
  });
}

ingot_status ingot_session_set_arena(ingot_session* session, void* arena, size_t bytes) {
  return withQueue(session, [&](Session& held) { held.setArena(arena, bytes); });
}

ingot_status ingot_session_set_launch_hook(ingot_session* session, ingot_launch_hook hook, void* context) {
  return withSession(session, [&](Session& held) { held.queue().setHook(hook, context); });
}
