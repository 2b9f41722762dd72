"""A convolutional, a recurrent and a transformer model, in patterns that ONNX Runtime's tools look for."""

import numpy as np

from tests.support.models import normal, write_model

CONVOLUTIONAL = """(float[n, 3, 16, 16] x) => (float[n, 10] y) {
    c1 = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  a1 = Relu(c1)
    c2 = Conv<pads = [1, 1, 1, 1]>(a1, w2, b1)  a2 = LeakyRelu<alpha = 0.1>(c2)  sum = Add(a1, a2)
    c3 = Conv<group = 8, pads = [1, 1, 1, 1]>(sum, w3)  a3 = Clip(c3, zero, six)
    c4 = Conv(a3, w4)  gate = Sigmoid(c4)  gated = Mul(gate, a3)
    padded = Pad(gated, pads)  most = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(padded)
    mean = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(gated)
    chosen = Where(mask, most, mean)  both = Concat<axis = 2>(chosen, mean)
    larger = Resize<mode = "nearest">(both, "", factors)
    c5 = Conv(larger, w4, b1)  a5 = HardSigmoid(c5)  pooled = GlobalAveragePool(a5)  flat = Flatten(pooled)
    g1 = Gemm(flat, w5, b5)  a6 = Tanh(g1)  g2 = Gemm<transB = 1>(a6, w6)  y = Softmax(g2)
}"""
RECURRENT = """(int64[steps, n] x) => (float[?, n, 32] y) {
    words = Gather(table, x)
    both = LSTM<hidden_size = 16, direction = "bidirectional">(words, w1, r1, b1)
    turned = Transpose<perm = [0, 2, 1, 3]>(both)  merged = Reshape(turned, shape)
    gated = GRU<hidden_size = 32>(merged, w2, r2)  plain = Squeeze(gated, one)
    product = MatMul(plain, w3)  y = Add(product, b3)
}"""
TRANSFORMER = """(int64[n, length] x, int64[n, length] mask) => (float[n, length, 32] y) {
    words = Gather(table, x)  h = LayerNormalization(words, gain, shift)
    q0 = MatMul(h, wq)  q1 = Add(q0, bq)  q2 = Reshape(q1, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q2)
    k0 = MatMul(h, wk)  k1 = Add(k0, bq)  k2 = Reshape(k1, heads)  k = Transpose<perm = [0, 2, 3, 1]>(k2)
    v0 = MatMul(h, wv)  v1 = Add(v0, bq)  v2 = Reshape(v1, heads)  v = Transpose<perm = [0, 2, 1, 3]>(v2)
    m0 = Unsqueeze(mask, one)  m1 = Unsqueeze(m0, two)  m2 = Cast<to = 1>(m1)  m3 = Sub(unit, m2)
    bias = Mul(m3, hidden)
    s0 = MatMul(q, k)  s1 = Div(s0, four)  s2 = Add(s1, bias)  weights = Softmax<axis = 3>(s2)
    o0 = MatMul(weights, v)  o1 = Transpose<perm = [0, 2, 1, 3]>(o0)  o2 = Reshape(o1, whole)
    o3 = MatMul(o2, wo)  o4 = Add(o3, bq)  r = Add(h, o4)  g = LayerNormalization(r, gain, shift)
    u0 = MatMul(g, up)  u = Add(u0, bu)
    e0 = Div(u, root)  e1 = Erf(e0)  e2 = Add(e1, unit)  e3 = Mul(u, e2)  e = Mul(e3, half)
    d0 = MatMul(e, down)  d = Add(d0, bq)  t = Add(g, d)  y = LayerNormalization(t, gain, shift)
}"""
#: As the transformer optimiser leaves BERT.
FUSED_TRANSFORMER = """(int32[n, length] x, int32[n, length] mask) => (float[n, length, 32] y) {
    h, lengths = com.microsoft.EmbedLayerNormalization(x, mask, table, places, segments, gain, shift, mask)
    a = com.microsoft.Attention<num_heads = 2>(h, wqkv, bqkv, lengths)
    o = MatMul(a, wo)  y = com.microsoft.SkipLayerNormalization(o, h, gain, shift)
}"""


def weights(**shapes):
    return {name: normal(*shape, seed=k, scale=0.25) for k, (name, shape) in enumerate(shapes.items())}


def tokens(shape, seed, dtype=np.int64):
    return np.random.default_rng(seed).integers(0, 50, shape, dtype)


def masked(size, seed, dtype):
    return {"x": tokens((size, 9), seed, dtype), "mask": dtype(np.arange(9) < 9 - np.arange(size)[:, None])}


def convolutional(path):
    """Each gives the file, and what makes a feed of a size and a seed."""
    constants = weights(
        w1=(8, 3, 3, 3),
        b1=(8,),
        w2=(8, 8, 3, 3),
        w3=(8, 1, 3, 3),
        w4=(8, 8, 1, 1),
        w5=(8, 32),
        b5=(32,),
        w6=(10, 32),
    )
    constants |= {"zero": np.float32(0), "six": np.float32(6), "pads": np.int64([0, 0, 1, 1, 0, 0, 0, 0])}
    constants |= {"mask": normal(1, 8, 8, 8) > 0, "factors": np.float32([1, 1, 2, 2])}
    return write_model(path, CONVOLUTIONAL, **constants), lambda size, seed: {
        "x": normal(size, 3, 16, 16, seed=seed)
    }


def recurrent(path):
    constants = weights(
        table=(50, 32),
        w1=(2, 64, 32),
        r1=(2, 64, 16),
        b1=(2, 128),
        w2=(1, 96, 32),
        r2=(1, 96, 32),
        w3=(32, 32),
        b3=(32,),
    )
    model = write_model(path, RECURRENT, shape=np.int64([0, 0, 32]), one=np.int64([1]), **constants)
    return model, lambda size, seed: {"x": tokens((5, size), seed)}


def transformer(path):
    constants = weights(
        table=(50, 32),
        gain=(32,),
        shift=(32,),
        bq=(32,),
        up=(32, 64),
        bu=(64,),
        down=(64, 32),
        **dict.fromkeys(["wq", "wk", "wv", "wo"], (32, 32)),
    )
    numbers = {"unit": 1, "hidden": -10000, "four": 4, "root": 2**0.5, "half": 0.5}
    lists = {"heads": [0, 0, 2, 16], "whole": [0, 0, 32], "one": [1], "two": [2]}
    constants |= {name: np.float32(x) for name, x in numbers.items()} | {
        name: np.int64(x) for name, x in lists.items()
    }
    return write_model(path, TRANSFORMER, **constants), lambda size, seed: masked(size, seed, np.int64)


def fused_transformer(path):
    constants = weights(
        table=(50, 32),
        places=(16, 32),
        segments=(2, 32),
        gain=(32,),
        shift=(32,),
        wqkv=(32, 96),
        bqkv=(96,),
        wo=(32, 32),
    )
    return write_model(path, FUSED_TRANSFORMER, **constants), lambda size, seed: masked(size, seed, np.int32)
