#pragma once

#include <array>
#include <map>
#include <vector>

#include "cuda_device.hpp"
#include "graph.hpp"

namespace ingot::runtime_v1::cuda {

/// Collects launches, and submits each run of them as a graph that it keeps.
///
/// The arguments of all launches are words of one block on the device. The host has a copy, and uploads what changed.
class CudaQueue : public Queue {
 public:
  /// The device's context must be current.
  explicit CudaQueue(const CudaDevice& device);

  void launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) override;
  bool fillWithZeros(Address to, int64_t bytes) override;
  void copy(Address from, Address to, int64_t bytes) override;
  void write(const void* from, Address to, int64_t bytes) override;
  void read(Address from, void* to, int64_t bytes) override;
  void submit() override;
  void finish() override;
  void abandon(Faults faults) noexcept override;
  void moveTo(void* queue) override;

 private:
  /// The address, the sizes and the strides that a tensor map was encoded from.
  using MapSource = std::array<uint64_t, 2 * format::kMostMapAxes>;

  void layOutArguments();
  void setWord(size_t position, uint64_t value);
  void uploadChangedWords();
  Stream busyStream();
  Result synchronize();
  bool updateMap(const format::TensorMap& map, const Address* addresses, const Sizes& sizes, MapSource& source,
                 TensorMap& encoded) const;
  template <typename Action>
  void afterLaunches(Action action);
  void reportTimes(const Graph& graph, int64_t start);
  uint64_t takeStatus();

  const CudaDevice& device_;
  const ScheduleFile& schedule_;
  Owned<Stream> ownStream_;
  Stream stream_;
  /// Where the latest work is, unless it is known to be done.
  enum class Work : uint8_t { None, InStream, BeforeHandover } work_ = Work::None;
  /// Recorded in a stream as the queue leaves it.
  Owned<Event> handover_;
  /// In pinned memory that kernels write to directly.
  Owned<void*> status_;

  Block block_;
  std::vector<uint64_t> words_;
  size_t firstChanged_ = SIZE_MAX;
  size_t lastChanged_ = 0;
  /// The sources of the uploads since the last wait. The driver may read one at any time until then, so none moves.
  std::vector<uint64_t> uploads_;

  /// By launch.
  std::vector<KernelCall> calls_;
  std::vector<size_t> firstWords_;
  std::vector<std::vector<MapSource>> mapSources_;

  std::vector<const KernelCall*> pending_;
  /// One for each of those, while launches are timed.
  std::vector<ingot_launch_event> events_;
  /// For each order.
  std::array<std::map<std::vector<const KernelCall*>, Graph>, 3> graphs_;
};

}  // namespace ingot::runtime_v1::cuda
