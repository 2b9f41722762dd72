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

}  // namespace ingot
