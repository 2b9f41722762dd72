#include "opencl_queue.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "../failure.hpp"

namespace ingot::runtime_v1::opencl {
namespace {

constexpr uint32_t kBlocking = 1;
constexpr uint32_t kNotBlocking = 0;

Buffer bufferAt(Address address) { return static_cast<Buffer>(address.object); }

using SharedQueue = std::shared_ptr<std::remove_pointer_t<CommandQueue>>;

/// One for each context and device, for as long as a session holds it.
SharedQueue sharedQueueOf(const OpenClDevice& device) {
  static std::mutex mutex;
  static auto* const queues = new std::map<std::pair<Context, DeviceId>, SharedQueue::weak_type>;
  const std::lock_guard lock(mutex);
  SharedQueue::weak_type& known = (*queues)[{device.context(), device.id()}];
  SharedQueue queue = known.lock();
  if (!queue) known = queue = SharedQueue(driver().createCommandQueue(device.context(), device.id(), 0), Release());
  return queue;
}

}  // namespace

OpenClQueue::OpenClQueue(const OpenClDevice& device)
    : device_(device),
      ownQueue_(driver().createCommandQueue(device.context(), device.id(), 0)),
      queue_(ownQueue_.get()) {
  uint64_t noFault = 0;
  status_.reset(driver().createBuffer(device.context(), kMemReadWrite | kMemCopyHostPtr, sizeof noFault, &noFault));
  for (const format::Launch& launch : device.launches()) {
    KernelCall& call = calls_.emplace_back();
    call.kernel.reset(driver().createKernel(device.program(), GpuDevice::nameOf(launch).c_str()));
    const auto operands =
        driver().kernelInfo.value<uint32_t>(call.kernel.get(), kKernelNumArgs) - (launch.faults.count > 0 ? 2 : 0);
    call.listsNumbers =
        operands == launch.buffers.count + 1 && operands < (2 * launch.buffers.count) + launch.scalars.count;
    call.arguments.resize((2 * launch.buffers.count) + launch.scalars.count + 2);
    if (launch.faults.count == 0) continue;
    call.set(operands, status_.get());
    call.set(operands + 1, int64_t{launch.number});
  }
}

void OpenClQueue::KernelCall::set(uint32_t position, int64_t number) {
  if (arguments[position].bits == number) return;
  driver().setKernelArg(kernel.get(), position, sizeof number, &number);
  arguments[position].bits = number;
}

void OpenClQueue::KernelCall::set(uint32_t position, Buffer buffer) {
  const auto bits = reinterpret_cast<intptr_t>(buffer);
  if (arguments[position].bits == bits) return;
  driver().setKernelArg(kernel.get(), position, sizeof bits, &bits);
  if (buffer != nullptr) driver().retainMemObject(buffer);
  arguments[position] = {bits, Owned<Buffer>(buffer)};
}

CommandQueue OpenClQueue::busyQueue() {
  if (Event earlier = handover_.get()) {
    driver().enqueueBarrier(queue_, 1, &earlier, nullptr);
    handover_.reset();
  }
  isBusy_ = true;
  return queue_;
}

void OpenClQueue::launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) {
  const size_t threads = launch.threads;
  const size_t allThreads = threads * GpuDevice::gridOf(launch, sizes);
  if (allThreads == 0) return;
  KernelCall& call = calls_[launch.number];
  uint32_t position = 0;
  numbers_.clear();
  const auto add = [&](int64_t number) {
    call.listsNumbers ? numbers_.push_back(number) : call.set(position++, number);
  };
  for (const format::BufferId id : device_.schedule()[launch.buffers]) {
    call.set(position++, bufferAt(addresses[id]));
    add(addresses[id].offset);
  }
  for (const format::Slot slot : device_.schedule()[launch.scalars]) add(sizes[slot]);
  // A new object each time, since work in the queue may still read the old.
  if (call.listsNumbers && numbers_ != call.numbers) {
    const Owned<Buffer> list(driver().createBuffer(device_.context(), kMemReadWrite | kMemCopyHostPtr,
                                                   numbers_.size() * sizeof(int64_t), numbers_.data()));
    call.set(position, list.get());
    call.numbers = numbers_;
  }
  mayHaveFaulted_ |= launch.faults.count > 0;
  if (isTimed()) {
    runTimed(eventFor(launch, sizes), call.kernel.get(), allThreads, threads);
    return;
  }
  const Result result = driver().enqueueKernel.attempt(busyQueue(), call.kernel.get(), 1, nullptr, &allThreads,
                                                       &threads, 0, nullptr, nullptr);
  if (result != kSuccess) {
    failWith(result, ("launch " + std::to_string(launch.number) + ", with " + std::to_string(threads) +
                      " threads in a work-group")
                         .c_str());
  }
}

/// In a queue of its own, since one that keeps times may be slower.
void OpenClQueue::runTimed(ingot_launch_event described, Kernel kernel, size_t allThreads, size_t threads) {
  if (!timedQueue_)
    timedQueue_.reset(driver().createCommandQueue(device_.context(), device_.id(), kQueueProfilingEnable));
  driver().finish(busyQueue());
  described.start_ns = nanosecondsNow();
  Event event = nullptr;
  driver().enqueueKernel(timedQueue_.get(), kernel, 1, nullptr, &allThreads, &threads, 0, nullptr, &event);
  const Owned<Event> owned(event);
  driver().finish(timedQueue_.get());
  const auto& clock = driver().eventProfilingInfo;
  described.duration_ns =
      clock.value<int64_t>(event, kProfilingCommandEnd) - clock.value<int64_t>(event, kProfilingCommandStart);
  report(described);
}

void OpenClQueue::copy(Address from, Address to, int64_t bytes) {
  driver().enqueueCopyBuffer(busyQueue(), bufferAt(from), bufferAt(to), from.offset, to.offset, bytes, 0, nullptr,
                             nullptr);
}

void OpenClQueue::write(const void* from, Address to, int64_t bytes) {
  driver().enqueueWriteBuffer(busyQueue(), bufferAt(to), kNotBlocking, to.offset, bytes, from, 0, nullptr, nullptr);
}

void OpenClQueue::read(Address from, void* to, int64_t bytes) {
  driver().enqueueReadBuffer(busyQueue(), bufferAt(from), kNotBlocking, from.offset, bytes, to, 0, nullptr, nullptr);
}

void OpenClQueue::submit() {
  if (isBusy_) driver().flush(queue_);
}

/// A fault stays in the status word until `abandon`, which follows every failure.
void OpenClQueue::finish() {
  uint64_t status = 0;
  if (Event earlier = handover_.get()) driver().waitForEvents(1, &earlier);
  handover_.reset();
  if (mayHaveFaulted_)
    driver().enqueueReadBuffer(queue_, status_.get(), kBlocking, 0, sizeof status, &status, 0, nullptr, nullptr);
  if (isBusy_) driver().finish(queue_);
  device_.requireNoFault(status);
  isBusy_ = mayHaveFaulted_ = false;
}

void OpenClQueue::abandon(Faults faults) noexcept {
  static constexpr uint64_t kNoFault = 0;
  if (Event earlier = handover_.get()) driver().waitForEvents.attempt(1, &earlier);
  handover_.reset();
  if (faults == Faults::Forget && std::exchange(mayHaveFaulted_, false)) {
    driver().enqueueWriteBuffer.attempt(busyQueue(), status_.get(), kNotBlocking, 0, sizeof kNoFault, &kNoFault, 0,
                                        nullptr, nullptr);
  }
  if (std::exchange(isBusy_, false)) driver().finish.attempt(queue_);
}

void OpenClQueue::releaseMemory() {
  for (KernelCall& call : calls_) {
    for (Argument& argument : call.arguments) argument = {};
    call.numbers.clear();
  }
}

void OpenClQueue::moveTo(void* queue) {
  CommandQueue wanted = queueFor(queue);
  if (isBusy_) {
    Event end = nullptr;
    driver().enqueueMarker(queue_, 0, nullptr, &end);
    handover_.reset(end);
    // Another queue may wait only for an event that has been flushed.
    driver().flush(queue_);
    isBusy_ = false;
  }
  queue_ = wanted;
}

CommandQueue OpenClQueue::queueFor(void* given) {
  if (given == nullptr) return ownQueue_.get();
  if (given == INGOT_SHARED_QUEUE) {
    if (!sharedQueue_) sharedQueue_ = sharedQueueOf(device_);
    return sharedQueue_.get();
  }
  auto* const wanted = static_cast<CommandQueue>(given);
  const auto& info = driver().commandQueueInfo;
  if (info.value<Context>(wanted, kQueueContext) != device_.context() ||
      info.value<DeviceId>(wanted, kQueueDevice) != device_.id()) {
    fail(INGOT_INVALID_ARGUMENT,
         "the queue is of another context or device than the model; load the model with that context");
  }
  if ((info.value<uint64_t>(wanted, kQueueProperties) & kQueueOutOfOrderExecModeEnable) != 0) {
    fail(INGOT_INVALID_ARGUMENT, "the queue must run its commands in order");
  }
  return wanted;
}

}  // namespace ingot::runtime_v1::opencl
