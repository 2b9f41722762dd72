/* What libingot.so exports to the `ingot` program and the Python module. */
#pragma once

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The `ingot` command, which takes over the process's standard streams and interrupts. */
int ingot_main(int argc, char** argv);

typedef struct ingot_compile_call {
  /* What would follow `ingot compile`. */
  const char* const* arguments;
  size_t argument_count;
  /* Unless NULL, it stands in for the model's file, and may have no external data. */
  const char* model;
  size_t model_bytes;
  /* Set by the call: what the command would write to standard error. Valid until this thread's next call. */
  const char* messages;
  /* Set by ingot_compile_cached: the package, for ingot_model_options, and what to give to ingot_release_files. */
  const ingot_file* files;
  size_t file_count;
  void* owner;
} ingot_compile_call;

/* `ingot compile` inside another program, on any number of threads at once. Gives the command's exit status.
 * `hook` may be NULL. It is asked before each stage, and stops the compile if the answer is not 0. */
int32_t ingot_compile(ingot_compile_call* call, ingot_cancel_hook hook, void* context);
/* The same through the user's cache. The first argument is the model's path, and there is no -o. */
int32_t ingot_compile_cached(ingot_compile_call* call, ingot_cancel_hook hook, void* context);
void ingot_release_files(void* owner);

#ifdef __cplusplus
}
#endif
