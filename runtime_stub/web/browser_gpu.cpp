// A page's WebGPU, by way of webgpu.mjs. Its objects are numbers here.
#include "../runtime/failure.hpp"
#include "../runtime/webgpu/gpu.hpp"

using namespace ingot::runtime_v1::webgpu;

static_assert(sizeof(Command) == 24 && sizeof(Binding) == 12 && sizeof(Piece) == 12 && sizeof(Abilities) == 12);

#define FROM_PAGE(name) [[clang::import_module("webgpu"), clang::import_name(#name)]]
extern "C" {
FROM_PAGE(describe) void gpuDescribe(Abilities* abilities, char* name, size_t room);
FROM_PAGE(createBuffer) Handle gpuCreateBuffer(uint32_t bytes, Usage usage);
FROM_PAGE(createPipeline) Handle gpuCreatePipeline(const char* text, const char* entry, const char* bindings);
FROM_PAGE(createGroup) Handle gpuCreateGroup(Handle pipeline, const Binding* bindings, size_t count);
FROM_PAGE(release) void gpuRelease(Handle object);
FROM_PAGE(write) void gpuWrite(Handle buffer, uint32_t offset, const void* from, uint32_t bytes);
FROM_PAGE(submit) void gpuSubmit(const Command* commands, size_t count);
/// Suspends the call until the page's promises are kept. A status other than INGOT_OK comes with a message.
FROM_PAGE(await) ingot_status gpuAwait(Handle buffer, const Piece* pieces, size_t count, char* message, size_t room);
}

namespace ingot::runtime_v1::webgpu {
namespace {

class BrowserGpu : public Gpu {
 public:
  BrowserGpu() {
    char described[256];
    gpuDescribe(&abilities, described, sizeof described);
    name = described;
    directives = abilities.hasSubgroups != 0 ? "enable subgroups;\n" : "";
  }

  Handle createBuffer(uint32_t bytes, Usage usage) override {
    const Handle buffer = gpuCreateBuffer(bytes, usage);
    // A large one may find no room, which its owner must learn now.
    constexpr uint32_t kLargeBytes = 16 << 20;
    try {
      if (bytes >= kLargeBytes) await(nullptr, {});
    } catch (const Failure&) {
      gpuRelease(buffer);
      throw;
    }
    return buffer;
  }
  Handle createPipeline(const std::string& text, const std::string& entry, const std::string& bindings) override {
    return gpuCreatePipeline(text.c_str(), entry.c_str(), bindings.c_str());
  }
  Handle createGroup(Handle pipeline, const std::vector<Binding>& bindings) override {
    return gpuCreateGroup(pipeline, bindings.data(), bindings.size());
  }
  void release(Kind /*kind*/, Handle object) noexcept override { gpuRelease(object); }
  void write(Handle buffer, uint32_t offset, const void* from, uint32_t bytes) override {
    gpuWrite(buffer, offset, from, bytes);
  }
  void submit(const std::vector<Command>& commands) override { gpuSubmit(commands.data(), commands.size()); }
  void await(Handle buffer, const std::vector<Piece>& pieces) override {
    char message[1024];
    const ingot_status status = gpuAwait(buffer, pieces.data(), pieces.size(), message, sizeof message);
    if (status != INGOT_OK) fail(status, "%s", message);
  }
};

}  // namespace

Gpu& openGpu(const char* /*wanted*/) {
  static auto* const gpu = new BrowserGpu;
  return *gpu;
}

}  // namespace ingot::runtime_v1::webgpu
