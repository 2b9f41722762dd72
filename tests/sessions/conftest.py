"""Sessions as programs use them, on each target that this machine can run.

These need only pytest, NumPy, onnx and the `ingot` module, so they also run against an installation.
They are a suite of their own because the mock driver, once loaded, hides the real one.
"""

import itertools
import os

import onnx
import pytest

import ingot

GPUS = ["opencl", "cuda", "webgpu"]


def pytest_generate_tests(metafunc):
    is_named = any("target" in str(mark.args[0]) for mark in metafunc.definition.iter_markers("parametrize"))
    if "target" in metafunc.fixturenames and not is_named:
        metafunc.parametrize("target", metafunc.config.getoption("--targets").split(","))


@pytest.fixture
def open_session(target):
    """Skips the test if this machine lacks the target's device."""

    def open_one(package, opened=ingot.Session, **options):
        try:
            return opened(package, **options)
        except ingot.Error as error:
            if target in GPUS and str(error).startswith(("there is no", "CUDA cannot start")):
                pytest.skip(str(error))
            raise

    return open_one


@pytest.fixture
def compile_graph(tmp_path, target, open_session):
    """Takes ONNX's text syntax, without the graph's name."""
    numbers = itertools.count()

    def compile_one(graph, target=target, **options):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> model {graph}')
        folder = tmp_path / f"package_{next(numbers)}"
        package = ingot.compile(
            model.SerializeToString(), folder, target=target, flags=["--verify"], **options
        )
        open_session(package)
        return package

    return compile_one


@pytest.fixture
def python_environment():
    """For another process, which then imports the same module."""
    return {**os.environ, "PYTHONPATH": os.path.dirname(ingot.__path__[0])}
