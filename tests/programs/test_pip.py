"""pip builds Ingot from a folder or from git, in an environment that has nothing else."""

import os
import subprocess
import sys

import pytest

from tests.support.command import DIGITS, ROOT, execute

SCRIPT = """import sys, numpy, ingot as ort
session = ort.InferenceSession(sys.argv[1])
print(round(session.run(None, {"image": numpy.ones((3, 1, 8, 8), "float32")})[0].sum()))"""


@pytest.mark.parametrize("source", [ROOT, f"git+file://{ROOT}"], ids=["folder", "git"])
def test_pip_installs_the_module_and_the_command(source, tmp_path):
    execute(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    plain = {
        key: value for key, value in os.environ.items() if not key.startswith(("CMAKE", "LD_", "PYTHON"))
    }
    plain["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if "/ingot/env/" not in folder)
    subprocess.run([programs / "pip", "install", "--quiet", source, "onnxruntime"], env=plain, check=True)
    bare = {"PATH": "", "XDG_CACHE_HOME": tmp_path}
    assert execute(programs / "python", "-c", SCRIPT, DIGITS, cwd=tmp_path, env=bare).stdout == "3\n"
    assert "agrees with ONNX Runtime" in execute(programs / "ingot", "check", DIGITS, env=bare).stdout
