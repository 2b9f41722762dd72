"""Drawn uses of every operator, with free shapes, against ONNX Runtime and the standard's reference code."""

import numpy as np
import pytest
from onnx.printer import to_text
from onnx.reference import ReferenceEvaluator

import ingot
from tests.support import contrib_recipes, operator_recipes
from tests.support.drawn_case import draw_case
from tests.support.models import reference_session

RECIPES = operator_recipes.RECIPES | contrib_recipes.RECIPES


def answers(model, feed):
    """Each reference lacks some types and gets some corners wrong, so either may vouch for a result."""
    for open_reference in (
        lambda: reference_session(model.SerializeToString()),
        lambda: ReferenceEvaluator(model),
    ):
        try:
            with np.errstate(all="ignore"):
                outputs = open_reference().run(None, feed)
        except Exception:
            continue
        yield list(map(np.asarray, outputs))


def agree(actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if actual.dtype.kind != "f":
        return np.array_equal(actual, expected)
    tolerance = 1e-2 if actual.dtype == np.float16 else 1e-4
    return np.allclose(actual, expected, tolerance, tolerance, equal_nan=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("family", RECIPES)
def test_operators(family, tmp_path, pytestconfig):
    compared = 0
    for seed in range(pytestconfig.getoption("draws")):
        model, feeds = draw_case(RECIPES[family], seed)
        session = None
        for feed in feeds:
            if next(answers(model, feed), None) is None:
                continue
            session = session or ingot.Session(
                ingot.compile(model.SerializeToString(), tmp_path / str(seed), flags=["--verify"]), 2
            )
            actual = session.run(None, feed)
            assert any(all(map(agree, actual, expected)) for expected in answers(model, feed)), (
                f"seed {seed}: {to_text(model)}\n{feed}\ngives {actual},\nnot {next(answers(model, feed))}"
            )
            compared += 1
    assert compared, "no reference ran any of the models"
