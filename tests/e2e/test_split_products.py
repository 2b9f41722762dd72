"""Float32 products in bfloat16 parts. Without a matrix unit the same kernel runs in vectors."""

import numpy as np
import pytest

import ingot
from tests.support.command import launches_of, report
from tests.support.models import Pair, normal

PRODUCT = "(float[m, {}] x) => (y) {{ y = MatMul(x, w) }}"
WIDTH = ["--option=vectors=4"]


def with_and_without_parts(model, folder, *flags):
    """The launches of the package in parts, and a session for each package."""
    packages = [
        ingot.compile(model, folder / str(k), flags=[f"--option=split={k}", "--verify", *flags])
        for k in (1, 0)
    ]
    return launches_of(packages[0]), [ingot.Session(each, threads=3) for each in packages]


@pytest.fixture
def engines(make_model, tmp_path):
    """The product by these weights in parts, and in register tiles."""

    def build(w, *flags):
        model = make_model(PRODUCT.format(len(w)), w=w)
        launches, sessions = with_and_without_parts(model, tmp_path, *WIDTH, *flags)
        assert "slab steps" in launches[0]["options"]
        return [lambda x, session=session: session.run(None, {"x": x})[0] for session in sessions]

    return build


def scales(spread, *shape, seed):
    return np.float32(2.0 ** np.random.default_rng(seed).integers(-spread, spread + 1, shape))


def errors(multiply, x, w):
    """Each as a share of the sum of its terms' sizes."""
    x64, w64 = np.float64(x), np.float64(w)
    return abs(multiply(x) - x64 @ w64) / (abs(x64) @ abs(w64))


@pytest.mark.parametrize("depth", [48, 1040])
@pytest.mark.parametrize("kind", ["normal", "positive", "ill-scaled", "bfloat16", "float16"])
def test_it_is_as_accurate_as_float32(kind, depth, engines):
    x, w = normal(70, depth), normal(depth, 100, seed=1)
    if kind == "positive":
        x, w = abs(x), abs(w)
    elif kind == "ill-scaled":
        x, w = x * scales(30, *x.shape, seed=2), w * scales(20, *w.shape, seed=3)
    elif kind != "normal":
        w = (
            np.float32(np.float16(w))
            if kind == "float16"
            else (w.view(np.uint32) & 0xFFFF0000).view(np.float32)
        )
    parts, tiles = (errors(multiply, x, w) for multiply in engines(w))
    assert np.sqrt(np.mean(parts**2)) <= np.sqrt(np.mean(tiles**2)) and parts.max() <= 1.5 * tiles.max()


@pytest.mark.parametrize("steps", [1, 24])
def test_extreme_inputs_give_what_plain_sums_give(steps, engines):
    x, w = normal(40, 80), normal(80, 70, seed=1)
    w[:, 3], w[1:, 4] = 0, 0
    x[0, 5], x[1, 70], x[2, 0], x[3, 9] = np.inf, -np.inf, np.nan, np.finfo(np.float32).max
    x[4] *= 1e-36
    x[5] *= 1e-42
    x[6], x[7, 0], x[35] = 0, 1e-40, x[35] * 1e-25
    parts, tiles = (multiply(x) for multiply in engines(w, f"--option=slab steps={steps}"))
    with np.errstate(all="ignore"):
        limit = np.nan_to_num(1e-6 * (abs(np.float64(x)) @ abs(np.float64(w)))) + 1e-43
        assert (np.isnan(parts) & np.isnan(tiles) | (parts == tiles) | (abs(parts - tiles) <= limit)).all()
    assert np.isinf(parts[0, 0]) and 0 < abs(parts[7, 4]) < 1e-38 and not parts[6].any()


def test_a_weight_that_is_not_finite_reaches_only_its_column(engines):
    w = normal(32, 64)
    w[3, 5], w[4, 40] = np.inf, np.nan
    parts, tiles = (multiply(normal(33, 32, seed=1)) for multiply in engines(w))
    np.testing.assert_allclose(parts, tiles, atol=1e-5)


@pytest.mark.parametrize(("left", "right"), [(1, 1e-30), (1e20, 1e-42), (1e-20, 1e35), (1e14, 1e14)])
def test_factors_of_any_size_keep_their_digits(left, right, engines):
    x, w = normal(33, 32, seed=1, scale=left), normal(32, 64, scale=right)
    assert errors(engines(w)[0], x, w).max() < 3e-7


@pytest.mark.parametrize("target", ["cpu", "c"])
def test_convolutions_of_every_size(target, make_model, tmp_path):
    graph = """(float[n, 16, h, w] x) => (y) { a = Conv(x, first)  b = Relu(a)
        c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(b, second)  y = Conv<group = 2>(c, third) }"""
    weights = {"first": normal(48, 16, 1, 1), "second": normal(96, 48, 3, 3), "third": normal(80, 48, 1, 1)}
    flags = ["--option=split=1", "--option=slab steps=4", *WIDTH, f"--target={target}"]
    pair = Pair(make_model(graph, **weights), tmp_path / "package", flags=flags)
    assert sum("slab steps" in launch["options"] for launch in launches_of(tmp_path / "package")) >= 2
    for size in (1, 1, 1), (2, 9, 13), (1, 40, 33):
        pair.check(x=normal(size[0], 16, *size[1:]))


@pytest.fixture
def attentions(make_model, tmp_path):
    """Attention in parts and in register tiles, for heads of this depth and width."""

    def build(depth, width, masking="Identity(scores)"):
        model = make_model(
            f"""(float[2, n, {depth}] q, float[2, {depth}, m] k, float[2, m, {width}] v, float[n, m] bias)
                => (y) {{
                scores = MatMul(q, k)  masked = {masking}  weights = Softmax(masked)  y = MatMul(weights, v)
            }}"""
        )
        launches, sessions = with_and_without_parts(model, tmp_path)
        assert all(launch["options"]["split"] for launch in launches)
        return [lambda feed, session=session: session.run(None, feed)[0] for session in sessions]

    return build


def heads(queries, keys, depth, width):
    """Each query sees the keys up to a few past its own."""
    return {
        "q": normal(2, queries, depth, scale=depth**-0.5),
        "k": normal(2, depth, keys, seed=1),
        "v": normal(2, keys, width, seed=2),
        "bias": np.triu(np.full((queries, keys), np.finfo("f").min), 4),
    }


@pytest.mark.parametrize(("depth", "width"), [(64, 64), (40, 24)])
@pytest.mark.parametrize("masking", ["Identity(scores)", "Add(scores, bias)"])
def test_attention_is_as_accurate_as_float32(depth, width, masking, attentions):
    engines = attentions(depth, width, masking)
    for queries, keys in (1, 1), (70, 33), (97, 300):
        feed = heads(queries, keys, depth, width)
        weights = np.exp(np.float64(feed["q"]) @ feed["k"] + feed["bias"] * ("bias" in masking))
        exact = weights / weights.sum(axis=-1, keepdims=True) @ feed["v"]
        parts, tiles = (np.linalg.norm(attend(feed) - exact) for attend in engines)
        assert parts <= tiles < 1e-6 * np.linalg.norm(exact)
    assert np.array_equal(engines[0](heads(5, 0, depth, width)), np.zeros((2, 5, width)))


def test_attention_on_extreme_inputs_gives_what_plain_sums_give(attentions):
    engines = attentions(32, 32, "Add(scores, bias)")
    for name, place, value, least_error in [
        ("q", (0, 3, 5), np.inf, 1e-5),
        ("k", (1, 2, 20), -np.inf, 1e-5),
        ("k", (0, 0, 69), np.nan, 1e-5),
        ("k", (0, 0), 1e26, 1e-5),
        ("v", (1, 40, 7), np.inf, 1e-5),
        ("v", ..., 3e38, 0),
        ("v", ..., 3e-41, 3e-44),
    ]:
        feed = heads(50, 70, 32, 32)
        feed[name][place] = value
        parts, tiles = (attend(feed) for attend in engines)
        np.testing.assert_allclose(parts, tiles, rtol=1e-5, atol=least_error)


def test_a_spoiled_query_changes_no_bit_of_another(attentions):
    attend, _ = attentions(32, 32)
    feed = heads(37, 70, 32, 32)
    expected = attend(feed)
    feed["q"][0, 36, 0] = expected[0, 36] = np.nan
    np.testing.assert_array_equal(attend(feed), expected)


@pytest.mark.parametrize("rows", ["m", 128])
def test_only_few_threads_split(rows, make_model):
    model = make_model(f"(float[{rows}, 768] x) => (y) {{ y = MatMul(x, w) }}", w=normal(768, 768))
    kernels = report("inspect", model, "--cpu=sapphirerapids", "--triple=x86_64-linux-gnu")["kernels"]
    conditions = [kernel["when"] for kernel in kernels if kernel["options"].get("split")]
    assert 0 < len(conditions) < len(kernels) and all("threads" in condition for condition in conditions)


@pytest.mark.parametrize(("length", "splits"), [(16, False), (1500, True)])
def test_only_long_attention_splits(length, splits, make_model):
    model = make_model(
        f"""(float[6, {length}, 64] x) => (y) {{ t = Transpose<perm = [0, 2, 1]>(x)
            scores = MatMul(x, t)  weights = Softmax(scores)  y = MatMul(weights, x) }}"""
    )
    kernels = report("inspect", model, "--cpu=sapphirerapids", "--triple=x86_64-linux-gnu")["kernels"]
    assert {kernel["options"]["split"] for kernel in kernels} == {0, splits}


@pytest.mark.parametrize(("rows", "choices"), [("batch, length", {0, 2}), (16, {0}), (4096, {2})])
def test_tensor_cores_split_many_rows_and_the_weights_do_not_grow(rows, choices, make_model):
    w = normal(768, 3072)
    model = make_model(f"(float[{rows}, 768] x) => (y) {{ y = MatMul(x, w) }}", w=w)
    inspected = report("inspect", model, "--target=cuda")
    assert {kernel["options"].get("engine", 0) for kernel in inspected["kernels"]} == choices
    assert inspected["memory"]["weight_bytes"] == w.nbytes
