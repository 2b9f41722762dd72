"""`ingot check` on published models whose whole outputs cannot decide, with a planted fault and without."""

import numpy as np
import pytest

from tests.support.command import report
from tests.support.models import normal, recipe
from tests.support.planted_faults import planted


def kokoro(folder):
    inputs = np.random.default_rng(0).integers(1, 150, (1, 14)), normal(1, 256, scale=0.05), np.float32([1])
    for k, value in enumerate(inputs):
        np.save(folder / f"{k}.npy", value)
    return [folder / f"{k}.npy" for k in range(3)]


#: What gives its inputs, and a fault that it can have.
MODELS = {
    "ocr_detection": (lambda _: [], ("Relu", 4, "x > 0 ? x * 1.002f : 0")),
    "minilm_int8": (lambda _: [], ("Erf", 3, "erff(x) * 1.002f")),
    "kokoro": (kokoro, ("Exp", 3, "expf(x) * 1.002f")),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_agrees(name, tmp_path):
    assert report("check", recipe(name), *MODELS[name][0](tmp_path))["passed"]


@pytest.mark.parametrize("name", MODELS)
def test_a_fault_is_found(name, tmp_path):
    inputs, fault = MODELS[name]
    result = report("check", recipe(name), *inputs(tmp_path), *planted(tmp_path, *fault), status=1)
    assert result["culprit"]["operator"] == fault[0]
