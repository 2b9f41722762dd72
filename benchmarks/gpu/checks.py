"""Runs the test cases and whole models on the GPU, and those under compute-sanitizer."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnxruntime

from ingot._compiler import EXECUTABLE

ROOT = Path(__file__).parents[2]
CUDA, OPENCL = ["--target=cuda"], ["--target=opencl"]
IMAGES = [*OPENCL, "--opencl-images"]
HALVES = [*CUDA, "--compute=f16"]
#: A check's small sizes would pick none of the variants for large ones.
FORCED = [[f"--option=variant={number}"] for number in range(4)]
FORCED_HALVES = [[*HALVES, *forced] for forced in FORCED]
SETTINGS = [
    *FORCED_HALVES,
    *([*OPENCL, *forced] for forced in FORCED),
    CUDA,
    HALVES,
    [*HALVES, "--gpu=sm_80"],
    [*HALVES, "--accumulate=f16:128"],
    [*CUDA, "--compute=tf32"],
    OPENCL,
    IMAGES,
    [*IMAGES, "--compute=f16"],
]
#: Sizes that fit no tile.
MODELS = {
    "resnet50": ["batch=2", "height=97", "width=130"],
    "mobilenetv2": ["batch=3"],
    "convnext_tiny": ["batch=1"],
    "minilm": ["batch_size=3", "sequence_length=77"],
    "gpt2": ["batch=2", "sequence=5", "past=130", "total=135"],
    "driving": [],
}

Command = Sequence[str | Path]


def run_all(commands: Mapping[str, Command]) -> bool:
    """Prints the last line of each, or more of one that fails."""

    def passes(title: str) -> bool:
        result = subprocess.run(commands[title], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        lines = result.stdout.splitlines()[-1 if result.returncode == 0 else -20 :]
        print("ok  " if result.returncode == 0 else "FAIL", f"{title}:", "\n    ".join(lines), flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(passes, commands)))


def cases(onnx_cases: Path) -> bool:
    differing = (ROOT / "tests/expected_failures/differing.txt").read_text().splitlines()
    suites = [onnx_cases / name for name in ("node", "simple", "pytorch-converted", "pytorch-operator")]
    standard = [case for suite in suites for case in sorted(suite.glob("*/")) if case.name not in differing]
    test: Command = [
        EXECUTABLE,
        "test",
        f"--jobs={os.cpu_count()}",
        "--expected-failures",
        ROOT / "tests/expected_failures/cpu.txt",
        ROOT / "tests/cases",
    ]

    def passes(flags: Sequence[str], more: Sequence[Path]) -> bool:
        print("Cases with", *flags, flush=True)
        return subprocess.run([*test, *more, *flags]).returncode == 0

    verdicts = [passes(flags, standard) for flags in (CUDA, OPENCL, IMAGES)]
    # The standard's cases have fixed sizes, and so no variants.
    verdicts += [passes([*target, *forced], []) for target in (CUDA, OPENCL) for forced in FORCED]
    return all(verdicts)


def check_commands(scratch: Path, settings: Sequence[Sequence[str]]) -> dict[str, Command]:
    def export(name: str) -> str:
        recipe: Command = [sys.executable, "-m", "models", name, "--seeded", "--cache", scratch]
        return subprocess.run(recipe, cwd=ROOT, check=True, capture_output=True, text=True).stdout.strip()

    with ThreadPoolExecutor() as pool:
        files = dict(zip(MODELS, pool.map(export, MODELS), strict=True))
    [library] = Path(onnxruntime.__path__[0], "capi").glob("libonnxruntime.so*")
    return {
        " ".join([name, *flags]): [
            EXECUTABLE,
            "check",
            files[name],
            "--onnxruntime",
            library,
            *flags,
            *(f"--size={size}" for size in sizes),
        ]
        for name, sizes in MODELS.items()
        for flags in settings
    }


def models(scratch: Path) -> bool:
    return run_all(check_commands(scratch, SETTINGS))


def sanitizer(scratch: Path) -> bool:
    commands = check_commands(scratch, [CUDA, HALVES, FORCED_HALVES[-1], [*HALVES, "--weights=int4"]])
    commands["cases"] = [EXECUTABLE, "test", *CUDA, ROOT / "tests/cases"]
    return run_all(
        {
            f"{tool}, {title}": ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", *command]
            for tool in ("memcheck", "racecheck")
            for title, command in commands.items()
        }
    )
