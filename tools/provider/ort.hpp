// ONNX Runtime's C++ wrappers, over the functions that it hands to a plugin.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <optional>

#include "compiler/support/error.hpp"

namespace ingot::provider {

inline constexpr const char* kName = "Ingot";
/// The first release whose plugins can compile. Later functions are used only where `minorRelease` allows.
inline constexpr uint32_t kApiVersion = 23;
inline int minorRelease = 0;

/// A failure becomes a status, since no exception may reach ONNX Runtime.
template <typename Action>
OrtStatus* statusOf(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const UserError& error) {
    const std::string message = text(kName, ": ", error.what(), error.fix().empty() ? "" : "; ", error.fix());
    return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, message.c_str());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, text(kName, ": ", error.what()).c_str());
  }
}

/// Empty for an optional one that is left out.
inline std::string nameOf(Ort::ConstValueInfo value) { return value ? value.GetName() : ""; }

/// Nothing for a sequence, a map or an optional, and if ONNX Runtime could not tell.
inline std::optional<Ort::ConstTensorTypeAndShapeInfo> tensorTypeOf(Ort::ConstValueInfo value) {
  const OrtTypeInfo* info = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(value, &info)).IsOK() || info == nullptr) return std::nullopt;
  const Ort::ConstTypeInfo type(info);
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) return std::nullopt;
  return type.GetTensorTypeAndShapeInfo();
}

/// Release 1.23 does not tell an unknown rank from a scalar's.
inline bool hasRank(Ort::ConstTensorTypeAndShapeInfo type) {
  return type.GetDimensionsCount() > 0 || (minorRelease >= 24 && type.HasShape());
}

}  // namespace ingot::provider
