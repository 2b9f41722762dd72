#include <cstdio>
#include <cstring>

#include "cpu_queue.hpp"
#include "failure.hpp"
#include "machine.hpp"
#include "platform.hpp"

namespace ingot::runtime_v1 {
namespace {

/// The first that this processor can run.
uint32_t chooseModule(const ScheduleFile& schedule, const char* package) {
  const format::Code& code = schedule.root().code;
  char machine[32];
  std::snprintf(machine, sizeof machine, "%s%s", machineArchitecture(), platform::machineSuffix());
  if (std::strcmp(schedule[code.architecture], machine) != 0) {
    fail(INGOT_UNSUPPORTED_MACHINE, "%s was compiled for %s, and this machine is %s", package,
         schedule[code.architecture], machine);
  }
  std::string missing;
  for (uint32_t k = 0; k < code.modules.count; ++k) {
    missing.clear();
    for (const format::Text feature : schedule[schedule[code.modules][k].features]) {
      if (!machineHas(schedule[feature])) missing.append(missing.empty() ? "" : ", ").append(schedule[feature]);
    }
    if (missing.empty()) return k;
  }
  fail(INGOT_UNSUPPORTED_MACHINE,
       "%s needs instructions that this processor lacks (%s); compile the model here, or with an older --cpu", package,
       missing.c_str());
}

struct SharedObject : platform::Library {
  SharedObject() = default;
  SharedObject(const SharedObject&) = delete;
  ~SharedObject() { platform::closeLibrary(*this); }
  using Library::operator=;
};

class CpuDevice : public Device {
 public:
  CpuDevice(const ScheduleFile& schedule, const ingot_model_options& options) : Device(schedule) {
    if (options.device != nullptr && std::strcmp(options.device, "cpu") != 0 && std::strcmp(options.device, "0") != 0) {
      fail(
          INGOT_UNSUPPORTED_MACHINE,
          "the package is for the CPU, and cannot run on device \"%s\"; compile the model with --target cuda or opencl",
          options.device);
    }
    const bool isLinked = options.kernels != nullptr;
    const bool builtHere = isLinked && schedule.root().code.isSource != 0;
    describe(builtHere ? 0 : chooseModule(schedule, options.folder != nullptr ? options.folder : "the package"), "cpu");
    const ingot_kernel_table* table = isLinked ? options.kernels : openSharedObject(options);
    requireOwnKernels(*table, isLinked);
    kernels_ = reinterpret_cast<const KernelFunction*>(table + 1) + (moduleNumber() * table->count);
  }

  Address allocate(int64_t bytes, format::Storage storage, const void* contents) const override {
    return hostMemory().allocate(bytes, storage, contents);
  }
  void release(Address address) const noexcept override { hostMemory().release(address); }
  bool holds(const void* /*handle*/, int64_t /*bytes*/) const override { return true; }
  std::unique_ptr<Queue> openQueue(const ingot_session_options& options) const override {
    return std::make_unique<CpuQueue>(*this, kernels_, options);
  }

 private:
  const ingot_kernel_table* openSharedObject(const ingot_model_options& options) {
    // The loader would crash on a file that is cut off.
    const PackageFile file(options, schedule()[module().file]);
    file.requireChecksum(module().checksum);
    if (module().checksum == schedule().root().code.objectChecksum) {
      fail(INGOT_BAD_PACKAGE, "%s is not built: link it into a program, or compile the model where there is a cc",
           file.path());
    }
    library_ = file.isOnDisk() ? platform::openLibrary(file.path()) : platform::openLibraryInMemory(file.contents());
    if (library_.handle == nullptr && file.isOnDisk()) fail(INGOT_BAD_PACKAGE, "%s", library_.failure);
    if (library_.handle == nullptr)
      fail(INGOT_OUT_OF_RESOURCES, "cannot load %s from memory: %s", file.path(), library_.failure);
    const char* const symbol = schedule()[schedule().root().code.tableSymbol];
    const void* const table = platform::findSymbol(library_, symbol);
    if (table == nullptr) fail(INGOT_BAD_PACKAGE, "%s does not define %s", file.path(), symbol);
    return static_cast<const ingot_kernel_table*>(table);
  }

  SharedObject library_;
  const KernelFunction* kernels_ = nullptr;
};

}  // namespace

Device* ingot_runtime_v1_cpu(const ScheduleFile& schedule, const ingot_model_options& options) {
  return new CpuDevice(schedule, options);
}

}  // namespace ingot::runtime_v1
