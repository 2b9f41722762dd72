/* Ingot's runtime: loads a compiled package and runs it.
 *
 * A model is immutable, and any number of threads may share it. A session holds the working memory of a call, and
 * serves one call at a time. No function aborts or throws: a failure is a status, and ingot_last_error has its cause.
 *
 * A struct that starts with `struct_size` may gain fields at its end. Zero it, then set that field to its sizeof.
 * The runtime takes the fields that an older header lacks as zeros.
 */
#ifndef INGOT_V1_INGOT_H
#define INGOT_V1_INGOT_H

#include <stddef.h>
#include <stdint.h>

/* Symbols carry the ABI version, so that runtimes of different versions can share a program. */
#define INGOT_ABI_VERSION 1
#define ingot_last_error ingot_v1_last_error
#define ingot_model_load ingot_v1_model_load
#define ingot_model_release ingot_v1_model_release
#define ingot_model_input_count ingot_v1_model_input_count
#define ingot_model_output_count ingot_v1_model_output_count
#define ingot_model_state_count ingot_v1_model_state_count
#define ingot_model_input ingot_v1_model_input
#define ingot_model_output ingot_v1_model_output
#define ingot_session_create ingot_v1_session_create
#define ingot_session_release ingot_v1_session_release
#define ingot_session_threads ingot_v1_session_threads
#define ingot_session_infer_shapes ingot_v1_session_infer_shapes
#define ingot_session_run ingot_v1_session_run
#define ingot_session_arena_bytes ingot_v1_session_arena_bytes
#define ingot_session_set_arena ingot_v1_session_set_arena
#define ingot_session_set_launch_hook ingot_v1_session_set_launch_hook
#define ingot_model_device ingot_v1_model_device
#define ingot_model_allocate ingot_v1_model_allocate
#define ingot_model_free ingot_v1_model_free
#define ingot_session_enqueue ingot_v1_session_enqueue
#define ingot_session_wait ingot_v1_session_wait
#define ingot_session_set_queue ingot_v1_session_set_queue
#define ingot_session_write ingot_v1_session_write
#define ingot_session_read ingot_v1_session_read
#define ingot_session_length ingot_v1_session_length
#define ingot_session_rewind ingot_v1_session_rewind
#define ingot_session_set_seed ingot_v1_session_set_seed
#define ingot_session_cancel ingot_v1_session_cancel
#define ingot_session_set_cancel_hook ingot_v1_session_set_cancel_hook
#define ingot_session_release_memory ingot_v1_session_release_memory
#define ingot_session_switch_queue ingot_v1_session_switch_queue

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t ingot_status;
enum {
  INGOT_OK = 0,
  /* The program misused this API. */
  INGOT_INVALID_ARGUMENT = 1,
  /* A file of the package is missing, damaged, from another compile, or of a newer format. */
  INGOT_BAD_PACKAGE = 2,
  /* The kernels need instructions, a driver or a device that this machine lacks. */
  INGOT_UNSUPPORTED_MACHINE = 3,
  /* An input has a type, a shape or a value that the model does not accept. */
  INGOT_BAD_INPUT = 4,
  /* An output or the arena does not fit in the buffer that was given for it. */
  INGOT_BUFFER_TOO_SMALL = 5,
  /* The system or the device has no more memory or threads to give. */
  INGOT_OUT_OF_RESOURCES = 6,
  /* A GPU's driver could not build the kernels, or reported another failure. */
  INGOT_DEVICE_FAILURE = 7,
  /* The application stopped the call. */
  INGOT_CANCELLED = 8
};

/* The cause of this thread's latest failure, in one line. The next failure overwrites it. */
const char* ingot_last_error(void);

/* Element types, numbered as in ONNX. A boolean is one byte, 0 or 1. An element of fewer than 8 bits lies in the low
 * bits of a byte of its own. */
enum {
  INGOT_FLOAT32 = 1,
  INGOT_UINT8 = 2,
  INGOT_INT8 = 3,
  INGOT_UINT16 = 4,
  INGOT_INT16 = 5,
  INGOT_INT32 = 6,
  INGOT_INT64 = 7,
  INGOT_BOOL = 9,
  INGOT_FLOAT16 = 10,
  INGOT_FLOAT64 = 11,
  INGOT_UINT32 = 12,
  INGOT_UINT64 = 13,
  INGOT_BFLOAT16 = 16,
  INGOT_FLOAT8_E4M3FN = 17,
  INGOT_FLOAT8_E4M3FNUZ = 18,
  INGOT_FLOAT8_E5M2 = 19,
  INGOT_FLOAT8_E5M2FNUZ = 20,
  INGOT_UINT4 = 21,
  INGOT_INT4 = 22,
  INGOT_FLOAT4_E2M1FN = 23,
  INGOT_FLOAT8_E8M0FNU = 24,
  INGOT_UINT2 = 25,
  INGOT_INT2 = 26
};

#define INGOT_MAX_RANK 16
#define INGOT_MAX_THREADS 1024
/* Of the memory that an application gives for a package's files or for an arena. */
#define INGOT_ALIGNMENT 64
/* In a shape: a size that is not known yet. */
#define INGOT_UNKNOWN_SIZE (-1)

/* Where a tensor's data is. On the device it is a CUDA pointer or a cl_mem. For the CPU the two places are the same. */
enum { INGOT_HOST = 0, INGOT_DEVICE = 1 };

/* A dense row-major array, aligned to its elements.
 *
 * For an input, set type, rank, shape and data; or for one that is optional, leave the type 0. The runtime never writes
 * to an input.
 * For an output, either set data and capacity to have it written to your buffer, or leave capacity 0 to have it
 * written to the session's memory. The runtime sets the rest, apart from the location. */
typedef struct ingot_tensor {
  size_t struct_size;
  int32_t type;
  int32_t rank;
  int64_t shape[INGOT_MAX_RANK];
  void* data;
  /* In bytes. */
  size_t capacity;
  int64_t location;
} ingot_tensor;

/* ---- Models ---- */

typedef struct ingot_model ingot_model;
/* A package's kernels. Its object file defines one, under the name that manifest.json gives as code.symbol. */
typedef struct ingot_kernel_table ingot_kernel_table;

/* A file of a package, in memory. */
typedef struct ingot_file {
  /* From the package's folder, as "kernels/model.cl". */
  const char* path;
  const void* contents;
  size_t bytes;
} ingot_file;

typedef struct ingot_model_options {
  size_t struct_size;
  /* The package's folder. May be NULL if the fields below give all three of its parts. */
  const char* folder;
  /* The kernels, if they are linked into this program; NULL opens their file in the package. */
  const ingot_kernel_table* kernels;
  /* The contents of schedule.bin and weights.bin; NULL maps the file. They are not copied, so they must outlive the
   * model, and start at a multiple of INGOT_ALIGNMENT. */
  const void* schedule;
  size_t schedule_bytes;
  const void* weights;
  size_t weights_bytes;
  /* Which device runs a package for a GPU: its number, or a part of its name. NULL takes the first, and GPUs come
   * first. */
  const char* device;
  /* For OpenCL: the application's cl_context, among whose devices to choose. NULL uses the runtime's. */
  void* context;
  /* For OpenCL: where to keep built programs. NULL means ingot/opencl in the user's cache folder; "" keeps none. */
  const char* cache_folder;
  /* Files to take in place of the folder's, on the same terms as `schedule` and `weights`. With those two and the
   * files of the manifest's code.modules, no folder is needed. */
  const ingot_file* files;
  size_t file_count;
} ingot_model_options;

ingot_status ingot_model_load(const ingot_model_options* options, ingot_model** model);
/* The model lives on until its sessions are released too. Does nothing with NULL. */
void ingot_model_release(ingot_model* model);

/* What an output's labels are: the strings that its elements are positions of; or, where the model gives a map for each
 * row, the keys of its columns. Integer keys are written in decimal. */
enum { INGOT_NO_LABELS = 0, INGOT_LABELS_OF_ELEMENTS = 1, INGOT_STRING_KEYS = 2, INGOT_INTEGER_KEYS = 3 };

/* An input or an output as the model declares it. Valid for as long as the model. */
typedef struct ingot_port {
  size_t struct_size;
  const char* name;
  int32_t type;
  int32_t rank;
  /* INGOT_UNKNOWN_SIZE where the size is free. */
  int64_t shape[INGOT_MAX_RANK];
  /* Where the size is a named dimension, its name; otherwise NULL. */
  const char* dimension_names[INGOT_MAX_RANK];
  /* For an optional input: what it is in a call that leaves it out. Otherwise NULL. */
  const ingot_tensor* fallback;
  const char* const* labels;
  size_t label_count;
  int32_t label_role;
  /* Whether a call may give this output a lower rank, by leaving out leading axes of size 1. */
  int32_t has_open_rank;
} ingot_port;

size_t ingot_model_input_count(const ingot_model* model);
size_t ingot_model_output_count(const ingot_model* model);
/* How many tensors stay in a session between calls. See ingot_session_length. */
size_t ingot_model_state_count(const ingot_model* model);
/* NULL past the last one. */
const ingot_port* ingot_model_input(const ingot_model* model, size_t position);
const ingot_port* ingot_model_output(const ingot_model* model, size_t position);

enum { INGOT_CPU = 0, INGOT_OPENCL = 1, INGOT_CUDA = 2, INGOT_WEBGPU = 3 };

/* What a model runs on. Valid for as long as the model. */
typedef struct ingot_device {
  size_t struct_size;
  int32_t target;
  /* For CUDA, its ordinal. The runtime uses its primary context. */
  int32_t number;
  const char* name;
  /* Which of the package's sets of kernels it runs, as "sm_90a". */
  const char* module;
  /* The CUcontext or the cl_context. */
  void* context;
} ingot_device;

const ingot_device* ingot_model_device(const ingot_model* model);

/* Memory on the model's device, for applications that do not call its driver. Free it before releasing the model. */
ingot_status ingot_model_allocate(const ingot_model* model, size_t bytes, void** buffer);
void ingot_model_free(const ingot_model* model, void* buffer);

/* ---- Sessions ---- */

typedef struct ingot_session ingot_session;

/* Calls work(work_context, k) once for each k below `count`, in any order and on any threads, and returns when all
 * those calls have. No call waits for another, so a plain loop is a correct implementation. */
typedef void (*ingot_parallel_for)(void* context, uint32_t count, void (*work)(void* work_context, uint32_t k),
                                   void* work_context);

typedef struct ingot_session_options {
  size_t struct_size;
  /* How many threads work on a call, the caller included. 0 means one for each processor that the process may use,
   * within the CPU quota of its cgroup. */
  int32_t threads;
  /* The application's own thread pool, which is asked for at most `threads` calls at once; NULL uses the runtime's. */
  ingot_parallel_for parallel_for;
  void* parallel_for_context;
} ingot_session_options;

/* `options` may be NULL. */
ingot_status ingot_session_create(const ingot_model* model, const ingot_session_options* options,
                                  ingot_session** session);
/* Does nothing with NULL. */
void ingot_session_release(ingot_session* session);
int32_t ingot_session_threads(const ingot_session* session);

/* Random operators that have no `seed` of their own draw afresh in each call. After this, the calls draw the sequence
 * of this seed from its start. Without it, each session has a seed from the system. */
ingot_status ingot_session_set_seed(ingot_session* session, uint64_t seed);

/* Runs the model on all its inputs and gives all its outputs, both in the model's order.
 *
 * An output in the session's memory is valid until the next run, and may be an input to that run. A buffer given for
 * an output may overlap an input too, at the cost of a copy. After INGOT_BUFFER_TOO_SMALL, the shape of the output
 * that did not fit is set. A session allocates only when a call needs more memory than any before it. */
ingot_status ingot_session_run(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                               ingot_tensor* outputs, size_t output_count);

/* As ingot_session_run, but if every tensor is on a GPU it returns once the work is in the session's queue, and the
 * outputs' shapes are set. It still waits where the model reads sizes or conditions from data, and before it replaces
 * memory. The next function that waits reports what a kernel finds wrong with the inputs' values. */
ingot_status ingot_session_enqueue(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                                   ingot_tensor* outputs, size_t output_count);
ingot_status ingot_session_wait(ingot_session* session);

/* Has the call that is in progress stop soon with INGOT_CANCELLED, unless it is already past its last launch. A later
 * call is not affected. Any thread may use this at any time, and so may a signal handler. */
void ingot_session_cancel(ingot_session* session);

/* Has each call ask `hook`, often and on the calling thread, and stop in the same way if the answer is not 0. NULL
 * turns it off. */
typedef int32_t (*ingot_cancel_hook)(void* context);
ingot_status ingot_session_set_cancel_hook(ingot_session* session, ingot_cancel_hook hook, void* context);

/* In each device, a queue that sessions can share, so that one's calls follow another's. On CUDA it is the default
 * stream, CU_STREAM_LEGACY. */
#define INGOT_SHARED_QUEUE ((void*)1)

/* Has later calls use the application's CUstream, or its in-order cl_command_queue, which must last while the session
 * uses it. NULL goes back to the session's own. A change waits for the session's earlier work. */
ingot_status ingot_session_set_queue(ingot_session* session, void* queue);
/* The same without waiting: the device keeps the session's work in order, and the old queue may be destroyed at once.
 */
ingot_status ingot_session_switch_queue(ingot_session* session, void* queue);

/* Copy from the host to a buffer on the device, and back, after the work in the session's queue. Both wait. */
ingot_status ingot_session_write(ingot_session* session, const void* from, void* to, size_t bytes);
ingot_status ingot_session_read(ingot_session* session, const void* from, void* to, size_t bytes);

/* State is the tensors that --state and --kv-cache keep in the session. They are neither inputs nor outputs, and a call
 * that fails leaves them as they were. Their length is the size of the axis that calls append to, or 0. */
int64_t ingot_session_length(const ingot_session* session);
/* Goes back to the state at an earlier length. Length 0 resets all state, also any that does not grow.
 *
 * If an enqueued call turns out to have failed, the session refuses calls until it goes back at least to the length
 * that it had when it last waited. */
ingot_status ingot_session_rewind(ingot_session* session, int64_t length);

/* Checks the inputs' types and shapes, and sets the outputs', without running or touching any data. Every size of an
 * output whose shape depends on the inputs' values is INGOT_UNKNOWN_SIZE. */
ingot_status ingot_session_infer_shapes(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                                        ingot_tensor* outputs, size_t output_count);

/* The size of the arena, which holds a call's intermediate values, for inputs of these shapes. Touches no data. */
ingot_status ingot_session_arena_bytes(ingot_session* session, const ingot_tensor* inputs, size_t input_count,
                                       size_t* bytes);

/* Has later calls use `arena`, which starts at a multiple of INGOT_ALIGNMENT, and fail if they need more. Nothing in it
 * outlives a call, so sessions that take turns may share one. It is in the device's memory. NULL goes back to the
 * session's own. */
ingot_status ingot_session_set_arena(ingot_session* session, void* arena, size_t bytes);

/* Waits, and frees the session's arena and all else that calls have allocated, outputs included. The state stays. */
ingot_status ingot_session_release_memory(ingot_session* session);

typedef struct ingot_launch_event {
  size_t struct_size;
  /* A position in the manifest's list of kernels. */
  size_t launch;
  /* On the monotonic clock. */
  int64_t start_ns;
  int64_t duration_ns;
  /* The least arithmetic and memory traffic that its work takes. A multiply-add counts as two. */
  int64_t flops;
  int64_t bytes;
  /* On a GPU a task is a work-group of `threads` threads. Each of those has `registers`, or 0 if that is not known. */
  int64_t tasks;
  int64_t scratch_bytes;
  int32_t threads;
  int32_t registers;
} ingot_launch_event;

typedef void (*ingot_launch_hook)(void* context, const ingot_launch_event* event);

/* Has `hook` called after each launch that has work, on the thread that called ingot_session_run. NULL turns it off.
 * On a GPU the device's own clock gives the duration, and launches do not overlap. */
ingot_status ingot_session_set_launch_hook(ingot_session* session, ingot_launch_hook hook, void* context);

#ifdef __cplusplus
}
#endif

#endif
