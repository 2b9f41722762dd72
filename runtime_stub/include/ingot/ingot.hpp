// The C API with C++17 types, as each package's own header uses it. Nothing here throws.
#ifndef INGOT_V1_INGOT_HPP
#define INGOT_V1_INGOT_HPP

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "ingot.h"

namespace ingot {
inline namespace v1 {

class [[nodiscard]] Status {
 public:
  Status() = default;
  /// Takes the message of this thread's latest failure.
  explicit Status(ingot_status code) : code_(code), message_(code == INGOT_OK ? "" : ingot_last_error()) {}
  Status(ingot_status code, const char* message) : code_(code), message_(message) {}

  bool ok() const { return code_ == INGOT_OK; }
  ingot_status code() const { return code_; }
  const char* message() const { return message_.c_str(); }

 private:
  ingot_status code_ = INGOT_OK;
  std::string message_;
};

template <std::size_t Rank>
using Sizes = std::array<std::int64_t, Rank>;

/// A dense row-major array that a call reads.
template <typename Element, std::size_t Rank>
struct In {
  const Element* data = nullptr;
  Sizes<Rank> shape{};
  /// With INGOT_DEVICE, `data` is a CUDA pointer or a cl_mem.
  int location = INGOT_HOST;
};

/// A dense row-major array that a call writes.
template <typename Element, std::size_t Rank>
struct Out {
  /// Set both to have the result written to your buffer. While `capacity` is 0, a call points `data` at the session's
  /// memory, which is valid until the next call and may be an input to it.
  Element* data = nullptr;
  /// In elements.
  std::size_t capacity = 0;
  Sizes<Rank> shape{};
  int location = INGOT_HOST;

  std::size_t size() const {
    std::size_t count = 1;
    for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
    return count;
  }
  operator In<Element, Rank>() const { return {data, shape, location}; }
};

/// The contents of a package's file, which start at a multiple of INGOT_ALIGNMENT.
struct Bytes {
  const void* data = nullptr;
  std::size_t size = 0;
};

/// For a package that runs on a GPU. See ingot_model_options.
struct DeviceOptions {
  const char* device = nullptr;
  void* context = nullptr;
  const char* cacheFolder = nullptr;
};

namespace detail {

template <typename Element, std::size_t Rank>
ingot_tensor toTensor(std::int32_t type, const In<Element, Rank>& input) {
  ingot_tensor tensor{};
  tensor.struct_size = sizeof tensor;
  tensor.type = type;
  for (const std::int64_t extent : input.shape) tensor.shape[tensor.rank++] = extent;
  tensor.data = const_cast<Element*>(input.data);
  tensor.location = input.location;
  return tensor;
}

template <typename Element, std::size_t Rank>
ingot_tensor toTensor(std::int32_t type, const Out<Element, Rank>& output) {
  ingot_tensor tensor = toTensor(type, In<Element, Rank>(output));
  tensor.capacity = output.capacity * sizeof(Element);
  return tensor;
}

template <typename Element, std::size_t Rank>
void fromTensor(const ingot_tensor& tensor, Out<Element, Rank>& output) {
  output.data = static_cast<Element*>(tensor.data);
  // An output of an open rank keeps its leading ones here.
  std::int32_t axis = tensor.rank - static_cast<std::int32_t>(Rank);
  for (std::int64_t& size : output.shape) size = axis++ < 0 ? 1 : tensor.shape[axis - 1];
}

inline ingot_model_options modelOptions(const ingot_kernel_table* kernels, const char* folder, Bytes schedule,
                                        Bytes weights, const DeviceOptions& where) {
  ingot_model_options options{};
  options.struct_size = sizeof options;
  options.folder = folder;
  options.kernels = kernels;
  options.schedule = schedule.data;
  options.schedule_bytes = schedule.size;
  options.weights = weights.data;
  options.weights_bytes = weights.size;
  options.device = where.device;
  options.context = where.context;
  options.cache_folder = where.cacheFolder;
  return options;
}

class ModelBase {
 public:
  /// Whether it loaded. A session of a model that did not gives the same failure from every call.
  const Status& status() const { return status_; }
  const ingot_model* handle() const { return model_.get(); }

 protected:
  ModelBase(const ingot_kernel_table* kernels, const char* folder, Bytes schedule, Bytes weights,
            const DeviceOptions& where) {
    const ingot_model_options options = modelOptions(kernels, folder, schedule, weights, where);
    ingot_model* model = nullptr;
    status_ = Status(ingot_model_load(&options, &model));
    model_.reset(model);
  }

 private:
  Status status_;
  std::unique_ptr<ingot_model, void (*)(ingot_model*)> model_{nullptr, ingot_model_release};
};

class SessionBase {
 public:
  const Status& status() const { return status_; }
  ingot_session* handle() const { return session_.get(); }

  /// Has later calls keep their intermediate values in your memory. See ingot_session_set_arena.
  Status setArena(void* arena, std::size_t bytes) {
    return status_.ok() ? Status(ingot_session_set_arena(handle(), arena, bytes)) : status_;
  }
  /// Frees the arena, and the outputs that are in the session's memory. The state stays.
  Status releaseMemory() { return status_.ok() ? Status(ingot_session_release_memory(handle())) : status_; }
  /// Makes the draws of random operators repeatable. See ingot_session_set_seed.
  Status setSeed(std::uint64_t seed) { return status_.ok() ? Status(ingot_session_set_seed(handle(), seed)) : status_; }
  /// From another thread: stops the call that is in progress. See ingot_session_cancel.
  void cancel() const { ingot_session_cancel(handle()); }

  /// For a model with state. See ingot_session_length.
  std::int64_t length() const { return ingot_session_length(handle()); }
  Status rewind(std::int64_t length) { return status_.ok() ? Status(ingot_session_rewind(handle(), length)) : status_; }
  Status reset() { return rewind(0); }

  /// Has later calls use your CUstream or cl_command_queue. See ingot_session_set_queue.
  Status setQueue(void* queue) { return status_.ok() ? Status(ingot_session_set_queue(handle(), queue)) : status_; }
  /// The same without waiting. See ingot_session_switch_queue.
  Status switchQueue(void* queue) {
    return status_.ok() ? Status(ingot_session_switch_queue(handle(), queue)) : status_;
  }
  /// Until the calls that were enqueued have finished.
  Status wait() { return status_.ok() ? Status(ingot_session_wait(handle())) : status_; }

 protected:
  SessionBase(const ModelBase& model, int threads, ingot_parallel_for parallelFor, void* context)
      : status_(model.status()) {
    if (!status_.ok()) return;
    ingot_session_options options{};
    options.struct_size = sizeof options;
    options.threads = threads;
    options.parallel_for = parallelFor;
    options.parallel_for_context = context;
    ingot_session* session = nullptr;
    status_ = Status(ingot_session_create(model.handle(), &options, &session));
    session_.reset(session);
  }

  template <std::size_t InputCount, std::size_t OutputCount>
  Status call(decltype(&ingot_session_run) function, const std::array<ingot_tensor, InputCount>& inputs,
              std::array<ingot_tensor, OutputCount>& outputs) {
    if (!status_.ok()) return status_;
    return Status(function(handle(), inputs.data(), InputCount, outputs.data(), OutputCount));
  }

  template <std::size_t InputCount>
  Status measureArena(const std::array<ingot_tensor, InputCount>& inputs, std::size_t& bytes) {
    return status_.ok() ? Status(ingot_session_arena_bytes(handle(), inputs.data(), InputCount, &bytes)) : status_;
  }

 private:
  Status status_;
  std::unique_ptr<ingot_session, void (*)(ingot_session*)> session_{nullptr, ingot_session_release};
};

}  // namespace detail
}  // namespace v1
}  // namespace ingot

#endif
