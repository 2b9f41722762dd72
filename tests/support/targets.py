"""The targets whose kernels run without a GPU."""

import os

import pytest

needs_opencl = pytest.mark.skipif("OCL_ICD_VENDORS" not in os.environ, reason="./dev test offers PoCL")
needs_webgpu = pytest.mark.skipif("VK_DRIVER_FILES" not in os.environ, reason="./dev test offers WebGPU")
NATIVE = ["cpu", "c", pytest.param("opencl", marks=needs_opencl)]
every_target = pytest.mark.parametrize(
    "target", [*NATIVE, pytest.param("webgpu", marks=pytest.mark.on_request)]
)
every_target_for_own_kernels = pytest.mark.parametrize("target", NATIVE)
