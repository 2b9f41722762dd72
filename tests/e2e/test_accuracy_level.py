"""MatMulNBits with accuracy_level 4, which lets activations be rounded to bytes."""

import numpy as np
import pytest

import ingot
from tests.support.command import launches_of, report
from tests.support.models import assert_close, normal

COLUMNS = 75


class Product:
    def __init__(self, make_model, bits=4, block=32, depth=192, has_zeros=False, level=4):
        random, blocks = np.random.default_rng(block), -(-depth // block)
        codes = random.integers(0, 1 << bits, (COLUMNS, blocks, block), np.uint8)
        zeros = random.integers(0, 1 << bits, (COLUMNS, blocks + blocks % 2 * (bits == 4)), np.uint8)
        scales = normal(COLUMNS, blocks)
        centred = codes.astype(np.float64) - (zeros[:, :blocks, None] if has_zeros else 1 << (bits - 1))
        self.weights = (centred * scales[..., None]).reshape(COLUMNS, -1)[:, :depth].T
        self.run = np.gcd.reduce([block, depth, 128])
        codes, zeros = (x[..., ::2] | x[..., 1::2] << 4 if bits == 4 else x for x in (codes, zeros))
        form = f"K = {depth}, N = {COLUMNS}, bits = {bits}, block_size = {block}, accuracy_level = {level}"
        self.path = make_model(
            f"""(float[rows, {depth}] x) => (float[rows, {COLUMNS}] y) {{
                y = com.microsoft.MatMulNBits<{form}>(x, codes, scales{", zeros" * has_zeros}) }}""",
            codes=codes,
            scales=scales,
            zeros=zeros,
        )

    def exact(self, x):
        return (x @ self.weights).astype(np.float32)

    def in_bytes(self, x):
        runs = x.reshape(len(x), -1, self.run)
        sizes = np.abs(runs).max(2, keepdims=True)
        return self.exact((np.round(runs * (127 / sizes)) * sizes / 127).reshape(x.shape))


def run(product, tmp_path, x, *flags):
    return ingot.Session(ingot.compile(product.path, tmp_path / "package", flags=flags)).run(None, {"x": x})[0]


@pytest.mark.parametrize("cpu", [[], ["--cpu=haswell"], ["--cpu=x86-64-v2"]], ids=str)
@pytest.mark.parametrize(
    "form",
    [{}, {"has_zeros": True}, {"bits": 8}, {"bits": 8, "has_zeros": True, "block": 64}, {"block": 16}, {"block": 128}, {"block": 256, "depth": 768}],
    ids=str,
)
def test_each_block_of_a_row_has_its_own_scale(make_model, tmp_path, form, cpu):
    product = Product(make_model, **form)
    session = ingot.Session(ingot.compile(product.path, tmp_path / "package", flags=["--option=matrix unit=0", *cpu]))
    for rows in 1, 7, 150:
        x = normal(rows, len(product.weights)) * np.geomspace(1, 50, len(product.weights), dtype=np.float32)
        assert_close(session.run(None, {"x": x})[0], product.in_bytes(x))


@pytest.mark.parametrize("form", [{}, {"bits": 8, "has_zeros": True}], ids=str)
def test_a_matrix_unit_is_closer_than_bytes_are(make_model, tmp_path, form):
    product, x = Product(make_model, **form), normal(150, 192)
    flags = "--option=matrix unit=1", "--dim=rows=150"
    if launches_of(product.path, *flags)[0]["options"].get("matrix unit") != 1:
        pytest.skip("this processor has no products of bfloat16")
    errors = [np.linalg.norm(y - product.exact(x)) for y in (run(product, tmp_path, x, *flags), product.in_bytes(x))]
    assert errors[0] < errors[1]


@pytest.mark.parametrize("unit", [0, 1])
def test_a_row_that_is_not_finite_spoils_only_itself(make_model, tmp_path, unit):
    product, x = Product(make_model), normal(60, 192)
    x[1, 5], x[2, 100], x[3], x[4] = np.nan, np.inf, 0, 1e-42
    y = run(product, tmp_path, x, f"--option=matrix unit={unit}")
    assert not np.isfinite(y[1:3]).any() and np.isfinite(np.delete(y, [1, 2], 0)).all()
    assert not y[3].any() and np.abs(y[4]).max() < 1e-35


@pytest.mark.parametrize(("level", "flags"), [(0, []), (1, []), (4, ["--full-accuracy"])], ids=str)
def test_other_levels_and_the_flag_keep_float32(make_model, tmp_path, level, flags):
    product, x = Product(make_model, level=level), normal(7, 192)
    assert_close(run(product, tmp_path, x, *flags), product.exact(x))


@pytest.mark.parametrize("flags", [[], ["--full-accuracy"], ["--option=matrix unit=1"]], ids=str)
def test_check_allows_what_the_level_does(make_model, flags):
    assert report("check", Product(make_model).path, "--size=rows=70", *flags)["passed"]
