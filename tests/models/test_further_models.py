"""The architectures that the benchmarks hold out, against ONNX Runtime."""

import pytest

from tests.support.models import normal


@pytest.mark.parametrize(
    "name", ["densenet121", "inception_v3", "regnety", "swin_tiny", "unet", "lstm", "policy"]
)
def test_agrees_at_two_sizes(load, name):
    pair = load(name, "--seeded")
    [port] = pair.reference.get_inputs()
    for sizes in {"batch": 1, "frames": 100}, {"batch": 3, "frames": 7}:
        pair.check(**{port.name: normal(*(sizes.get(size, size) for size in port.shape))})
