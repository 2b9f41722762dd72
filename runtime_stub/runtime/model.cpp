#include "model.hpp"

#include <dlfcn.h>

#include <cstring>

#include "failure.hpp"
#include "machine.hpp"

namespace ingot::runtime_v1 {

Model::Model(const std::string& folder, const ingot_kernel_table* linkedKernels)
    : schedule_(folder),
      weights_(folder + '/' + format::kWeightsFile),
      library_(nullptr, dlclose),
      inputs_(describe(schedule_.root().inputs)),
      outputs_(describe(schedule_.root().outputs)) {
  checkMachine(folder.c_str());
  checkWeights();
  const ingot_kernel_table* table = linkedKernels != nullptr ? linkedKernels : openKernels(folder);
  if (table->fingerprint != schedule_.root().code.fingerprint) {
    fail(INGOT_BAD_PACKAGE, "%s: the schedule and the kernels %s come from different compiles", folder.c_str(),
         linkedKernels != nullptr ? "linked into this program" : "beside it");
  }
  kernels_ = reinterpret_cast<const KernelFunction*>(table + 1);
  weights_.populate();
}

void Model::checkMachine(const char* folder) const {
  const format::CpuCode& code = schedule_.root().code;
  if (std::strcmp(schedule_[code.architecture], machineArchitecture()) != 0) {
    fail(INGOT_UNSUPPORTED_MACHINE, "%s was compiled for %s, and this machine is %s", folder,
         schedule_[code.architecture], machineArchitecture());
  }
  std::string missing;
  for (const format::Text feature : schedule_[code.features]) {
    if (!machineHas(schedule_[feature])) missing.append(missing.empty() ? "" : ", ").append(schedule_[feature]);
  }
  if (!missing.empty()) {
    fail(INGOT_UNSUPPORTED_MACHINE,
         "%s needs instructions that this processor lacks (%s); compile the model here, or with an older --cpu", folder,
         missing.c_str());
  }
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
    fail(INGOT_BAD_PACKAGE, "%s and the schedule beside it come from different compiles", weights_.path());
  }
}

const ingot_kernel_table* Model::openKernels(const std::string& folder) {
  const format::CpuCode& code = schedule_.root().code;
  const std::string path = folder + '/' + schedule_[code.sharedObject];
  // The loader would crash on a file that is cut off.
  const MappedFile file(path);
  if (format::checksum(file.data(), file.size()) != code.sharedObjectChecksum) {
    fail(INGOT_BAD_PACKAGE, "%s is cut off, damaged or from another compile", file.path());
  }
  library_.reset(dlopen(file.path(), RTLD_NOW | RTLD_LOCAL));
  const void* table = library_ ? dlsym(library_.get(), schedule_[code.tableSymbol]) : nullptr;
  if (table == nullptr) fail(INGOT_BAD_PACKAGE, "%s", dlerror());
  return static_cast<const ingot_kernel_table*>(table);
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
