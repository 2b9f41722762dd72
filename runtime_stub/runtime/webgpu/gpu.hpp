// The little of WebGPU that the runtime needs. native_gpu.cpp has it from webgpu.h, and a page from its own.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace ingot::runtime_v1::webgpu {

using Handle = void*;

enum class Kind : uint8_t { Buffer, Pipeline, Group };
enum class Usage : uint32_t { Storage, Uniform, Readback };

struct Abilities {
  /// That a kernel can be given whole; at most 2 GB.
  uint32_t largestBuffer;
  uint32_t hasSubgroups;
  uint32_t hasHalves;
};

struct Binding {
  Handle buffer;
  uint32_t offset;
  uint32_t bytes;
};

/// Offsets and lengths are multiples of 4.
struct Command {
  enum Action : uint32_t {
    /// Of the pipeline `first` with the group `second`, on a grid of `a` by `b`.
    Dispatch,
    /// From the buffer `first` at `a` to another, `second`, at `b`.
    Copy,
    /// Of `second` from `b` on.
    Clear,
  };

  Action action;
  Handle first;
  Handle second;
  uint32_t a;
  uint32_t b;
  uint32_t bytes;
};

/// A part of a readback buffer, and where on the host it goes.
struct Piece {
  uint32_t offset;
  uint32_t bytes;
  void* to;
};

/// A device and its one queue. It lasts as long as the process, and any thread may use it. A failure may show only in a
/// later `await`.
class Gpu {
 public:
  virtual Handle createBuffer(uint32_t bytes, Usage usage) = 0;
  /// `bindings` has a letter for each: u for a uniform, r for storage that is read and w for storage that is written.
  virtual Handle createPipeline(const std::string& text, const std::string& entry, const std::string& bindings) = 0;
  virtual Handle createGroup(Handle pipeline, const std::vector<Binding>& bindings) = 0;
  /// Work that has been submitted may still use it.
  virtual void release(Kind kind, Handle object) noexcept = 0;
  /// Takes the bytes at once, and has them arrive after all that has been submitted.
  virtual void write(Handle buffer, uint32_t offset, const void* from, uint32_t bytes) = 0;
  virtual void submit(const std::vector<Command>& commands) = 0;
  /// Until the work that writes a readback buffer has finished.
  virtual void await(Handle buffer, const std::vector<Piece>& pieces) = 0;
  /// Runs one dispatch, and gives its nanoseconds by the device's clock; 0 if it has none.
  virtual int64_t time(const Command& dispatch) {
    submit({dispatch});
    return 0;
  }

  std::string name;
  int32_t number = 0;
  Abilities abilities{};
  /// What WGSL must start with to use subgroups.
  std::string directives;

 protected:
  ~Gpu() = default;
};

/// See `chooseDevice` for what may be wanted.
Gpu& openGpu(const char* wanted);

struct Release {
  Gpu* gpu;
  Kind kind;
  void operator()(Handle object) const { gpu->release(kind, object); }
};
using Owned = std::unique_ptr<void, Release>;

}  // namespace ingot::runtime_v1::webgpu
