"""OpenCL within a phone's limits, which tests/mock/phone_opencl.cpp imposes, and WebGPU within its own."""

import os

import numpy as np
import onnx
import pytest

import ingot
from tests.support import small_networks
from tests.support.cases import Case, Fixed, answer, assert_pass, node_case, verdicts
from tests.support.command import ROOT, launches_of, refusal
from tests.support.models import normal, write_model
from tests.support.targets import needs_opencl, needs_webgpu

PHONE = ROOT / "build/mock/libphone_opencl.so"
on_a_phone = pytest.mark.skipif(not PHONE.exists(), reason="the mock was not built")


@pytest.fixture(
    params=[
        pytest.param("opencl", marks=[needs_opencl, on_a_phone]),
        pytest.param("webgpu", marks=needs_webgpu),
    ]
)
def target(request, monkeypatch):
    """The flag for `ingot test`, whose processes load the layer."""
    if request.param == "opencl":
        monkeypatch.setenv("OPENCL_LAYERS", os.fspath(PHONE))
    return f"--target={request.param}"


def graph_case(graph, folder, *feeds, **weights):
    return answer(onnx.load(write_model(folder / "graph.onnx", graph, **weights)), feeds)


def test_networks_fit_the_work_groups(target, tmp_path):
    cases = {}
    for network in small_networks.convolutional, small_networks.transformer:
        model, feed_of = network(tmp_path / "network.onnx")
        cases[network.__name__] = answer(
            onnx.load(model), [list(feed_of(size, 0).values()) for size in (3, 1)]
        )
    cases["product"] = node_case("MatMul", [normal(200, 96), Fixed(normal(96, 192, scale=0.1))])
    cases["one row"] = node_case("MatMul", [normal(1, 2048), Fixed(normal(2048, 24, scale=0.02))])
    cases["softmax"] = node_case("Softmax", [normal(3, 5000)])
    cases["scan"] = node_case("CumSum", [np.int32(normal(3, 5000) * 9), Fixed(1)])
    cases["one query"] = node_case(
        "Attention", [normal(1, 2, 1, 128), normal(1, 2, 70, 128, seed=1), normal(1, 2, 70, 128, seed=2)]
    )
    assert_pass(cases, tmp_path, target)


def test_only_a_model_with_float64_needs_it(target, tmp_path):
    x = normal(40, scale=30)
    cases = {
        "sin": node_case("Sin", [np.float32([*x, 1e10, -3e38, 1e-20])]),
        "pow": node_case("Pow", [abs(x), normal(40, scale=4)]),
        "lrn": node_case("LRN", [normal(1, 6, 3, 3)], size=3),
        "stft": node_case("STFT", [normal(1, 64, 1), Fixed(8), normal(16, seed=1)]),
        "mod": node_case("Mod", [x * 1e6, normal(40, seed=1)], fmod=1),
        "range": node_case(
            "Range", np.float32([0, 0.3, 0.1]), np.float32([5, -1, -0.7]), np.float32([0, 1, 0.25])
        ),
        "whole range": node_case("Range", np.int64([2**40, 2**40 + 7, 3]), np.int64([9, 0, -3])),
    }
    assert_pass(cases, tmp_path / "single", target)
    [(result, cause)] = verdicts(
        {"double": node_case("Sin", [np.float64(x)])}, tmp_path / "double", target
    ).values()
    assert result == "refused" and "float64" in cause


def test_integers_are_never_rounded_to_float32(target, tmp_path):
    large = np.int32([123456789])
    cases = {"norm": node_case("ReduceL2", [large]), "power": node_case("Pow", [large, np.float32([1.01])])}
    assert {result for result, _ in verdicts(cases, tmp_path, target).values()} == {"refused"}


def test_ties_are_exact(target, tmp_path):
    graph = """(float[n] a, float[n] b) => (float[n] floor, float[n] rounded, float[n] root, float[n] power) {
        quotient = Div(a, b)
        floor = Ceil(quotient)
        rounded = Round(quotient)
        square = Mul(b, b)
        exact = Sqrt(square)
        root = Ceil(exact)
        raised = Pow(b, two)
        power = Floor(raised)
    }"""
    b = np.float32(np.arange(1, 401))
    case = graph_case(graph, tmp_path, [b * (b % 23) / 2, b], two=np.float32([2] * 399 + [1]))
    assert_pass({"ties": case}, tmp_path / "cases", target, "--rtol=0", "--atol=0")


def test_a_nan_survives_what_looks_like_a_maximum(target, tmp_path):
    names = ["Relu", "Sigmoid", "Exp", "Tanh", "HardSigmoid", "Softplus", "Elu"]
    outputs = ", ".join(f"float[n] {name.lower()}" for name in [*names, "chosen"])
    steps = " ".join(f"{name.lower()} = {name}(x)" for name in names)
    graph = (
        f"(float[n] x, float[n] y) => ({outputs}) {{ {steps} less = Less(x, y) chosen = Where(less, y, x) }}"
    )
    x, y = np.float32([np.nan, 1, -2, np.nan, 3]), np.float32([0, np.nan, 1, np.nan, 2])
    assert_pass({"nan": graph_case(graph, tmp_path, [x, y])}, tmp_path / "cases", target)


def test_a_kernel_of_many_tensors(target, tmp_path):
    names = [f"x{k}" for k in range(130)]
    ports = ", ".join(f"float[n] {name}" for name in names)
    cases = {
        "inputs": graph_case(
            f"({ports}) => (float[n] y) {{ y = Sum({', '.join(names)}) }}", tmp_path, list(normal(130, 5))
        )
    }
    steps = " ".join(f"x{k + 1} = Add(x{k}, w{k})" for k in range(12))
    outputs = ", ".join(f"uint8[n, 3] x{k + 1}" for k in range(12))
    weights = {f"w{k}": np.uint8([k, 1, 2]) for k in range(12)}
    feeds = [[np.ones((n, 3), np.uint8)] for n in (5, 50, 5)]
    cases["outputs"] = graph_case(
        f"(uint8[n, 3] x0) => ({outputs}) {{ {steps} }}", tmp_path, *feeds, **weights
    )
    assert_pass(cases, tmp_path / "cases", target)


def test_an_arena_larger_than_any_buffer(target, tmp_path):
    graph = """(float[n, n] x) => (float[n, n] y) {
        a = Softmax<axis = 0>(x)
        b = Softmax<axis = 1>(a)
        c = Softmax<axis = 0>(b)
        t = Transpose(c)
        y = Sum(a, b, t)
    }"""
    assert_pass(
        {"arena": graph_case(graph, tmp_path, [normal(900, 900)], [normal(9, 9)])}, tmp_path / "cases", target
    )


def test_64_bit_integers_never_wrap_at_32(target, tmp_path):
    a, b = np.int64([2**31, -(2**40) - 3, 2**62, 7]), np.int64([2**31, 2**33 + 1, -3, -(2**35)])
    cases = {name: node_case(name, [a, b]) for name in ("Add", "Div", "Mod", "Less")}
    cases["Mul"] = Case(node_case("Mul", [a, b]).model, [([a, b], [a * b])])
    assert_pass(cases, tmp_path, target)


def test_both_modules_share_their_weights(tmp_path):
    model = write_model(
        tmp_path / "model.onnx",
        "(float[512, 256] x) => (float[512, 384] y) { y = MatMul(x, w) }",
        w=normal(256, 384),
    )
    for target in "opencl", "webgpu":
        package = ingot.compile(model, tmp_path / target, target=target)
        assert launches_of(package) and (package / "weights.bin").stat().st_size < 1.01 * 4 * 256 * 384


def test_webgpu_names_the_node_with_float64(tmp_path):
    model = write_model(tmp_path / "model.onnx", '(double[n] x) => (double[n] y) { ["wide"] y = Neg(x) }')
    assert 'node "wide"' in refusal("compile", model, "-o", tmp_path / "package", "--target=webgpu")
