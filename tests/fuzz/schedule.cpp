#include <ingot/ingot.h>

#include <cstring>
#include <memory>
#include <vector>

#include "compiler/support/error.hpp"
#include "runtime_stub/runtime/kernel.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"
#include "tests/fuzz/readers.hpp"

namespace ingot::test {
namespace {

namespace format = runtime_v1::format;

/// Of exactly that size, so that AddressSanitizer sees a read past the end.
auto alignedBytes(size_t size) {
  static constexpr std::align_val_t kAlignment{INGOT_ALIGNMENT};
  const auto release = [](char* bytes) { operator delete(bytes, kAlignment); };
  return std::unique_ptr<char, decltype(release)>(static_cast<char*>(operator new(size, kAlignment)), release);
}

void bindShapes(const ingot_model* model) {
  const ingot_session_options options{.struct_size = sizeof options, .threads = 1};
  ingot_session* session = nullptr;
  if (ingot_session_create(model, &options, &session) != INGOT_OK) return;
  std::vector<ingot_tensor> inputs(ingot_model_input_count(model), {.struct_size = sizeof(ingot_tensor)});
  std::vector<ingot_tensor> outputs(ingot_model_output_count(model), {.struct_size = sizeof(ingot_tensor)});
  for (size_t k = 0; k < inputs.size(); ++k) {
    const ingot_port& port = *ingot_model_input(model, k);
    invariant(std::strlen(port.name) < UINT32_MAX && port.rank <= INGOT_MAX_RANK, "a port is unusable");
    inputs[k].type = port.type;
    inputs[k].rank = port.rank;
    for (int axis = 0; axis < port.rank; ++axis) inputs[k].shape[axis] = port.shape[axis] < 0 ? 3 : port.shape[axis];
  }
  size_t arenaBytes = 0;
  ingot_session_infer_shapes(session, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  ingot_session_arena_bytes(session, inputs.data(), inputs.size(), &arenaBytes);
  ingot_session_release(session);
}

}  // namespace

bool acceptsSchedule(std::string_view bytes) {
  constexpr uint64_t kMostWeightBytes = 1 << 20;
  const auto schedule = alignedBytes(bytes.size());
  bytes.copy(schedule.get(), bytes.size());
  if (bytes.size() >= sizeof(format::Header)) {
    auto& header = *reinterpret_cast<format::Header*>(schedule.get());
    header.bytes = bytes.size();
    header.checksum = format::checksum(&header + 1, bytes.size() - sizeof header);
  }
  // The weights and the kernels that the schedule expects.
  format::Root root{};
  bytes.copy(reinterpret_cast<char*>(&root), sizeof root, std::min(bytes.size(), sizeof(format::Header)));
  const size_t trailerStart = std::min(root.weightsTrailer.bytes, kMostWeightBytes);
  const auto weights = alignedBytes(trailerStart + sizeof root.weightsTrailer);
  std::memcpy(weights.get() + trailerStart, &root.weightsTrailer, sizeof root.weightsTrailer);
  const ingot_kernel_table kernels{root.code.fingerprint, 0};

  const ingot_model_options options{sizeof options,
                                    nullptr,
                                    &kernels,
                                    schedule.get(),
                                    bytes.size(),
                                    weights.get(),
                                    trailerStart + sizeof root.weightsTrailer};
  ingot_model* model = nullptr;
  if (root.code.target != INGOT_CPU || ingot_model_load(&options, &model) != INGOT_OK) return false;
  bindShapes(model);
  ingot_model_release(model);
  return true;
}

}  // namespace ingot::test
