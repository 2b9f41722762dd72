#pragma once

#include <ingot/ingot.h>

#include <atomic>
#include <thread>

namespace ingot::runtime_v1 {

/// Whether a session's call is to stop. Once it is, that holds until the next call.
class Cancellation {
 public:
  void setHook(ingot_cancel_hook hook, void* context) {
    hook_ = hook;
    context_ = context;
  }
  void beginCall() {
    isRequested_.store(false, std::memory_order_relaxed);
    caller_ = std::this_thread::get_id();
  }

  void request() { isRequested_.store(true, std::memory_order_relaxed); }
  bool isRequested() const { return isRequested_.load(std::memory_order_relaxed); }
  /// On the calling thread it asks the hook too.
  bool poll() {
    if (hook_ != nullptr && !isRequested() && caller_ == std::this_thread::get_id() && hook_(context_) != 0) request();
    return isRequested();
  }

 private:
  std::atomic<bool> isRequested_{false};
  ingot_cancel_hook hook_ = nullptr;
  void* context_ = nullptr;
  std::thread::id caller_;
};

}  // namespace ingot::runtime_v1
