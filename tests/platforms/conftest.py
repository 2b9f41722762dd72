"""Packages for other systems, for Node and for a page."""

import pytest

import ingot
from benchmarks.web import hosts
from tests.support.command import DIGITS
from tests.support.onnx_cases import CASES


def pytest_generate_tests(metafunc):
    """A test's `every` mark says how thin its slice of the cases is."""
    if "case" in metafunc.fixturenames:
        [step] = metafunc.definition.get_closest_marker("every").args
        cases = CASES[:: 1 if metafunc.config.getoption("--whole") else step]
        metafunc.parametrize("case", cases, ids=lambda case: case.name)


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("--whole"):
        pytest.skip("it is long; --whole runs it")


@pytest.fixture(scope="session")
def node():
    with hosts.node() as host:
        yield host


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """It is cross-origin isolated, and can fetch any test's files."""
    if not hosts.CHROMIUM:
        pytest.skip("there is no chromium")
    with hosts.chromium(tmp_path_factory.getbasetemp()) as host:
        yield host


@pytest.fixture(params=["wasm in node", "wasm in page", "webgpu in page"])
def place(request):
    """A target, and a host that runs it."""
    target, _, host = request.param.split()
    return target, request.getfixturevalue(host)


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """Gives its package for these flags, which a test must leave as it is."""
    packages = {}

    def package_for(*flags):
        if flags not in packages:
            packages[flags] = ingot.compile(
                DIGITS, tmp_path_factory.mktemp("digits") / "package", flags=flags
            )
        return packages[flags]

    return package_for
