// ONNX Runtime's CausalConvWithState: a depthwise convolution over a sequence, which carries its last inputs on to the
// next call. The standard's operator of that name has a function body.
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

void refuseWhatIsUnsupported(const Call& call) {
  const std::initializer_list<std::pair<const char*, int64_t>> defaults = {{"ndim", 1},
                                                                           {"state_window", 0},
                                                                           {"state_length", 0},
                                                                           {"state_channels_last", -1},
                                                                           {"state_update_capacity", 0},
                                                                           {"input_channels", 0},
                                                                           {"input_channel_offset", 0}};
  for (const auto& [name, usual] : defaults) {
    if (call.integer(name, usual) != usual) refuseUnsupported(text(name, '=', call.integer(name)));
  }
}

Data causalConvolution(const Call& call) {
  refuseWhatIsUnsupported(call);
  const bool channelsLast = call.flag("channels_last");
  const Array x = channelsLast ? call.inputOfRankAtLeast(0, 3) : call.input(0, 3);
  const size_t time = channelsLast ? 1 : 2;
  const Shape channels = placed(x.shape(), {0, time}, {1, 1});
  const Expr taps = call.input(1, 3).size(2);
  if (!taps.isConstant() || taps == 0) refuseUnsupported("a kernel that is empty or of a free length");
  const Array weights = call[1].requireShape({product(channels), 1, taps}, "its weights");
  const int64_t dilation = call.count("dilation", 1);
  const Expr carried = (taps - 1) * dilation;
  const Shape stateShape = placed(x.shape(), {time}, {carried});
  const Array past =
      call.hasInput(3) ? call[3].requireShape(stateShape, "its state") : x.like(0.0).broadcastTo(stateShape);
  const Array all = concat({past, x}, time);

  const Shape windows = concatenated(x.shape(), {taps});
  Index index = anyIndex(windows);
  index[time] = index[time] + index.back() * dilation;
  index.pop_back();
  Array y = (all.view(windows, {.index = index}) * weights.reshape(concatenated(channels, {taps})))
                .sum({x.rank()})
                .without({x.rank()});
  if (call.hasInput(2)) y = y + call[2].requireShape({product(channels)}, "its bias").reshape(channels);
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") y = y * sigmoid(y);
  return {y, all.slice(time, x.size(time), carried)};
}

}  // namespace

void addCausalConvolution(OperatorTable& table) {
  table.addArithmetic({{"com.microsoft.CausalConvWithState", causalConvolution}});
}

}  // namespace ingot::frontend
