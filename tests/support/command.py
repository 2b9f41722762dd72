"""Runs programs as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
INGOT = ROOT / "build/bin/ingot"
DIGITS = ROOT / "examples/digits/digits.onnx"

# A PATH on which the system's compilers come before those that build Ingot.
BUILD_TOOLS = str(Path(sys.prefix, "bin"))
SYSTEM_FIRST = os.pathsep.join(sorted(os.get_exec_path(), key=BUILD_TOOLS.__eq__))
#: For `ingot generate`, which runs the python3 that it finds.
THIS_PYTHON_FIRST = os.environ | {"PATH": f"{BUILD_TOOLS}{os.pathsep}{os.environ['PATH']}"}


def execute(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def cli(*arguments, **options):
    return execute(INGOT, *arguments, **options)


def report(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def launches_of(*arguments):
    """The first variant of each launch that `ingot inspect` lists."""
    return [kernel for kernel in report("inspect", *arguments)["kernels"] if not kernel.get("variant")]


def refusal(*arguments, status=1, **options):
    """The cause that a failing command gives: one line, which only a fix may follow."""
    cause, *rest = cli(*arguments, status=status, **options).stderr.splitlines()
    assert cause.startswith("error: ")
    assert len(rest) <= 1 and all(line.startswith("  fix: ") for line in rest), rest
    return cause


def contents_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
