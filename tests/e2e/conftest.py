import pytest

import ingot
from tests.support.command import DIGITS
from tests.support.models import write_model


@pytest.fixture(scope="session")
def digits_package(tmp_path_factory):
    """Shared: a test that changes it works on a copy."""
    return ingot.compile(DIGITS, tmp_path_factory.mktemp("digits") / "package")


@pytest.fixture
def make_model(tmp_path):
    return lambda graph, name="model", **weights: write_model(tmp_path / f"{name}.onnx", graph, **weights)
