"""A package, moved elsewhere, builds into programs with only CMake and the system's compiler."""

import json
import os
import platform
import re
import shutil
from pathlib import Path

import onnx
import pytest

import ingot
from tests.support.application_packages import write_packages
from tests.support.command import DIGITS, INGOT, ROOT, SYSTEM_FIRST, cli, execute, refusal, report

SAMPLES = DIGITS.with_name("samples.txt")
TOOLCHAINS = {"gcc": ("gcc", "g++"), "clang": ("clang", "clang++")}
SEARCH_PATHS = {name: os.environ.get(name, "") for name in ("CMAKE_INCLUDE_PATH", "CMAKE_LIBRARY_PATH")}


def system(program, *arguments, **options):
    if not shutil.which(program, path=SYSTEM_FIRST):
        pytest.skip(f"{program} is not installed")
    return execute(program, *arguments, env={"PATH": SYSTEM_FIRST, **SEARCH_PATHS}, **options)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    written = tmp_path_factory.mktemp("written")
    write_packages(written)
    return written.rename(written.with_name("moved to a new place"))


def build(packages, folder, toolchain, flags, target="all"):
    c, cxx = TOOLCHAINS[toolchain]
    system(cxx, "--version")
    settings = {
        "PACKAGES": packages,
        "CMAKE_C_COMPILER": c,
        "CMAKE_CXX_COMPILER": cxx,
        "CMAKE_CXX_FLAGS": flags,
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    system("cmake", "-S", Path(__file__).with_name("apps"), "-B", folder, "-G", "Ninja", *definitions)
    system("cmake", "--build", folder, "--target", target, "--parallel", os.cpu_count())
    return folder


@pytest.fixture(scope="module", params=TOOLCHAINS)
def programs(packages, tmp_path_factory, request):
    return build(packages, tmp_path_factory.mktemp(request.param), request.param, "-O2")


def test_the_example_reads_its_samples(programs, packages):
    assert "10 of 10 right" in execute(programs / "read_digits", packages / "digits", SAMPLES).stdout


@pytest.mark.parametrize(
    "name",
    ["c_api", "classifier", "embedding", "in_a_server", "other_headers", "repeated_calls", "shared_model"],
)
def test_a_programs_own_checks_hold(programs, packages, name):
    assert execute(programs / name, packages / "digits").stderr == ""


def test_a_generator_gives_cpp_the_tokens_that_it_gives_python(programs, packages):
    assert execute(programs / "generation", packages / "decoder").stderr == ""
    printed = execute(programs / "generate", packages / "decoder", 6, 70, 80).stdout
    assert [[*map(int, printed.split())]] == ingot.Generator(packages / "decoder").generate(
        [[70, 80]], max_new_tokens=6
    )


@pytest.mark.skipif("OCL_ICD_VENDORS" not in os.environ, reason="./dev test offers PoCL")
def test_packages_for_two_targets_share_a_program_with_its_own_queue(programs, packages):
    system("cmake", "--build", programs, "--target", "own_queue", "--parallel", os.cpu_count())
    assert execute(programs / "own_queue", packages / "digits").stderr == ""


@pytest.mark.parametrize("programs", ["gcc"], indirect=True)
def test_a_program_without_a_gpus_library_says_so(programs, packages):
    assert (
        "does not link ingot_runtime_v1_opencl"
        in execute(programs / "read_digits", packages / "on_opencl", SAMPLES, status=1).stderr
    )


def test_a_program_refuses_the_files_of_another_compile(programs, tmp_path):
    other = ingot.compile(DIGITS, tmp_path / "package", dims={"batch": 10})
    assert "different compiles" in execute(programs / "read_digits", other, SAMPLES, status=1).stderr


def test_sessions_that_share_a_model_have_no_data_race(packages, tmp_path):
    program = build(packages, tmp_path, "gcc", "-O1 -fsanitize=thread", "shared_model") / "shared_model"
    # Older sanitizers cannot start under the address randomisation of newer kernels.
    assert system("setarch", "--addr-no-randomize", program, packages / "digits").stderr == ""


def test_a_program_needs_only_the_c_and_cpp_libraries(programs):
    needed = re.findall(r"NEEDED +([a-z_+]+)", system("objdump", "-p", programs / "read_digits").stdout)
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "libgcc_s", "libstdc++", "ld"}


def test_the_runtime_adds_under_64_kilobytes_to_a_program(programs, tmp_path):
    system("c++", "-xc++", "-", "-s", "-o", tmp_path / "empty", input="int main() {}")
    system("strip", programs / "c_api", "-o", tmp_path / "stripped")
    assert (tmp_path / "stripped").stat().st_size - (tmp_path / "empty").stat().st_size < 64_000


def test_the_generated_header_is_the_golden_one(tmp_path):
    package = ingot.compile(
        DIGITS,
        tmp_path / "package",
        cpu="x86-64-v3",
        dims={"batch": (1, 64)},
        flags=["--triple=x86_64-linux-gnu"],
    )
    assert (package / "include/digits.hpp").read_text() == Path(__file__).with_name(
        "digits.hpp.golden"
    ).read_text()


def test_any_tensor_name_gives_a_harmless_field(tmp_path):
    names = ["input.1", "input_1", "class", "a*/b", "7", "line\nbreak\\", '"; #error', "größe", "@NAME@"]
    inputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [name]) for name in names]
    output = onnx.helper.make_tensor_value_info("return", onnx.TensorProto.FLOAT, [None])
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Concat", names, ["return"], axis=0)], "g", inputs, [output]
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    include = ingot.compile(model.SerializeToString(), tmp_path / "package") / "include"
    source = """#include <model.hpp>
        static_assert(sizeof(ingot::model::Inputs) == 9 * sizeof(ingot::In<float, 1>));"""
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I", include]
    system("g++", *flags, "-xc++", "-", input=source)


def test_a_package_for_another_architecture_says_so(tmp_path):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    cli("compile", DIGITS, "-o", tmp_path / "package", "--triple", f"{other}-linux-gnu")
    assert f"was compiled for {other}" in refusal("run", tmp_path / "package", "-o", tmp_path / "out")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX-512 is an extension of x86-64")
@pytest.mark.parametrize("programs", ["gcc"], indirect=True)
def test_a_package_for_missing_instructions_says_so(programs, tmp_path):
    package = ingot.compile(DIGITS, tmp_path / "package", cpu="x86-64-v4")
    # Valgrind's simulated processor has no AVX-512.
    result = system(
        "valgrind", "--tool=none", "--quiet", programs / "read_digits", package, SAMPLES, status=1
    )
    assert "needs instructions that this processor lacks (avx512f" in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are those of x86-64")
def test_a_package_for_several_processors_runs_the_best_that_a_machine_allows(tmp_path):
    package = ingot.compile(DIGITS, tmp_path / "package", cpu="x86-64-v3,x86-64-v4,x86-64-v2")
    command = [INGOT, "bench", package, "--size=batch=3", "--seconds=0.001", "--threads=1", "--json"]
    native = json.loads(execute(*command, "--vs=onnxruntime", "--vs-model", DIGITS).stdout)
    assert native["module"] == report("inspect", DIGITS)["code"]["modules"][0]["name"]
    lowest = ingot.compile(DIGITS, tmp_path / "lowest", cpu="x86-64-v2")
    simulated = json.loads(system("valgrind", "--tool=none", "--quiet", *command, "--vs", lowest).stdout)
    assert simulated["module"] == "x86-64-v3"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the package holds x86-64 code")
def test_a_program_and_a_package_of_version_1_still_work(programs):
    package = ROOT / "tests/compatibility/v1"
    assert execute(programs / "v1_program", package).stderr == ""
    assert cli("inspect", package, "--verify").stdout.endswith("every checksum is right\n")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_kernels_in_c_build_cleanly_with_their_cmake_project(compiler, tmp_path):
    package = ingot.compile(DIGITS, tmp_path / "package", target="c")
    system(compiler, "--version")
    flags = [
        f"-DPACKAGE={package}",
        f"-DCMAKE_C_COMPILER={compiler}",
        "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror",
    ]
    system("cmake", "-S", DIGITS.parent, "-B", tmp_path / "build", "-G", "Ninja", *flags)
    system("cmake", "--build", tmp_path / "build")
    assert "10 of 10 right" in execute(tmp_path / "build/read_digits", package, SAMPLES).stdout


def test_kernels_in_c_for_an_unknown_processor_are_left_unbuilt(tmp_path):
    package = ingot.compile(DIGITS, tmp_path / "package", target="c", flags=["--triple=riscv64-linux-gnu"])
    assert [file.name for file in (package / "kernels").iterdir()] == ["digits.c"]
