"""Operators at the sizes where their lowering or their generator takes another method."""

import numpy as np
import pytest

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
