// The sliding windows of convolutions and pools, over tensors laid out as [batch, channels, spatial...].
#pragma once

#include "frontend_onnx/call.hpp"

namespace ingot::frontend {

/// How a window moves along one spatial axis.
struct WindowAxis {
  Expr taps;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr padBefore;
  Expr padAfter;
  /// How much further than `padAfter` the last window may reach, under ceil_mode.
  int64_t overhang = 0;
  Expr outputSize;

  Expr span() const { return (taps - 1) * dilation + 1; }
};

using Window = std::vector<WindowAxis>;

/// The attributes "strides", "dilations" and "pads". Leaves the output sizes unset.
Window readWindow(const Call& call, const Shape& taps);
/// The same, with "auto_pad", applied to an input of these spatial sizes. `roundsUp` is a pool's "ceil_mode".
Window readWindow(const Call& call, const Shape& taps, const Shape& inputSizes, bool roundsUp = false);
std::string_view autoPadOf(const Call& call);

/// A view of every window: [batch, channels, output positions..., taps...].
Array slide(const Array& x, const Window& window, const Operand& fill);

/// The reverse of `slide`: adds up what lands on each position of an image of these spatial sizes.
Array overlapAdded(const Array& windows, const Window& window, const Shape& sizes);

/// Whether a MaxPool has large windows that overlap, which it takes one axis at a time.
bool poolsByLines(const Call& call);
/// MaxPool as one reduction, however large its windows.
Data maxPoolOfWholeWindows(const Call& call);

/// The convolution of the call's attributes, without a bias.
Array convolve(const Call& call, const Array& x, const Array& weights, const Operand& padding = 0.0);

}  // namespace ingot::frontend
