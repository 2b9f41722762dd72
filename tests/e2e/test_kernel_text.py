"""Instructions that would slow a kernel, and are not in it."""

import re

import numpy as np
import pytest

from tests.support.command import cli
from tests.support.models import normal


@pytest.fixture
def kernels_of(make_model, tmp_path):
    def dump(graph, **weights):
        cli("compile", make_model(graph, **weights), "-o", tmp_path / "package", "--dump", tmp_path / "dump")
        return next((tmp_path / "dump").glob("*kernels.txt")).read_text()

    return dump


def test_planes_are_woven_into_pixels(kernels_of):
    text = kernels_of("(uint8[n, 3, 64, 64] x) => (y) { y = Transpose<perm = [0, 2, 3, 1]>(x) }")
    assert "shuffle" in text and not re.search("gather|scatter", text)


def test_a_few_channels_go_to_their_planes_without_a_scatter(kernels_of):
    text = kernels_of("(float[n, 8, 9, 9] x) => (y) { y = Conv(x, w) }", w=normal(2, 8, 1, 1))
    assert "store" in text and "scatter" not in text


@pytest.mark.parametrize(("width", "prefetches"), [(256, False), (4096, True)])
def test_a_loop_prefetches_only_weights_that_leave_the_cache(width, prefetches, kernels_of):
    text = kernels_of(
        """(float[1, 512] x, int64 turns) => (y) {
            y = Loop<body = turn(int64 i, bool go, float[1, 512] a) => (bool again, float[1, 512] after) {
                again = Identity(go)  first = DequantizeLinear(codes, scale)  b = MatMul(a, first)
                c = MatMul(b, across)  back = Gather(mostly_unread, zero)  after = MatMul(c, back)
            }>(turns, "", x) }""",
        codes=normal(512, width, scale=20).astype(np.int8),
        scale=np.float32(0.01),
        across=normal(width, 16),
        mostly_unread=normal(100, 16, 512),
        zero=0,
    )
    assert ("prefetch" in text) == prefetches
