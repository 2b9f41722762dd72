// WebAssembly cannot start a thread, and a page's own may not sleep. So the host starts workers ahead, which wait in
// `Thread::serve` for something to run, and whoever starts or joins a thread only spins.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace ingot::runtime_v1::platform {

class Alarm {
 public:
  uint32_t rings() const { return rings_.load(); }
  void await(uint32_t heard) { __builtin_wasm_memory_atomic_wait32(word(), static_cast<int>(heard), -1); }
  void ring() {
    ++rings_;
    __builtin_wasm_memory_atomic_notify(word(), UINT32_MAX);
  }

 private:
  int* word() { return reinterpret_cast<int*>(&rings_); }

  std::atomic<uint32_t> rings_{0};
};

/// There must be a worker for each.
class Thread {
 public:
  explicit Thread(std::function<void()> run) : task_(new Task{std::move(run)}) {
    for (Task* none = nullptr; !offered_.compare_exchange_weak(none, task_.get());) none = nullptr;
    alarm_.ring();
  }
  void join() const {
    while (!task_->isDone) {
    }
  }

  [[noreturn]] static void serve() {
    while (true) {
      const uint32_t heard = alarm_.rings();
      if (Task* const task = offered_.exchange(nullptr)) {
        task->run();
        task->isDone = true;
      } else {
        alarm_.await(heard);
      }
    }
  }

 private:
  struct Task {
    std::function<void()> run;
    std::atomic<bool> isDone{false};
  };

  static inline std::atomic<Task*> offered_{nullptr};
  static inline Alarm alarm_;
  std::unique_ptr<Task> task_;
};

}  // namespace ingot::runtime_v1::platform
