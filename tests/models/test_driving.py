"""The driving network's launches. A GPU pads the stem's input as it reads it, and the CPU makes a copy."""

import pytest

from tests.support.command import ROOT, report
from tests.support.models import recipe
from tests.support.targets import needs_opencl


@pytest.mark.parametrize(("target", "launches"), [("cpu", 52), ("opencl", 51), ("cuda", 51)])
def test_launches(target, launches):
    assert len(report("inspect", recipe("driving", "--seeded"), f"--target={target}")["kernels"]) == launches


def test_agrees_with_onnx_runtime():
    assert report("check", recipe("driving", "--seeded"))["passed"]


@needs_opencl
def test_the_example_replaces_its_largest_matmul():
    plan = ROOT / "examples/driving/plan.json"
    checked = report("check", recipe("driving", "--seeded"), "--target=opencl", "--plan", plan)
    assert checked["passed"] and [each["ran"] for each in checked["replacements"]] == [True] * 6
