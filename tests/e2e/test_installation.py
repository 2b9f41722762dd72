"""An installed or unpacked Ingot works without the checkout and the build tools."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.command import DIGITS, ROOT, execute

GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|pthread|rt))\.so")


@pytest.fixture(scope="module")
def archive():
    return Path(execute(ROOT / "dev", "dist").stdout.strip())


@pytest.fixture(scope="module", params=["dist", "install"])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "dist":
        execute("tar", "-xf", request.getfixturevalue("archive"), cwd=folder)
    else:
        for _ in ("afresh", "over itself"):
            execute(ROOT / "dev", "install", "prefix", cwd=folder)
    [installed] = folder.iterdir()
    return installed.rename(folder / "moved to a new place")


def test_the_archive_is_small(archive):
    assert archive.stat().st_size < 50e6


def test_only_glibc_comes_from_outside(prefix):
    for program in (prefix / "bin/ingot", *prefix.rglob("libingot_runtime.so")):
        libraries = re.findall(r"(\S+) => (.*)", execute("ldd", program).stdout)
        outside = [name for name, place in libraries if not place.startswith(str(prefix))]
        assert outside and all(GLIBC.match(name) for name in outside)
        assert sys.prefix not in execute("readelf", "--dynamic", program).stdout


def test_the_command_compiles_and_runs_with_no_toolchain(prefix, tmp_path):
    link = tmp_path / "ingot"
    link.symlink_to(prefix / "bin/ingot")
    outcome = execute(link, "test", ROOT / "tests/cases/kv_cache_empty_past", env={"PATH": ""})
    assert outcome.stdout == "1 passed, 0 failed\n"


def test_the_module_compiles_and_runs(prefix, tmp_path):
    script = """import sys, numpy, ingot
session = ingot.Session(ingot.compile(sys.argv[1], "package"))
print(round(session.run(None, {"image": numpy.ones((3, 1, 8, 8), "float32")})[0].sum()))"""
    environment = {"PYTHONPATH": prefix / "lib/ingot/python"}
    assert execute(sys.executable, "-c", script, DIGITS, cwd=tmp_path, env=environment).stdout == "3\n"
