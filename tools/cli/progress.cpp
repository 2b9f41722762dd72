#include "tools/cli/progress.hpp"

#include <unistd.h>

#include <iostream>

#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

using namespace std::chrono_literals;

bool isOnTerminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace

void showStatus(std::string_view line) {
  if (isOnTerminal()) std::cerr << text("\r\033[K", line) << std::flush;
}

std::string lineOfNote(const std::string& note) { return text("note: ", note, '\n'); }

void printNote(const std::string& note) {
  showStatus("");
  std::cerr << lineOfNote(note);
}

Progress::Progress(std::string_view stage, const char* work) : work_(work), stage_(stage) {
  if (isOnTerminal()) ticker_ = std::jthread([this](const std::stop_token& stop) { tick(stop); });
}

void Progress::enter(std::string_view stage) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
}

void Progress::tick(const std::stop_token& stop) {
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  bool isShown = false;
  for (auto age = 2000ms; !never.wait_until(lock, stop, start + age, [&] { return stop.stop_requested(); });
       age += 250ms) {
    showStatus(text(work_, " for ", age / 1s, " s: ", stage_));
    isShown = true;
  }
  if (isShown) showStatus("");
}

}  // namespace ingot::cli
