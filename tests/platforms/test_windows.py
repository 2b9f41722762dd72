"""Packages for Windows, built with MinGW and run under Wine."""

import os
import shutil

import numpy as np
import pytest

import ingot
from benchmarks import piped
from benchmarks.wine import MINGW, wine_environment
from tests.support.command import DIGITS, ROOT, execute
from tests.support.models import assert_close, normal, recipe, reference_session, write_model
from tests.support.onnx_cases import compile_case

pytestmark = pytest.mark.skipif(
    not (shutil.which(MINGW) and shutil.which("wine")), reason="there is no MinGW or no Wine"
)
GNU, MSVC = "--triple=x86_64-w64-windows-gnu", "--triple=x86_64-pc-windows-msvc"


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wine")
    with wine_environment(folder) as environment:
        yield environment
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The usual CMake lines, with a package of each triple, and one for OpenCL."""
    folder = tmp_path_factory.mktemp("programs")
    ingot.compile(DIGITS, folder / "gnu", flags=[GNU])
    ingot.compile(DIGITS, folder / "msvc", flags=[MSVC, "--embed", "--name=embedded"])
    (folder / "embedded.cpp").write_text("""#include <embedded.hpp>
        int main() {
          const ingot::embedded::Model model;
          ingot::embedded::Session session(model);
          const float blank[64] = {};
          ingot::embedded::Outputs outputs;
          if (!session.run({{blank, {1, 1, 8, 8}}}, outputs).ok()) return 200;
          return int(100 * outputs.probabilities.data[1]);
        }""")
    (folder / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.16)
        project(programs LANGUAGES CXX)
        add_compile_options(-Wall -Wextra -Werror)
        add_link_options(-static)
        add_subdirectory(gnu)
        add_subdirectory(msvc)
        link_libraries(ingot::digits ingot::embedded)
        add_executable(embedded embedded.cpp)
        add_executable(read_digits {ROOT}/examples/digits/main.cpp)
        add_executable(run_piped {piped.SOURCE})
        add_executable(with_gpus EXCLUDE_FROM_ALL {piped.SOURCE})
        target_link_libraries(with_gpus ingot_runtime_v1_opencl
                              ingot_runtime_v1_cuda ingot_runtime_v1_webgpu)""")
    cross = "-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_CXX_COMPILER={MINGW}"
    execute("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *cross)
    execute("cmake", "--build", folder / "build", "--parallel", os.cpu_count())
    return folder


@pytest.fixture
def run_on_windows(programs, wine):
    def run(package, inputs, dtypes, program="run_piped"):
        return piped.run(["wine", programs / f"build/{program}.exe", package, "2"], inputs, dtypes, wine)[0]

    return run


def test_linked_kernels_run_from_a_path_with_accents(programs, wine, tmp_path):
    package = shutil.copytree(programs / "gnu", tmp_path / "modèle à ß")
    samples = ROOT / "examples/digits/samples.txt"
    assert (
        "10 of 10 right"
        in execute("wine", programs / "build/read_digits.exe", package, samples, env=wine).stdout
    )


def test_an_embedded_package_for_msvc_links_and_runs(programs, wine):
    [[blank]] = reference_session(DIGITS).run(None, {"image": np.zeros((1, 1, 8, 8), np.float32)})
    execute("wine", programs / "build/embedded.exe", env=wine, status=int(100 * blank[1]))


@pytest.mark.every(71)
def test_case(case, run_on_windows, tmp_path):
    compiled = compile_case(case, tmp_path / "modèle", MSVC if len(case.name) % 2 else GNU)
    compiled.assert_outputs(run_on_windows(compiled.package, compiled.feed.values(), compiled.dtypes))


def test_a_frame_of_many_pages_is_probed(run_on_windows, tmp_path):
    # All the multiples are live at once, so they spill.
    up = " ".join(f"s{k + 1} = Add(s{k}, s0)" for k in range(69))
    down = " ".join(f"t{k} = Add(t{k + 1}, s{k})" for k in reversed(range(70)))
    steps = f"s0 = Cast<to = 11>(x) {up} t70 = Tan(s69) {down} y = Cast<to = 1>(t0)"
    graph = f"(float[n] x) => (float[n] y) {{ {steps} }}"
    package = ingot.compile(write_model(tmp_path / "model.onnx", graph), tmp_path / "package", flags=[GNU])
    assert "ingot_probe_stack" in execute("objdump", "--reloc", package / "kernels/model.o").stdout
    x = normal(100_000)
    [actual] = run_on_windows(package, [x], [np.float32])
    assert_close(actual, np.float32(np.tan(70 * np.float64(x)) + 2485 * np.float64(x)))


def test_failures_name_their_cause(run_on_windows, digits, tmp_path):
    for package, cause in (
        (tmp_path / "nowhere", "nowhere/schedule.bin: "),
        (digits(), "was compiled for x86_64, and this machine is x86_64-windows"),
        (digits(GNU, "--target=cuda"), "does not link ingot_runtime_v1_cuda"),
    ):
        with pytest.raises(RuntimeError, match=cause):
            run_on_windows(package, [], [])


@pytest.mark.long
def test_the_libraries_for_gpus_build_and_look_for_their_drivers(programs, run_on_windows, digits):
    execute("cmake", "--build", programs / "build", "--target", "with_gpus")
    for target, file in ("cuda", "nvcuda.dll"), ("webgpu", "wgpu_native.dll"):
        with pytest.raises(RuntimeError, match=f"there is no .* driver: {file}"):
            run_on_windows(digits(GNU, f"--target={target}"), [], [], "with_gpus")


@pytest.mark.long
def test_mobilenetv2(run_on_windows, tmp_path):
    model, image = recipe("mobilenetv2", "--seeded"), normal(1, 3, 224, 224)
    [actual] = run_on_windows(ingot.compile(model, tmp_path / "modèle", flags=[GNU]), [image], [np.float32])
    assert_close(actual, reference_session(model).run(None, {"image": image})[0])
