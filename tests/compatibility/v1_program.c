/* A program that was built against version 1 of the C API, and so carries that version's declarations. It runs v1/,
 * which is v1.onnxtxt compiled with --cpu x86-64-v2 --state history=longer. Later releases change none of the three. */
#include <stdint.h>
#include <string.h>

#include "../e2e/apps/require.h"

struct tensor {
  size_t struct_size;
  int32_t type, rank;
  int64_t shape[16];
  void* data;
  size_t capacity;
  int64_t location;
};

struct model_options {
  size_t struct_size;
  const char* folder;
  const void *kernels, *schedule;
  size_t schedule_bytes;
  const void* weights;
  size_t weights_bytes;
  const char* device;
  void* context;
  const char* cache_folder;
};

struct session_options {
  size_t struct_size;
  int32_t threads;
  void *parallel_for, *parallel_for_context;
};

enum { FLOAT32 = 1, INT64 = 7, OK = 0, BAD_INPUT = 4 };

const char* ingot_v1_last_error(void);
int32_t ingot_v1_model_load(const struct model_options* options, void** model);
void ingot_v1_model_release(void* model);
int32_t ingot_v1_session_create(const void* model, const struct session_options* options, void** session);
void ingot_v1_session_release(void* session);
int32_t ingot_v1_session_run(void* session, const struct tensor* inputs, size_t input_count, struct tensor* outputs,
                             size_t output_count);
int64_t ingot_v1_session_length(const void* session);
int32_t ingot_v1_session_rewind(void* session, int64_t length);

int main(int argc, char** argv) {
  const struct model_options model_options = {.struct_size = sizeof model_options, .folder = argv[argc - 1]};
  const struct session_options session_options = {.struct_size = sizeof session_options, .threads = 2};
  void* model = NULL;
  void* session = NULL;
  REQUIRE(ingot_v1_model_load(&model_options, &model) == OK);
  REQUIRE(ingot_v1_session_create(model, &session_options, &session) == OK);

  float x[] = {1, 2, 3};
  float y[] = {1, -2, 1};
  int64_t turns = 3;
  const size_t size = sizeof(struct tensor);
  struct tensor inputs[] = {
      {size, FLOAT32, 1, {3}, x, 0, 0}, {size, FLOAT32, 1, {3}, y, 0, 0}, {size, INT64, 0, {0}, &turns, 0, 0}};
  struct tensor outputs[] = {{.struct_size = size}, {.struct_size = size}, {.struct_size = size}};
  for (int call = 1; call <= 2; ++call) {
    REQUIRE(ingot_v1_session_run(session, inputs, 3, outputs, 3) == OK);
    const float* doubled = outputs[0].data;
    const int64_t* places = outputs[1].data;
    REQUIRE(doubled[0] == 16 && doubled[1] == 0 && doubled[2] == 32);
    REQUIRE(outputs[1].shape[1] == 2 && places[0] == 0 && places[1] == 2);
    REQUIRE(*(const float*)outputs[2].data == 3.0F * (float)call);
  }
  REQUIRE(ingot_v1_session_rewind(session, 4) == OK && ingot_v1_session_length(session) == 4);
  inputs[1].shape[0] = 2;
  REQUIRE(ingot_v1_session_run(session, inputs, 3, outputs, 3) == BAD_INPUT);
  REQUIRE(strstr(ingot_v1_last_error(), "\"m\" is 2") != NULL);
  ingot_v1_session_release(session);
  ingot_v1_model_release(model);
  return 0;
}
