"""How to draw a valid use of each family of operators. `d` is a Draw."""

import numpy as np
from onnx import TensorProto

RECIPES = {}
FLOATS = (np.float32, np.float32, np.float64, np.float16)
NUMBERS = (np.float32, np.float32, np.float64, np.int32, np.int64)
FAR = np.iinfo(np.int64).max


def recipe(function):
    RECIPES[function.__name__] = function
    return function


def replaced(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


def with_specials(d, x):
    specials = np.array([np.nan, np.inf, -np.inf, -0.0, 1e-6, 90, -90, 6e4], x.dtype)
    return np.where(d.integers(x.shape, 0, 2) == 0, specials[d.integers(x.shape, 0, 7)], x)


@recipe
def unary(d):
    d.since(18, 20)
    names = """Abs Neg Floor Ceil Round Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh
        Asinh Acosh Atanh Reciprocal Sigmoid Softplus Softsign Relu IsNaN IsInf HardSwish Mish Sign"""
    return d.node(d.pick(*names.split()), with_specials(d, d.values(d.shape(0), d.pick(*FLOATS))))


@recipe
def activation(d):
    d.since(12, 18)
    name, attributes = d.pick(
        ("Elu", {"alpha": 0.5}),
        ("Celu", {"alpha": 2.0}),
        ("Selu", {"alpha": 1.5, "gamma": 0.75}),
        ("LeakyRelu", {"alpha": 0.25}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.25}),
        ("ThresholdedRelu", {"alpha": 0.5}),
        ("Shrink", {"bias": 0.5, "lambd": 1.0}),
        ("Gelu", {"approximate": "tanh"}),
    )
    x = d.values(d.shape(0), d.pick(*FLOATS))
    d.opset = max(d.opset, 20 * (name == "Gelu"))
    return d.node(name, x * x.dtype.type(d.pick(1, 50)), **d.maybe(**attributes))


@recipe
def binary(d):
    d.since(13, 16)
    names = "Add Sub Mul Div Mod Min Max Sum Mean Equal Less GreaterOrEqual Where PRelu"
    name = d.pick(*names.split())
    # ONNX Runtime crashes on an empty Mean.
    shape = d.shape(0, lo=name == "Mean")
    dtype = d.pick(*FLOATS) if name in ("Sum", "Mean") else d.pick(*NUMBERS, np.uint8, np.int16, np.float16)
    a, b = d.values(d.broadcastable(shape), dtype), d.values(d.broadcastable(shape), dtype)
    if name == "Where":
        return d.node(name, d.values(shape, bool), a, b)
    if name in ("Div", "Mod"):
        b = np.where(b == 0, dtype(3), b)
    if name == "Mod":
        return d.node(name, a, b, fmod=d.flag() | (a.dtype.kind == "f"))
    return d.node(name, d.values(shape, dtype) if name == "PRelu" else a, b)


@recipe
def power(d):
    d.since(12)
    shape = d.shape(0)
    exponent = d.values(d.broadcastable(shape), d.pick(*NUMBERS))
    if d.flag():
        return d.node("Pow", d.values(shape, d.pick(*FLOATS)), exponent)
    return d.node("Pow", d.values(shape, d.pick(np.int32, np.int64)), d.integers(exponent.shape, 0, 5))


@recipe
def clip(d):
    x = d.values(d.shape(0))
    if d.since(7, 11) < 11:
        return d.node("Clip", x, **d.maybe(min=-1.0, max=0.5))
    return d.node("Clip", x, d.pick(None, d.values([])), d.pick(None, d.values([])))


@recipe
def cast(d):
    d.since(9, 13)
    to = d.pick("FLOAT", "FLOAT16", "DOUBLE", "INT8", "INT16", "INT32", "INT64", "BOOL")
    return d.node("Cast", d.values(d.shape(0), d.pick(*NUMBERS, bool, np.uint8)), to=getattr(TensorProto, to))


@recipe
def reduce(d):
    name = d.pick("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare")
    opset, shape = d.since(7, 11, 13, 18), d.shape(lo=d.flag() | (name not in ("Sum", "L1", "L2", "Prod")))
    x, axes = d.values(shape, d.pick(*NUMBERS)), d.axes(len(shape))
    x = np.sign(x) if name == "Prod" else abs(x) + 1 if name == "LogSum" else x
    attributes = d.maybe(keepdims=d.flag())
    if opset < (13 if name == "Sum" else 18):
        return d.node(f"Reduce{name}", x, **d.maybe(axes=axes), **attributes)
    listed = d.pick(None, d.constant(np.int64(axes)), d.constant(np.int64([])))
    return d.node(f"Reduce{name}", x, listed, noop_with_empty_axes=d.flag(), **attributes)


@recipe
def along_an_axis(d):
    opset, shape = d.since(7, 11, 13), d.shape(2)
    x, attributes = d.values(shape), d.maybe(axis=d.axis(len(shape)))
    name = d.pick(
        "Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "LpNormalization", "Flatten", "CumSum"
    )
    if name == "CumSum":
        return d.node(name, x, d.constant(np.int64(d.axis(len(shape)))), exclusive=d.flag(), reverse=d.flag())
    if name.startswith("Arg"):
        attributes |= d.maybe(keepdims=0) | (d.maybe(select_last_index=1) if opset >= 12 else {})
    return d.node(name, x, **attributes)


@recipe
def normalization(d):
    d.since(9, 15, 18, 21)
    shape = replaced(d.shape(3), 1, 6)
    x, channels = d.values(shape, d.pick(np.float32, np.float16)), shape[1:2]

    def of(shape):
        return d.values(shape, x.dtype)

    name = d.pick("Batch", "Instance", "Layer", "RMS", "Group", "MeanVariance", "LRN")
    if name in ("Layer", "RMS"):
        d.opset, axis = 23, d.axis(len(shape))
        rest = [d.pick(None, of(shape[axis:]))] if name == "Layer" else []
        return d.node(f"{name}Normalization", x, of(shape[axis:]), *rest, axis=axis, epsilon=0.01)
    if name == "LRN":
        return d.node(name, d.values([d.size(), d.size(), d.size(), 3]), size=d.pick(1, 3, 5), alpha=0.5)
    if name == "MeanVariance":
        return d.node("MeanVarianceNormalization", d.reals([d.size(2), 3, d.size(2), d.size(2)]))
    if name == "Group":
        d.opset = 21
        return d.node(
            "GroupNormalization", x, of(channels), of(channels), num_groups=d.pick(1, 2, 3), epsilon=0.01
        )
    statistics = [of(channels), abs(of(channels))] if name == "Batch" else []
    return d.node(f"{name}Normalization", x, of(channels), of(channels), *statistics, epsilon=0.01)


@recipe
def matmul(d):
    batch, (m, k, n), dtype = d.shape(0, 2), d.shape(3, 3, lo=d.flag()), d.pick(*NUMBERS, np.float16)
    left = d.pick([k], [*d.broadcastable(batch), m, k], [*batch, m, k])
    right = d.pick([k], [*d.broadcastable(batch), k, n], [k, n])
    return d.node("MatMul", d.values(left, dtype), d.values(right, dtype))


@recipe
def gemm(d):
    d.since(11)
    (m, k, n), flip_a, flip_b = d.shape(3, 3), d.flag(), d.flag()
    a, b = d.values([k, m] if flip_a else [m, k]), d.values([n, k] if flip_b else [k, n])
    bias = d.pick(None, d.values(d.broadcastable([m, n])))
    return d.node("Gemm", a, b, bias, transA=flip_a, transB=flip_b, **d.maybe(alpha=0.5, beta=-2.0))


@recipe
def einsum(d):
    sizes = {letter: d.size() for letter in "bijkl"}
    equations = (
        "ij,jk bij,bkj->bik ii->i ii ij-> i,j ij,ij->j ...j,jk ij,jk,kl->li bii,bi->b ...ij->...ji ijk,lk->jl"
    )
    equation, leading = d.pick(*equations.split()), d.shape(0, 2)
    terms = equation.split("->")[0].split(",")
    shapes = [leading * ("." in term) + [sizes[letter] for letter in term.strip(".")] for term in terms]
    return d.node("Einsum", *map(d.values, shapes), equation=equation)


@recipe
def determinant(d):
    return d.node("Det", d.reals([*d.shape(0, 1), *[d.size(1, 4)] * 2]))


def window(d, dilated=True):
    """The spatial sizes of an input, and attributes that fit it."""
    rank = d.pick(1, 2, 2, 3)
    taps = d.numbers(rank, 1, 3)
    attributes = {"kernel_shape": taps} | d.maybe(strides=d.numbers(rank, 1, 3))
    if d.pick(0, 0, 1):
        attributes["auto_pad"] = d.pick("VALID", "SAME_UPPER", "SAME_LOWER")
        # ONNX Runtime crops where a longer stride would make the padding negative.
        attributes["strides"] = [d.number(1, size) for size in taps]
    else:
        attributes |= d.maybe(pads=[d.number(0, size - 1) for size in taps * 2])
        attributes |= d.maybe(dilations=d.numbers(rank, 1, 2)) if dilated else {}
    return [d.size(2 * size - 1, 9) for size in taps], attributes


def convolution_operands(d, dtype, transposed=False):
    sizes, attributes = window(d)
    groups, inputs, outputs = d.pick(1, 1, 2, 5), d.pick(1, 2, 17), d.pick(1, 3, 18)
    channels = [groups * inputs, outputs] if transposed else [groups * outputs, inputs]
    x = d.values([d.size(1, 2), groups * inputs, *sizes], dtype)
    return (
        x,
        d.values(channels + attributes["kernel_shape"], dtype),
        groups * outputs,
        attributes | {"group": groups},
    )


@recipe
def convolution(d):
    d.since(7, 11)
    x, weights, outputs, attributes = convolution_operands(d, np.float32)
    return d.node("Conv", x, weights, d.pick(None, d.values([outputs])), **attributes)


@recipe
def transposed_convolution(d):
    d.since(11)
    x, weights, outputs, attributes = convolution_operands(d, np.float32, transposed=True)
    strides = attributes.get("strides", [1] * (x.ndim - 2))
    attributes |= d.maybe(output_padding=[d.number(0, stride - 1) for stride in strides])
    return d.node("ConvTranspose", x, weights, d.pick(None, d.values([outputs])), **attributes)


@recipe
def pool(d):
    opset, name = d.since(10, 12, 19), d.pick("MaxPool", "AveragePool", "LpPool")
    sizes, attributes = window(d, dilated=opset >= 19 or name == "MaxPool")
    x = d.reals([d.size(1, 2), d.size(1, 18), *sizes])
    if "auto_pad" not in attributes and (opset >= 19 or name != "LpPool"):
        attributes |= d.maybe(ceil_mode=1)
    own = {
        "MaxPool": {"storage_order": 1},
        "AveragePool": {"count_include_pad": 1},
        "LpPool": {"p": d.pick(1, 3)},
    }
    return d.node(
        name, x, outputs=d.pick(1, 2) if name == "MaxPool" else 1, **attributes, **d.maybe(**own[name])
    )


@recipe
def global_pool(d):
    d.opset = 13
    return d.node(d.pick("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"), d.values(d.shape(3)))


@recipe
def reshape(d):
    d.since(7, 14)
    a, b, c = d.shape(3, 3, lo=d.flag())
    target = d.pick([a * b, c], [0, -1], [-1, c], [0, 0, c, 1], [-1], [c, b, a], [0, 1, b * c])
    return d.node("Reshape", d.values([a, b, c]), target, **(d.maybe(allowzero=1) if d.opset >= 14 else {}))


@recipe
def reshape_by_shape(d):
    """As exporters write it."""
    a, b, c = d.shape(3, 3)
    x = d.source(d.values([a, b, c]))
    order = d.pick([1, 0, 2], [2, 1, 0], [0, 2], [1], [0, 1])
    sizes = d.node("Gather", d.node("Shape", x), d.constant(np.int64(order)))
    if d.flag():
        sizes = d.node("Cast", d.node("Cast", sizes, to=TensorProto.FLOAT), to=TensorProto.INT64)
    return d.node("Reshape", x, d.node("Concat", sizes, d.constant(np.int64([-1])), axis=0))


@recipe
def squeeze(d):
    opset, shape = d.since(7, 11, 13), d.shape()
    axes, name = d.axes(len(shape)), d.pick("Squeeze", "Unsqueeze")
    for axis in axes if name == "Squeeze" else []:
        shape[axis] = 1
    x = d.values(shape)
    return d.node(name, x, axes=axes) if opset < 13 else d.node(name, x, d.constant(np.int64(axes)))


@recipe
def expand(d):
    shape = d.shape(lo=0)
    if d.flag():
        return d.node("Tile", d.values(shape), [d.size(0, 3) for _ in shape])
    return d.node("Expand", d.values(d.broadcastable(shape), d.pick(*NUMBERS, bool)), d.broadcastable(shape))


@recipe
def blocks(d):
    block, (n, c, h, w) = d.number(1, 3), d.shape(4, 4)
    if d.flag():
        return d.node("SpaceToDepth", d.values([n, c, h * block, w * block]), blocksize=block)
    return d.node(
        "DepthToSpace", d.values([n, c * block**2, h, w]), blocksize=block, mode=d.pick("DCR", "CRD")
    )


@recipe
def slicing(d):
    opset, shape = d.since(7, 10, 13), d.shape(lo=d.flag())
    x, axes = d.values(shape, d.pick(*NUMBERS, bool)), d.axes(len(shape))
    if opset < 10:
        starts, ends = ([d.pick(d.number(-7, 7), FAR, -FAR) for _ in axes] for _ in range(2))
        return d.node("Slice", x, starts=starts, ends=ends, axes=axes)
    starts, ends = ([d.pick(*[d.size(-7, 7)] * 3, FAR - 1, -FAR - 1) for _ in axes] for _ in range(2))
    return d.node("Slice", x, starts, ends, axes, d.pick(None, [d.size(-3, 3) or 1 for _ in axes]))


@recipe
def split(d):
    opset, shape = d.since(13, 18), d.shape()
    axis, count = d.axis(len(shape)), d.number(2, 3)
    lengths = [d.size(0, 4) for _ in range(count)]
    if d.flag():
        return d.node(
            "Split", d.values(replaced(shape, axis, sum(lengths))), lengths, axis=axis, outputs=count
        )
    x = d.values(replaced(shape, axis, count * d.size(2) - d.size(0, 1) * (opset >= 18)))
    return d.node("Split", x, axis=axis, outputs=count, **({"num_outputs": count} if opset >= 18 else {}))


@recipe
def concat(d):
    shape, dtype = d.shape(lo=d.flag()), d.pick(*NUMBERS, bool)
    axis = d.axis(len(shape))
    parts = [d.values(replaced(shape, axis, d.size(0)), dtype) for _ in range(d.number(1, 4))]
    return d.node("Concat", *parts, axis=axis)


@recipe
def pad(d):
    opset, shape = d.since(7, 11, 19), [d.size(4, 7) for _ in range(d.number(1, 3))]
    mode = d.pick("constant", "reflect", "edge", *["wrap"] * (opset >= 19))
    least = -1 if mode == "constant" else 0
    if opset < 11:
        return d.node("Pad", d.values(shape), pads=d.numbers(2 * len(shape), least, 3), mode=mode, value=1.5)
    axes = d.pick(None, d.axes(len(shape))) if opset >= 18 else None
    pads = [d.size(least, 3) for _ in (axes or shape) * 2]
    return d.node(
        "Pad", d.values(shape), pads, d.pick(None, d.values([])), *[axes] * (opset >= 18), mode=mode
    )


@recipe
def triangle(d):
    return d.node("Trilu", d.values(d.shape(2, lo=0)), d.pick(None, d.integers([], -4, 4)), upper=d.flag())


@recipe
def generated(d):
    name, dtype = d.pick("Range", "OneHot", "EyeLike", "ConstantOfShape"), d.pick(*NUMBERS)
    if name == "Range":
        step = d.values([], dtype)
        return d.node(name, d.values([], dtype), d.values([], dtype), np.where(step == 0, dtype(2), step))
    if name == "OneHot":
        indices = d.integers(d.shape(1, 2), -7, 7)
        return d.node(name, indices, d.integers([], 1, 6), d.values([2]), axis=d.axis(indices.ndim + 1))
    if name == "EyeLike":
        return d.node(name, d.values(d.shape(2, 2), dtype), k=d.number(-3, 3))
    return d.node(name, d.shape(0, lo=0))


@recipe
def gather(d):
    shape = d.shape()
    x, axis = d.values(shape, d.pick(*NUMBERS, bool)), d.axis(len(shape))
    name, index_type = d.pick("Gather", "GatherElements"), d.pick(np.int32, np.int64)
    listed = (
        d.shape(0, 2, lo=0) if name == "Gather" else replaced([d.size(1, n) for n in shape], axis, d.size())
    )
    return d.node(name, x, d.integers(listed, -shape[axis], shape[axis] - 1, index_type), axis=axis)


@recipe
def gather_tuples(d):
    shape = d.shape()
    batch = d.number(0, len(shape) - 1)
    sizes = np.array(shape[batch : batch + d.number(1, len(shape) - batch)])
    indices = d.integers([*shape[:batch], *d.shape(0, 2), len(sizes)], -sizes, sizes - 1)
    return d.node("GatherND", d.values(shape), indices, batch_dims=batch)


@recipe
def scatter(d):
    shape, reduction = d.shape(1, 3), d.pick("none", "add", "mul", "max", "min")
    # Which of two plain writes to one place wins is not defined.
    count = 1 if reduction == "none" else d.size()
    if d.flag():
        axis = d.axis(len(shape))
        indices = d.integers(
            replaced([d.size(1, n) for n in shape], axis, count), -shape[axis], shape[axis] - 1
        )
        operands = d.values(shape), indices, d.values(indices.shape)
        return d.node("ScatterElements", *operands, axis=axis, reduction=reduction)
    sizes = np.array(shape[: d.number(1, len(shape))])
    indices, updates = (
        d.integers([count, len(sizes)], -sizes, sizes - 1),
        d.values([count, *shape[len(sizes) :]]),
    )
    return d.node("ScatterND", d.values(shape), indices, updates, reduction=reduction)


@recipe
def sized_by_data(d):
    shape = d.shape(1, 3, lo=d.flag())
    name, axis = d.pick("NonZero", "Compress", "Unique"), d.maybe(axis=d.axis(len(shape)))
    x = d.integers(shape, 0, 2, d.pick(np.float32, np.int64))
    if name == "NonZero":
        return d.node(name, x)
    if name == "Unique":
        return d.node(name, x, outputs=4, sorted=d.flag(), **axis)
    return d.node(name, x, d.values([d.size(0, shape[axis["axis"]] if axis else x.size)], bool), **axis)


@recipe
def top_k(d):
    d.since(11)
    shape = d.shape()
    axis = d.axis(len(shape))
    x = d.values(shape, d.pick(*NUMBERS))
    return d.node("TopK", x, [d.size(0, shape[axis])], axis=axis, largest=d.flag(), outputs=2)


@recipe
def suppression(d):
    batch, classes, count, centered = d.size(1, 2), d.size(1, 3), d.size(0, 30), d.flag()
    boxes, scores = d.reals([batch, count, 4], 0, 1), d.reals([batch, classes, count])
    limits = [d.size(0, 12)], d.reals([1], 0, 0.7), d.pick(None, d.reals([1]))
    return d.node("NonMaxSuppression", boxes, scores, *limits, center_point_box=centered)


@recipe
def reverse_sequence(d):
    shape, time = d.shape(2), d.flag()
    lengths = d.integers([shape[1 - time]], 1, shape[time])
    return d.node("ReverseSequence", d.values(shape), lengths, time_axis=time, batch_axis=1 - time)


@recipe
def resize(d):
    opset, x = d.since(9, 10, 11, 13, 19), d.reals([d.size(1, 2), d.size(1, 3), d.size(3, 9), d.size(3, 9)])
    factors = np.float32([1, 1.5, 2, 3, 1.7] + [0.5, 0.75, 0.6] * (opset > 9))
    scales = np.float32([1, 1, *factors[d.integers([2], 0, len(factors) - 1)]])
    if opset < 11:
        return d.node("Upsample" if opset == 9 else "Resize", x, scales, mode=d.pick("nearest", "linear"))
    mode = d.pick("nearest", "nearest", "linear", "cubic")
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {"mode": mode, "coordinate_transformation_mode": d.pick(*transforms)}
    attributes |= d.maybe(nearest_mode=d.pick("round_prefer_ceil", "floor", "ceil"))
    attributes |= d.maybe(cubic_coeff_a=-0.5, exclude_outside=1) if mode == "cubic" else {}
    attributes |= d.maybe(antialias=1) if opset >= 18 and mode != "nearest" else {}
    nothing = d.constant(np.float32([])) if opset < 13 else None
    if d.flag():
        return d.node("Resize", x, nothing, scales, **attributes)
    return d.node("Resize", x, nothing, nothing, [*x.shape[:2], d.size(1, 14), d.size(1, 14)], **attributes)


@recipe
def grid_sample(d):
    opset, (n, c, h, w) = d.since(16, 20), d.shape(4, 4)
    mode = d.pick("nearest", *(["bilinear", "bicubic"] if opset < 20 else ["linear", "cubic"]))
    grid, corners = d.reals([n, d.size(), d.size(), 2], -1.6, 1.6), d.flag()
    if opset >= 20 and d.flag():
        grid = d.node("AffineGrid", d.reals([n, 2, 3]), [n, c, d.size(2), d.size(2)], align_corners=corners)
    padding = d.pick("zeros", "border", "reflection")
    x = d.values([n, c, h + 1, w + 1])
    return d.node("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=corners)


@recipe
def region_align(d):
    opset, count, shape = d.since(10, 16), d.size(0), [d.size(1, 2), d.size(), d.size(3, 9), d.size(3, 9)]
    corners = d.reals([count, 2], -2, 6)
    regions = np.hstack([corners, corners + d.reals([count, 2], 0.1, 6)])
    attributes = d.maybe(output_height=2, output_width=3, sampling_ratio=2, spatial_scale=0.5)
    attributes |= d.maybe(coordinate_transformation_mode="output_half_pixel") if opset >= 16 else {}
    return d.node("RoiAlign", d.values(shape), regions, d.integers([count], 0, shape[0] - 1), **attributes)


@recipe
def recurrent(d):
    d.since(7, 14)
    name, gates, states = d.pick(("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2))
    direction = d.pick("forward", "reverse", "bidirectional")
    ways, steps, batch, inputs, width = (
        1 + (direction[0] == "b"),
        d.size(),
        d.size(1, 3),
        d.size(),
        d.pick(1, 5, 18),
    )
    shapes = [[steps, batch, inputs], [ways, gates * width, inputs], [ways, gates * width, width]]
    optional = [d.reals([ways, 2 * gates * width]), d.integers([batch], 0, steps, np.int32)]
    optional += [d.reals([ways, batch, width]) for _ in range(states)] + [d.reals([ways, 3 * width])] * (
        states - 1
    )
    attributes = d.maybe(
        clip=0.75, **{"GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}.get(name, {})
    )
    operands = [*map(d.reals, shapes), *(d.pick(None, each) for each in optional)]
    return d.node(name, *operands, outputs=1 + states, hidden_size=width, direction=direction, **attributes)


@recipe
def fourier(d):
    d.since(17)
    parts, length = d.pick(1, 2), d.pick(d.size(2, 20), 320)
    signal, one_sided = d.reals([d.size(1, 2), length, parts]), d.flag() * (parts == 1)
    if d.flag():
        window = d.reals([d.size(2, min(length, 12))])
        return d.node("STFT", signal, d.integers([], 1, 5), window, onesided=one_sided)
    size = d.pick(None, d.integers([], 2, 20))
    return d.node("DFT", signal, size, onesided=one_sided, inverse=d.flag() * (not one_sided))


def quantization(d, dtype, shape=()):
    """A scale and a zero point. Powers of two keep the rounding of ties the same in every engine."""
    return np.asarray(2.0 ** d.integers(shape, -3, 0), np.float32), d.values(shape, dtype)


@recipe
def quantize(d):
    opset, shape, dtype = d.since(10, 13, 21), d.shape(), d.pick(np.int8, np.uint8)
    axis, block = d.axis(len(shape)), d.number(2, 4)
    layouts = [([], {}), ([shape[axis]], {"axis": axis})]
    layouts.append((replaced(shape, axis, -(-shape[axis] // block)), {"axis": axis, "block_size": block}))
    parameters, attributes = d.pick(*layouts[: 1 + (opset >= 13) + (opset >= 21)])
    scale, zero = map(d.source, quantization(d, dtype, parameters))
    codes = d.node(
        "QuantizeLinear", d.values(shape) * np.float32(d.pick(0.25, 30)), scale, zero, **attributes
    )
    return codes, d.node("DequantizeLinear", codes, scale, zero, **attributes)


@recipe
def quantize_dynamically(d):
    return d.node("DynamicQuantizeLinear", d.reals(d.shape(), -d.flag(), d.flag()), outputs=3)


def codes(d, shape, dtype):
    """Of 7 bits, since ONNX Runtime's sums of two products saturate on some processors."""
    return d.integers(shape, *((0, 127) if dtype is np.uint8 else (-64, 63)), dtype)


def dequantized(d, shape, axis=None):
    dtype = d.pick(np.int8, np.uint8)
    scale, zero = quantization(d, dtype, [] if axis is None else [shape[axis]])
    return d.node("DequantizeLinear", codes(d, shape, dtype), scale, d.pick(None, zero, zero * 0), axis=axis)


@recipe
def dequantized_product(d):
    (m, k, n), flip_a, flip_b = d.shape(3, 3), d.flag(), d.flag()
    k, n = d.pick((k, n), (7, n), (70, 61))
    if d.flag():
        batch = d.shape(0, 1)
        a = dequantized(d, [*batch, m, k], d.pick(None, None, -2, -1))
        return d.node("MatMul", a, dequantized(d, [*d.pick([], batch), k, n], d.pick(None, -1, -1, -2)))
    a = dequantized(d, [k, m] if flip_a else [m, k], d.pick(None, flip_a))
    b = dequantized(d, [n, k] if flip_b else [k, n], d.pick(None, 1 - flip_b))
    return d.node("Gemm", a, b, d.values([n]), transA=flip_a, transB=flip_b)


@recipe
def dequantized_convolution(d):
    x, weights, outputs, attributes = convolution_operands(d, np.float32)
    operands = dequantized(d, x.shape, d.pick(None, None, 1)), dequantized(d, weights.shape, d.pick(None, 0))
    return d.node("Conv", *operands, d.pick(None, d.values([outputs])), **attributes)


@recipe
def integer_product(d):
    (m, k, n), dtype = d.shape(3, 3), d.pick(np.int8, np.uint8)
    a, b = d.values([*d.shape(0, 1), m, k], np.uint8), d.values([k, n], dtype)
    left, right = quantization(d, np.uint8), quantization(d, dtype, d.pick([], [n]))
    if d.flag():
        return d.node("MatMulInteger", a, b, d.pick(None, left[1]), d.pick(None, right[1]))
    return d.node("QLinearMatMul", a, *left, b, *right, *quantization(d, np.uint8))


@recipe
def integer_convolution(d):
    x, weights, outputs, attributes = convolution_operands(d, np.uint8)
    left, right = quantization(d, np.uint8), quantization(d, np.uint8)
    if d.flag():
        return d.node("ConvInteger", x, weights, d.pick(None, left[1]), d.pick(None, right[1]), **attributes)
    scales, bias = d.pick(right[0], quantization(d, np.uint8, [outputs])[0]), d.values([outputs], np.int32)
    operands = x, *left, weights, scales, right[1], *quantization(d, np.uint8), d.pick(None, bias)
    return d.node("QLinearConv", *operands, **attributes)


@recipe
def sequence(d):
    shape = d.shape(2)
    axis = d.axis(len(shape))
    items = d.node("SplitToSequence", d.values(shape), axis=axis, keepdims=d.flag())
    name = d.pick("SequenceAt", "SequenceLength", "ConcatFromSequence")
    if name == "ConcatFromSequence":
        return d.node(name, items, axis=d.axis(len(shape) - 1), new_axis=d.flag())
    return d.node(name, items, *[d.integers([], -shape[axis], shape[axis] - 1)] * (name == "SequenceAt"))


@recipe
def attention(d):
    batch, queries, keys, past, (shared, group), depth = (
        d.size(1, 2),
        d.size(),
        d.size(),
        d.size(),
        d.numbers(2, 1, 3),
        8,
    )
    q, k, v = (
        d.reals([batch, *shape, depth]) for shape in [(shared * group, queries), *[(shared, keys)] * 2]
    )
    cache = [d.reals([batch, shared, past, depth]) for _ in range(2 * d.flag())]
    scores = [*d.pick([], [batch, 1], [1, shared * group]), queries, keys + past * bool(cache)]
    attributes = d.maybe(scale=0.5, is_causal=1, softcap=0.5)
    # The reference code gives NaN for a causal call with a boolean mask.
    kept = d.values(scores, bool) | (np.arange(scores[-1]) == 0)
    mask = d.pick(None, d.values(scores), *[kept] * ("is_causal" not in attributes))
    return d.node("Attention", q, k, v, mask, *cache, outputs=1 + len(cache), **attributes)


@recipe
def loss(d):
    shape = d.shape(2)
    labels, weights = d.integers([shape[0], *shape[2:]], 0, shape[1] - 1), d.reals([shape[1]], 0.5, 2)
    name, reduction = (
        d.pick("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"),
        d.pick("none", "sum", "mean"),
    )
    return d.node(name, d.values(shape), labels, d.pick(None, weights), reduction=reduction)
