// A thread, and an alarm for threads to sleep on.
#pragma once

#ifdef __wasm__
#include "wasm_threads.hpp"
#else

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace ingot::runtime_v1::platform {

using Thread = std::thread;

class Alarm {
 public:
  uint32_t rings() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return rings_;
  }
  /// Until it has rung more often than `heard`.
  void await(uint32_t heard) {
    std::unique_lock<std::mutex> lock(mutex_);
    bell_.wait(lock, [&] { return rings_ != heard; });
  }
  void ring() {
    mutex_.lock();
    ++rings_;
    mutex_.unlock();
    bell_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable bell_;
  uint32_t rings_ = 0;
};

}  // namespace ingot::runtime_v1::platform

#endif
