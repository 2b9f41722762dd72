// The last line of a terminal, which says what a command is doing. Nothing is shown where standard error is no
// terminal.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace ingot::cli {

/// Replaces that line. An empty one clears it.
void showStatus(std::string_view line);
/// Above that line.
void printNote(const std::string& note);
std::string lineOfNote(const std::string& note);

/// Once it has lived for two seconds, keeps the stage of some work and its time on that line.
class Progress {
 public:
  explicit Progress(std::string_view stage, const char* work = "compiling");

  void enter(std::string_view stage);

 private:
  void tick(const std::stop_token& stop);

  const char* work_;
  std::mutex mutex_;
  std::string stage_;
  /// Last, so that it ends first.
  std::jthread ticker_;
};

}  // namespace ingot::cli
