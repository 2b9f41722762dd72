#ifndef __wasm__

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include "../failure.hpp"
#include "driver.hpp"

namespace ingot::runtime_v1::webgpu {
namespace {

using namespace native;

const Driver& driver() {
  static const Driver opened;
  return opened;
}

std::string stringOf(Text text) { return text.data != nullptr ? std::string(text.data, text.length) : ""; }

/// The driver reports an error on the thread whose call caused it, and aborts if what came of that is submitted.
thread_local std::string report;
thread_local bool lacksMemory = false;

void remember(const Handle* /*device*/, uint32_t type, Text message, void* /*first*/, void* /*second*/) {
  if (!report.empty()) return;
  report = "WebGPU: " + stringOf(message);
  lacksMemory = type == kOutOfMemoryError;
}

void requireNoError() {
  if (!report.empty())
    fail(lacksMemory ? INGOT_OUT_OF_RESOURCES : INGOT_DEVICE_FAILURE, "%s", std::exchange(report, "").c_str());
}

using Held = std::unique_ptr<void, void (*)(Handle)>;

Held checked(Handle object, const Entry<void(Handle)>& release) {
  Held held(object, release.function);
  requireNoError();
  return held;
}

class NativeGpu final : public Gpu {
 public:
  NativeGpu(Handle adapter, std::string title, int32_t position) {
    name = std::move(title);
    number = position;
    std::vector<uint32_t> features;
    const auto take = [&](uint32_t feature) {
      if (driver().adapterHas(adapter, feature) == 0) return 0U;
      features.push_back(feature);
      return 1U;
    };
    Limits offered{};
    driver().adapterLimits(adapter, &offered);
    const uint64_t largest = std::min({offered.bufferBytes, offered.storageBindingBytes, uint64_t{1} << 31});
    abilities = {static_cast<uint32_t>(largest), take(kSubgroup), take(kShaderF16)};
    hasClock_ = take(kTimestampQuery) != 0;

    // Every other limit stays at its default, as in a page.
    Limits limits;
    std::memset(&limits, 0xff, sizeof limits);
    limits.next = nullptr;
    limits.bufferBytes = limits.storageBindingBytes = largest;
    const DeviceDescriptor wanted{{}, features.size(), features.data(), &limits, {}, {}, {nullptr, remember, {}}};
    const auto receive = [](uint32_t status, Handle device, Text message, void* place, void* /*unused*/) {
      if (status == kSuccess) *static_cast<Handle*>(place) = device;
      if (status != kSuccess) remember(nullptr, 0, message, nullptr, nullptr);
    };
    driver().requestDevice(adapter, &wanted,
                           {nullptr, kAllowSpontaneous, receive, static_cast<void*>(&device_), nullptr});
    requireNoError();
    queue_ = driver().queueOf(device_);
  }

  Handle createBuffer(uint32_t bytes, Usage usage) override {
    const uint64_t flags = usage == Usage::Storage   ? kStorage | kCopySource
                           : usage == Usage::Uniform ? kUniform
                                                     : kMapRead;
    return bufferOf(bytes, flags | kCopyDestination).release();
  }

  Handle createPipeline(const std::string& text, const std::string& entry, const std::string& bindings) override {
    std::vector<LayoutEntry> entries;
    for (const char letter : bindings) {
      const uint32_t type = letter == 'u' ? kUniformBinding : letter == 'r' ? kReadOnlyBinding : kStorageBinding;
      entries.push_back({nullptr, static_cast<uint32_t>(entries.size()), kComputeStage, {nullptr, type, 0, 0}, {}});
    }
    const ListDescriptor<LayoutEntry> ofGroup{{}, entries.size(), entries.data()};
    const Held group = checked(driver().createGroupLayout(device_, &ofGroup), driver().releaseGroupLayout);
    Handle groups[] = {group.get()};
    const ListDescriptor<Handle> ofLayout{{}, 1, groups};
    const Held layout = checked(driver().createLayout(device_, &ofLayout), driver().releaseLayout);
    const WgslSource source{{nullptr, kShaderSourceWgsl}, {text.data(), text.size()}};
    const Labelled ofShader{&source.chain, {entry.data(), entry.size()}};
    const Held shader = checked(driver().createShader(device_, &ofShader), driver().releaseShader);
    const PipelineDescriptor wanted{{}, layout.get(), nullptr, shader.get(), ofShader.label, 0, nullptr};
    return checked(driver().createPipeline(device_, &wanted), driver().releasePipeline).release();
  }

  Handle createGroup(Handle pipeline, const std::vector<Binding>& bindings) override {
    std::vector<GroupEntry> entries;
    entries.reserve(bindings.size());
    for (const auto& [buffer, offset, bytes] : bindings)
      entries.push_back({nullptr, static_cast<uint32_t>(entries.size()), buffer, offset, bytes, nullptr, nullptr});
    const Held layout = checked(driver().groupLayoutOf(pipeline, 0), driver().releaseGroupLayout);
    const GroupDescriptor wanted{{}, layout.get(), entries.size(), entries.data()};
    return checked(driver().createGroup(device_, &wanted), driver().releaseGroup).release();
  }

  void release(Kind kind, Handle object) noexcept override {
    (kind == Kind::Buffer  ? driver().releaseBuffer
     : kind == Kind::Group ? driver().releaseGroup
                           : driver().releasePipeline)(object);
  }

  /// The driver keeps a copy until it has been submitted, so large ones go in pieces that it can let go of.
  void write(Handle buffer, uint32_t offset, const void* from, uint32_t bytes) override {
    constexpr uint32_t kMostUnsent = 64 << 20;
    for (uint32_t done = 0; done < bytes; done += kMostUnsent) {
      const uint32_t count = std::min(bytes - done, kMostUnsent);
      driver().write(queue_, buffer, offset + done, static_cast<const char*>(from) + done, count);
      requireNoError();
      if (unsent_.fetch_add(count) + count < kMostUnsent) continue;
      submit({});
      driver().poll(device_, 1, nullptr);
    }
  }

  void submit(const std::vector<Command>& commands) override { send(encode(commands, nullptr).get()); }

  void await(Handle buffer, const std::vector<Piece>& pieces) override {
    size_t bytes = 0;
    for (const Piece& piece : pieces) bytes = std::max<size_t>(bytes, alignUp(piece.offset + piece.bytes, 4));
    // Another thread's poll may be the one that calls this.
    std::atomic<uint32_t> outcome{0};
    const auto receive = [](uint32_t status, Text /*message*/, void* place, void* /*unused*/) {
      *static_cast<std::atomic<uint32_t>*>(place) = status;
    };
    driver().map(buffer, kMapRead, 0, bytes, {nullptr, kAllowSpontaneous, receive, &outcome, nullptr});
    while (outcome == 0) driver().poll(device_, 1, nullptr);
    requireNoError();
    if (outcome != kSuccess) fail(INGOT_DEVICE_FAILURE, "WebGPU: %s gave no results back", name.c_str());
    const auto* const mapped = static_cast<const char*>(driver().mappedRange(buffer, 0, bytes));
    for (const Piece& piece : pieces) std::memcpy(piece.to, mapped + piece.offset, piece.bytes);
    driver().unmap(buffer);
  }

  int64_t time(const Command& dispatch) override {
    if (!hasClock_) return Gpu::time(dispatch);
    uint64_t ticks[2] = {};
    const QuerySetDescriptor wanted{{}, kTimestamps, 2};
    const Held queries = checked(driver().createQuerySet(device_, &wanted), driver().releaseQuerySet);
    const Held resolved = bufferOf(sizeof ticks, kQueryResolve | kCopySource);
    const Held readback = bufferOf(sizeof ticks, kMapRead | kCopyDestination);
    const TimestampWrites timestamps{queries.get(), 0, 1};
    const Held encoder = encode({dispatch}, &timestamps);
    driver().resolve(encoder.get(), queries.get(), 0, 2, resolved.get(), 0);
    driver().copy(encoder.get(), resolved.get(), 0, readback.get(), 0, sizeof ticks);
    send(encoder.get());
    await(readback.get(), {{0, sizeof ticks, ticks}});
    return static_cast<int64_t>(static_cast<double>(ticks[1] - ticks[0]) * driver().timestampPeriod(queue_));
  }

 private:
  Held bufferOf(uint64_t bytes, uint64_t usage) const {
    const BufferDescriptor wanted{{}, usage, bytes, 0};
    return checked(driver().createBuffer(device_, &wanted), driver().releaseBuffer);
  }

  Held encode(const std::vector<Command>& commands, const TimestampWrites* timestamps) const {
    Held encoder = checked(driver().createEncoder(device_, nullptr), driver().releaseEncoder);
    for (auto next = commands.begin(); next != commands.end();) {
      if (const Command& command = *next; command.action != Command::Dispatch) {
        command.action == Command::Copy
            ? driver().copy(encoder.get(), command.first, command.a, command.second, command.b, command.bytes)
            : driver().clear(encoder.get(), command.second, command.b, command.bytes);
        ++next;
        continue;
      }
      const PassDescriptor wanted{{}, timestamps};
      const Held pass = checked(driver().beginPass(encoder.get(), &wanted), driver().releasePass);
      for (; next != commands.end() && next->action == Command::Dispatch; ++next) {
        driver().setPipeline(pass.get(), next->first);
        driver().setGroup(pass.get(), 0, next->second, 0, nullptr);
        driver().dispatch(pass.get(), next->a, next->b, 1);
      }
      driver().endPass(pass.get());
    }
    return encoder;
  }

  void send(Handle encoder) {
    const Held finished = checked(driver().finish(encoder, nullptr), driver().releaseCommands);
    Handle list[] = {finished.get()};
    driver().submit(queue_, 1, list);
    unsent_ = 0;
    requireNoError();
  }

  Handle device_ = nullptr;
  Handle queue_ = nullptr;
  bool hasClock_ = false;
  std::atomic<uint64_t> unsent_{0};
};

struct Adapter {
  Handle handle;
  std::string title;
  uint32_t type;
  Gpu* opened;
};

Adapter describe(Handle adapter) {
  AdapterInfo info{};
  driver().adapterInfo(adapter, &info);
  const char* const type = info.type < kCpu ? " (GPU)" : info.type == kCpu ? " (CPU)" : "";
  Adapter described{adapter, stringOf(info.device) + type, info.type, nullptr};
  driver().freeAdapterInfo(info);
  return described;
}

/// Discrete GPUs come first, and then integrated ones.
std::vector<Adapter> allAdapters() {
  // A build from source may know no version.
  if (const uint32_t release = driver().version() >> 24; release != 0 && release != kRelease)
    fail(INGOT_UNSUPPORTED_MACHINE, "this wgpu-native is release %u, and the runtime needs %u", release, kRelease);
  const InstanceExtras extras{{nullptr, kInstanceExtras}, kPrimaryBackends, kDiscardLabels, {}};
  const InstanceDescriptor wanted{&extras.chain, {}};
  Handle instance = driver().createInstance(&wanted);
  std::vector<Handle> handles(driver().enumerateAdapters(instance, nullptr, nullptr));
  handles.resize(driver().enumerateAdapters(instance, nullptr, handles.data()));
  std::vector<Adapter> adapters(handles.size());
  std::transform(handles.begin(), handles.end(), adapters.begin(), describe);
  std::stable_sort(adapters.begin(), adapters.end(),
                   [](const Adapter& a, const Adapter& b) { return a.type < b.type; });
  return adapters;
}

}  // namespace

Gpu& openGpu(const char* wanted) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static auto* const adapters = new std::vector<Adapter>(allAdapters());
  std::vector<std::string> titles;
  for (const Adapter& adapter : *adapters) titles.push_back(adapter.title);
  const size_t number = chooseDevice("WebGPU", titles, wanted);
  Adapter& chosen = (*adapters)[number];
  if (chosen.opened == nullptr)
    chosen.opened = new NativeGpu(chosen.handle, chosen.title, static_cast<int32_t>(number));
  return *chosen.opened;
}

}  // namespace ingot::runtime_v1::webgpu

#endif
