import pytest

pytest.register_assert_rewrite("tests.support")


def pytest_addoption(parser):
    parser.addoption("--draws", type=int, default=6, help="models to draw from each operator recipe")
