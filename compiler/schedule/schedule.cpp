#include "compiler/schedule/schedule.hpp"

namespace ingot {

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
