"""Inputs that have initializers, sizes that share a name, and tensors that are empty or small."""

import numpy as np
import pytest

import ingot
from tests.support.cases import Fixed, assert_pass, node_case
from tests.support.command import cli, refusal, report
from tests.support.models import normal
from tests.support.targets import every_target

X, SHIFT = normal(2, 3), np.float32([1, 2, 3])


@pytest.fixture
def model(make_model):
    return make_model("(float[n, 3] x, float[k] shift) => (float[n, 3] y) { y = Add(x, shift) }", shift=SHIFT)


def test_giving_a_fixed_input_names_the_flag(model, tmp_path):
    package = ingot.compile(model, tmp_path / "package")
    with pytest.raises(ingot.InputError, match="compile with --optional shift"):
        ingot.Session(package).run(None, {"x": X, "shift": SHIFT})
    assert "--optional shift" in cli("run", package, "shift=file.npy", "-o", tmp_path, status=1).stderr


@every_target
def test_an_optional_input_may_be_given_or_left_out(model, tmp_path, target):
    session = ingot.Session(
        ingot.compile(model, tmp_path / "package", target=target, flags=["--optional=shift"])
    )
    assert [
        [port.name for port in ports]
        for ports in (session.get_inputs(), session.get_overridable_initializers())
    ] == [["x"], ["shift"]]
    for given in [{}, {}, {"shift": np.float32([5])}, {"shift": -SHIFT}, {}]:
        assert np.array_equal(session.run(None, {"x": X, **given})[0], X + given.get("shift", SHIFT))


def test_commands_take_the_initializer_unless_a_file_is_given(model, tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "shift.npy", -SHIFT)
    cli(
        "run",
        ingot.compile(model, tmp_path / "package", flags=["--optional=shift"]),
        tmp_path / "x.npy",
        "-o",
        tmp_path,
    )
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), X + SHIFT)
    assert report("check", model, "--optional=shift", f"shift={tmp_path}/shift.npy")["passed"]
    assert "no initializer" in refusal("inspect", model, "--optional=x")
    assert 'no input named "z"' in refusal("inspect", model, "--optional=z")


def test_two_sizes_with_one_name_point_to_the_flag(make_model, tmp_path):
    model = make_model("(float[n] a, float[n] b) => (y) { y = Concat<axis = 0>(a, b) }")
    feed = {"a": normal(2), "b": normal(3)}
    with pytest.raises(ingot.InputError, match="name them apart with --shape"):
        ingot.Session(ingot.compile(model, tmp_path / "package")).run(None, feed)
    assert ingot.Session(ingot.compile(model, tmp_path / "package", shapes={"b": ["m"]})).run(None, feed)[
        0
    ].shape == (5,)


def test_an_empty_batch(tmp_path):
    def case(operator, shape, *constants, **attributes):
        return node_case(
            operator, *([normal(n, *shape), *map(Fixed, constants)] for n in (2, 0)), opset=21, **attributes
        )

    image, window = (4, 5, 5), {"kernel_shape": [2, 2]}
    cases = {
        **{name: case(name, image, **window) for name in ("MaxPool", "AveragePool", "LpPool")},
        **{
            name: case(name, image)
            for name in ("GlobalAveragePool", "GlobalMaxPool", "Softmax", "Flatten", "NonZero")
        },
        **{
            name: case(name, (3,), [0]) for name in ("ReduceSum", "ReduceProd", "ReduceL2", "ReduceLogSumExp")
        },
        **{name: case(name, image, normal(4, 4, 3, 3)) for name in ("Conv", "ConvTranspose")},
        **{name: case(name, (3,), normal(3, 2)) for name in ("MatMul", "Gemm")},
        "InstanceNormalization": case("InstanceNormalization", image, normal(4), normal(4)),
        "LayerNormalization": case("LayerNormalization", image, normal(5)),
        "Pad": case("Pad", (3,), [1, 1, 0, 2]),
        "Pad, reflected": case("Pad", (3,), [0, 1, 0, 2], mode="reflect"),
        "Tile": case("Tile", (3,), [2, 2]),
        # It crashes ONNX Runtime.
        "TopK": node_case(
            "TopK",
            [normal(0, 3), Fixed([2])],
            outputs=2,
            expected=[[normal(0, 2), np.zeros((0, 2), np.int64)]],
        ),
        "ArgMax": case("ArgMax", (3,), axis=1),
        "CumSum": case("CumSum", (3,), 0),
        "Reshape": case("Reshape", (6,), [-1, 2, 3]),
        "Resize": case("Resize", image, np.float32([]), np.float32([1, 1, 2, 2]), mode="linear"),
        "DepthToSpace": case("DepthToSpace", image, blocksize=2),
        "Unique": case("Unique", (), outputs=4),
        "DynamicQuantizeLinear": case("DynamicQuantizeLinear", (3,), outputs=3),
        "Einsum": case("Einsum", (3,), normal(3), equation="ij,j->i"),
    }
    assert_pass(cases, tmp_path)


def test_a_window_that_is_larger_than_its_input(tmp_path):
    forms = [{"ceil_mode": 1, "strides": [2, 2]}, {"pads": [1, 1, 1, 1]}, {"auto_pad": "SAME_UPPER"}]
    calls = [[normal(1, 2, side, side)] for side in (2, 5)]
    cases = {
        (name, str(form)): node_case(name, *calls, opset=22, kernel_shape=[3, 3], **form)
        for name in ("MaxPool", "AveragePool")
        for form in forms
    }
    assert_pass(cases, tmp_path)
