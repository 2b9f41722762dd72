"""`ingot check` excuses a model that magnifies rounding, and still finds a small fault in it."""

import numpy as np
import pytest

from tests.support.command import cli, report
from tests.support.models import normal
from tests.support.planted_faults import planted

LAYER = """x{1}, s{0}, z{0} = DynamicQuantizeLinear(h{0})  p{0} = MatMulInteger(x{1}, codes, z{0})
    r{0} = Cast<to = 1>(p{0})  t{0} = Mul(r{0}, s{0})  h{1} = LayerNormalization(t{0}, gain)  """
#: After the Abs, in which faults are planted. Each has the operator at which it is sensitive.
TAILS = {
    "tiny probabilities": ("low = Sub(a, far)  less = Min(low, limit)  y = Sigmoid(less)", "Sigmoid"),
    "phase": ("t = Tanh(a)  angle = Mul(t, huge)  y = Sin(angle)", "Sin"),
    "cancellation": ("t = Tanh(a)  near = Div(t, far)  lifted = Exp(near)  y = Sub(lifted, typical)", "Sub"),
    "quantised": (
        "h0 = Tanh(a)  " + "".join(LAYER.format(k, k + 1) for k in range(8)) + "y = Neg(h8)",
        "DynamicQuantizeLinear",
    ),
    "random": ("noise = RandomNormalLike(a)  y = Add(a, noise)", "RandomNormalLike"),
}
#: Each gives y from nodes that give z from b.
ENCLOSURES = {
    "If": """yes = Constant<value = bool {{1}}>()  y = If<
        then_branch = p() => (float[n, 128] z) {{ {} }},
        else_branch = q() => (float[n, 128] w) {{ w = Neg(b) }}>(yes)""",
    "Loop": """twice = Constant<value_int = 2>()
        y = Loop<body = turn(int64 i, bool go) => (bool again, float[n, 128] z) {{
        again = Identity(go)  {} }}>(twice, "")""",
}


@pytest.fixture(params=[*TAILS, "quantised in If", "quantised in Loop", "random in If"])
def case(request, make_model):
    name, _, enclosure = request.param.partition(" in ")
    tail, operator = TAILS[name]
    nodes = f"a = Abs(b)  {tail}"
    if enclosure:
        nodes = ENCLOSURES[enclosure].format(nodes.replace(" y = ", " z = "))
    numbers = {"far": 14, "limit": -10, "huge": 3e5, "typical": np.exp(1 / 14)}
    model = make_model(
        f"(float[n, 128] x) => (y) {{ b = Add(x, shift)  {nodes} }}",
        shift=np.float32(7 if operator == "Sub" else 0),
        codes=np.random.default_rng(0).integers(-127, 128, (128, 128), np.int8),
        gain=normal(128),
        **{name: np.float32(value) for name, value in numbers.items()},
    )
    return [model, "--size=n=4000"], operator


def test_a_sensitive_model_passes_and_is_called_so(case):
    flags, operator = case
    result = report("check", *flags)
    assert result["outputs"][0]["error"] > 1e-4 and "culprit" not in result
    assert operator in [finding["operator"] for finding in result["sensitive"]]
    printed = cli("check", *flags)
    assert "the model is sensitive" in printed.stdout and "comparing stretch by stretch" in printed.stderr


def test_a_small_fault_in_it_is_found(case, tmp_path):
    flags = *case[0], *planted(tmp_path, "Abs", 2, "fabsf(x) * 1.002f")
    assert report("check", *flags, status=1)["culprit"]["operator"] == "Abs"


def test_a_limit_that_is_given_excuses_nothing(case):
    assert not report("check", *case[0], "--max-error=1e-4", status=1)["passed"]


@pytest.mark.parametrize(
    ("nodes", "operator", "fault"),
    [
        ("whole = Round(x)  y = Floor(whole)", "Floor", "floorf(x) + 1"),
        ("noise = RandomUniformLike(x)  y = Add(x, noise)", "RandomUniformLike", "0.5f"),
    ],
)
def test_neither_a_step_nor_a_draw_excuses_its_own_fault(nodes, operator, fault, make_model, tmp_path):
    model = make_model(f"(float[n, 128] x) => (y) {{ {nodes} }}")
    result = report("check", model, "--size=n=100", *planted(tmp_path, operator, 2, fault), status=1)
    assert result["culprit"]["operator"] == operator
