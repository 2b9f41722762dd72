"""The core models and the driving network on OpenCL, against ONNX Runtime."""

import pytest

from tests.support.command import report
from tests.support.models import recipe

SIZES = {
    "resnet50": {"batch": 2, "height": 97, "width": 130},
    "mobilenetv2": {},
    "convnext_tiny": {},
    "minilm": {"batch_size": 2, "sequence_length": 37},
    "gpt2": {"sequence": 3, "past": 5, "total": 8},
    "driving": {},
}


@pytest.mark.parametrize("flags", [[], ["--opencl-images"]], ids=["buffers", "images"])
@pytest.mark.parametrize("name", SIZES)
def test_agrees_with_onnx_runtime(name, flags):
    sizes = [f"--size={dimension}={size}" for dimension, size in SIZES[name].items()]
    model = recipe(name, *([] if name in ("resnet50", "minilm", "gpt2") else ["--seeded"]))
    assert report("check", model, "--target=opencl", *flags, *sizes)["passed"]
