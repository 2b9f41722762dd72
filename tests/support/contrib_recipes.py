"""How to draw a valid use of each of ONNX Runtime's own operators. `d` is a Draw."""

import numpy as np

from tests.support.operator_recipes import codes, quantization

RECIPES = {}


def recipe(function):
    RECIPES[f"contrib_{function.__name__}"] = function
    return function


def node(d, operator, *inputs, **attributes):
    return d.node(f"com.microsoft.{operator}", *inputs, **attributes)


@recipe
def activation(d):
    x, name = d.values(d.shape()), d.pick("Gelu", "FastGelu", "BiasGelu", "QuickGelu")
    bias = [d.values(x.shape[-1:])] * (name == "BiasGelu" or (name == "FastGelu" and d.flag()))
    return node(d, name, x, *bias, **(d.maybe(alpha=1.0) if name == "QuickGelu" else {}))


@recipe
def fused_product(d):
    batch, (m, k, n), rows_first = d.shape(0, 2), d.shape(3, 3), [d.flag(), d.flag()]
    attributes, operands = d.maybe(alpha=0.5), []
    for side, shape, is_moved in zip("AB", ([m, k], [k, n]), rows_first, strict=True):
        flipped, is_moved = d.flag(), is_moved * bool(batch)
        rows, columns = shape[::-1] if flipped else shape
        operands.append(d.values([rows, *batch, columns] if is_moved else [*batch, rows, columns]))
        attributes |= {f"trans{side}": flipped, f"transBatch{side}": is_moved}
    return node(d, "FusedMatMul", *operands, **attributes)


@recipe
def normalization(d):
    shape, dtype = [d.size(1, 3), d.size(), d.pick(5, 32)], d.pick(np.float32, np.float32, np.float16)
    x, scale, shift, bias = (d.reals(each).astype(dtype) for each in (shape, *[shape[2:]] * 3))
    name, attributes = d.pick("SkipLayer", "SkipSimplifiedLayer", "SimplifiedLayer"), d.maybe(epsilon=0.01)
    if name == "SimplifiedLayer":
        return d.node("SimplifiedLayerNormalization", x, scale, **attributes)
    skip = d.reals(d.pick(shape, shape[1:], [1, *shape[1:]])).astype(dtype)
    optional = [d.pick(None, shift)] * (name == "SkipLayer") + [d.pick(None, bias)]
    y, _, _, total = node(d, f"{name}Normalization", x, skip, scale, *optional, outputs=4, **attributes)
    return y, total


@recipe
def embedding(d):
    shape, width, segmented = [d.size(1, 3), d.size()], d.pick(5, 32), d.flag()
    words, segments, positions = (d.integers(shape, 0, most, np.int32) for most in (9, 1, 6))
    tables = [d.reals([10, width]), d.reals([7, width]), d.reals([2, width]) if segmented else None]
    mask = d.pick(None, np.int32(np.arange(shape[1]) < d.integers([shape[0], 1], 0, shape[1])))
    operands = words, segments if segmented else None, *tables, d.reals([width]), d.reals([width]), mask
    return node(d, "EmbedLayerNormalization", *operands, d.pick(None, positions, positions[:1]), outputs=3)


def attention_options(d, batch, heads, queries, keys):
    """A padding mask that leaves each query a key, a bias and attributes."""
    ends, kept = d.integers([batch], 1, keys, np.int32), d.integers([batch, queries, keys], 0, 1, np.int32)
    kept[..., 0] = 1
    attributes = {"num_heads": heads} | d.maybe(scale=0.5, unidirectional=1, mask_filter_value=-3.0)
    starts = ends // 2 * ("unidirectional" not in attributes)
    mask = d.pick(None, ends, np.concatenate([ends, starts]), kept[:, 0], kept)
    return mask, d.pick(None, d.values([d.pick(1, batch), d.pick(1, heads), queries, keys])), attributes


@recipe
def attention(d):
    batch, length, past, heads, width = d.size(1, 3), d.size(), d.size(0), d.number(1, 3), d.pick(4, 16)
    cache = d.pick(None, d.reals([2, batch, heads, past, width]))
    mask, bias, attributes = attention_options(d, batch, heads, length, length + past * (cache is not None))
    widths = [heads * width] * 3
    if cache is None and d.flag():
        attributes["qkv_hidden_sizes"] = widths = [*widths[:2], heads * 6]
    operands = d.reals([batch, length, 7]), d.reals([7, sum(widths)]), d.reals([sum(widths)]), mask, cache
    outputs = 1 if "qkv_hidden_sizes" in attributes else 2
    return node(d, "Attention", *operands, bias if cache is None else None, outputs=outputs, **attributes)


@recipe
def multi_head_attention(d):
    batch, queries, past, heads, width = d.size(1, 3), d.size(), d.size(0), d.number(1, 3), d.pick(4, 16)
    form = d.pick("cached", "cross", "cross in heads")
    keys = queries if form == "cached" else d.size()
    shape = [batch, heads, keys, width] if form == "cross in heads" else [batch, keys, heads * width]
    cache = [d.reals([batch, heads, past, width]) for _ in range(2 * (form == "cached"))]
    mask, bias, attributes = attention_options(d, batch, heads, queries, keys + past * bool(cache))
    operands = d.reals([batch, queries, heads * width]), d.reals(shape), d.reals(shape)
    shift = d.pick(None, d.reals([3 * heads * width]))
    return node(
        d, "MultiHeadAttention", *operands, shift, mask, bias, *cache, outputs=1 + len(cache), **attributes
    )


@recipe
def grouped_attention(d):
    (shared, group), width, dtype = (
        d.numbers(2, 1, 3),
        d.pick(16, 32),
        d.pick(np.float32, np.float32, np.float16),
    )
    # A prompt, one token for items of different lengths, or several for one item.
    batch, length, past = d.pick(
        (d.size(1, 3), d.size(), 0), (d.size(1, 3), 1, d.size()), (1, d.size(), d.size())
    )
    total, heads = length + past, shared * group
    ends = np.append(total, d.integers([batch - 1], 1, total)) if past else np.full(batch, total)

    def of(*shape):
        return d.reals(shape).astype(dtype)

    parts = [of(batch, length, count * width) for count in (heads, shared, shared)]
    parts = d.pick(parts, [np.concatenate(parts, axis=2), None, None])
    room = d.pick(past, total + 2)
    cache = [of(batch, shared, room, width), of(batch, shared, room, width)]
    attributes = d.maybe(scale=0.5, softcap=0.5, local_window_size=3, do_rotary=1, rotary_interleaved=1)
    attributes |= d.pick({}, {}, {"smooth_softmax": 1})
    pairs = d.pick(8, width // 2)
    positions = d.pick(None, np.tile(np.arange(length) + d.size(0, 3), (batch, 1)))
    rotary = [of(16, pairs), of(16, pairs), positions] if "do_rotary" in attributes else [None] * 3
    rest = d.pick(None, of(d.pick(1, batch), d.pick(1, heads), length, total)), d.pick(None, None, of(heads))
    operands = *parts, *cache, np.int32(ends - 1), np.array(total, np.int32), *rotary, *rest
    return node(
        d, "GroupQueryAttention", *operands, outputs=3, num_heads=heads, kv_num_heads=shared, **attributes
    )


@recipe
def rotary_embedding(d):
    batch, length, heads, width = d.size(1, 3), d.size(), d.number(1, 3), d.pick(8, 32)
    x = d.reals(d.pick([batch, length, heads * width], [batch, heads, length, width]))
    attributes = d.maybe(interleaved=1) | d.pick({}, {"num_heads": heads, "rotary_embedding_dim": 4})
    tables = (d.reals([12, attributes.get("rotary_embedding_dim", width) // 2]) for _ in range(2))
    positions = d.pick(d.integers([batch, length], 0, 11), d.integers([1], 0, 6))
    return node(d, "RotaryEmbedding", x, positions, *tables, **attributes)


@recipe
def packed_product(d):
    bits, block, k, n = d.pick(4, 4, 8), d.pick(16, 32), d.pick(16, 50, 96), d.pick(1, 5, 70)
    blocks, random = -(-k // block), np.random.default_rng(d.number(0, 99))

    def packed(*shape):
        return d.pick(d.constant, d.source)(random.integers(0, 256, shape, np.uint8))

    zeros = d.pick(
        None, packed(n, -(-blocks * bits // 8)), d.reals([n, blocks], 0, 15) if bits == 4 else None
    )
    # With packed zero points, even a list that changes nothing changes ONNX Runtime's result.
    may_regroup = bits == 4 and k % block == 0 and not isinstance(zeros, str)
    groups = d.pick(None, d.integers([k], 0, blocks - 1, np.int32) if may_regroup else None)
    weights = (
        packed(n, blocks, block * bits // 8),
        d.reals(d.pick([n, blocks], [n * blocks])) / 16,
        zeros,
        groups,
    )
    x, bias = d.reals([*d.shape(1, 2), k]), d.pick(None, d.reals([n]))
    return node(d, "MatMulNBits", x, *weights, bias, K=k, N=n, bits=bits, block_size=block)


@recipe
def packed_lookup(d):
    bits, block, width = d.pick(4, 4, 8), d.pick(16, 32), d.pick(16, 64, 96)
    rows, blocks, random = (
        d.pick([5], [70], [3, 4]),
        -(-width // block),
        np.random.default_rng(d.number(0, 99)),
    )

    def packed(count):
        return d.pick(d.constant, d.source)(random.integers(0, 256, [*rows, -(-count * bits // 8)], np.uint8))

    scales = d.reals([*rows, blocks]).astype(d.pick(np.float32, np.float16))
    # ONNX Runtime 1.24 misreads packed zero points whose rows end within a byte.
    zeros = d.pick(None, packed(blocks)) if blocks * bits % 8 == 0 else None
    indices = d.integers(d.shape(1, 2), -rows[0], rows[0] - 1, d.pick(np.int32, np.int64))
    attributes = {"bits": bits, "block_size": block, "quantize_axis": len(rows)}
    return node(d, "GatherBlockQuantized", packed(width), indices, scales, zeros, **attributes)


@recipe
def quantized_product(d):
    (m, k, n), dtype, flipped = d.shape(3, 3), d.pick(np.int8, np.uint8), d.flag()
    a, b, bias = codes(d, [m, k], np.uint8), codes(d, [k, n], dtype), d.pick(None, d.values([n]))
    left, right = quantization(d, np.uint8), quantization(d, dtype, d.pick([], [n]))
    name = d.pick("QGemm", "DynamicQuantizeMatMul", "MatMulIntegerToFloat")
    if name == "DynamicQuantizeMatMul":
        return node(d, name, d.reals([m, k]), b, *right, bias)
    if name == "MatMulIntegerToFloat":
        return node(d, name, a, b, left[0], right[0], left[1], right[1], bias)
    rest = d.pick(None, d.values([n], np.int32)), *d.pick((), quantization(d, np.uint8))
    return node(d, name, a, *left, b.T.copy() if flipped else b, *right, *rest, transB=flipped, alpha=0.5)


@recipe
def quantized_arithmetic(d):
    shape, dtype, name = d.shape(4, 4), d.pick(np.int8, np.uint8), d.pick("Add", "Mul", "GlobalAveragePool")
    first = codes(d, shape, dtype), *quantization(d, dtype)
    # ONNX Runtime rounds ties differently in each of these, and this scale leaves none.
    result = np.array(np.pi if name == "Mul" else np.pi / 8, np.float32), d.values([], dtype)
    if name == "GlobalAveragePool":
        return node(d, f"QLinear{name}", *first, *result, channels_last=d.flag())
    second = codes(d, d.broadcastable(shape), dtype), *quantization(d, dtype)
    return node(d, f"QLinear{name}", *first, *second, *result)
