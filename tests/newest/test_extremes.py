"""Elementwise operators on the largest, the smallest and the oddest values."""

from itertools import product

import numpy as np
import pytest

from tests.support.cases import Fixed, assert_pass, node_case
from tests.support.targets import every_target

ACTIVATIONS = """Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Shrink Sigmoid Softplus
    Softsign Swish Tanh ThresholdedRelu Erf Exp Asinh Atan Sinh Cosh com.microsoft.Gelu
    com.microsoft.FastGelu com.microsoft.QuickGelu""".split()  # noqa: SIM905
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def both_signs(sizes, dtype):
    return np.array([*sizes, *np.negative(sizes)], dtype)


@every_target
def test_activations(target, tmp_path):
    x = both_signs(
        [0, 1e-30, 1e-6, 1, 20, 88, 89, 200, 1e4, 1e13, 1e20, 1e30, 3e38, np.inf, np.nan], np.float32
    )
    cases = {name: node_case(name, [x], opset=24) for name in ACTIVATIONS}
    cases["tanh Gelu"] = node_case("Gelu", [x], approximate="tanh")
    cases["BiasGelu"] = node_case("com.microsoft.BiasGelu", [x, np.ones_like(x)])
    [(_, [swish])] = node_case("Swish", [x], opset=24, alpha=2.0).data_sets
    halved = [x, np.full_like(x, 0.5)]
    cases["SwiGLU"] = node_case("SwiGLU", halved, opset=28, alpha=2.0, expected=[[swish / 2]])
    if target == "cpu":
        halves = both_signs([0, 1e-7, 1, 11, 12, 300, 65504], np.float16)
        cases |= {(name, "folded"): node_case(name, [Fixed(x)], opset=24) for name in ACTIVATIONS}
        for name in ACTIVATIONS:
            [(_, [wide])] = node_case(name, [np.float32(halves)], opset=24).data_sets
            with np.errstate(over="ignore"):
                cases[name, "float16"] = node_case(name, [halves], opset=24, expected=[[np.float16(wide)]])
    assert_pass(cases, tmp_path, "--target", target)


@pytest.mark.parametrize("name", ["Elu", "Selu", "Celu"])
def test_small_float16_values_keep_their_digits(name, tmp_path):
    x = np.float16([-1e-4, -1e-3, -0.02])
    gain = 1.6732632 * 1.050701 if name == "Selu" else 1
    case = node_case(name, [x], opset=28, expected=[[np.float16(gain * np.expm1(np.float64(x)))]])
    assert_pass({name: case}, tmp_path, "--atol=0")


@every_target
def test_remainders_are_exact(target, tmp_path):
    cases = {}
    for dtype, truncates in product([np.float16, np.float32, np.float64, *INTEGERS], [0, 1]):
        if dtype in INTEGERS:
            limits = np.iinfo(dtype)
            a = np.array([limits.min + 1, limits.max, limits.max // 3, 0, 7, limits.min // 5], dtype)
            b = a[a != 0]
        else:
            limits = np.finfo(dtype)
            ends = [0, limits.smallest_subnormal, limits.tiny * 3, limits.max, limits.max / 7, np.inf, np.nan]
            a = b = both_signs([*ends, 0.1, 1, 3, 2 * np.pi, 12345.67], dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            exact = {"expected": [[(np.fmod if truncates else np.mod)(a[:, None], b)]], "opset": 28}
        if target == "cpu" or dtype in (np.float32, np.float64, np.int64):
            cases[dtype, truncates] = node_case("Mod", [a[:, None], b], fmod=truncates, **exact)
        if target == "cpu":
            cases[dtype, truncates, "folded"] = node_case(
                "Mod", [Fixed(a[:, None]), Fixed(b)], fmod=truncates, **exact
            )
    assert_pass(cases, tmp_path, "--target", target, "--rtol=0", "--atol=0")


@every_target
def test_whole_roots_of_integers(target, tmp_path):
    roots = np.arange(1, 1000)
    cases = {
        (dtype, power): node_case(
            "Pow", [dtype(roots**2), np.float32([power / 2])], expected=[[dtype(roots**power)]]
        )
        for dtype in (np.int32, np.int64)
        for power in (1, 3)
    }
    assert_pass(cases, tmp_path, "--target", target, "--rtol=0", "--atol=0")


@every_target
def test_clip_with_odd_bounds(target, tmp_path):
    cases = {}
    for dtype in np.float32, np.float64:
        x = both_signs([0, 0.5, 2, np.inf, np.nan], dtype)
        bounds = list(product(np.array([-1, 1, np.nan, np.inf, -np.inf], dtype), repeat=2))
        cases[dtype] = node_case("Clip", *([x, *pair] for pair in bounds))
        cases[dtype, "no lower"] = node_case("Clip", [x, None, Fixed(dtype(np.nan))])
        cases[dtype, "no upper"] = node_case("Clip", [x, Fixed(dtype(0))])
        cases[dtype, "folded"] = node_case("Clip", [Fixed(x), Fixed(dtype(np.nan)), Fixed(dtype(1))])
    assert_pass(cases, tmp_path, "--target", target)


def test_shifts_by_any_amount(tmp_path):
    cases = {}
    for dtype, direction in product(INTEGERS[:4], ["LEFT", "RIGHT"]):
        limits = np.iinfo(dtype)
        x = np.array([[limits.min], [-5], [0], [5], [limits.max]], dtype)
        amounts = np.array([limits.min, -1, 0, 1, limits.bits - 1, limits.bits, limits.max], dtype)
        cases[dtype, direction] = node_case("BitShift", [x, amounts], opset=28, direction=direction)
    assert_pass(cases, tmp_path)
