"""QuantizeLinear gives the codes of a true division, however a target works it out."""

import numpy as np
import pytest

import ingot
from tests.support.targets import every_target


@every_target
@pytest.mark.parametrize("zero", [0, 130, 131, 255])
def test_quantising_rounds_ties_to_even_and_saturates(make_model, tmp_path, target, zero):
    scales = np.float32([0.1, -0.25, 3e-25])
    steps = np.float32([*np.arange(-260, 260, 0.5), 1e30, -1e30, np.inf, -np.inf, np.nan])
    trip = "q{0} = QuantizeLinear(x, s{0}, zero)  y{0} = DequantizeLinear(q{0}, s{0}, zero)"
    model = make_model(
        f"(float[n] x) => (q0, y0, q1, y1, q2, y2) {{ {' '.join(map(trip.format, range(3)))} }}",
        zero=np.uint8(zero),
        **{f"s{k}": scale for k, scale in enumerate(scales)},
    )
    ties = np.outer(scales, steps).ravel()
    x = np.concatenate([np.nextafter(ties, ties + way) for way in np.float32([-1, 0, 1])])
    outputs = ingot.Session(ingot.compile(model, tmp_path / "package", target=target)).run(None, {"x": x})
    for scale, codes, values in zip(scales, outputs[::2], outputs[1::2], strict=True):
        with np.errstate(over="ignore"):
            expected = np.clip(np.nan_to_num(np.rint(x / scale) + zero), 0, 255)
        np.testing.assert_array_equal(codes, expected)
        np.testing.assert_array_equal(values, (expected - zero) * scale)
