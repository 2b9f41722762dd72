import pytest

pytest.register_assert_rewrite("tests.support")


def pytest_addoption(parser):
    parser.addoption("--draws", type=int, default=3, help="models to draw from each operator recipe")
    parser.addoption(
        "--targets", default="cpu,c,opencl,cuda", help="for tests/sessions, which also takes webgpu"
    )
    parser.addoption(
        "--whole", action="store_true", help="on other platforms, run every case and the long tests"
    )


def pytest_collection_modifyitems(config, items):
    """PoCL and lavapipe cannot share a process, so WebGPU's tests run only when --targets names it."""
    if "webgpu" not in config.getoption("--targets"):
        items[:] = [item for item in items if not item.get_closest_marker("on_request")]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Where this test's compiled models are kept."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/ingot/packages"
