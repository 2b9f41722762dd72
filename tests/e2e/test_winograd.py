import numpy as np
import pytest

from tests.support.command import report
from tests.support.models import Pair, normal, write_model


def convolution(folder, channels, attributes):
    return write_model(
        folder / "model.onnx",
        f"""(float[n, 24, h, w] x) => (float[n, 40, a, b] y) {{
            mixed = Conv(x, mixing)
            product = Conv<{attributes}>(mixed, taps, bias)
            y = Relu(product)
        }}""",
        mixing=normal(48, 24, 1, 1),
        taps=normal(40, channels, 3, 3),
        bias=normal(40),
    )


def patch_side(package):
    return report("inspect", package)["kernels"][-1]["options"].get("winograd", 0)


@pytest.mark.parametrize(
    ("channels", "attributes"), [(48, "pads=[1,1,1,1]"), (24, "group=2, pads=[0,2,1,0]")]
)
def test_patches_cover_images_of_any_size(tmp_path, channels, attributes):
    pair = Pair(convolution(tmp_path, channels, attributes), tmp_path / "package")
    assert patch_side(pair.package) == 4
    for shape in [(1, 2, 1), (2, 5, 11), (1, 16, 16), (0, 4, 4), (3, 29, 18)]:
        pair.check(x=np.abs(normal(shape[0], 24, *shape[1:])))


@pytest.mark.parametrize("attributes", ["strides=[2,1]", "dilations=[1,2]"])
def test_other_windows_keep_plain_sums(tmp_path, attributes):
    pair = Pair(convolution(tmp_path, 48, attributes), tmp_path / "package")
    assert patch_side(pair.package) == 0
    pair.check(x=normal(1, 24, 9, 9))
