/* Generates tokens with a decoder that was compiled with --kv-cache. It is a layer above ingot.h, whose rules it
 * follows, and a library of its own.
 *
 * Add requests, and take steps until none is left. Each request gets the tokens that it would get alone. Its cache lies
 * in a slot, which a waiting request takes once it has ended. A prompt that starts with what a free slot holds, as a
 * conversation's next turn does, is fed only the rest. One thread at a time may use a generator.
 */
#ifndef INGOT_V1_GENERATOR_H
#define INGOT_V1_GENERATOR_H

#include "ingot.h"

#define ingot_generator_create ingot_v1_generator_create
#define ingot_generator_release ingot_v1_generator_release
#define ingot_generator_describe ingot_v1_generator_describe
#define ingot_generator_add ingot_v1_generator_add
#define ingot_generator_step ingot_v1_generator_step
#define ingot_generator_drop ingot_v1_generator_drop
#define ingot_generator_reset ingot_v1_generator_reset

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ingot_generator ingot_generator;

typedef struct ingot_generator_options {
  size_t struct_size;
  /* As for ingot_model_load. Here `kernels` is the manifest's steps.symbol, and `schedule` is generation.bin. */
  const ingot_model_options* model;
  /* May be NULL. */
  const ingot_session_options* session;
  /* The most requests that advance together; 0 means 32. Memory is taken only for as many as there are. */
  int32_t slots;
  /* The most tokens of a prompt that one call feeds; 0 means 256 on a CPU and 2,048 on a GPU. */
  int32_t chunk;
} ingot_generator_options;

ingot_status ingot_generator_create(const ingot_generator_options* options, ingot_generator** generator);
/* Does nothing with NULL. */
void ingot_generator_release(ingot_generator* generator);

typedef struct ingot_request {
  size_t struct_size;
  const int64_t* prompt;
  size_t prompt_length;
  int64_t max_new_tokens;
  /* One of these ends the request, and is not among its tokens. */
  const int64_t* stop;
  size_t stop_count;
  /* 0 takes the likeliest token. */
  double temperature;
  /* A draw is among this many of the likeliest tokens, or with 0 among all; and then among the fewest of those that
   * have this share of their probability. */
  int64_t top_k;
  double top_p;
  /* Divides the logit of a token that the sequence has had, or multiplies it if it is negative. */
  double repetition_penalty;
  /* NULL takes one from the system. A prompt draws the same with the same seed, whatever runs beside it; but equal
   * prompts that are under way together draw differently. */
  const uint64_t* seed;
  /* For the decoder of an encoder-decoder: the encoder's output, [1, frames, width], on the host. */
  const ingot_tensor* encoding;
} ingot_request;

/* Valid for as long as the generator, and always up to date. */
typedef struct ingot_generator_info {
  size_t struct_size;
  /* With no prompt. They come from the configuration beside the model. Copy this to start a request. */
  const ingot_request* defaults;
  int64_t vocabulary;
  /* The most tokens that a sequence can be fed. */
  int64_t context;
  /* Whether one call of the model feeds a token to every request. Otherwise they take turns, which is slower. */
  int64_t takes_rows;
  /* What a request's `encoding` must be; NULL if it has none. */
  const ingot_port* encoding;
  const ingot_device* device;
  /* For ingot_session_cancel, the hooks and ingot_session_threads. */
  ingot_session* session;
  /* The requests that have not ended, and the tokens that the model has been fed so far. */
  int64_t pending;
  int64_t fed;
} ingot_generator_info;

const ingot_generator_info* ingot_generator_describe(const ingot_generator* generator);

/* Copies the request, and gives it a number. A prompt that is empty, longer than the context or has a token outside
 * the vocabulary is INGOT_BAD_INPUT; a setting that is out of range is INGOT_INVALID_ARGUMENT. */
ingot_status ingot_generator_add(ingot_generator* generator, const ingot_request* request, int64_t* number);

enum { INGOT_GOES_ON = 0, INGOT_STOP_TOKEN = 1, INGOT_MAX_NEW_TOKENS = 2, INGOT_FAILED = 3 };
#define INGOT_NO_TOKEN (-1)

typedef struct ingot_event {
  int64_t request;
  /* Its next token, or INGOT_NO_TOKEN. */
  int32_t token;
  /* Whether the request has ended with this, and why. */
  int32_t end;
  /* For INGOT_FAILED, the cause, such as a full context. The other requests go on. */
  const char* message;
} ingot_event;

/* Feeds about a chunk of the waiting prompts, and a token to each request that is past its prompt. The events are valid
 * until the next step. A step that fails or is cancelled loses nothing, and may be taken again. */
ingot_status ingot_generator_step(ingot_generator* generator, const ingot_event** events, size_t* count);

/* Ends a request without an event. Does nothing with one that has ended. */
void ingot_generator_drop(ingot_generator* generator, int64_t number);
/* Drops every request, and forgets what the slots hold. */
void ingot_generator_reset(ingot_generator* generator);

#ifdef __cplusplus
}
#endif

#endif
