"""The compiler passes over an --option wherever it is not legal, and a test would then try other kernels."""

import pytest

import ingot
from tests.support.command import report


def compile_forcing(model, package, flags, **keywords):
    """`ingot.compile`, and asserts that some kernel took each `--option=NAME=N` among the flags."""
    flags = list(map(str, flags))
    assert "--option" not in flags, "write --option=NAME=N"
    package = ingot.compile(model, package, flags=flags, **keywords)
    for _, name, value in (flag.split("=") for flag in flags if flag.startswith("--option=")):
        if name == "merge":
            continue  # It is no kernel's.
        taken = {kernel["options"].get(name) for kernel in report("inspect", package)["kernels"]} - {None}
        if name == "matrix unit" and not taken:
            pytest.skip("this processor lacks AVX-512 for that type")
        assert int(value) in taken, f"no kernel took --option {name}={value}"
    return package
