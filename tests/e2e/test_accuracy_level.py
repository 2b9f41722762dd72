"""MatMulNBits with accuracy_level 4, which lets activations be rounded to bytes."""

import numpy as np
import pytest

import ingot
from tests.support.code_product import CodeProduct
from tests.support.command import launches_of, report
from tests.support.models import assert_close, normal


def run(product, tmp_path, x, *flags):
    return ingot.Session(ingot.compile(product.path, tmp_path / "package", flags=flags)).run(None, {"x": x})[
        0
    ]


@pytest.mark.parametrize("cpu", [[], ["--cpu=haswell"], ["--cpu=x86-64-v2"]], ids=str)
@pytest.mark.parametrize(
    "form",
    [
        {},
        {"has_zeros": True},
        {"bits": 8},
        {"bits": 8, "has_zeros": True, "block": 64},
        {"block": 16},
        {"block": 128},
        {"block": 256, "depth": 768},
    ],
    ids=str,
)
def test_each_block_of_a_row_has_its_own_scale(tmp_path, form, cpu):
    product = CodeProduct(tmp_path, **form)
    session = ingot.Session(
        ingot.compile(product.path, tmp_path / "package", flags=["--option=matrix unit=0", *cpu])
    )
    for rows in 1, 7, 150:
        x = normal(rows, len(product.weights)) * np.geomspace(1, 50, len(product.weights), dtype=np.float32)
        assert_close(session.run(None, {"x": x})[0], product.in_bytes(x))


@pytest.mark.parametrize("form", [{}, {"bits": 8, "has_zeros": True}], ids=str)
def test_a_matrix_unit_is_closer_than_bytes_are(tmp_path, form):
    product, x = CodeProduct(tmp_path, **form), normal(150, 192)
    flags = "--option=matrix unit=1", "--dim=rows=150"
    if launches_of(product.path, *flags)[0]["options"].get("matrix unit") != 1:
        pytest.skip("this processor has no products of bfloat16")
    errors = [
        np.linalg.norm(y - product.exact(x)) for y in (run(product, tmp_path, x, *flags), product.in_bytes(x))
    ]
    assert errors[0] < errors[1]


@pytest.mark.parametrize("unit", [0, 1])
def test_a_row_that_is_not_finite_spoils_only_itself(tmp_path, unit):
    product, x = CodeProduct(tmp_path), normal(60, 192)
    x[1, 5], x[2, 100], x[3], x[4] = np.nan, np.inf, 0, 1e-42
    y = run(product, tmp_path, x, f"--option=matrix unit={unit}")
    assert not np.isfinite(y[1:3]).any() and np.isfinite(np.delete(y, [1, 2], 0)).all()
    assert not y[3].any() and np.abs(y[4]).max() < 1e-35


@pytest.mark.parametrize(("level", "flags"), [(0, []), (1, []), (4, ["--full-accuracy"])], ids=str)
def test_other_levels_and_the_flag_keep_float32(tmp_path, level, flags):
    product, x = CodeProduct(tmp_path, level=level), normal(7, 192)
    assert_close(run(product, tmp_path, x, *flags), product.exact(x))


@pytest.mark.parametrize("flags", [[], ["--full-accuracy"], ["--option=matrix unit=1"]], ids=str)
def test_check_allows_what_the_level_does(tmp_path, flags):
    assert report("check", CodeProduct(tmp_path).path, "--size=rows=70", *flags)["passed"]
