"""The programs that the benchmarks run."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
INGOT = ROOT / "build/bin/ingot"


def run(*command: str | Path) -> tuple[str, int]:
    """Gives a command's output and its peak memory in bytes. One that fails has already said why."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return output, usage.ru_maxrss * 1024


def report(*arguments: str | Path) -> Any:
    return json.loads(run(INGOT, *arguments, "--json")[0])


def model_paths(names: list[str], seeded: bool = False) -> list[Path]:
    """A Python that has the recipes' packages runs them itself, and so needs nothing installed."""
    recipes = (
        [sys.executable, "-m", "models"] if importlib.util.find_spec("timm") else [f"{ROOT}/dev", "model"]
    )
    return [Path(line) for line in run(*recipes, *names, *["--seeded"] * seeded)[0].splitlines()]


def model_path(name: str, seeded: bool = False) -> Path:
    return model_paths([name], seeded)[0]
