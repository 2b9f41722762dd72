"""How many launches the usual patterns take."""

import numpy as np
import pytest

from tests.support.command import report
from tests.support.models import Pair, normal, write_model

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
