"""The CPU's cases, for targets that `ingot test` cannot run."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import ingot
from tests.support.command import ROOT

DATA = Path(onnx.__path__[0], "backend/test/data")
LEFT_OUT = {
    name
    for listing in ("cpu.txt", "differing.txt")
    for name in re.findall(
        r"^[^#\s]+", (ROOT / "tests/expected_failures" / listing).read_text(), re.MULTILINE
    )
}
CASES = sorted(
    (
        case
        for suite in (
            ROOT / "tests/cases",
            *(DATA / name for name in ("node", "simple", "pytorch-converted", "pytorch-operator")),
        )
        for case in suite.iterdir()
        if case.is_dir() and case.name not in LEFT_OUT
    ),
    key=lambda case: case.name,
)


def read_array(file):
    return onnx.numpy_helper.to_array(onnx.load_tensor(file))


@dataclass
class CompiledCase:
    package: Path
    feed: dict
    expected: list

    @property
    def dtypes(self):
        return [array.dtype for array in self.expected]

    def assert_outputs(self, actual):
        for ours, theirs in zip(actual, self.expected, strict=True):
            assert ours.shape == theirs.shape
            if "float" not in theirs.dtype.name:
                np.testing.assert_array_equal(ours, theirs)
                continue
            # The tolerances of `ingot test`.
            rtol, atol = (1e-3, 1e-5) if theirs.itemsize >= 4 else (1e-2, 1e-2)
            np.testing.assert_allclose(ours.astype(np.float64), theirs.astype(np.float64), rtol, atol)


def compile_case(case, package, *flags):
    """For its first data set. Inputs that the compiler asks for become constants."""
    data, graph = case / "test_data_set_0", onnx.load(case / "model.onnx").graph
    fixed = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in fixed]
    files = {name: data / f"input_{k}.pb" for k, name in enumerate(names)}
    flags = list(flags)
    while True:
        try:
            ingot.compile(case / "model.onnx", package, flags=flags)
            break
        except ingot.CompileError as error:
            if not (wanted := re.findall(r"--const (\S+)=FILE", str(error))):
                raise
            flags += [f"--const={name}={files.pop(name)}" for name in wanted]
    expected = [read_array(data / f"output_{k}.pb") for k in range(len(graph.output))]
    return CompiledCase(package, {name: read_array(file) for name, file in files.items()}, expected)
