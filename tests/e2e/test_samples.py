"""What `--data` reads, and the scales that follow from it."""

import numpy as np
import pytest

import ingot
from tests.support.command import refusal, report
from tests.support.models import normal, reference_session, write_model

RECURRENT = """(float[1, 64] x, float[1, 64] state) => (float[1, 64] y, float[1, 64] next) {
    [fed] a = MatMul(x, u)
    [recurrent] b = MatMul(state, v)
    sum = Add(a, b)
    next = Tanh(sum)
    [later] y = MatMul(next, u)
}"""


def save(folder, **tensors):
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensor in tensors.items():
        np.save(folder / f"{name}.npy", tensor)


def calibration(folder):
    return "--compute=int8", f"--data={folder / 'data'}"


def ranges(model, *flags):
    layers = report("inspect", model, *calibration(model.parent), *flags)["layers"]
    return {layer["id"]: layer.get("range") for layer in layers}


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("names", [("input_0", "input_1"), ("input_1", "input_2")])
def test_inputs_that_keras_named_get_a_file_each(tmp_path, names):
    graph = """(float[1, 8] input_1, float[1, 8] input_2) => (float[1, 8] y, float[1, 8] z) {
        y = MatMul(input_1, w) z = MatMul(input_2, w) }"""
    model = write_model(tmp_path / "model.onnx", graph, w=normal(8, 8))
    save(
        tmp_path / "data/0", **{name: np.full((1, 8), 4.0 * k, np.float32) for k, name in enumerate(names, 1)}
    )
    assert ranges(model) == {"y": [0, 5], "z": [0, 10]}
    (tmp_path / f"data/0/{names[names[0] == 'input_1']}.npy").unlink()
    assert 'no file for input "input_2"' in refusal("inspect", model, *calibration(tmp_path))


def test_a_range_holds_the_value_that_pads_the_input(tmp_path):
    graph = """(float[1, 8, 5] x) => (float[1, 4, 5] y)
        <int64[6] pads = {0, 0, 1, 0, 0, 1}, float nine = {9}> {
        padded = Pad(x, pads, nine) y = Conv(padded, w) }"""
    model, x = write_model(tmp_path / "model.onnx", graph, w=normal(4, 8, 3)), normal(1, 8, 5)
    save(tmp_path / "data", a=x)
    session = ingot.Session(ingot.compile(model, tmp_path / "pkg", flags=calibration(tmp_path)))
    assert (
        relative_error(session.run(None, {"x": x})[0], reference_session(model).run(None, {"x": x})[0]) < 0.02
    )


def test_samples_that_are_all_zeros_fix_no_scale(tmp_path):
    model = write_model(
        tmp_path / "model.onnx", "(float[1, 8] x) => (float[1, 8] y) { y = MatMul(x, w) }", w=normal(8, 8)
    )
    save(tmp_path / "data", a=np.zeros((1, 8), np.float32))
    assert ranges(model) == {"y": None}


def test_a_stray_folder_does_not_hide_the_samples(tmp_path):
    model = write_model(
        tmp_path / "model.onnx", "(float[1, 8] x) => (float[1, 8] y) { y = MatMul(x, w) }", w=normal(8, 8)
    )
    save(tmp_path / "data", a=normal(1, 8), b=normal(1, 8, seed=1))
    save(tmp_path / "data/old", a=normal(1, 8))
    assert 'in folders such as "old"' in refusal("inspect", model, *calibration(tmp_path))


@pytest.fixture
def recurrent(tmp_path):
    save(tmp_path / "data", **{f"x{seed}": normal(1, 64, seed=seed) for seed in range(6)})
    return write_model(
        tmp_path / "model.onnx", RECURRENT, u=normal(64, 64, scale=0.1), v=normal(64, 64, seed=1, scale=0.1)
    )


def test_what_follows_from_a_recurrent_state_is_scaled_in_each_call(recurrent):
    fixed = {name for name, ends in ranges(recurrent, "--state=state=next").items() if ends}
    assert fixed == {"fed"}


def test_the_tuner_sees_the_error_of_later_calls(tmp_path):
    # The first call multiplies these weights by zeros, and later ones by pairs that they nearly cancel on.
    graph = """(float[1, 512] x, float[1, 512] state) => (float[1, 1024] y, float[1, 512] next) {
        twice = Concat<axis = 1>(state, state) y = MatMul(twice, w) next = Neg(x) }"""
    large = normal(512, 1024, scale=1000)
    model = write_model(
        tmp_path / "model.onnx", graph, w=np.vstack([large + normal(512, 1024, seed=1), -large])
    )
    save(tmp_path / "data", **{f"x{seed}": normal(1, 512, seed=seed) for seed in range(3)})
    flags = "--state=state=next", "--max-error=0.02", "--budget=1", "--threads=1", "--data", tmp_path / "data"
    assert "nothing fits" in refusal("tune", model, "-o", tmp_path / "plan.json", *flags)
