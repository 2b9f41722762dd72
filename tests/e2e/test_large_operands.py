"""Operators at the sizes where their lowering or their generator takes another method."""

import numpy as np
import pytest

from tests.support.command import launches_of, report
from tests.support.models import Pair, normal
from tests.support.targets import every_target

RANDOM = np.random.default_rng(0)


@pytest.fixture
def pair(make_model, tmp_path, target):
    return lambda graph, **weights: Pair(
        make_model(graph, opset=19, **weights), tmp_path / "p", target=target
    )


def boxes(count, side):
    corners = RANDOM.uniform(-0.1 * side, 0.9 * side, (count, 2))
    return np.hstack([corners, corners + RANDOM.uniform(0.03, 0.3, (count, 2)) * side]).astype(np.float32)


@every_target
@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("int64", np.int64)])
def test_long_rows_with_ties_are_sorted_stably(pair, kind, dtype):
    model = pair(
        f"({kind}[?, ?] x, int64[1] k) => ({kind}[] a, int64[] i, {kind}[] b, int64[] j) "
        "{ a, i = TopK(x, k)  b, j = TopK<largest = 0>(x, k) }"
    )
    for length, kept in (5, 5), (300, 1), (300, 299), (3000, 40), (3000, 3000), (40_000, 2000):
        x = (RANDOM.integers(-500, 500, (2, length)) * 1e7).astype(dtype)
        outputs = model.check(x=x, k=np.array([kept]))
        np.testing.assert_array_equal(outputs[1], np.argsort(-x, kind="stable")[:, :kept])
        np.testing.assert_array_equal(outputs[3], np.argsort(x, kind="stable")[:, :kept])


@every_target
def test_suppression_of_many_boxes(pair):
    model = pair(
        "(float[?, ?, 4] boxes, float[?, ?, ?] scores, int64[1] most, float[1] least) => (int64[] y) "
        "{ y = NonMaxSuppression(boxes, scores, most, overlap, least) }",
        overlap=np.float32([0.4]),
    )
    for count, most, least in (
        (1, 5, 0),
        (700, 700, 0),
        (700, 70, 0),
        (700, 700, 0.8),
        (700, 9, 2),
        (700, 9, 0),
        (129, 0, 0),
    ):
        feed = {
            "boxes": boxes(2 * count, 100).reshape(2, count, 4),
            "scores": RANDOM.random((2, 3, count), np.float32),
            "most": np.array([most]),
            "least": np.float32([least]),
        }
        np.testing.assert_array_equal(model.check(**feed)[0], model.reference.run(None, feed)[0])


@every_target
def test_sampling_of_many_channels(pair):
    model = pair(
        "(float[n, 38, h, w] x, float[r, 4] regions, int64[r] images, float[n, ?, ?, 2] grid, "
        "float[n, 36, h, w] offsets) => (float[] a, float[] b, float[] c, float[] d) {"
        "a = RoiAlign<output_height = 3, output_width = 2>(x, regions, images) "
        "b = GridSample(x, grid) "
        'c = GridSample<mode = "nearest", padding_mode = "border">(x, grid) '
        "d = DeformConv<pads = [1, 1, 1, 1], offset_group = 2>(x, taps, offsets) }",
        taps=normal(5, 38, 3, 3),
    )
    model.check(
        x=normal(2, 38, 9, 11),
        regions=boxes(7, 11),
        images=RANDOM.integers(0, 2, 7),
        grid=normal(2, 4, 5, 2, seed=1),
        offsets=normal(2, 36, 9, 11, seed=2),
    )


@every_target
def test_wide_windows_and_narrow_results(pair):
    model = pair(
        "(float[?, 40, ?, ?] x) => (float[] a, float[] b, float[] c) {"
        "a = MaxPool<kernel_shape = [13, 9], pads = [6, 4, 5, 3], strides = [1, 2], ceil_mode = 1>(x) "
        "b = MaxPool<kernel_shape = [5, 5], dilations = [2, 1]>(x) "
        "c = ConvTranspose<strides = [2, 2], pads = [1, 0, 1, 1]>(x, taps) }",
        taps=normal(40, 3, 4, 4),
    )
    model.check(x=normal(2, 40, 17, 22))


@every_target
def test_passes_over_long_axes(pair):
    model = pair(
        "(float[?, ?] x, uint8[?, ?, 3] image) => (float[] a, float[] b, float[] c, float[] d, uint8[] e) {"
        "a = CumSum(x, first)  b = CumSum<reverse = 1, exclusive = 1>(x, first) "
        "c = Transpose(x)  d = Softmax(x)  e = Transpose<perm = [2, 0, 1]>(image) }",
        first=np.array(0),
    )
    for rows, columns in (1, 1), (67, 131), (300, 17), (3, 20_001):
        model.check(x=normal(rows, columns), image=RANDOM.integers(0, 256, (rows, columns, 3), np.uint8))


@every_target
def test_what_is_gathered_and_then_transposed(pair):
    model = pair(
        "(float[?, 33, 50] x, int64[?] i) => (float[] a, float[] b, float[] c) {"
        "picked = Gather(x, i)  a = Transpose<perm = [0, 2, 1]>(picked) "
        "best, places = TopK<axis = 0>(x, two)  b = Transpose<perm = [0, 2, 1]>(best) "
        'fewer = Resize(x, "", half)  c = Transpose<perm = [0, 2, 1]>(fewer) }',
        two=[2],
        half=np.float32([0.5, 1, 1]),
    )
    model.check(x=normal(6, 33, 50), i=np.array([3, 1, 5]))


@every_target
def test_the_greatest_keys_come_last_in_their_own_order(pair):
    model = pair("(int32[?] x, int64[1] k) => (int32[] a, int64[] i) { a, i = TopK<largest = 0>(x, k) }")
    for length, share in (7, 1), (100, 0.5), (1000, 0.99):
        x = np.where(RANDOM.random(length) < share, 2**31 - 1, RANDOM.integers(0, 9, length)).astype(np.int32)
        for kept in 1, length // 2, length:
            positions = model.check(x=x, k=np.array([kept]))[1]
            np.testing.assert_array_equal(positions, np.argsort(x, kind="stable")[:kept])


@every_target
@pytest.mark.parametrize("other", ["Identity(after)", "Neg(before)", "Add(after, old)", "Identity(before)"])
def test_a_loop_that_scatters_keeps_what_others_read(pair, other):
    model = pair(
        "(float[?, 5] x, int64 turns) => (float[] a, float[] b, float[] c, float[] d) {"
        "a, b, c = Loop<body = g (int64 i, bool go, float[?, 5] before, float[?, 5] old) => "
        "(bool again, float[?, 5] after, float[?, 5] new, float[?, 5] each) {"
        "again = Identity(go)  at = Unsqueeze(i, front)  row = Gather(old, i)  twice = Add(row, row) "
        f'after = ScatterND(before, at, twice)  new = {other}  each = Identity(after) }}>(turns, "", x, x) '
        "d = Neg(x) }",
        front=[0],
    )
    for rows in 1, 6:
        model.check(x=normal(rows, 5), turns=np.array(rows))


@every_target
@pytest.mark.parametrize("size", ["?, ?", "12, 20"])
def test_group_norm_straight_after_a_convolution(pair, size):
    model = pair(
        f"(float[?, 3, {size}] x) => (float[] y) {{ c = Conv(x, taps)  shape = Shape(c) "
        "groups = Reshape(c, split)  n = InstanceNormalization(groups, gain, bias)  y = Reshape(n, shape) }",
        taps=normal(24, 3, 3, 3),
        split=[0, 4, -1],
        gain=normal(4),
        bias=normal(4),
    )
    model.check(x=normal(2, 3, 12, 20) + 3)


@every_target
def test_constants_repeated_for_a_batch_and_stacked_images(pair):
    model = pair(
        "(float[?, 8, 6, 6] x) => (float[] y) { shape = Shape(x)  spread = Expand(table, shape) "
        "mixed = MatMul(spread, square)  weights = Softmax(mixed) "
        "a = Conv<pads = [1, 1, 1, 1]>(x, taps)  b = Mul(a, weights) "
        "p = Unsqueeze(a, one)  q = Unsqueeze(b, one)  both = Concat<axis = 1>(p, q) "
        "sum = ReduceSum<keepdims = 0>(both, one)  y = Conv(sum, taps) }",
        table=normal(8, 6, 6),
        square=normal(6, 6),
        taps=normal(8, 8, 3, 3),
        one=[1],
    )
    for batch in 1, 3:
        model.check(x=normal(batch, 8, 6, 6))


def test_a_length_after_strides_stays_simple_through_reshapes(make_model, tmp_path):
    """As in WavLM. Were the length not known to be above 0, its formula would grow with each layer."""
    layers = " ".join(
        f"r{k} = Reshape(h{k}, column)  g{k} = Mul(r{k}, row)  t{k} = Reshape(g{k}, square) "
        f"s{k} = Softmax(t{k})  m{k} = MatMul(s{k}, r{k})  h{k + 1} = Transpose<perm = [0, 2, 1]>(m{k})"
        for k in range(12)
    )
    graph = (
        "(float[?, 1, ?] x) => (float[] h12) { a = Conv<strides = [5]>(x, taps) "
        "b = Conv<strides = [2]>(a, taps)  h0 = Conv<strides = [2]>(b, taps) "
        "n = Shape<start = 2>(h0)  row = Relu(h0) "
        f"column = Concat<axis = 0>(rest, n, one)  square = Concat<axis = 0>(rest, n, n)  {layers} }}"
    )
    model = Pair(make_model(graph, opset=19, taps=normal(1, 1, 10) / 3, rest=[-1], one=[1]), tmp_path / "p")
    for samples in 145, 700:
        model.check(x=normal(2, 1, samples))


@every_target
def test_a_sigmoid_is_accurate_to_its_last_places(pair):
    model = pair("(float[?] x) => (float[] y) { y = Sigmoid(x) }")
    x = np.float32([*np.linspace(-87, 30, 20_001), -89, -1e30, -np.inf, np.inf, np.nan])
    with np.errstate(over="ignore"):
        expected = 1 / (1 + np.exp(-x.astype(np.float64)))
    np.testing.assert_allclose(model.sessions[0].run(None, {"x": x})[0], expected, rtol=4e-7, atol=1e-38)


@every_target
def test_suppression_looks_further_when_the_best_boxes_strike_each_other(pair):
    model = pair(
        "(float[1, ?, 4] boxes, float[1, 2, ?] scores) => (int64[] y) "
        "{ y = NonMaxSuppression(boxes, scores, most, overlap) }",
        most=[5],
        overlap=np.float32([0.4]),
    )
    feed = {"boxes": boxes(900, 100)[None], "scores": RANDOM.random((1, 2, 900), np.float32)}
    feed["boxes"][0, :400] = feed["boxes"][0, 0]
    feed["scores"][0, 1, :400] += 1
    np.testing.assert_array_equal(model.check(**feed)[0], model.reference.run(None, feed)[0])


@every_target
def test_suppression_of_constant_scores_that_all_fail(pair):
    model = pair(
        "(float[1, 3, 4] boxes) => (int64[] y) { y = NonMaxSuppression(boxes, scores, most, half, half) }",
        scores=np.zeros((1, 1, 3), np.float32),
        most=[5],
        half=np.float32([0.5]),
    )
    assert model.check(boxes=boxes(3, 100)[None])[0].shape == (0, 3)


@every_target
def test_a_picture_of_any_size_is_brought_to_a_fixed_one(pair):
    model = pair(
        '(float[?, 3, ?, ?] x) => (float[] y) { y = Resize<mode = "linear">(x, "", "", sizes) }',
        sizes=[2, 3, 9, 20],
    )
    for height, width in (1, 1), (9, 20), (5, 33), (200, 301):
        model.check(x=normal(2, 3, height, width))


def test_a_few_samples_do_not_copy_the_image(make_model):
    graph = "(float[1, 32, 200, 200] x, float[1, 1, 64, 2] grid) => (float[] y) { y = GridSample(x, grid) }"
    assert report("inspect", make_model(graph, opset=19))["memory"]["arena_bytes"] < 100_000


@every_target
def test_an_exponential_is_accurate_over_its_whole_range(pair):
    model = pair("(float[?] x) => (float[] y) { y = Exp(x) }")
    x = np.float32([*np.linspace(-87, 88.7, 50_001), 89, 1e30, -200, -np.inf, np.inf, np.nan])
    with np.errstate(over="ignore"):
        expected = np.exp(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(model.sessions[0].run(None, {"x": x})[0], expected, rtol=2.5e-7)


@pytest.mark.parametrize("target", ["cpu"])
@pytest.mark.parametrize("scale", [0.0237, 3, 0.1, 1.9999999, 1e-25])
def test_a_rounded_quotient_is_that_of_a_division_even_beside_a_tie(pair, scale):
    scale = np.float32(scale)
    model = pair(
        "(float[?] x) => (float[] y, uint8[] z) "
        "{ q = Div(x, scale)  y = Round(q)  m = Neg(x)  z = QuantizeLinear(m, scale, zero) }",
        scale=np.array(scale),
        zero=np.array(7, np.uint8),
    )
    ties = (np.arange(-5000, 5000, dtype=np.float32) + 0.5) * scale
    beside = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([ties, *beside, np.float32([0, -0.0, 1e-44, -1e-44, 3e38, -3e38, np.inf, -np.inf])])
    y, z = model.sessions[0].run(None, {"x": x})
    with np.errstate(over="ignore"):
        expected = np.round(x / scale)
    np.testing.assert_array_equal(y.view(np.uint32), expected.view(np.uint32))
    np.testing.assert_array_equal(z, np.clip(7 - expected, 0, 255))


@every_target
@pytest.mark.parametrize(("shared", "layers"), [("", 1), (", float[] b", 2)])
@pytest.mark.parametrize("groups", [1, 16])
def test_parallel_branches_become_one_layer_unless_others_read_them(pair, tmp_path, shared, layers, groups):
    conv = f"Conv<pads = [1, 1, 1, 1], group = {groups}>"
    shape = (16, 16 // groups, 3, 3)
    model = pair(
        f"(float[?, 16, 9, 9] x) => (float[] y{shared}) {{ a = {conv}(x, u, c)  b = {conv}(x, v, d)"
        f"  e = {conv}(x, w)  f = Add(a, x)  g = Add(f, b)  y = Add(g, e) }}",
        **{name: normal(*shape, seed=k) for k, name in enumerate("uvw")},
        **{name: normal(16, seed=k) for k, name in enumerate("cd")},
    )
    model.check(x=normal(2, 16, 9, 9))
    sums = [launch for launch in launches_of(tmp_path / "p") if launch["generator"] != "pointwise"]
    assert len({launch["id"].partition("@")[0] for launch in sums}) == layers


@every_target
def test_a_dense_block(pair):
    model = pair(
        "(float[?, 4, ?, 5] x) => (float[] y, float[] d) { a = Conv(x, u)  b = Concat<axis = 1>(x, a)"
        "  c = Conv(b, v)  d = Concat<axis = 1>(x, a, c)  e = Conv(d, w)"
        "  f = Concat<axis = 1>(x, a, c, e, a)  y = Relu(f) }",
        u=normal(3, 4, 1, 1),
        v=normal(3, 7, 1, 1),
        w=normal(3, 10, 1, 1),
    )
    model.check(x=normal(2, 4, 6, 5))


@every_target
def test_a_sine_keeps_the_sign_of_zero(pair):
    model = pair("(float[?] x) => (float[] y) { y = Sin(x) }")
    assert np.signbit(model.check(x=np.float32([-0.0, 0, 1]))[0]).tolist() == [True, False, False]


@pytest.mark.parametrize("target", ["cpu"])
def test_branches_keep_tied_weights_and_a_rounding_by_addition(pair, tmp_path):
    layer = "a{0} = MatMul(h{0}, u)  b{0} = MatMul(h{0}, v)  h{1} = Add(a{0}, b{0})  "
    model = pair(
        f"(float[?, 64] h0) => (float[] y) {{ {''.join(layer.format(k, k + 1) for k in range(8))}"
        "c = MatMul(h8, p)  d = MatMul(h8, q)  e = Add(c, d)  f = Add(e, up)  y = Add(f, down) }",
        **{name: normal(64, 64, seed=k, scale=0.09) for k, name in enumerate("uvpq")},
        up=np.array(3 << 22, np.float32),
        down=np.array(-3 << 22, np.float32),
    )
    y = model.check(h0=normal(2, 64))[0]
    np.testing.assert_array_equal(y, np.round(y))
    assert (tmp_path / "p/weights.bin").stat().st_size < 5 * 64 * 64 * 4


@every_target
@pytest.mark.parametrize("channels", [2, 3, 4])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("uint8", np.uint8), ("int64", np.int64)])
def test_planes_become_padded_pixels(pair, channels, name, dtype):
    both = pair(
        f"({name}[n, {channels}, h, w] x) => (y) "
        "{ p = Pad(x, pads)  y = Transpose<perm = [0, 2, 3, 1]>(p) }",
        pads=[0, 0, 1, 3, 0, 0, 2, 1],
    )
    for size in (1, 1), (5, 28), (3, 83):
        both.check(x=abs(normal(2, channels, *size, scale=50)).astype(dtype))
