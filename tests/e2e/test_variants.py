"""A package with free sizes picks its kernels by size, and every one of them is right at all sizes."""

import json

import numpy as np
import pytest

import ingot
from tests.support.command import cli, refusal, report
from tests.support.models import assert_close, normal, reference_session
from tests.support.targets import every_target, needs_opencl

LAYER = "(float[batch, 256] x) => (float[batch, 512] y) { product = MatMul(x, w)  y = Relu(product) }"
PRODUCT = "(float[m, k] a, float[k, n] b) => (float[m, n] y) { y = MatMul(a, b) }"
TARGETS = [["--target=opencl"], ["--target=cuda", "--compute=f16"]]


@pytest.fixture
def layer(make_model):
    return make_model(LAYER, w=normal(256, 512))


def kernels_of(model, *flags):
    return report("inspect", model, *flags)["kernels"]


@pytest.mark.parametrize("flags", TARGETS, ids=lambda flags: flags[0])
def test_variants_share_their_weights(layer, flags):
    free, pinned = (report("inspect", layer, *flags, *more) for more in ([], ["--dim=batch=32"]))
    assert 2 <= len(free["kernels"]) <= 4
    assert all("batch" in kernel["when"] for kernel in free["kernels"])
    assert [kernel["variant"] for kernel in free["kernels"]] == list(range(len(free["kernels"])))
    assert len(pinned["kernels"]) == 1
    assert free["memory"]["weight_bytes"] <= 1.05 * pinned["memory"]["weight_bytes"]


def test_a_call_runs_one_variant(make_model, tmp_path):
    cli("compile", make_model(PRODUCT), "-o", tmp_path / "package", "--dim=n=2:")

    def launches_at(rows, columns):
        sizes = f"--size=m={rows}", "--size=k=4096", f"--size=n={columns}"
        measured = report("bench", tmp_path / "package", *sizes, "--kernels", "--seconds=0.01")
        assert measured["launches"] == 1
        return [kernel["id"] for kernel in measured["kernels"]]

    [few], [many] = launches_at(4, 4), launches_at(512, 512)
    assert few != many


@every_target
@pytest.mark.parametrize("variant", [None, 0, 1, 2, 3])
def test_every_variant_is_right_at_every_size(make_model, tmp_path, target, variant):
    flags = [] if variant is None else [f"--option=variant={variant}"]
    package = ingot.compile(make_model(PRODUCT), tmp_path / "package", target=target, flags=flags)
    products = [kernel for kernel in kernels_of(package) if kernel["generator"] == "contraction"]
    assert (len(products) == 1) == (variant is not None)
    session = ingot.Session(package)
    for m, k, n in [(4, 20000, 4), (300, 300, 1), (1, 70, 300), (130, 33, 90), (2, 0, 3), (0, 5, 5)]:
        a, b = normal(m, k), normal(k, n, seed=1)
        assert_close(session.run(None, {"a": a, "b": b})[0], a @ b)


def test_hints_choose_the_sizes_to_be_fast_at(layer, tmp_path):
    def options_with(*flags):
        cli("compile", layer, "-o", tmp_path / "package", "--target=cuda", "--compute=f16", *flags)
        return [kernel["options"] for kernel in kernels_of(tmp_path / "package")]

    pinned = [options_with(f"--dim=batch={batch}")[0] for batch in (16, 100000)]
    assert options_with("--size=batch=100000") == pinned[1:]
    assert options_with("--size=batch=16,100000") == pinned


def test_a_hinted_package_takes_other_sizes(layer, tmp_path):
    session = ingot.Session(ingot.compile(layer, tmp_path / "package", flags=["--size=batch=64"]))
    feed = {"x": normal(3, 256)}
    assert_close(session.run(None, feed)[0], reference_session(layer).run(None, feed)[0])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--size=rows=4"], 'no free dimension "rows"'),
        (["--size=batch=4,99", "--dim=batch=1:8"], '"batch" cannot be 99'),
    ],
)
def test_a_hint_that_cannot_hold_is_refused(layer, tmp_path, flags, cause):
    assert cause in refusal("compile", layer, "-o", tmp_path / "package", *flags)


def test_a_plan_sets_options_near_some_sizes(make_model, tmp_path):
    model = make_model(LAYER.replace("product =", "[layer] product ="), w=normal(256, 512))
    hints = [{"sizes": {"batch": 300}, "rows": 3}, {"sizes": {"batch": 3000}, "rows": 2}]
    plan = {"format": "ingot-plan", "format_version": 2, "options": {"layer": {"contraction": hints}}}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    for batch, rows in [(280, 3), (4000, 2)]:
        flags = "--plan", tmp_path / "plan.json", f"--size=batch={batch}", "--seconds=0.01"
        [kernel] = report("bench", model, "--kernels", *flags)["kernels"]
        assert kernel["options"]["rows"] == rows


def test_tuning_at_several_sizes(layer, tmp_path):
    plan = tmp_path / "plan.json"
    flags = "--size=batch=1,200", "--budget=16", "--threads=1", "--cache", tmp_path / "cache"
    assert report("tune", layer, "-o", plan, *flags)["candidates"] >= 2
    assert len(list((tmp_path / "cache").glob("*.json"))) >= 2
    for batch in (1, 7, 200):
        assert report("check", layer, "--plan", plan, f"--size=batch={batch}")["passed"]


@pytest.mark.parametrize("target", ["cpu", pytest.param("opencl", marks=needs_opencl)])
def test_sizes_that_are_named_apart_may_be_equal_or_broadcast(make_model, tmp_path, target):
    model = make_model("(float[m, n] a, float[p, q] b) => (float[r, s] y) { y = Add(a, b) }")
    session = ingot.Session(ingot.compile(model, tmp_path / "package", target=target))
    for left, right in [((999, 1), (999, 1)), ((5, 7), (5, 7)), ((5, 1), (1, 7)), ((1, 1), (0, 3))]:
        a, b = normal(*left), normal(*right, seed=1)
        np.testing.assert_array_equal(session.run(None, {"a": a, "b": b})[0], a + b, strict=True)


def test_one_column_is_summed_along_rows(make_model):
    sizes = "--size=m=64", "--size=k=512", "--size=n=1"
    kernels = report("bench", make_model(PRODUCT), *sizes, "--kernels", "--seconds=0.01")["kernels"]
    assert [kernel["generator"] for kernel in kernels if kernel["median_ms"]] == ["rows"]


def test_equal_sizes_need_no_strides(make_model, tmp_path):
    model = make_model("(float[m, n] a, float[p, q] b) => (float[r, s] y) { y = Add(a, b) }")
    cli("compile", model, "-o", tmp_path / "package", "--dump", tmp_path / "ir")
    [copy] = (tmp_path / "ir").glob("*-specialise.txt")
    assert "add(%0, %1)" in copy.read_text()


def test_sizes_that_are_read_from_data_do_not_overflow_the_cost_model(make_model, tmp_path):
    model = make_model("(float[1, 3, 224, 224] x, int64[4] n) => (float[a, b, c, d] y) { y = Tile(x, n) }")
    x, n = normal(1, 3, 224, 224), np.int64([2, 1, 1, 2])
    session = ingot.Session(ingot.compile(model, tmp_path / "package"))
    np.testing.assert_array_equal(session.run(None, {"x": x, "n": n})[0], np.tile(x, n), strict=True)
