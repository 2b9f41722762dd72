#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

namespace ingot::test {

/// Runs the parts of a work-group that go their own ways, one at a time. Each goes on until it has to wait.
class Agents {
 public:
  /// Throws the first exception that any of them does.
  void run(int count, const std::function<void()>& body);
  /// The number of the one that is running.
  int current() const { return current_; }
  /// Lets others run until the condition holds. It is an InternalError if none can.
  void waitUntil(const std::function<bool()>& condition);

 private:
  /// Unwinds an agent once another has failed.
  struct Abandoned {};

  void live(int agent, const std::function<void()>& body);
  void handOver();
  void awaitTurn(int agent);

  std::mutex mutex_;
  std::condition_variable changed_;
  int current_ = 0;
  /// What each waits for; nothing once it has ended.
  std::vector<std::function<bool()>> conditions_;
  std::exception_ptr failure_;
};

}  // namespace ingot::test
