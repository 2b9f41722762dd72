#include "sequence.hpp"

#include <algorithm>
#include <cfloat>
#include <cinttypes>

#include "../draws.hpp"
#include "../failure.hpp"
#include "../given_structs.hpp"

namespace ingot::runtime_v1 {
namespace {

void requireSettings(const ingot_request& request) {
  const auto require = [](bool holds, const char* name, const char* range, double value) {
    if (!holds) fail(INGOT_INVALID_ARGUMENT, "%s must be %s, not %g", name, range, value);
  };
  const double penalty = request.repetition_penalty;
  require(request.max_new_tokens >= 0, "max_new_tokens", "0 or more", static_cast<double>(request.max_new_tokens));
  require(request.top_k >= 0, "top_k", "0 or more", static_cast<double>(request.top_k));
  require(request.temperature >= 0 && request.temperature <= FLT_MAX, "temperature", "finite, and 0 or more",
          request.temperature);
  require(request.top_p >= 0 && request.top_p <= 1, "top_p", "from 0 to 1", request.top_p);
  require(penalty >= FLT_MIN && penalty <= FLT_MAX, "repetition_penalty", "finite, and above 0", penalty);
  if (request.stop_count > 0) requirePointer(request.stop, "stop");
}

void requirePrompt(const ingot_request& request, const format::Generation& model) {
  if (request.prompt_length == 0) fail(INGOT_BAD_INPUT, "the prompt is empty");
  requirePointer(request.prompt, "prompt");
  if (request.prompt_length > static_cast<uint64_t>(model.context)) {
    fail(INGOT_BAD_INPUT, "the prompt has %zu tokens, and the context holds %" PRId64, request.prompt_length,
         model.context);
  }
  for (size_t k = 0; k < request.prompt_length; ++k) {
    if (request.prompt[k] >= 0 && request.prompt[k] < model.vocabulary) continue;
    fail(INGOT_BAD_INPUT, "token %" PRId64 ", at position %zu of the prompt, is outside the vocabulary of %" PRId64,
         request.prompt[k], k, model.vocabulary);
  }
}

void copyEncoding(const ingot_tensor* given, const ingot_port* port, Sequence& sequence) {
  if ((given == nullptr) != (port == nullptr)) {
    fail(INGOT_INVALID_ARGUMENT, "the model %s",
         port != nullptr ? "needs its encoder's output for each prompt" : "takes no encoder's output");
  }
  if (given == nullptr) return;
  const ingot_tensor tensor = copyOf(given, "encoding");
  const int64_t width = port->shape[2];
  if (tensor.type != port->type || tensor.location != INGOT_HOST || tensor.rank != 3 || tensor.shape[0] != 1 ||
      tensor.shape[1] < 1 || tensor.shape[1] > INT32_MAX || tensor.shape[2] != width) {
    fail(INGOT_BAD_INPUT, "the encoder's output must be [1, frames, %" PRId64 "], on the host, and of the model's type",
         width);
  }
  requirePointer(tensor.data, "encoding");
  const int64_t elementBytes = tensor.type == INGOT_FLOAT64 ? 8 : tensor.type == INGOT_FLOAT32 ? 4 : 2;
  const char* const data = static_cast<const char*>(tensor.data);
  sequence.frames = tensor.shape[1];
  sequence.encoding.assign(data, data + (sequence.frames * width * elementBytes));
}

}  // namespace

Sequence::Sequence(const ingot_request& request, const format::Generation& model, const ingot_port* port)
    : allowance(request.max_new_tokens) {
  requireSettings(request);
  requirePrompt(request, model);
  copyEncoding(request.encoding, port, *this);
  stops.assign(request.stop, request.stop + request.stop_count);
  temperature = static_cast<float>(request.temperature);
  penalty = static_cast<float>(request.repetition_penalty);
  topP = temperature > 0 ? static_cast<float>(request.top_p) : 1;
  topK = temperature > 0 && request.top_k < model.vocabulary ? static_cast<int32_t>(request.top_k) : 0;
  if (penalty != 1) seen.resize((model.vocabulary + 31) / 32);
  for (size_t k = 0; k < request.prompt_length; ++k) append(static_cast<int32_t>(request.prompt[k]));
  if (temperature == 0) return;
  key = format::checksum(tokens.data(), tokens.size() * sizeof(int32_t),
                         splitMix(request.seed != nullptr ? *request.seed : Draws().key(), 0));
  key = format::checksum(encoding.data(), encoding.size(), key);
}

void Sequence::append(int32_t token) {
  tokens.push_back(token);
  if (static_cast<size_t>(token / 32) < seen.size()) seen[token / 32] |= 1U << (token % 32);
}

}  // namespace ingot::runtime_v1
