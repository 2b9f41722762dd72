#include "tests/unit/interpreter/agents.hpp"

#include <algorithm>
#include <thread>

#include "compiler/support/error.hpp"

namespace ingot::test {

void Agents::run(int count, const std::function<void()>& body) {
  conditions_.assign(count, [] { return true; });
  std::vector<std::jthread> others;
  others.reserve(count);
  for (int agent = 1; agent < count; ++agent) others.emplace_back([&, agent] { live(agent, body); });
  live(0, body);
  others.clear();
  if (failure_) std::rethrow_exception(failure_);
}

void Agents::live(int agent, const std::function<void()>& body) {
  try {
    awaitTurn(agent);
    body();
    conditions_[agent] = nullptr;
    handOver();
  } catch (const Abandoned&) {
    return;
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void Agents::waitUntil(const std::function<bool()>& condition) {
  if (condition()) return;
  const int agent = current_;
  conditions_[agent] = condition;
  handOver();
  awaitTurn(agent);
}

void Agents::handOver() {
  const auto next = std::ranges::find_if(conditions_, [](const auto& condition) { return condition && condition(); });
  if (next == conditions_.end()) {
    invariant(std::ranges::all_of(conditions_, std::logical_not()), "a wait never ends");
    return;
  }
  const std::scoped_lock lock(mutex_);
  current_ = static_cast<int>(next - conditions_.begin());
  changed_.notify_all();
}

void Agents::awaitTurn(int agent) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || current_ == agent; });
  if (failure_) throw Abandoned();
}

}  // namespace ingot::test
