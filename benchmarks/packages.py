"""Exports and packages, as tasks for a pool."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import onnx

from benchmarks.commands import ROOT
from benchmarks.pool import Failure, Task
from models.catalogue import obtain
from models.request import Request


@dataclass(frozen=True)
class Workshop:
    compiler: Path
    #: For exports, which a later run may use again.
    kept: Path
    scratch: Path
    #: For every compile. Each replaces a package's own flag of the same name.
    flags: tuple[str, ...] = ()

    def export(self, recipe: str) -> "Model":
        path = self.kept / f"{recipe}-seeded.onnx"
        return Model(path, Task(f"exporting {recipe}", _export, (recipe, path), seconds=25))

    def written(self, name: str, text: str) -> "Model":
        """From ONNX's textual form."""
        path = self.scratch / f"{name}.onnx"
        return Model(path, Task(f"writing {name}", _write, (text, path), seconds=0))


@dataclass(frozen=True)
class Model:
    path: Path
    task: Task


@dataclass(frozen=True)
class Cost:
    """Of a compile. Other tasks run meanwhile, which changes the processor's time the least."""

    seconds: float
    processor_seconds: float
    package_bytes: int


@dataclass(frozen=True)
class Package:
    workshop: Workshop
    model: Model
    #: Tells it from the model's other packages.
    label: str
    flags: tuple[str, ...]
    needs: tuple[Task, ...] = ()
    seconds: float = 10

    @property
    def path(self) -> Path:
        return self.workshop.scratch / f"{self.model.path.stem}-{self.label}"

    def task(self) -> Task:
        needs = self.model.task, *self.needs
        return Task(f"compiling {self.path.name}", _compile, (self,), needs, self.seconds)

    def pinned(self, sizes: dict[str, int]) -> "Package":
        label = "-".join([self.label, *map(str, sizes.values())])
        pins = (f"--dim={name}={size}" for name, size in sizes.items())
        return Package(self.workshop, self.model, label, (*self.flags, *pins), self.needs, self.seconds)

    def cost(self) -> Cost:
        return Cost(*json.loads(Path(f"{self.path}.json").read_text()))


def target_flags(target: str) -> tuple[str, ...]:
    """CUDA is measured in float16, and the rest in float32."""
    return (f"--target={target}", *["--compute=f16"] * (target == "cuda"))


def run(*command: str | Path) -> tuple[str, float]:
    """Gives a command's output and the processor's seconds, or raises what it complained of."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        _, status, usage = os.wait4(
            (process := subprocess.Popen(command, stdout=output, stderr=errors)).pid, 0
        )
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise Failure(f"status {process.returncode}: {errors.read()[-1500:]}")
        return output.read(), usage.ru_utime + usage.ru_stime


def _export(recipe: str, path: Path) -> None:
    if importlib.util.find_spec("timm"):
        obtain(Request(recipe, seeded=True, exporter="torchscript", cache=path.parent))
    else:
        run(ROOT / "dev", "model", recipe, "--seeded", "--cache", path.parent)


def _write(text: str, path: Path) -> None:
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), path)


def _compile(package: Package) -> None:
    workshop = package.workshop
    replaced = {flag.partition("=")[0] for flag in workshop.flags} - {"--dim"}
    flags = [flag for flag in package.flags if flag.partition("=")[0] not in replaced]
    start = time.perf_counter()
    _, processor_seconds = run(
        workshop.compiler, "compile", package.model.path, "-o", package.path, *flags, *workshop.flags
    )
    size = sum(file.stat().st_size for file in package.path.rglob("*") if file.is_file())
    Path(f"{package.path}.json").write_text(
        json.dumps([time.perf_counter() - start, processor_seconds, size])
    )
    if "--target=cpu" not in flags and importlib.util.find_spec("ingot"):
        # The driver translates the kernels now, beside other work, and keeps them in its cache.
        run(sys.executable, "-c", "import sys, ingot; ingot.Session(sys.argv[1])", package.path)
