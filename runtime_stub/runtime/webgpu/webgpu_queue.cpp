#include "webgpu_queue.hpp"

#include <algorithm>
#include <utility>

#include "../failure.hpp"

namespace ingot::runtime_v1::webgpu {
namespace {

// WebGPU's default limits.
constexpr int64_t kUniformAlignment = 256;
constexpr uint32_t kMostGroupsInARow = 65535;

const Buffer& bufferAt(Address address) { return *static_cast<const Buffer*>(address.object); }
uint32_t narrow(int64_t bytes) { return static_cast<uint32_t>(bytes); }
uint64_t serialOf(const Buffer* buffer) { return buffer != nullptr ? buffer->serial : 0; }

}  // namespace

WebGpuQueue::WebGpuQueue(const WebGpuDevice& device)
    : device_(device),
      gpu_(device.gpu()),
      transfers_(device),
      calls_(device.launches().count),
      status_(gpu_, sizeof(uint64_t)) {
  int64_t end = 0;
  for (const format::Launch& launch : device.launches()) {
    const int64_t numbers = int64_t{3} + launch.scalars.count + launch.buffers.count;
    const int64_t bytes = alignUp(numbers * sizeof(int64_t), kUniformAlignment);
    calls_[launch.number].uniform = {nullptr, narrow(std::exchange(end, end + bytes)), narrow(bytes)};
  }
  uniforms_.emplace(gpu_, std::max(end, kUniformAlignment), Usage::Uniform);
  for (KernelCall& call : calls_) call.uniform.buffer = uniforms_->object.get();
}

void WebGpuQueue::bind(KernelCall& call, const Shader& shader, bool mayFault) {
  call.serials.clear();
  call.standIns.clear();
  call.standIns.resize(buffers_.size());
  call.spillOffsets.assign(buffers_.size(), 0);
  std::vector<Binding> bindings = {call.uniform};
  int64_t spillBytes = 0;
  for (size_t k = 0; k < buffers_.size(); ++k) {
    const Buffer* const buffer = buffers_[k];
    const int64_t bytes = buffer != nullptr ? buffer->bytes : format::kAlignment;
    if (Shader::isSpilled(shader.uses[k])) {
      call.spillOffsets[k] = narrow(std::exchange(spillBytes, spillBytes + bytes));
      continue;
    }
    bool isWrittenToo = false;
    for (size_t other = 0; other < buffers_.size(); ++other)
      isWrittenToo |= other != k && buffers_[other] == buffer && shader.uses[other] == 'w';
    if (buffer == nullptr || (isWrittenToo && shader.uses[k] == 'r'))
      call.standIns[k] = std::make_unique<Buffer>(gpu_, bytes);
    bindings.push_back((call.standIns[k] ? call.standIns[k].get() : buffer)->whole());
  }
  if (spillBytes > 0) bindings.push_back(call.spill.emplace(gpu_, spillBytes).whole());
  if (mayFault) bindings.push_back(status_.whole());
  call.group = {gpu_.createGroup(shader.pipeline.get(), bindings), {&gpu_, Kind::Group}};
  for (const Buffer* buffer : buffers_) call.serials.push_back(serialOf(buffer));
}

void WebGpuQueue::copyIn(const KernelCall& call, const Shader& shader, bool isNew) {
  for (size_t k = 0; k < buffers_.size(); ++k) {
    const Buffer* const buffer = buffers_[k];
    if (buffer == nullptr) continue;
    if (call.standIns[k]) transfers_.copy(*buffer, 0, *call.standIns[k], 0, buffer->bytes);
    if (Shader::isSpilled(shader.uses[k]) && (isNew || shader.uses[k] != 'c'))
      transfers_.copy(*buffer, 0, *call.spill, call.spillOffsets[k], buffer->bytes);
  }
}

void WebGpuQueue::copyOut(const KernelCall& call, const Shader& shader) {
  for (size_t k = 0; k < buffers_.size(); ++k) {
    if (shader.uses[k] == 'o' && buffers_[k] != nullptr)
      transfers_.copy(*call.spill, call.spillOffsets[k], *buffers_[k], 0, buffers_[k]->bytes);
  }
}

void WebGpuQueue::launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) {
  const uint32_t groups = GpuDevice::gridOf(launch, sizes);
  if (groups == 0) return;
  const Shader& shader = device_.shaderOf(launch);
  KernelCall& call = calls_[launch.number];
  buffers_.clear();
  for (const format::BufferId id : device_.schedule()[launch.buffers])
    buffers_.push_back(static_cast<const Buffer*>(addresses[id].object));
  const auto isSame = [](const Buffer* buffer, uint64_t serial) { return serialOf(buffer) == serial; };
  const bool isNew =
      !call.group || !std::equal(buffers_.begin(), buffers_.end(), call.serials.begin(), call.serials.end(), isSame);
  if (isNew) bind(call, shader, launch.faults.count > 0);

  const uint32_t rows = ((groups - 1) / kMostGroupsInARow) + 1;
  const uint32_t columns = ((groups - 1) / rows) + 1;
  numbers_ = {groups | (int64_t{columns} << 32), launch.number};
  for (const format::Slot slot : device_.schedule()[launch.scalars]) numbers_.push_back(sizes[slot]);
  if (call.spill) numbers_.insert(numbers_.end(), call.spillOffsets.begin(), call.spillOffsets.end());
  // It arrives before the commands that wait here, none of which is this launch.
  if (numbers_ != call.numbers) {
    gpu_.write(call.uniform.buffer, call.uniform.offset, numbers_.data(), narrow(numbers_.size() * sizeof(int64_t)));
    call.numbers = numbers_;
  }

  isBusy_ = true;
  if (constexpr uint64_t kNoFault = 0; std::exchange(isStatusStale_, false))
    gpu_.write(status_.object.get(), 0, &kNoFault, sizeof kNoFault);
  copyIn(call, shader, isNew);
  const Command dispatch{Command::Dispatch, shader.pipeline.get(), call.group.get(), columns, rows, 0};
  if (isTimed()) {
    submit();
    ingot_launch_event event = eventFor(launch, sizes);
    event.duration_ns = gpu_.time(dispatch);
    report(event);
  } else {
    transfers_.add(dispatch);
  }
  copyOut(call, shader);
}

void WebGpuQueue::copy(Address from, Address to, int64_t bytes) {
  isBusy_ = true;
  transfers_.copy(bufferAt(from), narrow(from.offset), bufferAt(to), narrow(to.offset), narrow(bytes));
}

void WebGpuQueue::write(const void* from, Address to, int64_t bytes) {
  transfers_.write(from, bufferAt(to), narrow(to.offset), narrow(bytes));
}

void WebGpuQueue::read(Address from, void* to, int64_t bytes) {
  isBusy_ = true;
  transfers_.read(bufferAt(from), narrow(from.offset), to, narrow(bytes));
}

bool WebGpuQueue::fillWithZeros(Address to, int64_t bytes) {
  if ((to.offset | bytes) % 4 != 0) return false;
  isBusy_ = true;
  transfers_.add({Command::Clear, nullptr, bufferAt(to).object.get(), 0, narrow(to.offset), narrow(bytes)});
  return true;
}

/// A fault stays in the status word until `abandon`, which follows every failure.
void WebGpuQueue::finish() {
  if (!isBusy_) return;
  uint64_t status = 0;
  transfers_.read(status_, 0, &status, sizeof status);
  transfers_.await();
  if (!isStatusStale_) device_.requireNoFault(status);
  isBusy_ = false;
}

/// What has been submitted touches no memory of the host's, so nothing needs waiting for.
void WebGpuQueue::abandon(Faults faults) noexcept {
  transfers_.forget();
  // The copies of constants may have been among the commands.
  for (KernelCall& call : calls_) {
    if (call.spill) call.serials.clear();
  }
  isStatusStale_ |= faults == Faults::Forget;
}

void WebGpuQueue::moveTo(void* queue) {
  if (queue != nullptr && queue != INGOT_SHARED_QUEUE)
    fail(INGOT_INVALID_ARGUMENT, "a package for WebGPU takes no queue: a device has only one");
}

void WebGpuQueue::releaseMemory() {
  transfers_.releaseMemory();
  for (KernelCall& call : calls_) {
    call.group.reset();
    call.standIns.clear();
    call.spill.reset();
  }
}

}  // namespace ingot::runtime_v1::webgpu
