"""ONNX Runtime's CausalConvWithState, which the build's own release lacks."""

from itertools import product

from tests.support.cases import assert_pass, node_case
from tests.support.models import normal

BATCH, CHANNELS = 2, 6


def case(taps, dilation, channels_last, has_all):
    def sequence(length, seed):
        return normal(*((BATCH, length, 2, 3) if channels_last else (BATCH, CHANNELS, length)), seed=seed)

    optional = [normal(CHANNELS, seed=2), sequence((taps - 1) * dilation, 3)] * has_all
    return node_case(
        "com.microsoft.CausalConvWithState",
        *([sequence(length, 0), normal(CHANNELS, 1, taps, seed=1), *optional] for length in (1, 2, 19)),
        outputs=2,
        dilation=dilation,
        channels_last=channels_last,
        activation="silu" if has_all else "none",
    )


def test_it_agrees_with_onnx_runtime(tmp_path):
    settings = product((1, 3, 4), (1, 2), (0, 1), (False, True))
    assert_pass({each: case(*each) for each in settings}, tmp_path)
