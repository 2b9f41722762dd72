/* A plain C program loads a package that it was not linked with, and gets a status for each misuse. */
#include <ingot/ingot.h>
#include <string.h>

#include "require.h"

int main(int argc, char** argv) {
  ingot_model_options options = {.struct_size = sizeof options, .folder = "/no/such/package"};
  ingot_model* model = NULL;
  REQUIRE(ingot_model_load(&options, &model) == INGOT_BAD_PACKAGE);
  options.folder = argv[argc - 1];
  REQUIRE(ingot_model_load(&options, &model) == INGOT_OK);
  REQUIRE(strcmp(ingot_model_input(model, 0)->dimension_names[0], "batch") == 0);
  REQUIRE(ingot_model_input(model, 1) == NULL);

  ingot_session* session = NULL;
  REQUIRE(ingot_session_create(model, NULL, &session) == INGOT_OK);
  ingot_model_release(model);

  float pixels[2][8][8] = {{{0}}};
  for (int row = 0; row < 8; ++row) pixels[1][row][3] = pixels[1][row][4] = 1;
  ingot_tensor image = {.struct_size = sizeof image, .type = INGOT_FLOAT32, .rank = 4, .shape = {2, 1, 8, 8}};
  ingot_tensor result = {.struct_size = sizeof result};
  REQUIRE(ingot_session_run(session, &image, 1, &result, 1) == INGOT_INVALID_ARGUMENT);
  REQUIRE(strstr(ingot_last_error(), "input \"image\": its data is null") != NULL);
  image.data = pixels;
  REQUIRE(ingot_session_run(session, &image, 0, &result, 1) == INGOT_INVALID_ARGUMENT);
  REQUIRE(ingot_session_run(NULL, &image, 1, &result, 1) == INGOT_INVALID_ARGUMENT);
  REQUIRE(ingot_session_run(session, &image, 1, &result, 1) == INGOT_OK);
  REQUIRE(result.rank == 2 && result.shape[0] == 2 && result.shape[1] == 10);
  const float strokeIsOne = ((const float*)result.data)[10 + 1];
  REQUIRE(strokeIsOne > 0.5);
  ingot_session_release(session);
  return 0;
}
