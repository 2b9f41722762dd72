"""Weights that indices choose are packed ahead, and multiplied where they lie."""

import numpy as np
import pytest

import ingot
from tests.support.command import launches_of, report
from tests.support.models import assert_close, normal, reference_session
from tests.support.targets import every_target

EXPERTS, DEPTH, COLUMNS = 6, 64, 40
PORTS = "(float[n, 1, 1, 64] x, int64[n, 2] chosen) => (float[?, ?, ?, ?] y)"
GRAPHS = {
    "right": "{ m = Gather(w, chosen)  y = MatMul(x, m) }",
    "left": """{ t = Transpose<perm = [0, 2, 1]>(w)  m = Gather(t, chosen)
        column = Transpose<perm = [0, 1, 3, 2]>(x)  y = MatMul(m, column) }""",
    "decoded first": """{ all = DequantizeLinear<axis = 2>(codes, scales)  m = Gather(all, chosen)
        y = MatMul(x, m) }""",
    "decoded after": """{ own = Gather(codes, chosen)  m = DequantizeLinear<axis = 3>(own, scales)
        y = MatMul(x, m) }""",
}


@pytest.fixture(params=GRAPHS)
def model(request, make_model):
    weights = normal(EXPERTS, DEPTH, COLUMNS)
    return make_model(
        f"{PORTS} {GRAPHS[request.param]}",
        w=weights,
        codes=(weights * 30).astype(np.int8),
        scales=normal(COLUMNS),
    )


@every_target
def test_each_row_gets_its_own_matrices(model, tmp_path, target):
    session = ingot.Session(ingot.compile(model, tmp_path / "package", target=target, flags=["--verify"]))
    for count in 1, 9:
        feed = {
            "x": normal(count, 1, 1, DEPTH),
            "chosen": np.random.default_rng(count).integers(-6, 6, (count, 2)),
        }
        assert_close(session.run(None, feed)[0], reference_session(model).run(None, feed)[0])
    with pytest.raises(ingot.InputError, match="out of range"):
        session.run(None, {"x": normal(1, 1, 1, DEPTH), "chosen": np.int64([[0, EXPERTS]])})


@pytest.mark.parametrize("flags", [[], ["--target=cuda", "--compute=f16"]], ids=["cpu", "cuda"])
def test_no_matrix_is_copied(model, flags):
    assert [launch["generator"] for launch in launches_of(model, *flags)][-1] == "contraction"
    assert report("inspect", model, *flags)["memory"]["arena_bytes"] < DEPTH * COLUMNS
