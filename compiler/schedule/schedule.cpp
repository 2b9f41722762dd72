#include "compiler/schedule/schedule.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {

std::vector<BufferId> buffersOf(const Step& step) {
  std::vector<BufferId> buffers;
  const auto add = [&](const std::vector<BufferId>& more) {
    for (const BufferId buffer : more) addUnique(buffers, buffer);
  };
  if (const auto* launch = std::get_if<step::Launch>(&step.action)) {
    add(launch->buffers);
    for (const step::Launch& fallback : launch->fallbacks) add(fallback.buffers);
  }
  if (const auto* copy = std::get_if<step::Copy>(&step.action)) add({copy->from, copy->to});
  if (const auto* read = std::get_if<step::Read>(&step.action)) add({read->buffer});
  return buffers;
}

void forEachStep(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    if (const auto* branch = std::get_if<step::If>(&step.action)) {
      forEachStep(branch->then, visit);
      forEachStep(branch->otherwise, visit);
    }
    if (const auto* loop = std::get_if<step::While>(&step.action)) forEachStep(loop->body, visit);
  }
}

void forEachLaunch(Steps& steps, const std::function<void(step::Launch&)>& visit) {
  forEachStep(steps, [&](const Step& step) {
    if (const auto* launch = std::get_if<step::Launch>(&step.action)) visit(const_cast<step::Launch&>(*launch));
  });
}

}  // namespace ingot
