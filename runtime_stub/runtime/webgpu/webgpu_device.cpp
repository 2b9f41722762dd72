#include "webgpu_device.hpp"

#include <algorithm>
#include <atomic>
#include <cinttypes>

#include "../failure.hpp"
#include "webgpu_queue.hpp"

namespace ingot::runtime_v1 {
namespace webgpu {
namespace {

constexpr std::string_view kShaderMark = "\n//! ";

/// A thread takes whole words of the destination, and keeps the bytes of them that lie outside the copy.
constexpr const char* kCopier = R"(
@group(0) @binding(0) var<uniform> span: vec4<u32>;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> destination: array<u32>;
@compute @workgroup_size(256)
fn copy(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
  for (var word = span.y / 4 + id.x; word * 4 < span.y + span.z; word += grid.x * 256) {
    var bits = destination[word];
    for (var k = 0u; k < 4; k++) {
      let done = word * 4 + k - span.y;
      let at = span.x + done;
      if done < span.z { bits = insertBits(bits, source[at / 4] >> (at % 4 * 8), k * 8, 8u); }
    }
    destination[word] = bits;
  }
})";

Handle createBuffer(Gpu& gpu, int64_t bytes, Usage usage) {
  if (bytes > gpu.abilities.largestBuffer) {
    fail(INGOT_OUT_OF_RESOURCES, "cannot allocate %" PRId64 " bytes on %s, whose largest buffer has %u", bytes,
         gpu.name.c_str(), gpu.abilities.largestBuffer);
  }
  return gpu.createBuffer(static_cast<uint32_t>(bytes), usage);
}

std::atomic<uint64_t> serials{0};

}  // namespace

Buffer::Buffer(Gpu& gpu, int64_t size, Usage usage)
    : object(createBuffer(gpu, size, usage), {&gpu, Kind::Buffer}),
      bytes(static_cast<uint32_t>(size)),
      serial(++serials) {}

WebGpuDevice::WebGpuDevice(const ScheduleFile& schedule, const ingot_model_options& options)
    : GpuDevice(schedule), gpu_(openGpu(options.device)) {
  // The only feature that a module asks for is subgroups, and the last asks for none.
  const Span<format::Module> modules = schedule[schedule.root().code.modules];
  describe(gpu_.abilities.hasSubgroups != 0 ? 0 : modules.count - 1, gpu_.name, gpu_.number);
  loadModule(options);
}

void WebGpuDevice::build(const std::string& text, const char* name) {
  text_ = text;
  std::string_view rest = text_;
  const auto takeUntil = [&](std::string_view mark) {
    const std::string_view taken = rest.substr(0, rest.find(mark));
    rest.remove_prefix(std::min(taken.size() + mark.size(), rest.size()));
    return taken;
  };
  const char* const halves = gpu_.abilities.hasHalves != 0 ? "enable f16;\nalias half = f16;\n" : "alias half = f32;\n";
  prelude_ = gpu_.directives + halves + std::string(takeUntil(kShaderMark));
  while (!rest.empty()) {
    const std::string_view uses = takeUntil("\n");
    shaders_.push_back({takeUntil(kShaderMark), uses, {}});
  }
  for (const format::Launch& launch : launches()) {
    if (launch.kernel >= shaders_.size() || shaders_[launch.kernel].uses.size() != launch.buffers.count)
      fail(INGOT_BAD_PACKAGE, "%s is cut off, damaged or from another compile", name);
  }
}

const Shader& WebGpuDevice::shaderOf(const format::Launch& launch) const {
  const std::lock_guard lock(mutex_);
  Shader& shader = shaders_[launch.kernel];
  if (shader.pipeline) return shader;
  std::string bindings = "u";
  char spill = 0;
  for (const char use : shader.uses) {
    if (!Shader::isSpilled(use)) bindings += use;
    if (Shader::isSpilled(use) && spill != 'w') spill = Shader::isWritten(use) ? 'w' : 'r';
  }
  if (spill != 0) bindings += spill;
  if (launch.faults.count > 0) bindings += 'w';
  shader.pipeline = {gpu_.createPipeline(prelude_ + '\n' + std::string(shader.text), nameOf(launch), bindings),
                     {&gpu_, Kind::Pipeline}};
  return shader;
}

Handle WebGpuDevice::copier() const {
  const std::lock_guard lock(mutex_);
  if (!copier_) copier_ = {gpu_.createPipeline(kCopier, "copy", "urw"), {&gpu_, Kind::Pipeline}};
  return copier_.get();
}

Address WebGpuDevice::allocate(int64_t bytes, format::Storage /*storage*/, const void* contents) const {
  auto buffer = std::make_unique<Buffer>(gpu_, bytes);
  if (contents != nullptr) gpu_.write(buffer->object.get(), 0, contents, buffer->bytes);
  return {buffer.release(), 0};
}

std::unique_ptr<Queue> WebGpuDevice::openQueue(const ingot_session_options& /*options*/) const {
  return std::make_unique<WebGpuQueue>(*this);
}

}  // namespace webgpu

const char ingot_runtime_v1_webgpu_anchor = 0;

Device* ingot_runtime_v1_webgpu(const ScheduleFile& schedule, const ingot_model_options& options) {
  return new webgpu::WebGpuDevice(schedule, options);
}

}  // namespace ingot::runtime_v1
