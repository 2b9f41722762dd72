#include "cpu_kernels.hpp"

#include <dlfcn.h>

#include <cstring>
#include <string>

#include "failure.hpp"
#include "machine.hpp"

namespace ingot::runtime_v1 {
namespace {

void checkMachine(const ScheduleFile& schedule, const char* package) {
  const format::CpuCode& code = schedule.root().code;
  if (std::strcmp(schedule[code.architecture], machineArchitecture()) != 0) {
    fail(INGOT_UNSUPPORTED_MACHINE, "%s was compiled for %s, and this machine is %s", package,
         schedule[code.architecture], machineArchitecture());
  }
  std::string missing;
  for (const format::Text feature : schedule[code.features]) {
    if (!machineHas(schedule[feature])) missing.append(missing.empty() ? "" : ", ").append(schedule[feature]);
  }
  if (!missing.empty()) {
    fail(INGOT_UNSUPPORTED_MACHINE,
         "%s needs instructions that this processor lacks (%s); compile the model here, or with an older --cpu",
         package, missing.c_str());
  }
}

}  // namespace

CpuKernels::CpuKernels(const ScheduleFile& schedule, const ingot_model_options& options) : library_(nullptr, dlclose) {
  checkMachine(schedule, options.folder != nullptr ? options.folder : "the package");
  const bool isLinked = options.kernels != nullptr;
  const ingot_kernel_table* table = isLinked ? options.kernels : openSharedObject(schedule, options.folder);
  if (table->fingerprint != schedule.root().code.fingerprint) {
    fail(INGOT_BAD_PACKAGE, "%s and the kernels %s come from different compiles", schedule.path(),
         isLinked ? "linked into this program" : "beside it");
  }
  functions_ = reinterpret_cast<const KernelFunction*>(table + 1);
}

const ingot_kernel_table* CpuKernels::openSharedObject(const ScheduleFile& schedule, const char* folder) {
  const format::CpuCode& code = schedule.root().code;
  // The loader would crash on a file that is cut off.
  const PackageFile file(folder, schedule[code.sharedObject]);
  if (format::checksum(file.data(), file.size()) != code.sharedObjectChecksum) {
    fail(INGOT_BAD_PACKAGE, "%s is cut off, damaged or from another compile", file.path());
  }
  library_.reset(dlopen(file.path(), RTLD_NOW | RTLD_LOCAL));
  const void* table = library_ ? dlsym(library_.get(), schedule[code.tableSymbol]) : nullptr;
  if (table == nullptr) fail(INGOT_BAD_PACKAGE, "%s", dlerror());
  return static_cast<const ingot_kernel_table*>(table);
}

}  // namespace ingot::runtime_v1
