#include "compiler/schedule/schedule.hpp"

#include <utility>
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

void branchOnVariants(Steps& steps) {
  for (Step& step : steps) {
    if (auto* branch = std::get_if<step::If>(&step.action)) {
      branchOnVariants(branch->then);
      branchOnVariants(branch->otherwise);
    }
    if (auto* loop = std::get_if<step::While>(&step.action)) branchOnVariants(loop->body);
    auto* first = std::get_if<step::Launch>(&step.action);
    if (first == nullptr || first->laterVariants.empty()) continue;
    std::vector<step::Launch> variants = std::exchange(first->laterVariants, {});
    variants.insert(variants.begin(), std::move(*first));
    Step ladder{std::move(variants.back())};
    for (size_t k = variants.size() - 1; k-- > 0;) {
      step::If rung{variants[k].pickedWhen};
      rung.then.push_back({std::move(variants[k])});
      rung.otherwise.push_back(std::move(ladder));
      ladder = {std::move(rung)};
    }
    step = std::move(ladder);
  }
}

bool picksVariant(const step::If& branch) {
  const auto* launch = branch.then.size() == 1 ? std::get_if<step::Launch>(&branch.then[0].action) : nullptr;
  return launch != nullptr && launch->pickedWhen != 1;
}

}  // namespace ingot
