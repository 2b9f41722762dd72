"""--last-logits gives the last position of a decoder's logits, and computes no other."""

import numpy as np
import pytest

import ingot
from tests.support.command import refusal, report
from tests.support.models import assert_close, normal, reference_session
from tests.support.targets import every_target

PORTS = "(float[batch, length, 16] x) => (float[?, ?, 200] logits)"
HEADS = {
    "plain": "{ logits = MatMul(x, w) }",
    "capped": "{ p = MatMul(x, w)  q = Add(p, bias)  r = Tanh(q)  logits = Mul(r, r) }",
    "flattened": """<int64[2] rows = {-1, 16}, int64[1] width = {200}> {
        flat = Reshape(x, rows)  p = Gemm(flat, w, bias)
        leading = Shape<end = 2>(x)  shape = Concat<axis = 0>(leading, width)  logits = Reshape(p, shape)
    }""",
    "normalised": "{ p = MatMul(x, w)  logits = LogSoftmax(p) }",
}


@pytest.fixture
def decoder(make_model):
    return lambda head: make_model(f"{PORTS} {HEADS[head]}", w=normal(16, 200), bias=normal(200))


@every_target
@pytest.mark.parametrize("head", HEADS)
def test_it_is_the_last_position(decoder, tmp_path, target, head):
    model = decoder(head)
    session = ingot.Session(
        ingot.compile(model, tmp_path / "package", target=target, flags=["--last-logits"])
    )
    for shape in (1, 1, 16), (3, 7, 16):
        feed = {"x": normal(*shape)}
        assert_close(session.run(None, feed)[0], reference_session(model).run(None, feed)[0][:, -1:])
    with pytest.raises(ingot.Error, match="length"):
        session.run(None, {"x": np.zeros((1, 0, 16), np.float32)})


@pytest.mark.parametrize("head", ["plain", "capped", "flattened"])
def test_other_positions_are_not_computed(decoder, head):
    manifest = report("inspect", decoder(head), "--last-logits", "--dim=batch=2", "--dim=length=1000")
    assert len(manifest["kernels"]) == 1
    assert manifest["memory"]["arena_bytes"] == 0


def test_check_compares_that_position(decoder):
    assert report("check", decoder("capped"), "--last-logits", "--size=batch=2", "--size=length=5")["passed"]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(float[n, 4] x) => (float[n, 4] y) { y = Neg(x) }", 'no output "logits" among "y"'),
        ("(float[n, 4] x) => (float[n, 4] logits) { logits = Neg(x) }", "[batch, sequence, vocabulary]"),
    ],
)
def test_another_model_is_refused(make_model, tmp_path, graph, cause):
    assert cause in refusal("compile", make_model(graph), "-o", tmp_path / "package", "--last-logits")
