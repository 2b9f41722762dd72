"""How many launches the usual patterns take."""

import json

import numpy as np
import pytest

import ingot
from tests.support.command import launches_of, report
from tests.support.models import Pair, assert_close, normal, reference_session, write_model

PATTERNS = {
    "a convolution takes its bias, residual and activation": (
        1,
        """(float[n, 16, 9, 9] x) => (float[n, 16, 9, 9] y) {
            product = Conv(x, w, bias)
            sum = Add(product, x)
            y = Relu(sum)
        }""",
        {"w": normal(16, 16, 1, 1), "bias": normal(16)},
    ),
    "a dynamically quantised product takes its corrections and activation": (
        3,
        """(float[n, 64] x) => (float[n, 48] y) {
            codes, scale, zero = DynamicQuantizeLinear(x)
            sums = MatMulInteger(codes, w, zero)
            real = Cast<to = 1>(sums)
            both = Mul(scale, scales)
            product = Mul(real, both)
            y = Relu(product)
        }""",
        {"w": np.int8(normal(64, 48, scale=10)), "scales": abs(normal(48))},
    ),
    "a norm is one kernel however it is spelled": (
        1,
        """(float[n, 48] x) => (float[n, 48] y) {
            mean = ReduceMean<axes=[-1]>(x)
            centred = Sub(x, mean)
            squares = Mul(centred, centred)
            variance = ReduceMean<axes=[-1]>(squares)
            deviation = Sqrt(variance)
            normed = Div(centred, deviation)
            y = Mul(normed, gain)
        }""",
        {"gain": normal(48)},
    ),
    "attention takes its transposes, scale and mask": (
        1,
        """(float[n, 5, 2, 8] x) => (float[n, 5, 2, 8] y) {
            heads = Transpose<perm=[0, 2, 1, 3]>(x)
            keys = Transpose<perm=[0, 2, 3, 1]>(x)
            scores = MatMul(heads, keys)
            scaled = Mul(scores, scale)
            masked = Add(scaled, mask)
            weights = Softmax(masked)
            attended = MatMul(weights, heads)
            y = Transpose<perm=[0, 2, 1, 3]>(attended)
        }""",
        {"scale": np.float32(0.3), "mask": normal(5, 5)},
    ),
    "arithmetic on shapes takes none": (
        1,
        """(float[n, 6] x) => (float[m] y) {
            shape = Shape(x)
            count = ReduceProd(shape)
            flat = Reshape(x, count)
            y = Tanh(flat)
        }""",
        {},
    ),
    "a transpose between products moves no data": (
        2,
        """(float[n, 12, 20] x) => (float[n, 24, 8] y) {
            hidden = MatMul(x, first)
            active = Relu(hidden)
            turned = Transpose<perm=[0, 2, 1]>(active)
            y = MatMul(turned, second)
        }""",
        {"first": normal(20, 24), "second": normal(12, 8)},
    ),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_launches(pattern, tmp_path):
    launches, graph, weights = PATTERNS[pattern]
    pair = Pair(write_model(tmp_path / "model.onnx", graph, **weights), tmp_path / "package")
    pair.check(x=normal(3, *pair.reference.get_inputs()[0].shape[1:]))
    assert len(report("inspect", pair.package)["kernels"]) == launches


DECODER = """(float[1, n, 32] x, float[1, 2, past, 16] past_0)
    => (float[1, 2, n, 16] y, float[1, 2, total, 16] present_0)
    <int64[4] heads = {0, 0, 2, 16}> {
        projected = MatMul(x, w)
        queries, keys = Split<axis=2>(projected)
        query_heads = Reshape(queries, heads)
        key_heads = Reshape(keys, heads)
        q = Transpose<perm=[0, 2, 1, 3]>(query_heads)
        k = Transpose<perm=[0, 2, 1, 3]>(key_heads)
        present_0 = Concat<axis=2>(past_0, k)
        turned = Transpose<perm=[0, 1, 3, 2]>(present_0)
        scores = MatMul(q, turned)
        weights = Softmax(scores)
        y = MatMul(weights, present_0)
    }"""


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_a_projection_appends_to_the_cache_itself(target, tmp_path):
    model = write_model(tmp_path / "model.onnx", DECODER, w=normal(32, 64, scale=0.1))
    package = ingot.compile(model, tmp_path / "package", target=target, kv_cache=True, flags=["--verify"])
    # For one token, and for any number.
    assert [kernel["generator"] for kernel in launches_of(package)] == ["contraction", "attention"] * 2
    session, reference = ingot.Session(package), reference_session(model)
    cache = np.zeros((1, 2, 0, 16), np.float32)
    for count in (1, 62, 1, 1, 300, 1):
        x = normal(1, count, 32, seed=cache.shape[2])
        expected, cache = reference.run(None, {"x": x, "past_0": cache})
        assert_close(session.run(None, {"x": x})[0], expected)


def test_tied_weights_are_stored_once_and_as_narrow_as_they_are(tmp_path):
    table = (normal(2048, 128).view(np.uint32) & 0xFFFF0000).view(np.float32)
    graph = "(int64[n] ids) => (float[n, 2048] y) { rows = Gather(table, ids) y = MatMul(rows, turned) }"
    pair = Pair(
        write_model(tmp_path / "model.onnx", graph, table=table, turned=table.T), tmp_path / "package"
    )
    for count in (1, 50):
        pair.check(ids=np.arange(count) * 41)
    assert (pair.package / "weights.bin").stat().st_size < 0.51 * table.nbytes


def test_a_quantised_residual_stays_in_bytes_at_free_sizes(tmp_path):
    graph = """(float[n, 64] x) => (float[n, 64] y) <float scale = {0.05}, uint8 zero = {120}> {
        codes = QuantizeLinear(x, scale, zero)
        real = DequantizeLinear(codes, scale, zero)
        weights = DequantizeLinear(w, scale)
        product = MatMul(real, weights)
        y = Add(product, real)
    }"""
    model = write_model(tmp_path / "model.onnx", graph, w=np.int8(normal(64, 64, scale=10)))
    pair = Pair(model, tmp_path / "package")
    pair.check(x=normal(5, 64))
    manifest = json.loads((pair.package / "manifest.json").read_text())
    assert manifest["memory"]["arena_bytes"] == 64 * manifest["dimensions"][0]["example"]
