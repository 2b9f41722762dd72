#include "cuda_queue.hpp"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "../failure.hpp"

namespace ingot::runtime_v1::cuda {
namespace {

/// The block starts with zeros, at which the map of an empty tensor points.
constexpr size_t kZeroWords = 2;
/// How many uploads of the whole block can be under way, and how many words at the least.
constexpr size_t kMostUploads = 64;
constexpr size_t kLeastUploadWords = 1 << 15;
/// Beyond one for each launch, which branches and loops may need.
constexpr size_t kMostSpareGraphs = 32;

}  // namespace

CudaQueue::CudaQueue(const CudaDevice& device)
    : device_(device),
      schedule_(device.schedule()),
      ownStream_(make(device.context(), driver().streamDestroy, driver().streamCreate, kStreamNonBlocking)),
      stream_(ownStream_.get()) {
  layOutArguments();
  for (const format::Launch& launch : device.launches()) {
    calls_.push_back({device.functionOf(launch), 0, launch.threads,
                      static_cast<uint32_t>(device.scratchBytesOf(launch)),
                      block_.address().offset + (firstWords_[launch.number] * sizeof(uint64_t)),
                      std::vector<TensorMap>(launch.tensorMaps.count)});
    mapSources_.emplace_back(launch.tensorMaps.count);
  }
}

void CudaQueue::layOutArguments() {
  Pointer status = 0;
  words_.resize(kZeroWords);
  for (const format::Launch& launch : device_.launches()) {
    firstWords_.push_back(words_.size());
    words_.resize(words_.size() + launch.buffers.count + launch.scalars.count);
    if (launch.faults.count == 0) continue;
    if (!status_) {
      status_ =
          make(device_.context(), driver().memFreeHost, driver().memHostAlloc, sizeof(uint64_t), kHostAllocDeviceMap);
      *static_cast<uint64_t*>(status_.get()) = 0;
      driver().memHostGetDevicePointer(&status, status_.get(), 0);
    }
    words_.insert(words_.end(), {status, launch.number});
  }
  words_.resize(alignUp(words_.size(), format::kAlignment / sizeof(uint64_t)));
  block_ = Block(device_, words_.size() * sizeof(uint64_t), {}, words_.data());
  uploads_.reserve(std::max(kMostUploads * words_.size(), kLeastUploadWords));
}

void CudaQueue::setWord(size_t position, uint64_t value) {
  if (std::exchange(words_[position], value) == value) return;
  firstChanged_ = std::min(firstChanged_, position);
  lastChanged_ = std::max(lastChanged_, position);
}

void CudaQueue::uploadChangedWords() {
  if (firstChanged_ > lastChanged_) return;
  const size_t count = lastChanged_ + 1 - firstChanged_;
  if (uploads_.size() + count > uploads_.capacity()) {
    if (const Result result = synchronize(); result != kSuccess) failWith(result, "waiting for the GPU");
  }
  const uint64_t* const source =
      &*uploads_.insert(uploads_.end(), &words_[firstChanged_], &words_[firstChanged_] + count);
  driver().memcpyHtoDAsync(block_.address().offset + (firstChanged_ * sizeof(uint64_t)), source,
                           count * sizeof(uint64_t), busyStream());
  firstChanged_ = SIZE_MAX;
  lastChanged_ = 0;
}

Stream CudaQueue::busyStream() {
  if (work_ == Work::BeforeHandover) driver().streamWaitEvent(stream_, handover_.get(), 0);
  work_ = Work::InStream;
  return stream_;
}

Result CudaQueue::synchronize() {
  if (work_ == Work::None) return kSuccess;
  const Current current(device_.context());
  const Result result = work_ == Work::InStream ? driver().streamSynchronize.attempt(stream_)
                                                : driver().eventSynchronize.attempt(handover_.get());
  if (result != kSuccess) return result;
  work_ = Work::None;
  uploads_.clear();
  return kSuccess;
}

/// Says whether it changed.
bool CudaQueue::updateMap(const format::TensorMap& map, const Address* addresses, const Sizes& sizes, MapSource& source,
                          TensorMap& encoded) const {
  MapSource wanted{};
  uint64_t* const extents = &wanted[1];
  uint64_t* const strides = extents + format::kMostMapAxes;
  const uint32_t rank = map.sizes.count;
  const Span<format::Slot> shape = schedule_[map.sizes];
  // The driver refuses a size of 0. One element that is zero reads the same.
  const bool isEmpty = std::any_of(shape.begin(), shape.end(), [&](format::Slot size) { return sizes[size] <= 0; });
  wanted[0] = (isEmpty ? block_.address() : addresses[map.buffer]).offset;
  for (uint32_t axis = 0; axis < rank; ++axis) extents[axis] = isEmpty ? 1 : sizes[shape[axis]];
  for (uint32_t axis = 0; axis + 1 < rank; ++axis) {
    strides[axis] = isEmpty ? kZeroWords * sizeof(uint64_t) : sizes[schedule_[map.strides][axis]];
  }
  if (wanted == source) return false;
  if (const uint64_t longest = *std::max_element(extents, extents + rank); longest > INT32_MAX) {
    fail(INGOT_OUT_OF_RESOURCES, "a product has an axis of %" PRIu64 " elements, and the copy engine reaches %d",
         longest, INT32_MAX);
  }

  const uint32_t bytes = map.elementBytes;
  const TensorMapType type = bytes == 1 ? kUint8 : bytes == 2 ? kUint16 : bytes == 4 ? kUint32 : kUint64;
  const Current current(device_.context());
  source = {};  // In case the driver refuses.
  void* const start = Address{nullptr, static_cast<int64_t>(wanted[0])}.handle();
  const Span<uint32_t> box = schedule_[map.box];
  uint32_t steps[format::kMostMapAxes] = {1, 1, 1, 1, 1};
  if (box.count == rank) {
    driver().tensorMapEncodeTiled(&encoded, type, rank, start, extents, strides, box.begin(), steps, kInterleaveNone,
                                  kSwizzle128, kPromoteL2By128, kFillWithZeros);
  } else {
    int lower[format::kMostMapAxes] = {};
    int upper[format::kMostMapAxes] = {};
    for (uint32_t axis = 0; axis + 2 < rank; ++axis) {
      lower[axis] = static_cast<int>(box[2 + (3 * axis)] - format::kCornerBias);
      upper[axis] = static_cast<int>(box[3 + (3 * axis)] - format::kCornerBias);
      steps[axis + 1] = box[4 + (3 * axis)];
    }
    driver().tensorMapEncodeIm2col(&encoded, type, rank, start, extents, strides, lower, upper, box[0], box[1], steps,
                                   kInterleaveNone, kSwizzle128, kPromoteL2By128, kFillWithZeros);
  }
  source = wanted;
  return true;
}

void CudaQueue::launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) {
  KernelCall& call = calls_[launch.number];
  call.grid = GpuDevice::gridOf(launch, sizes);
  if (isTimed()) {
    events_.resize(pending_.size());
    events_.push_back(eventFor(launch, sizes));
  }
  pending_.push_back(&call);
  if (call.grid == 0) return;
  size_t word = firstWords_[launch.number];
  for (const format::BufferId id : schedule_[launch.buffers]) setWord(word++, addresses[id].offset);
  for (const format::Slot slot : schedule_[launch.scalars]) setWord(word++, sizes[slot]);
  for (size_t k = 0; k < call.maps.size(); ++k) {
    if (updateMap(schedule_[launch.tensorMaps][k], addresses, sizes, mapSources_[launch.number][k], call.maps[k]))
      ++call.mapsRevision;
  }
}

void CudaQueue::submit() {
  const size_t empty =
      std::count_if(pending_.begin(), pending_.end(), [](const KernelCall* call) { return call->grid == 0; });
  if (empty == pending_.size()) {
    pending_.clear();
    return;
  }
  const Current current(device_.context());
  uploadChangedWords();
  using Order = Graph::Order;
  const Order order = isTimed()                                  ? Order::Timed
                      : device_.overlapsLaunches() && empty == 0 ? Order::Overlapped
                                                                 : Order::Serial;
  auto& graphs = graphs_[static_cast<size_t>(order)];
  // Several free sizes can pick variants in very many ways. The driver frees a running graph once it has finished.
  if (graphs.size() > kMostSpareGraphs + calls_.size() && graphs.count(pending_) == 0) graphs.clear();
  Graph& graph = graphs.try_emplace(pending_, device_.context(), pending_, order).first->second;
  const int64_t start = isTimed() ? nanosecondsNow() : 0;
  graph.launch(busyStream());
  if (isTimed()) reportTimes(graph, start);
  pending_.clear();
}

void CudaQueue::reportTimes(const Graph& graph, int64_t start) {
  driver().streamSynchronize(stream_);
  for (size_t k = 0; k < pending_.size(); ++k) {
    ingot_launch_event& event = events_[k];
    event.start_ns = start;
    event.duration_ns = graph.nanosecondsOf(k);
    driver().funcGetAttribute(&event.registers, kRegisterCount, pending_[k]->function);
    report(event);
    start += event.duration_ns;
  }
}

template <typename Action>
void CudaQueue::afterLaunches(Action action) {
  submit();
  const Current current(device_.context());
  action();
}

bool CudaQueue::fillWithZeros(Address to, int64_t bytes) {
  afterLaunches([&] { driver().memsetD8Async(to.offset, 0, bytes, busyStream()); });
  return true;
}

void CudaQueue::copy(Address from, Address to, int64_t bytes) {
  afterLaunches([&] { driver().memcpyDtoDAsync(to.offset, from.offset, bytes, busyStream()); });
}

void CudaQueue::write(const void* from, Address to, int64_t bytes) {
  afterLaunches([&] { driver().memcpyHtoDAsync(to.offset, from, bytes, busyStream()); });
}

void CudaQueue::read(Address from, void* to, int64_t bytes) {
  afterLaunches([&] { driver().memcpyDtoHAsync(to, from.offset, bytes, busyStream()); });
}

uint64_t CudaQueue::takeStatus() { return status_ ? std::exchange(*static_cast<uint64_t*>(status_.get()), 0) : 0; }

void CudaQueue::finish() {
  submit();
  if (const Result result = synchronize(); result != kSuccess) failWith(result, "waiting for the GPU");
  device_.requireNoFault(takeStatus());
}

void CudaQueue::abandon(Faults faults) noexcept {
  pending_.clear();
  synchronize();
  if (faults == Faults::Keep) return;
  work_ = Work::None;
  takeStatus();
}

void CudaQueue::moveTo(void* queue) {
  if (work_ == Work::InStream) {
    const Current current(device_.context());
    if (!handover_)
      handover_ = make(device_.context(), driver().eventDestroy, driver().eventCreate, kEventDisableTiming);
    driver().eventRecord(handover_.get(), stream_);
    work_ = Work::BeforeHandover;
  }
  stream_ = queue != nullptr ? static_cast<Stream>(queue) : ownStream_.get();
}

}  // namespace ingot::runtime_v1::cuda
