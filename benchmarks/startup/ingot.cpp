#include <ingot/ingot.h>

#include "call.hpp"

namespace {

void require(ingot_status status) {
  if (status != INGOT_OK) throw std::runtime_error(ingot_last_error());
}

size_t bytesOf(const ingot_tensor& tensor) {
  return std::accumulate(tensor.shape, tensor.shape + tensor.rank, size_t{tensor.type == INGOT_INT64 ? 8U : 4U},
                         std::multiplies());
}

}  // namespace

int main(int argc, char** argv) {
  const ingot_model_options modelOptions{.struct_size = sizeof modelOptions, .folder = argv[1]};
  const ingot_session_options sessionOptions{.struct_size = sizeof sessionOptions, .threads = std::stoi(argv[2])};
  ingot_model* model = nullptr;
  ingot_session* session = nullptr;
  require(ingot_model_load(&modelOptions, &model));
  require(ingot_session_create(model, &sessionOptions, &session));

  std::vector<ingot_tensor> inputs;
  std::vector<std::vector<int64_t>> contents;
  while (const ingot_port* port = ingot_model_input(model, inputs.size())) {
    ingot_tensor& input = inputs.emplace_back(sizeof(ingot_tensor), port->type, port->rank);
    for (int32_t axis = 0; axis < port->rank; ++axis) {
      const char* name = port->dimension_names[axis];
      input.shape[axis] = name != nullptr ? sizeNamed(name, std::span(argv, argc)) : port->shape[axis];
    }
    input.data =
        contents.emplace_back(contentsOf(std::span(input.shape, input.rank), input.type == INGOT_INT64)).data();
  }
  std::vector<ingot_tensor> outputs(ingot_model_output_count(model), {.struct_size = sizeof(ingot_tensor)});
  require(ingot_session_run(session, inputs.data(), inputs.size(), outputs.data(), outputs.size()));

  size_t bytes = 0;
  require(ingot_session_arena_bytes(session, inputs.data(), inputs.size(), &bytes));
  for (const ingot_tensor& input : inputs) bytes += bytesOf(input);
  for (const ingot_tensor& output : outputs) bytes += bytesOf(output);
  report(bytes);
}
