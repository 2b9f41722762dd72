// Operators that early opsets had as experiments, and that old exports still hold.
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Data scaledImage(const Call& call) {
  const Array x = call.input(0, 4);
  const Array scaled = x * call.real("scale", 1);
  if (call.reals("bias").empty()) return scaled;
  return scaled + call.listOf(call.reals("bias")).requireShape({x.size(1)}, "its bias").cast(x.dtype()).alignedAt(1, 4);
}

/// The border is the left, top, right and bottom. A scale is the height and width that remain, in place of the last
/// two.
Data crop(const Call& call) {
  Array x = call.input(0, 4);
  const Exprs border = call.sizeList("border").value_or(Exprs());
  const Exprs kept = call.sizeList("scale").value_or(Exprs());
  expectLength(border.size(), 4, "entries in its border");
  if (!kept.empty()) expectLength(kept.size(), 2, "entries in its scale");
  for (const size_t k : counting(2)) {
    const Expr start = border[1 - k];
    const Expr count = kept.empty() ? x.size(2 + k) - start - border[3 - k] : kept[k];
    call.builder().require(both(lessEqual(0, min(start, count)), lessEqual(start + count, x.size(2 + k))),
                           text("it cannot crop that much from a size of ", x.size(2 + k)));
    x = x.slice(2 + k, start, count);
  }
  return x;
}

}  // namespace

void addRetired(OperatorTable& table) {
  table.addArithmetic({
      {"Affine", [](const Call& call) -> Data { return call[0] * call.real("alpha", 1) + call.real("beta", 0); }},
      {"ImageScaler", scaledImage},
      {"ParametricSoftplus",
       [](const Call& call) -> Data { return softplus(call[0] * call.get<float>("beta")) * call.get<float>("alpha"); }},
      {"Scale", [](const Call& call) -> Data { return call[0] * call.real("scale", 1); }},
      {"ScaledTanh",
       [](const Call& call) -> Data { return tanh(call[0] * call.get<float>("beta")) * call.get<float>("alpha"); }},
  });
  table.add({
      {"Crop", crop},
      {"DynamicSlice", [](const Call& call) { return call.delegate("Slice", call.inputs(), 10); }},
  });
}

}  // namespace ingot::frontend
