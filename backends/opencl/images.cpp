#include "backends/opencl/images.hpp"

#include <array>
#include <map>
#include <utility>

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::Op;

/// Smaller constants, such as biases, stay in the cache anyway and would use up a kernel's images.
constexpr int64_t kLeastWeightBytes = 4096;
/// OpenCL lets a kernel write 8 images and read 128, and 8 on an embedded device.
constexpr size_t kMostImages = 8;

bool suitsAnImage(const kernel::Kernel& kernel, size_t position) {
  const kernel::Parameter& parameter = kernel.buffers[position];
  if (parameter.type != DType::F32 && parameter.type != DType::F16) return false;
  return parameter.use != kernel::Parameter::Use::Written ||
         std::ranges::all_of(kernel.instructions, [&](const auto& access) {
           if (!contains(std::array{Op::Load, Op::Gather, Op::Store, Op::Scatter}, access.op)) return true;
           const kernel::Instruction& origin = kernel.originOf(access.operands[0]);
           return origin.op != Op::Buffer || std::cmp_not_equal(origin.immediate, position) ||
                  (access.op == Op::Store && (access.immediate & kernel::kAligned) != 0 && access.type.lanes % 4 == 0);
         });
}

/// The element type of each buffer that can be an image. Buffers that nested steps touch cannot.
std::map<BufferId, DType> findCandidates(const Schedule& schedule, const std::vector<kernel::Kernels>& modules) {
  std::map<BufferId, DType> candidates;
  std::vector<BufferId> unfit;
  forEachStep(schedule.steps, [&](const Step& step) {
    if (const auto* copy = std::get_if<step::Copy>(&step.action)) unfit.insert(unfit.end(), {copy->from, copy->to});
    const auto* preferred = std::get_if<step::Launch>(&step.action);
    if (preferred == nullptr) return;
    const bool nested = std::ranges::none_of(schedule.steps, [&](const Step& top) { return &top == &step; });
    for (const size_t module : counting(modules.size())) {
      const step::Launch& launch = preferred->forModule(module);
      const kernel::Kernel& kernel = modules[module][launch.kernel];
      size_t images = 0;
      for (size_t k = 0; k < launch.buffers.size(); ++k) {
        const BufferId id = launch.buffers[k];
        const Buffer& buffer = schedule.buffers[id];
        const bool placeable = buffer.region == Region::Weight
                                   ? schedule.weights[buffer.position].bytes >= kLeastWeightBytes
                                   : buffer.region == Region::Arena && !nested;
        if (placeable && !preferred->supply && suitsAnImage(kernel, k) && ++images <= kMostImages) {
          candidates[id] = kernel.buffers[k].type;
        } else {
          unfit.push_back(id);
        }
      }
    }
  });
  for (const BufferId id : unfit) candidates.erase(id);
  return candidates;
}

/// Images cannot overlap, so a value takes over an image of its type that is no longer needed.
void shareImages(Schedule& schedule) {
  std::map<BufferId, const Step*> lastUse;
  for (const Step& step : schedule.steps) {
    const auto* launch = std::get_if<step::Launch>(&step.action);
    for (size_t k = 0; launch != nullptr && k < launch->buffers.size(); ++k) lastUse[launch->buffers[k]] = &step;
  }
  std::map<BufferId, BufferId> homes;
  std::vector<BufferId> vacant;
  Steps steps;
  for (const Step& step : schedule.steps) {
    Step moved = step;
    auto* const launch = std::get_if<step::Launch>(&moved.action);
    std::vector<BufferId> leaving;
    for (size_t k = 0; launch != nullptr && k < launch->buffers.size(); ++k) {
      const BufferId id = launch->buffers[k];
      const Buffer& buffer = schedule.buffers[id];
      if (!buffer.image || buffer.region == Region::Weight) continue;
      if (!homes.contains(id)) {
        const auto found =
            std::ranges::find(vacant, buffer.image, [&](BufferId other) { return schedule.buffers[other].image; });
        homes[id] = found == vacant.end() ? id : *found;
        std::erase(vacant, homes[id]);
        steps.push_back({step::Allocate{homes[id], buffer.bytes}});
      }
      if (lastUse[id] == &step) leaving.push_back(homes[id]);
    }
    for (size_t module = 0; launch != nullptr && module <= launch->fallbacks.size(); ++module) {
      for (BufferId& id : launch->forModule(module).buffers) id = homes.contains(id) ? homes[id] : id;
    }
    vacant = concatenated(vacant, leaving);
    steps.push_back(std::move(moved));
  }
  schedule.steps = std::move(steps);
}

}  // namespace

void placeInImages(Schedule& schedule, std::vector<kernel::Kernels>& modules) {
  for (const auto& [id, type] : findCandidates(schedule, modules)) {
    Buffer& buffer = schedule.buffers[id];
    buffer.image = type;
    if (buffer.region == Region::Arena) buffer.region = Region::Dynamic;
  }
  forEachLaunch(schedule.steps, [&](const step::Launch& preferred) {
    for (const size_t module : counting(modules.size())) {
      const step::Launch& launch = preferred.forModule(module);
      std::vector<kernel::Parameter>& parameters = modules[module][launch.kernel].buffers;
      for (size_t k = 0; k < parameters.size(); ++k)
        parameters[k].isImage = schedule.buffers[launch.buffers[k]].image.has_value();
    }
  });
  shareImages(schedule);
}

}  // namespace ingot
