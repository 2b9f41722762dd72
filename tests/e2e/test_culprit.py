"""`ingot check` names the node at which results start to differ."""

import numpy as np
import onnx
import pytest

from tests.support.command import cli, contents_of, refusal, report
from tests.support.models import normal

# With no error allowed, only the Tanh differs. A cut at the sequence cannot be compiled.
GRAPH = """(float[n, 300] x, int64[1] axes) => (float[] y, float[] z) {
    two = Constant<value = float {2}>()
    a = Mul(x, two)  z = Neg(a)  b = Max(a, w)
    items = SequenceConstruct(b, b)  c = ConcatFromSequence<axis = 0>(items)
    d = Tanh(c)
    e = Abs(d)  f = Unsqueeze(e, axes)  y = Transpose(f)
}"""


@pytest.fixture
def flags(make_model, tmp_path):
    np.save(tmp_path / "axes.npy", np.array([0]))
    model = make_model(GRAPH, w=normal(64, 300))
    return [model, "--const", f"axes={tmp_path}/axes.npy", "--size", "n=64", "--max-error", 0]


def test_the_first_node_that_differs_is_named(flags):
    assert 'first at node "d" (Tanh)' in cli("check", *flags, status=1).stdout
    culprit = report("check", *flags, status=1)["culprit"]
    assert (culprit["node"], culprit["operator"], culprit["value"]["name"]) == ("d", "Tanh", "d")


def test_the_saved_case_shows_the_same_difference(flags, tmp_path):
    case = tmp_path / "cases/tanh"
    cli("check", *flags, "--save-case", case, status=1)
    onnx.checker.check_model(case / "model.onnx", full_check=True)
    assert [node.op_type for node in onnx.load(case / "model.onnx").graph.node] == ["Tanh"]
    assert report("test", case)["passed"] == 1
    assert report("test", case, "--rtol", 0, "--atol", 0, status=1)["cases"][0]["result"] == "wrong"

    before = contents_of(case)
    assert "is not empty" in refusal("check", *flags, "--save-case", case)
    assert contents_of(case) == before


def test_a_saved_case_carries_the_weights_of_its_node(make_model, tmp_path):
    graph = "(float[3, 500] x) => (float[] y) { a = Add(x, shift)  b = MatMul(a, w)  y = Neg(b) }"
    weights = normal(500, 100)
    model = make_model(graph, shift=normal(500), w=weights)
    onnx.save(onnx.load(model), model, save_as_external_data=True, size_threshold=0)
    cli("check", model, "--max-error", 0, "--save-case", tmp_path / "case", status=1)
    [saved] = onnx.load(tmp_path / "case/model.onnx").graph.initializer
    assert np.array_equal(onnx.numpy_helper.to_array(saved), weights)
    assert report("test", tmp_path / "case", "--atol", 1e-3)["passed"] == 1


def test_nothing_is_saved_when_the_results_agree(flags, tmp_path):
    assert "culprit" not in report("check", *flags[:-2], "--save-case", tmp_path / "case")
    assert not (tmp_path / "case").exists()


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_quantised_model_may_differ_only_as_far_as_rounding_moves_it(make_model, is_wrong):
    # ONNX Runtime departs from the standard for this Resize, which here stands in for a fault.
    last = 'Resize<mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">(c, part, factors)'
    graph = f"""(float[500, 2001] x) => (float[] y) {{
        a = Tanh(x)  b = QuantizeLinear(a, step, zero)  c = DequantizeLinear(b, step, zero)
        y = {last if is_wrong else "Neg(c)"}
    }}"""
    model = make_model(
        graph,
        step=np.float32(1 / 128),
        zero=np.uint8(128),
        factors=np.float32([1, 0.6]),
        part=np.float32([0, 0, 0.5, 1]),
    )
    x = normal(500, 2001)
    # Tanh takes these to within rounding of ties.
    x[:4] = np.arctanh((np.arange(2001) % 100 + 0.5) / 128) * (1 + normal(4, 2001, scale=1e-7))
    np.save(model.with_name("x.npy"), x)
    result = report("check", model, model.with_name("x.npy"), status=is_wrong)
    assert result["outputs"][0]["error"] > 1e-4 and result["outputs"][0]["limit_is_measured"]
    assert not is_wrong or result["culprit"]["operator"] == "Resize"


def test_the_reference_takes_no_leave_to_round_activations(make_model):
    graph = """(float[3, 64] x) => (float[] y) {
        y = com.microsoft.MatMulNBits<K = 64, N = 8, bits = 4, block_size = 32, accuracy_level = 4>(x, w, s)
    }"""
    codes = np.random.default_rng(0).integers(0, 256, (8, 2, 16), np.uint8)
    assert report("check", make_model(graph, w=codes, s=normal(8, 2)))["outputs"][0]["error"] < 1e-5
