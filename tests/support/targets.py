"""The targets whose kernels run without a GPU."""

import os

import pytest

needs_opencl = pytest.mark.skipif("OCL_ICD_VENDORS" not in os.environ, reason="./dev test offers PoCL")
every_target = pytest.mark.parametrize("target", ["cpu", "c", pytest.param("opencl", marks=needs_opencl)])
