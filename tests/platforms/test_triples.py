"""What each triple gives, and that its program builds."""

import re
import sys

import numpy as np
import pytest

import ingot
from benchmarks import piped
from tests.support.command import DIGITS, ROOT, execute, refusal
from tests.support.models import assert_close, normal, reference_session

ZIG = sys.executable, "-m", "ziglang"


@pytest.mark.parametrize(
    ("triple", "form", "library"),
    [
        ("x86_64-w64-windows-gnu", "COFF-x86-64", ".dll"),
        ("x86_64-pc-windows-msvc", "COFF-x86-64", ".dll"),
        ("arm64-apple-macos", "Mach-O arm64", ".dylib"),
        ("x86_64-apple-darwin", "Mach-O 64-bit x86-64", ".dylib"),
        ("aarch64-linux-android", "elf64-littleaarch64", ".so"),
    ],
)
def test_objects_have_their_systems_format_and_need_no_symbol(digits, triple, form, library):
    package = digits(f"--triple={triple}", "--embed")
    objects = sorted(package.glob("kernels/*.o"))
    assert len(objects) == 2 and len(list(package.glob(f"kernels/*{library}"))) == 1
    for file in objects:
        assert f"Format: {form}" in execute("llvm-readobj", file).stdout
        assert execute("llvm-nm", "--undefined-only", file).stdout == ""
    assert (package / "weights.bin").read_bytes() in objects[0].read_bytes()


@pytest.mark.parametrize("triple", ["x86_64-pc-windows-msvc", "arm64-apple-macos"])
def test_a_compile_repeats(digits, triple, tmp_path):
    again = ingot.compile(DIGITS, tmp_path / "package", flags=[f"--triple={triple}", "--embed"])
    for file in digits(f"--triple={triple}", "--embed").glob("kernels/*"):
        assert file.read_bytes() == (again / "kernels" / file.name).read_bytes()


@pytest.mark.parametrize("triple", ["aarch64-linux-android", "x86_64-linux-android"])
def test_androids_pages_have_16_kilobytes(digits, triple):
    [library] = digits(f"--triple={triple}", "--embed").glob("kernels/*.so")
    assert set(re.findall(r"LOAD.* (\w+)$", execute("llvm-readelf", "-l", library).stdout, re.MULTILINE)) == {
        "0x4000"
    }


@pytest.mark.parametrize("triple", ["aarch64-linux-android", "arm64-apple-macos"])
def test_the_register_that_the_system_keeps_is_left_alone(digits, triple):
    code = execute("llvm-objdump", "-d", digits(f"--triple={triple}", "--embed") / "kernels/digits.o").stdout
    assert re.search(r"\bx19\b", code) and not re.search(r"\b[xw]18\b", code)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--triple=wasm32-wasi --target=c", "by its triple"),
        ("--triple=s390x-linux-gnu --target=c", "little-endian"),
        ("--triple=aarch64-none-elf", "the runtime is for Linux"),
        ("--triple=x86_64-unknown-freebsd --target=c", "the runtime is for Linux"),
        ("--triple=i686-pc-windows-msvc --target=c", "64-bit processors"),
        ("--triple=nonsense --target=opencl", "architecture is unknown"),
        ("--triple=riscv64-linux-gnu", "cannot compile object files"),
        ("--triple=riscv64-linux-gnu --target=c --embed", "cannot compile object files"),
        ("--triple=arm64-apple-macos --target=cuda", "there is no CUDA"),
    ],
)
def test_a_triple_that_cannot_work_is_refused(flags, cause, tmp_path):
    assert cause in refusal("compile", DIGITS, "-o", tmp_path / "package", *flags.split())


def test_another_systems_package_is_not_run_here(digits):
    assert "was compiled for x86_64-windows" in refusal(
        "bench", digits("--triple=x86_64-pc-windows-msvc", "--embed")
    )


def test_only_the_platforms_files_use_what_msvc_lacks():
    foreign = re.compile(
        r"__builtin|__attribute__|__asm|__int128|\[\[gnu::|ssize_t|strcasestr|#include <\w+(/\w+)*\.h>"
    )
    allowed = re.compile(r"#include <(ingot/\w+|std(def|int))\.h>")
    files = [
        file for file in (ROOT / "runtime_stub").rglob("*.[ch]*") if not {"platform", "web"} & set(file.parts)
    ]
    assert len(files) > 50
    assert [file.name for file in files if foreign.search(allowed.sub("", file.read_text()))] == []


def zig(language, target):
    return [*ZIG, language, "-target", target, "-Wno-nullability-completeness"]


@pytest.mark.long
@pytest.mark.parametrize("triple", ["aarch64-macos", "x86_64-macos"])
def test_the_macos_program_links(digits, triple, tmp_path):
    package = digits(f"--triple={triple.replace('-', '-apple-')}", "--embed")
    rest = [*package.glob("runtime/*/*.cpp"), *package.glob("kernels/*.o")]
    main = ROOT / "examples/digits/main.cpp"
    sources = [main, *package.glob("runtime/*.cpp"), *rest]
    execute(
        *zig("c++", triple),
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-I",
        package / "include",
        *sources,
        "-o",
        tmp_path / "app",
    )
    assert "Mach-O" in execute("llvm-readobj", tmp_path / "app").stdout


@pytest.mark.long
@pytest.mark.parametrize("triple", ["riscv64-linux-gnu", "arm-linux-gnueabihf"])
def test_kernels_in_c_link_for_other_processors(digits, triple, tmp_path):
    package = digits(f"--triple={triple}", "--target=c")
    execute(*zig("cc", triple), "-O2", "-c", package / "kernels/digits.c", "-o", tmp_path / "kernels.o")
    assert piped.build(zig("c++", triple), package, tmp_path / "run", tmp_path / "kernels.o").exists()


@pytest.mark.long
def test_a_32_bit_program_runs(digits, tmp_path):
    package, target = digits("--triple=i686-linux-musl", "--target=c"), "x86-linux-musl"
    execute(*zig("cc", target), "-O2", "-c", package / "kernels/digits.c", "-o", tmp_path / "kernels.o")
    program = piped.build(
        zig("c++", target),
        package,
        tmp_path / "run",
        "-DKERNELS=digits_ingot_kernels",
        tmp_path / "kernels.o",
    )
    image = normal(50, 1, 8, 8)
    [actual], _ = piped.run([program, package, "2"], [image], [np.float32])
    assert_close(actual, reference_session(DIGITS).run(None, {"image": image})[0])
