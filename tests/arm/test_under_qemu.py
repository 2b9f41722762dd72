"""Packages for AArch64, with the runtime that they carry, under an emulator."""

import re

import numpy as np
import pytest

import ingot
from benchmarks import piped
from tests.support.code_product import CodeProduct
from tests.support.command import DIGITS, ROOT, execute
from tests.support.models import assert_close, normal, reference_session, write_model
from tests.support.onnx_cases import CASES, compile_case

COMPILER = "aarch64-conda-linux-gnu-g++"


def compile_for_arm(model, package, *flags):
    return ingot.compile(model, package, flags=["--triple=aarch64-linux-gnu", *flags])


@pytest.fixture(scope="session")
def run_on_arm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm")
    package = compile_for_arm(DIGITS, folder / "package")
    program = piped.build(
        [COMPILER], package, folder / "run", "-static-libstdc++", "-static-libgcc", "-pthread", "-ldl"
    )
    command = ["qemu-execve-aarch64", "-L", execute(COMPILER, "-print-sysroot").stdout.strip(), program]
    return lambda package, inputs, dtypes: piped.run([*command, package], inputs, dtypes)[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, run_on_arm, tmp_path):
    compiled = compile_case(case, tmp_path / "package", "--triple=aarch64-linux-gnu")
    compiled.assert_outputs(run_on_arm(compiled.package, compiled.feed.values(), compiled.dtypes))


def instructions_in(package):
    [code] = package.glob("kernels/*.o")
    return execute(COMPILER.replace("g++", "objdump"), "--disassemble", code).stdout


def test_a_product_takes_four_steps_from_one_load(run_on_arm, tmp_path):
    weights = normal(132, 50, seed=1)
    graph = "(float[n, 132] x) => (float[n, 50] y) { y = MatMul(x, w) }"
    package = compile_for_arm(write_model(tmp_path / "model.onnx", graph, w=weights), tmp_path / "package")
    assert re.search(r"fmla\s.*\.s\[3\]", instructions_in(package))
    for rows in 1, 23:
        x = normal(rows, 132)
        assert_close(run_on_arm(package, [x], [np.float32])[0], x @ weights)


@pytest.mark.parametrize(
    ("cpu", "expected"),
    [("cortex-a53", set()), ("cortex-a76", {"sdot"}), ("neoverse-v1", {"usdot", "sudot"})],
)
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_bytes_multiply_exactly_with_the_processors_own_instruction(
    run_on_arm, tmp_path, cpu, expected, dtype
):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    x = random.integers(limits.min, limits.max, (9, 70), dtype, endpoint=True)
    weights = random.integers(-128, 128, (70, 21), np.int8)
    x[0], x[1], weights[:, 0], weights[:, 1] = limits.min, limits.max, -128, 127
    graph = f"({dtype}[n, 70] x) => (int32[n, 21] y) {{ y = MatMulInteger(x, w, zero) }}"
    model = write_model(tmp_path / "model.onnx", graph, w=weights, zero=np.array(3, dtype))
    package = compile_for_arm(model, tmp_path / "package", f"--cpu={cpu}")
    assert set(re.findall(r"\b\w+dot\b", instructions_in(package))) == expected
    np.testing.assert_array_equal(
        run_on_arm(package, [x], [np.int32])[0], (np.int32(x) - 3) @ np.int32(weights)
    )


@pytest.mark.parametrize("cpu", ["cortex-a76", "neoverse-v1"])
@pytest.mark.parametrize("form", [{}, {"bits": 8, "has_zeros": True}], ids=str)
def test_codes_multiply_rounded_activations_by_dot_products(run_on_arm, tmp_path, cpu, form):
    product = CodeProduct(tmp_path, **form)
    package = compile_for_arm(product.path, tmp_path / "package", f"--cpu={cpu}")
    assert re.search(r"\b\w+dot\b", instructions_in(package))
    for x in normal(1, 192), normal(23, 192):
        assert_close(run_on_arm(package, [x], [np.float32])[0], product.in_bytes(x))


@pytest.mark.parametrize(("accumulate", "total"), [("f16", 2 * 2048), ("f16:64", 8192)])
def test_sums_in_float16_use_the_processors_own_instruction(accumulate, total, run_on_arm, tmp_path):
    graph = "(float[3, 8192] x) => (float[3, 16] y) { y = MatMul(x, w) }"
    model = write_model(tmp_path / "model.onnx", graph, w=np.ones((8192, 16), np.float32))
    flags = "--cpu=cortex-a76", "--compute=f16", "--accumulate", accumulate
    package = compile_for_arm(model, tmp_path / "package", *flags)
    assert re.search(r"fmla\s+v\d+\.8h", instructions_in(package))
    assert (run_on_arm(package, [np.ones((3, 8192), np.float32)], [np.float32])[0] == total).all()


def test_mobilenetv2(run_on_arm, tmp_path):
    model = execute(ROOT / "dev", "model", "mobilenetv2", "--seeded").stdout.strip()
    image = normal(1, 3, 224, 224)
    [actual] = run_on_arm(compile_for_arm(model, tmp_path / "package"), [image], [np.float32])
    assert_close(actual, reference_session(model).run(None, {"image": image})[0])
