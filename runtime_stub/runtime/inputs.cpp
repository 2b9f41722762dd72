#include <cinttypes>

#include "failure.hpp"
#include "session.hpp"

namespace ingot::runtime_v1 {
namespace {

/// A GPU's kernels move this many bytes at once.
constexpr int64_t kGpuAlignment = 16;

const char* typeName(int32_t type) {
  switch (type) {
    case INGOT_FLOAT32: return "float32";
    case INGOT_UINT8: return "uint8";
    case INGOT_INT8: return "int8";
    case INGOT_UINT16: return "uint16";
    case INGOT_INT16: return "int16";
    case INGOT_INT32: return "int32";
    case INGOT_INT64: return "int64";
    case INGOT_BOOL: return "bool";
    case INGOT_FLOAT16: return "float16";
    case INGOT_FLOAT64: return "float64";
    case INGOT_UINT32: return "uint32";
    case INGOT_UINT64: return "uint64";
    case INGOT_BFLOAT16: return "bfloat16";
    case INGOT_FLOAT8_E4M3FN: return "float8_e4m3fn";
    case INGOT_FLOAT8_E4M3FNUZ: return "float8_e4m3fnuz";
    case INGOT_FLOAT8_E5M2: return "float8_e5m2";
    case INGOT_FLOAT8_E5M2FNUZ: return "float8_e5m2fnuz";
    case INGOT_UINT4: return "uint4";
    case INGOT_INT4: return "int4";
    case INGOT_FLOAT4_E2M1FN: return "float4_e2m1fn";
    case INGOT_FLOAT8_E8M0FNU: return "float8_e8m0fnu";
    case INGOT_UINT2: return "uint2";
    case INGOT_INT2: return "int2";
    default: return "unknown";
  }
}

}  // namespace

const ingot_tensor& Session::inputOrFallback(Inputs inputs, size_t position) const {
  const ingot_tensor* const fallback = model_->inputs()[position].fallback;
  return inputs[position].type == 0 && fallback != nullptr ? *fallback : inputs[position];
}

void Session::bindShape(uint32_t position, const ingot_tensor& input) {
  const ingot_port& port = model_->inputs()[position];
  if (input.type != port.type) {
    fail(INGOT_BAD_INPUT, "input \"%s\" has type %s, but the model takes %s", port.name, typeName(input.type),
         typeName(port.type));
  }
  if (input.rank != port.rank) {
    fail(INGOT_BAD_INPUT, "input \"%s\" has rank %d, but the model takes rank %d", port.name, input.rank, port.rank);
  }
  for (int32_t axis = 0; axis < port.rank; ++axis) bindSize(position, axis, input.shape[axis]);
}

void Session::bindSize(uint32_t position, uint32_t axis, int64_t size) {
  const format::Slot slot = schedule_[schedule_[root_.inputs][position].shape][axis];
  const format::Symbol* symbol = schedule_.symbolIn(slot);
  const char* input = model_->inputs()[position].name;
  if (symbol != nullptr && symbol->input == position && symbol->axis == axis) {
    if (size < symbol->lowest || size > symbol->highest) {
      fail(INGOT_BAD_INPUT,
           "input \"%s\": axis %u has size %" PRId64 ", but \"%s\" must be from %" PRId64 " to %" PRId64, input, axis,
           size, schedule_[symbol->name], symbol->lowest, symbol->highest);
    }
    if (sizes_.set(slot, size)) arenaIsLaidOut_ = false;
    return;
  }
  if (size == sizes_[slot]) return;
  if (symbol == nullptr) {
    fail(INGOT_BAD_INPUT, "input \"%s\": axis %u has size %" PRId64 ", but the model takes %" PRId64, input, axis, size,
         sizes_[slot]);
  }
  fail(INGOT_BAD_INPUT,
       "input \"%s\": axis %u has size %" PRId64 ", but \"%s\" is %" PRId64
       " in axis %u of input \"%s\"; if they may differ, name them apart with --shape",
       input, axis, size, schedule_[symbol->name], sizes_[slot], symbol->axis, model_->inputs()[symbol->input].name);
}

void Session::bindData(const format::Port& port, const ingot_tensor& input) {
  const int64_t bytes = sizes_[port.bytes];
  if (bytes > kMaxBytes) fail(INGOT_BAD_INPUT, "input \"%s\" is too large to be in memory", schedule_[port.name]);
  requireUsable("input", port, input, bytes);
  if (kernelsReach(input) && (bytes > 0 || device_.isHost())) {
    addresses_[port.buffer] = addressOf(input);
    return;
  }
  const Address staged = addresses_[port.buffer] = reserve(blocks_[port.buffer], device_, bytes);
  if (bytes > 0)
    isOnGpu(input) ? queue_->copy(addressOf(input), staged, bytes) : queue_->write(input.data, staged, bytes);
}

Address Session::addressOf(const ingot_tensor& tensor) const {
  return isOnGpu(tensor) ? device_.addressOf(tensor.data) : Address::of(tensor.data);
}

bool Session::kernelsReach(const ingot_tensor& tensor) const {
  return device_.isHost() || (isOnGpu(tensor) && addressOf(tensor).isAligned(kGpuAlignment));
}

void Session::requireUsable(const char* role, const format::Port& port, const ingot_tensor& tensor,
                            int64_t bytes) const {
  const char* const name = schedule_[port.name];
  if (tensor.location != INGOT_HOST && tensor.location != INGOT_DEVICE) {
    fail(INGOT_INVALID_ARGUMENT, "%s \"%s\": its location is neither INGOT_HOST nor INGOT_DEVICE", role, name);
  }
  if (bytes == 0) return;
  if (tensor.data == nullptr || !addressOf(tensor).isAligned(port.elementBytes)) {
    fail(INGOT_INVALID_ARGUMENT, "%s \"%s\": its data is null or not aligned to its elements", role, name);
  }
  if (isOnGpu(tensor) && !device_.holds(tensor.data, bytes)) {
    fail(INGOT_INVALID_ARGUMENT, "%s \"%s\": its data is not a buffer of %" PRId64 " bytes on %s", role, name, bytes,
         device_.description().name);
  }
}

bool Session::overlapsAnInput(Address address, int64_t bytes) const {
  for (const format::Port& port : schedule_[root_.inputs]) {
    if (overlap(address, bytes, addresses_[port.buffer], sizes_[port.bytes])) return true;
  }
  return false;
}

}  // namespace ingot::runtime_v1
