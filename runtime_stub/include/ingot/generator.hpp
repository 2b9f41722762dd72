// The generator's C API with C++17 types, as a decoder's own header uses it. Only allocation throws.
#ifndef INGOT_V1_GENERATOR_HPP
#define INGOT_V1_GENERATOR_HPP

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "generator.h"
#include "ingot.hpp"

namespace ingot {
inline namespace v1 {

using Tokens = std::vector<std::int64_t>;

/// See ingot_request. What is left out comes from the configuration beside the model.
struct Sampling {
  std::optional<std::int64_t> maxNewTokens;
  std::optional<double> temperature;
  std::optional<std::int64_t> topK;
  std::optional<double> topP;
  std::optional<double> repetitionPenalty;
  std::optional<std::uint64_t> seed;
  std::optional<Tokens> stop;
  /// For an encoder-decoder: one for each prompt.
  std::vector<ingot_tensor> encodings;
};

/// A prompt's new tokens, and the cause if it failed before its end.
struct Completion {
  Tokens tokens;
  std::string error;
};

/// See ingot_generator_options.
struct GeneratorOptions {
  int threads = 0;
  int slots = 0;
  int chunk = 0;
  DeviceOptions where;
};

namespace detail {

class GeneratorBase {
 public:
  /// Hears each token with the number of its prompt, and says whether that prompt should go on.
  using Listener = std::function<bool(std::size_t prompt, std::int64_t token)>;

  /// Whether it loaded. One that did not gives the same failure from every call.
  const Status& status() const { return status_; }
  ingot_generator* handle() const { return generator_.get(); }
  /// From another thread: stops the call that is in progress.
  void cancel() const {
    isCancelled_->store(true);
    if (status_.ok()) ingot_session_cancel(ingot_generator_describe(handle())->session);
  }

  /// Gives a completion for each prompt. A prompt's own failure is in that, and is not the call's.
  Status generate(const std::vector<Tokens>& prompts, const Sampling& sampling, std::vector<Completion>& completions,
                  const Listener& listener = {}) {
    completions.assign(prompts.size(), {});
    isCancelled_->store(false);
    Status outcome = status_;
    std::vector<std::int64_t> numbers(prompts.size(), -1);
    for (std::size_t k = 0; k < prompts.size() && outcome.ok(); ++k) {
      const ingot_request request = requestFor(prompts[k], sampling, k);
      outcome = Status(ingot_generator_add(handle(), &request, &numbers[k]));
      if (outcome.code() == INGOT_BAD_INPUT) completions[k].error = std::exchange(outcome, {}).message();
    }
    while (outcome.ok() && ingot_generator_describe(handle())->pending > 0)
      outcome = step(numbers, completions, listener);
    for (const std::int64_t number : numbers) ingot_generator_drop(handle(), number);
    return outcome;
  }

 protected:
  GeneratorBase(const ingot_kernel_table* kernels, const char* folder, Bytes generation, Bytes weights,
                const GeneratorOptions& given) {
    const ingot_model_options model = modelOptions(kernels, folder, generation, weights, given.where);
    ingot_session_options session{};
    session.struct_size = sizeof session;
    session.threads = given.threads;
    const ingot_generator_options options{sizeof options, &model, &session, given.slots, given.chunk};
    ingot_generator* generator = nullptr;
    status_ = Status(ingot_generator_create(&options, &generator));
    generator_.reset(generator);
  }

 private:
  ingot_request requestFor(const Tokens& prompt, const Sampling& sampling, std::size_t number) const {
    ingot_request request = *ingot_generator_describe(handle())->defaults;
    request.prompt = prompt.data();
    request.prompt_length = prompt.size();
    request.max_new_tokens = sampling.maxNewTokens.value_or(request.max_new_tokens);
    request.temperature = sampling.temperature.value_or(request.temperature);
    request.top_k = sampling.topK.value_or(request.top_k);
    request.top_p = sampling.topP.value_or(request.top_p);
    request.repetition_penalty = sampling.repetitionPenalty.value_or(request.repetition_penalty);
    if (sampling.seed) request.seed = &*sampling.seed;
    if (number < sampling.encodings.size()) request.encoding = &sampling.encodings[number];
    if (sampling.stop) {
      request.stop = sampling.stop->data();
      request.stop_count = sampling.stop->size();
    }
    return request;
  }

  Status step(const std::vector<std::int64_t>& numbers, std::vector<Completion>& completions,
              const Listener& listener) {
    if (isCancelled_->load()) return {INGOT_CANCELLED, "the call was cancelled"};
    const ingot_event* events = nullptr;
    std::size_t count = 0;
    Status outcome(ingot_generator_step(handle(), &events, &count));
    for (const ingot_event* event = events; event != events + count; ++event) {
      const auto k =
          static_cast<std::size_t>(std::find(numbers.begin(), numbers.end(), event->request) - numbers.begin());
      if (k == numbers.size()) continue;
      if (event->end == INGOT_FAILED) completions[k].error = event->message;
      if (event->token == INGOT_NO_TOKEN) continue;
      completions[k].tokens.push_back(event->token);
      if (listener && !listener(k, event->token)) ingot_generator_drop(handle(), event->request);
    }
    return outcome;
  }

  Status status_;
  /// The session hears of it only while it is in a step.
  std::unique_ptr<std::atomic<bool>> isCancelled_ = std::make_unique<std::atomic<bool>>(false);
  std::unique_ptr<ingot_generator, void (*)(ingot_generator*)> generator_{nullptr, ingot_generator_release};
};

}  // namespace detail
}  // namespace v1
}  // namespace ingot

#endif
