#include "model.hpp"

#include <cstring>

#include "failure.hpp"

namespace ingot::runtime_v1 {

Model::Model(const ingot_model_options& options)
    : schedule_(options),
      kernels_(schedule_, options),
      weights_(options.folder, format::kWeightsFile, options.weights, options.weights_bytes),
      inputs_(describe(schedule_.root().inputs)),
      outputs_(describe(schedule_.root().outputs)) {
  checkWeights();
}

/// Compares trailers only: summing the contents would take longer than the rest of loading.
void Model::checkWeights() const {
  const format::WeightsTrailer& trailer = schedule_.root().weightsTrailer;
  const size_t expected = trailer.bytes + sizeof trailer;
  if (weights_.size() < expected) {
    fail(INGOT_BAD_PACKAGE, "%s is cut off or comes from another compile: it has %zu of %zu bytes", weights_.path(),
         weights_.size(), expected);
  }
  if (weights_.size() > expected || std::memcmp(weights_.data() + trailer.bytes, &trailer, sizeof trailer) != 0) {
    fail(INGOT_BAD_PACKAGE, "%s and the schedule come from different compiles", weights_.path());
  }
}

std::vector<ingot_port> Model::describe(format::List<format::Port> ports) const {
  std::vector<ingot_port> described(ports.count);
  ingot_port* next = described.data();
  for (const format::Port& port : schedule_[ports]) {
    next->struct_size = sizeof *next;
    next->name = schedule_[port.name];
    next->type = port.type;
    for (const format::Slot size : schedule_[port.shape]) {
      const format::Instruction& instruction = schedule_[schedule_.root().program][size];
      const format::Symbol* symbol = schedule_.symbolIn(size);
      if (symbol != nullptr && symbol->input != format::kNone) {
        next->dimension_names[next->rank] = schedule_[symbol->name];
      }
      next->shape[next->rank++] = instruction.op == format::Op::Constant ? instruction.constant : INGOT_UNKNOWN_SIZE;
    }
    ++next;
  }
  return described;
}

}  // namespace ingot::runtime_v1
