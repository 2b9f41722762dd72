"""An installed or unpacked Ingot works without the checkout and the build tools."""

import re
import sys
import tarfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

from tests.support.command import BUILD_TOOLS, DIGITS, ROOT, SYSTEM_FIRST, execute

GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|pthread|rt))\.so")
SCRIPT = """import sys, numpy, ingot
session = ingot.Session(ingot.compile(sys.argv[1], "package"))
print(round(session.run(None, {"image": numpy.ones((3, 1, 8, 8), "float32")})[0].sum()))"""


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


def test_each_library_has_its_notice(archive):
    [wheel] = archive.parent.glob("*.whl")
    notices = (ROOT / "licenses/README.md").read_text()
    with tarfile.open(archive) as tar, zipfile.ZipFile(wheel) as zipped:
        for names in tar.getnames(), zipped.namelist():
            files = {Path(name).name for name in names}
            assert files >= {"README.md", *re.findall(r"\]\(([\w-]+\.txt)\)", notices)}
            patterns = re.findall(r"`(\S+)`", notices)
            libraries = [file for file in files if ".so" in file]
            assert libraries and not [x for x in libraries if not any(fnmatch(x, each) for each in patterns)]


def test_the_wheel_gives_the_command_and_the_module(archive, tmp_path):
    [wheel] = archive.parent.glob("*.whl")
    # NumPy comes from the parent, so that the test needs no network.
    execute(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    execute(python, "-m", "pip", "install", "--no-index", wheel)
    execute(python.with_name("ingot"), "compile", DIGITS, "-o", "by command", cwd=tmp_path, env={})
    assert execute(python, "-c", SCRIPT, DIGITS, cwd=tmp_path, env={}).stdout == "3\n"


@pytest.mark.parametrize(
    ("prefix", "generator"), [("dist", "Ninja"), ("install", "Unix Makefiles")], indirect=["prefix"]
)
def test_cmake_compiles_a_model_when_it_changes(prefix, generator, make_model, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.16)
        project(app LANGUAGES CXX)
        find_package(Ingot 0.1 REQUIRED)
        ingot_add_model(first MODEL "a model.onnx" EMBED FLAGS --dim n=1)
        ingot_add_model(second MODEL "a model.onnx")
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE ingot::first ingot::second)
        target_compile_definitions(app PRIVATE FOLDER="${second_PACKAGE}")""")
    (tmp_path / "main.cpp").write_text("""#include <cstdio>
        #include <first.hpp>
        #include <second.hpp>
        int main() {
          const float x = 4;
          ingot::first::Session first(ingot::first::Model{});
          ingot::second::Session second(ingot::second::Model{FOLDER});
          ingot::first::Outputs once;
          ingot::second::Outputs twice;
          if (!first.run({{&x, {1}}}, once).ok() || !second.run({once.y}, twice).ok()) return 1;
          std::printf("%g", *twice.y.data);
        }""")

    def cmake(*arguments):
        return execute("cmake", *arguments, cwd=tmp_path, env={"PATH": SYSTEM_FIRST}).stdout

    cmake("-B", "build", "-G", generator, "-DCMAKE_BUILD_TYPE=Debug", f"-DCMAKE_PREFIX_PATH={prefix}")
    for function, result in ("Neg", "4"), ("Sqrt", "1.41421"):
        make_model(f"(float[n] x) => (float[n] y) {{ y = {function}(x) }}", name="a model")
        assert cmake("--build", "build", "--parallel", 2).count("Compiling the model") == 2
        assert execute(tmp_path / "build/app").stdout == result
    assert "Compiling the model" not in cmake("--build", "build")


def test_only_glibc_comes_from_outside(prefix):
    for program in (
        prefix / "bin/ingot",
        prefix / "lib/ingot/libingot.so",
        *prefix.rglob("_native.abi3.so"),
    ):
        libraries = re.findall(r"(\S+) => (.*)", execute("ldd", program).stdout)
        outside = [name for name, place in libraries if not place.startswith(str(prefix))]
        assert outside and all(GLIBC.match(name) for name in outside)
        assert sys.prefix not in execute("readelf", "--dynamic", program).stdout


def test_the_command_compiles_and_runs_with_no_toolchain(prefix, tmp_path):
    link = tmp_path / "ingot"
    link.symlink_to(prefix / "bin/ingot")
    outcome = execute(link, "test", ROOT / "tests/cases/kv_cache_empty_past", env={"PATH": ""})
    assert outcome.stdout == "1 passed, 0 failed\n"


def test_check_finds_the_onnx_runtime_of_python(prefix):
    assert "agrees" in execute(prefix / "bin/ingot", "check", DIGITS, env={"PATH": BUILD_TOOLS}).stdout
    assert "pip install" in execute(prefix / "bin/ingot", "check", DIGITS, env={"PATH": ""}, status=1).stderr


def test_the_module_compiles_and_runs(prefix, tmp_path):
    environment = {"PYTHONPATH": prefix / "lib/ingot/python"}
    assert execute(sys.executable, "-c", SCRIPT, DIGITS, cwd=tmp_path, env=environment).stdout == "3\n"
