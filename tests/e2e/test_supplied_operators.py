"""Operators that a plan supplies."""

import numpy as np
import onnx
import pytest

import ingot
from tests.support.command import cli, refusal, report
from tests.support.models import assert_close, normal
from tests.support.plans import in_c, plan_with
from tests.support.targets import every_target_for_own_kernels

MODEL = """(float[n, 4, 6] x, float[m] gain) => (float[n, 6, 4] y, float[n, 6, 2] z) {
    t = Transpose<perm = [0, 2, 1]>(x)
    scaled, pairs = custom.Scale<shift = 0.5, window = [1, 2], mode = "plain">(t, gain)
    y = Relu(scaled)
    z = Identity(pairs)
}"""
SCALE = {
    "operator": "custom.Scale",
    "attributes": {"mode": "plain", "window": [1, 2]},
    "buffers": [
        "in0: float32[a, b, width]",
        "in1: float32[width]",
        "out0: float32[a, b, width]",
        "out1: float32[a, b, width / window_1]",
    ],
    "scalars": ["width", "shift"],
    "tasks": "a * b * width",
}
IN_C = in_c("""union { int32_t bits; float real; } shift = {scalars[1]};
    c[k] = a[k] * b[k % scalars[0]] + shift.real;
    if (k % 2 == 0) ((float*)buffers[3])[k / 2] = a[k];""")
IN_OPENCL = """__kernel void f(__global const float* x, __global const float* gain,  // one for each column
                             __global float* y, __global float* z, long width, int shift) {
  const size_t k = get_global_id(0);
  y[k] = x[k] * gain[k % width] + as_float(shift);
  if (k % 2 == 0) z[k / 2] = x[k];
}"""


def results_for(x, gain):
    t = x.transpose(0, 2, 1)
    return np.maximum(t * gain + np.float32(0.5), 0), t[..., ::2]


@every_target_for_own_kernels
def test_an_unknown_operator_runs_among_generated_kernels(make_model, tmp_path, target):
    source, language = (IN_OPENCL, "cl") if target == "opencl" else (IN_C, "c")
    model, plan = make_model(MODEL), plan_with(tmp_path, source, SCALE, language=language)
    assert report("inspect", model, status=1)["unsupported_operators"] == [
        {"name": "custom.Scale", "count": 1}
    ]
    assert report("inspect", model, f"--target={target}", *plan)["outputs"][1]["shape"] == ["n", 6, 2]
    session = ingot.Session(
        ingot.compile(model, tmp_path / "pkg", target=target, flags=["--verify", *map(str, plan)])
    )
    for batch in (3, 0, 1):
        x, gain = normal(batch, 4, 6), normal(4, seed=1)
        for actual, expected in zip(
            session.run(None, {"x": x, "gain": gain}), results_for(x, gain), strict=True
        ):
            assert_close(actual, expected)
    with pytest.raises(Exception, match=r'input 1 as "in1: float32\[width\]"'):
        session.run(None, {"x": x, "gain": normal(5)})


def test_it_is_judged_by_the_users_own_results(make_model, tmp_path):
    plan = plan_with(tmp_path, IN_C, SCALE)
    (tmp_path / "case/test_data_set_0").mkdir(parents=True)
    model = make_model(MODEL, name="case/model")
    inputs = normal(2, 4, 6), normal(4, seed=1)
    for role, arrays in (("input", inputs), ("output", results_for(*inputs))):
        for k, array in enumerate(arrays):
            onnx.save_tensor(
                onnx.numpy_helper.from_array(array), tmp_path / f"case/test_data_set_0/{role}_{k}.pb"
            )
    assert "1 passed" in cli("test", tmp_path / "case", *plan).stdout
    assert "ingot test" in cli("check", model, *plan, "--size=m=4", status=1).stderr


def test_each_node_takes_the_first_entry_that_fits(make_model, tmp_path):
    model = make_model(
        "(float[n] x, float[2, 3] u) => (float[n] y, float[2, 3] v) { y = Tanh(x) v = Tanh(u) }"
    )
    entries = [
        {"operator": "Tanh", "buffers": [f"in0: float32[{shape}]", f"out0: float32[{shape}]"], "tasks": tasks}
        for shape, tasks in (("a, b", "a * b"), ("a", "a"))
    ]
    checked = report("check", model, *plan_with(tmp_path, in_c("b[k] = tanhf(a[k]);"), *entries))
    assert checked["passed"]
    assert {each["id"]: each["entry"] for each in checked["replacements"]} == {
        "v": "replacements[0]",
        "y": "replacements[1]",
    }
    half = report(
        "check", model, *plan_with(tmp_path, in_c("if (k > 0) b[k] = tanhf(a[k]);"), *entries), status=1
    )
    assert half["replacements"][0]["fault"] == "it leaves a part of out0 unwritten"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"attributes": {"window": [1, 2]}}, 'ignores the attribute "mode", which is "plain"'),
        ({"attributes": {"mode": "plain"}}, 'ignores the attribute "window"'),
        ({"attributes": {"mode": "fancy", "window": [1, 2]}}, 'is "fancy", and here that is "plain"'),
        ({"buffers": SCALE["buffers"][:1] + SCALE["buffers"][2:]}, "it takes 1 inputs, and the node has 2"),
        (
            {"buffers": ["in0: float32[a, 5, width]", *SCALE["buffers"][1:]]},
            "input 0 is float32[n, 6, 4]",
        ),
        ({"buffers": SCALE["buffers"][:3]}, "it gives 1 outputs, and the node has 2"),
        ({"tasks": "n"}, 'nothing is named "n"'),
    ],
)
def test_an_entry_that_does_not_fit_is_named(make_model, tmp_path, change, cause):
    message = refusal("inspect", make_model(MODEL), *plan_with(tmp_path, IN_C, SCALE | change))
    assert "replacements[0]" in message and cause in message


def test_an_entry_that_supplies_nothing_is_named(make_model, tmp_path):
    plan = plan_with(tmp_path, IN_C, SCALE, SCALE | {"operator": "custom.Absent"})
    assert "replacements[1]: it supplies no node" in refusal("inspect", make_model(MODEL), *plan)
