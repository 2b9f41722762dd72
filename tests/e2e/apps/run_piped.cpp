// run_piped PACKAGE [THREADS [CALLS]]
//
// Each tensor on standard input and output is its rank, its sizes and its length in bytes, all as int64, and then its
// bytes. The nanoseconds of each further call follow the outputs.
#include <ingot/ingot.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "require.h"

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#ifdef KERNELS
extern "C" const ingot_kernel_table KERNELS;
#endif

namespace {

int64_t readNumber() {
  int64_t number = 0;
  REQUIRE(std::fread(&number, sizeof number, 1, stdin) == 1);
  return number;
}

void writeNumber(int64_t number) { std::fwrite(&number, sizeof number, 1, stdout); }

void require(ingot_status status) {
  if (status != INGOT_OK) std::fputs(ingot_last_error(), stderr);
  REQUIRE(status == INGOT_OK);
}

size_t elementBytes(int32_t type) {
  if (type == INGOT_INT64 || type == INGOT_UINT64 || type == INGOT_FLOAT64) return 8;
  if (type == INGOT_INT32 || type == INGOT_UINT32 || type == INGOT_FLOAT32) return 4;
  return type == INGOT_INT16 || type == INGOT_UINT16 || type == INGOT_FLOAT16 || type == INGOT_BFLOAT16 ? 2 : 1;
}

}  // namespace

int main(int argc, char** argv) {
#ifdef _WIN32
  for (const int stream : {0, 1}) _setmode(stream, _O_BINARY);
#endif
  const auto numberAt = [&](int position) { return position < argc ? std::strtol(argv[position], nullptr, 10) : 0; };
  ingot_model_options options{};
  options.struct_size = sizeof options;
  options.folder = argv[1];
#ifdef KERNELS
  options.kernels = &KERNELS;
#endif
  const ingot_session_options threads{sizeof threads, static_cast<int32_t>(numberAt(2)), nullptr, nullptr};
  ingot_model* model = nullptr;
  ingot_session* session = nullptr;
  require(ingot_model_load(&options, &model));
  require(ingot_session_create(model, &threads, &session));

  ingot_tensor blank{};
  blank.struct_size = sizeof blank;
  std::vector<ingot_tensor> inputs(ingot_model_input_count(model), blank);
  std::vector<ingot_tensor> outputs(ingot_model_output_count(model), blank);
  std::vector<std::vector<char>> contents;
  for (ingot_tensor& input : inputs) {
    input.type = ingot_model_input(model, contents.size())->type;
    input.rank = static_cast<int32_t>(readNumber());
    for (int32_t axis = 0; axis < input.rank; ++axis) input.shape[axis] = readNumber();
    std::vector<char>& bytes = contents.emplace_back(readNumber());
    REQUIRE(std::fread(bytes.data(), 1, bytes.size(), stdin) == bytes.size());
    input.data = bytes.data();
  }
  require(ingot_session_run(session, inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  for (const ingot_tensor& output : outputs) {
    auto bytes = static_cast<int64_t>(elementBytes(output.type));
    writeNumber(output.rank);
    for (int32_t axis = 0; axis < output.rank; ++axis) {
      writeNumber(output.shape[axis]);
      bytes *= output.shape[axis];
    }
    writeNumber(bytes);
    std::fwrite(output.data, 1, bytes, stdout);
  }
  for (auto calls = numberAt(3); calls > 0; --calls) {
    const auto start = std::chrono::steady_clock::now();
    require(ingot_session_run(session, inputs.data(), inputs.size(), outputs.data(), outputs.size()));
    writeNumber(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
  }
  ingot_session_release(session);
  ingot_model_release(model);
}
