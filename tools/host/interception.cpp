#include "tools/host/interception.hpp"

#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/failure.hpp"
#include "runtime_stub/runtime/session.hpp"

namespace ingot {
namespace {

namespace runtime = runtime_v1;
namespace format = runtime::format;
using Role = Operand::Role;

Tensor filled(const Tensor& like, std::byte value) {
  Tensor tensor(like.type(), like.shape());
  std::fill_n(tensor.data(), tensor.bytes(), value);
  return tensor;
}

/// A stand-in for a buffer, between margins that nothing should write.
class Fenced {
 public:
  static constexpr int64_t kMargin = 1 << 16;

  Fenced(const runtime::Memory& memory, int64_t bytes)
      : bytes_(bytes), block_(memory, runtime::bytesInArena(bytes) + (2 * kMargin)) {}

  runtime::Address address() const { return block_.address() + kMargin; }
  std::array<runtime::Address, 2> margins() const { return {block_.address(), address() + bytes_}; }

 private:
  int64_t bytes_;
  runtime::Block block_;
};

class Held final : public HeldLaunch {
 public:
  Held(runtime::Session& session, const format::Launch& launch, const runtime::Address* addresses,
       const runtime::Sizes& sizes)
      : device_(session.device()),
        queue_(session.queue()),
        schedule_(session.device().schedule()),
        launch_(launch),
        addresses_(addresses),
        sizes_(sizes) {}

  size_t number() const override { return launch_.number; }
  bool hasWork() const override { return sizes_[launch_.tasks] > 0; }
  BufferId idOf(size_t buffer) const override { return schedule_[launch_.buffers][buffer]; }

  FormulaNames symbols() const override {
    FormulaNames names;
    for (format::Slot slot = 0; slot < schedule_.root().symbols.count; ++slot)
      names.emplace(formulaName(schedule_[schedule_.symbolIn(slot)->name]), sizes_[slot]);
    return names;
  }

  Tensor read(size_t buffer, const Declaration& declaration) override {
    return read(addresses_[idOf(buffer)], Tensor(declaration.dtype, shapeOf(declaration)));
  }

  void write(size_t buffer, const Tensor& tensor) override {
    if (tensor.bytes() > 0) queue_.write(tensor.data(), addresses_[idOf(buffer)], tensor.bytes());
    queue_.finish();
  }

  void run() override {
    queue_.launch(launch_, addresses_, sizes_);
    queue_.finish();
  }

  bool runKeepingToItsOutputs(const Signature& signature) override {
    const std::vector<Extent> watched = concatenated(extentsOf(signature, {Role::Input}), {arena()});
    const std::vector<Extent> own = extentsOf(signature, {Role::Output, Role::Scratch});
    const auto readOthers = [&](const Extent& extent) {
      Tensor bytes = read(extent.start, Tensor(DType::U8, {extent.bytes}));
      for (const Extent& allowed : own) {
        if (!allowed.overlaps(extent)) continue;
        const int64_t start = allowed.start.offset - extent.start.offset;
        std::fill(bytes.data() + std::max<int64_t>(start, 0),
                  bytes.data() + std::min(start + allowed.bytes, extent.bytes), std::byte{});
      }
      return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.bytes());
    };
    const std::vector<std::string> before = mapped(watched, readOthers);
    return runFenced(signature) && mapped(watched, readOthers) == before;
  }

  // A byte that keeps each of two fillings was not written.
  std::map<size_t, Result> runWatching(const Signature& signature, const std::vector<size_t>& updated) override {
    const std::vector<Declaration>& buffers = signature.buffers;
    const std::vector<Extent> inputs = extentsOf(signature, {Role::Input});
    std::map<size_t, Result> results;
    std::map<size_t, Tensor> earlier;
    for (const size_t k : counting(buffers.size())) {
      if (buffers[k].role() != Role::Output) continue;
      earlier[k] = read(k, buffers[k]);
      const auto isRead = [&](const Extent& input) { return input.overlaps(extentOf(k, buffers[k])); };
      results[k].isUpdate = contains(updated, k) || std::ranges::any_of(inputs, isRead);
      results[k].isWritten.resize(earlier[k].bytes(), results[k].isUpdate);
    }
    for (const std::byte filling : {std::byte{0}, std::byte{0xff}}) {
      for (const auto& [k, result] : results) write(k, result.isUpdate ? earlier[k] : filled(earlier[k], filling));
      run();
      for (auto& [k, result] : results) {
        result.values = read(k, buffers[k]);
        for (size_t at = 0; at < result.isWritten.size(); ++at) {
          if (result.values.data()[at] != filling) result.isWritten[at] = true;
        }
      }
    }
    for (const auto& [k, contents] : earlier) write(k, contents);
    run();
    return results;
  }

 private:
  struct Extent {
    runtime::Address start;
    int64_t bytes = 0;

    bool overlaps(const Extent& other) const { return runtime::overlap(start, bytes, other.start, other.bytes); }
  };

  std::vector<int64_t> shapeOf(const Declaration& declaration) const {
    return mapped(declaration.shapeWith(symbols()), [](Expr size) { return std::max<int64_t>(size.value(), 0); });
  }

  Extent extentOf(size_t buffer, const Declaration& declaration) const {
    return {addresses_[idOf(buffer)], static_cast<int64_t>(checkedByteSize(declaration.dtype, shapeOf(declaration)))};
  }

  std::vector<Extent> extentsOf(const Signature& signature, const std::vector<Role>& roles) const {
    const auto hasRole = [&](size_t k) { return contains(roles, signature.buffers[k].role()); };
    return mapped(filtered(counting(signature.buffers.size()), hasRole),
                  [&](size_t k) { return extentOf(k, signature.buffers[k]); });
  }

  /// Runs it on stand-ins for the buffers that it writes, and says whether their margins stayed as they were.
  bool runFenced(const Signature& signature) {
    const Tensor pattern = filled(Tensor(DType::U8, {Fenced::kMargin}), std::byte{0xa5});
    std::vector<runtime::Address> addresses(addresses_, addresses_ + std::ranges::max(schedule_[launch_.buffers]) + 1);
    const std::vector<Extent> all = extentsOf(signature, {Role::Input, Role::Output, Role::Scratch});
    std::vector<std::pair<Extent, Fenced>> moved;
    for (const size_t k : counting(signature.buffers.size())) {
      if (signature.buffers[k].role() != Role::Output && signature.buffers[k].role() != Role::Scratch) continue;
      const Extent extent = extentOf(k, signature.buffers[k]);
      // One that is empty, or that it also takes as another argument, stays where it is.
      if (std::ranges::count_if(all, [&](const Extent& other) { return other.overlaps(extent); }) != 1) continue;
      const Fenced& fenced = moved.emplace_back(extent, Fenced(device_, extent.bytes)).second;
      for (const runtime::Address margin : fenced.margins()) queue_.write(pattern.data(), margin, Fenced::kMargin);
      queue_.copy(extent.start, fenced.address(), extent.bytes);
      addresses[idOf(k)] = fenced.address();
    }
    queue_.launch(launch_, addresses.data(), sizes_);
    bool isIntact = true;
    for (const auto& [extent, fenced] : moved) {
      queue_.copy(fenced.address(), extent.start, extent.bytes);
      for (const runtime::Address margin : fenced.margins())
        isIntact &= std::equal(pattern.data(), pattern.data() + Fenced::kMargin,
                               read(margin, Tensor(DType::U8, {Fenced::kMargin})).data());
    }
    queue_.finish();
    return isIntact;
  }

  Extent arena() const {
    const auto placements = schedule_[schedule_.root().arena];
    // The first lies above none.
    Extent whole{placements.count == 0 ? runtime::Address() : addresses_[placements[0].buffer]};
    for (const format::Placement& placement : placements) {
      const int64_t start = addresses_[placement.buffer].offset - whole.start.offset;
      whole.bytes = std::max(whole.bytes, start + runtime::bytesInArena(sizes_[placement.bytes]));
    }
    return whole;
  }

  Tensor read(runtime::Address address, Tensor tensor) {
    queue_.finish();
    if (tensor.bytes() > 0) queue_.read(address, tensor.data(), tensor.bytes());
    queue_.finish();
    return tensor;
  }

  const runtime::Device& device_;
  runtime::Queue& queue_;
  const runtime::ScheduleFile& schedule_;
  const format::Launch& launch_;
  const runtime::Address* addresses_;
  const runtime::Sizes& sizes_;
};

class Interception final : runtime::Interceptor {
 public:
  Interception(runtime::Session& session, const std::function<void(HeldLaunch&)>& handle)
      : session_(session), handle_(handle) {
    session_.intercept(this);
  }
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception() { session_.intercept(nullptr); }

 private:
  void launch(const format::Launch& launch, const runtime::Address* addresses, const runtime::Sizes& sizes) override {
    try {
      Held held(session_, launch, addresses, sizes);
      handle_(held);
    } catch (const UserError& error) {
      // The runtime cleans up only after its own failures.
      runtime::fail(INGOT_BAD_INPUT, "%s", error.what());
    }
  }

  runtime::Session& session_;
  const std::function<void(HeldLaunch&)>& handle_;
};

}  // namespace

void interceptLaunches(PackageSession& session, const std::function<void(HeldLaunch&)>& handle) {
  const Interception interception(session.handle().session, handle);
  session.repeat();
}

}  // namespace ingot
