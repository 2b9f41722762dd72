// Operators that rearrange or repeat all the elements of a tensor.
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

/// An entry of a Reshape target, with ONNX's "0 copies the input's size" applied.
Expr withZeroCopied(const Array& x, size_t axis, Expr entry, bool allowsAccidents) {
  if (x.builder().knownMax(entry, 1) == entry) return entry;
  const Expr copied = axis < x.rank() ? x.size(axis) : 0;
  // Otherwise the copied size is 0 whenever this one is.
  const bool mayCopyByAccident = !exactQuotient(copied, entry);
  if (entry.isConstant() || entry.bounds().lo < 0 || (allowsAccidents && mayCopyByAccident))
    return select(equal(entry, 0), copied, entry);
  // A size computed from other sizes is meant as it is. Checking for the accident keeps shapes simple.
  if (entry != copied) {
    x.builder().require(either(lessEqual(1, entry), equal(copied, 0)),
                        text("the size ", entry, " is 0, which would copy the input's size ", copied));
  }
  return entry;
}

Data reshape(const Call& call) {
  Builder& builder = call.builder();
  const Array x = call[0];
  Shape shape = call.has("shape") ? shapeOf(call.integers("shape")) : builder.readSizes(call[1], {-2, kMaxSizeValue});
  const bool allowsZero = call.flag("allowzero");
  // Only a -1 can make up for such an accident, and the sizes that allow for one slow down all that follows.
  const bool allowsAccidents =
      contains(shape, Expr(-1)) && call.scope().isNearEnd() && call.scope().import().states.empty();
  Exprs isInferred;
  Expr inferredCount = 0;
  Expr givenProduct = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr entry = shape[axis];
    builder.require(lessEqual(-1, entry), "a size in its target is below -1");
    isInferred.push_back(builder.knownMax(entry, 0) == entry ? 0 : less(entry, 0));
    inferredCount = inferredCount + isInferred.back();
    shape[axis] = builder.knownMax(allowsZero ? entry : withZeroCopied(x, axis, entry, allowsAccidents), 0);
    givenProduct = givenProduct * select(isInferred.back(), 1, shape[axis]);
  }
  builder.require(lessEqual(inferredCount, 1), "its target has more than one -1");
  if (inferredCount != 0) {
    const Expr inferred = exactQuotient(x.count(), givenProduct).value_or(floorDiv(x.count(), max(givenProduct, 1)));
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = select(isInferred[axis], inferred, shape[axis]);
  }
  const bool readable = isStatic(isInferred);
  builder.require(equal(x.count(), product(shape)),
                  text("cannot reshape ", x.type(), " to ", readable ? text('[', join(shape), ']') : "its target"));
  return x.reshape(shape);
}

Data flatten(const Call& call) {
  const Array x = call[0];
  const bool atEnd = std::cmp_equal(call.integer("axis", 1), x.rank());
  const size_t axis = atEnd ? x.rank() : call.axis(x.rank(), 1);
  return x.reshape({product(x.sizes(0, axis)), product(x.sizesFrom(axis))});
}

Data squeeze(const Call& call) {
  const Array x = call[0];
  const Integers listed = call.constantList("axes", 1).value_or(Integers{});
  const auto isOne = [&](size_t axis) {
    const UserError refusal(text("the size ", x.size(axis), " is 1, which changes the rank"), "pin it with --dim");
    return call.scope().import().outcomeOf({equal(x.size(axis), 1), refusal, false});
  };
  const Axes axes = listed.empty() ? filtered(counting(x.rank()), isOne) : axesOf(listed, x.rank());
  for (const size_t axis : axes)
    call.builder().require(equal(x.size(axis), 1), text("axis ", axis, " of ", x.type(), " must have size 1"));
  return x.without(axes);
}

Data unsqueeze(const Call& call) {
  const Array x = call[0];
  const Integers axes = call.has("axes") ? call.integers("axes") : call.constantIntegers(1, "axes");
  const size_t rank = x.rank() + axes.size();
  return x.reshape(placed(Shape(rank, 1), otherAxes(rank, axesOf(axes, rank)), x.shape()));
}

Data transpose(const Call& call) {
  const Array x = call[0];
  Axes order = counting(x.rank());
  std::ranges::reverse(order);
  if (call.has("perm")) order = axesOf(call.integers("perm"), x.rank());
  expectLength(order.size(), x.rank(), "axes in its permutation");
  return x.transpose(order);
}

Data expand(const Call& call) {
  Builder& builder = call.builder();
  return call.wrap(builder.broadcastTo(call[0], builder.broadcast(call[0].shape(), call.shape(1))));
}

Data tile(const Call& call) {
  const Array x = call[0];
  const Exprs repeats = call.shape(1);
  expectLength(repeats.size(), x.rank(), "repeats");
  const Axes axes = counting(x.rank());
  const Shape shape = mapped(axes, [&](size_t axis) { return x.size(axis) * repeats[axis]; });
  const Index index = anyIndex(shape);
  return x.view(shape, {.index = mapped(axes, [&](size_t axis) { return mod(index[axis], x.size(axis)); })});
}

Expr dividedIntoBlocks(const Call& call, Expr size, Expr block) {
  call.builder().require(equal(mod(size, block), 0), text("the size ", size, " must be a multiple of ", block));
  return floorDiv(size, block);
}

Data depthToSpace(const Call& call) {
  const Array x = call.input(0, 4);
  const Expr block = call.count("blocksize");
  const auto [n, c, h, w] =
      std::tuple(x.size(0), dividedIntoBlocks(call, x.size(1), block * block), x.size(2), x.size(3));
  const Array blocks = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                           ? x.reshape({n, block, block, c, h, w}).transpose({0, 3, 4, 1, 5, 2})
                           : x.reshape({n, c, block, block, h, w}).transpose({0, 1, 4, 2, 5, 3});
  return blocks.reshape({n, c, h * block, w * block});
}

Data spaceToDepth(const Call& call) {
  const Array x = call.input(0, 4);
  const Expr block = call.count("blocksize");
  const Expr h = dividedIntoBlocks(call, x.size(2), block);
  const Expr w = dividedIntoBlocks(call, x.size(3), block);
  const bool channelsFirst = call.choice("mode", {"DCR", "CRD"}) == "CRD";
  return x.reshape({x.size(0), x.size(1), h, block, w, block})
      .transpose(channelsFirst ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4})
      .reshape({x.size(0), x.size(1) * block * block, h, w});
}

}  // namespace

void addReshapes(OperatorTable& table) {
  table.add({
      {"DepthToSpace", depthToSpace},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Identity", [](const Call& call) { return Data{call.datum(0)}; }},
      {"Reshape", reshape},
      {"SpaceToDepth", spaceToDepth},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  });
}

}  // namespace ingot::frontend
