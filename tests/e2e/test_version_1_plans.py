"""Plans of format 1, which name launches, are still followed."""

import json
import platform
import shutil
import tarfile

import numpy as np
import pytest

import ingot
from tests.support.command import DIGITS, ROOT, cli, execute, refusal, report
from tests.support.mock_cuda import LIBRARY, MockCuda
from tests.support.models import Pair, assert_close, normal
from tests.support.plan_models import STACK, STACK_WEIGHTS
from tests.support.plans import ROW_TIMES_MATRIX, in_c, plan_with, write_plan
from tests.support.targets import needs_opencl

ARCHIVE = ROOT / "tests/compatibility/v1_plans.tar.xz"
RENAMED = {"down": "engine rows", "across": "engine columns"}
NEGATE = "(float[n] x) => (float[n] y) { y = Neg(x) }"
NEGATION = {"launch": "y", "buffers": ["in0: float32[n]", "out0: float32[n]"], "tasks": "n"}
PRODUCT = {
    "buffers": ["in0: float32[n, 16]", "const0: float32[16, 16]", "out0: float32[n, 16]"],
    "tasks": "n",
}
MULTIPLY = in_c("multiply(a + 16 * k, b, c + 16 * k);", ROW_TIMES_MATRIX)

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the plans were recorded for x86-64")
needs_mock = pytest.mark.skipif(
    not LIBRARY.exists() or not shutil.which("ptxas"), reason="it needs the mock driver and ptxas"
)


def old_plan(folder, source, *entries, **fields):
    return plan_with(folder, source, *entries, format_version=1, **fields)


def recorded(**marks):
    with tarfile.open(ARCHIVE) as archive:
        names = [
            name.removesuffix("/case.json") for name in archive.getnames() if name.endswith("/case.json")
        ]
    return [
        pytest.param(name, marks=mark)
        for target, mark in marks.items()
        for name in names
        if name.startswith(f"{target}/")
    ]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    shutil.unpack_archive(ARCHIVE, folder, filter="data")
    return folder


def compile_as_released(folder, package):
    """Gives the recorded case, and the command's model and flags."""
    case = json.loads((folder / "case.json").read_text())
    arguments = folder / "model.onnx", *case["flags"], "--plan", folder / "plan.json"
    notes = cli("compile", *arguments, "-o", package).stderr.splitlines()
    # Where every kernel is replaced, none is left to take a forced option.
    notes = [note for note in notes if not note.startswith("note: --option")]
    assert ["as in the first release" in note for note in notes] == [True] * ("corrected" in folder.name)
    manifest = report("inspect", package)
    assert [manifest.get(key) for key in ("compute", "layers")] == [case["compute"], case["layers"]]
    assert len(hand_written(manifest)) == len(hand_written(case))
    for kernel in case["kernels"]:
        kernel["options"] = {
            RENAMED.get(option, option): value for option, value in kernel["options"].items()
        }
    if not hand_written(case):
        for kernel, released in zip(manifest["kernels"], case["kernels"], strict=True):
            # Later options are off.
            assert kernel["options"] == dict.fromkeys(kernel["options"], 0) | released["options"]
            assert (kernel["id"], kernel["generator"]) == (released["id"], released["generator"])
    return case, arguments


def hand_written(manifest):
    return [kernel for kernel in manifest["kernels"] if kernel["generator"] == "hand-written"]


@pytest.mark.parametrize("name", recorded(cpu=on_x86, c=on_x86, opencl=needs_opencl))
def test_a_recorded_plan_runs(recordings, tmp_path, name):
    case, arguments = compile_as_released(recordings / name, tmp_path / "package")
    # A decoder has one set of launches for a single token, and one for more.
    reports = [report("check", *arguments, *case["checking"])]
    if "one token" in name:
        reports.append(report("check", *arguments, "--size=n=3"))
    assert all(each["passed"] for each in reports)
    ran = zip(*([use["ran"] for use in each.get("replacements", [])] for each in reports), strict=True)
    assert [any(flags) for flags in ran] == [True] * len(hand_written(case))


@pytest.mark.parametrize("name", recorded(cuda=needs_mock))
def test_a_recorded_plan_for_cuda_assembles(recordings, tmp_path, name):
    compile_as_released(recordings / name, tmp_path / "package")
    module = report("inspect", tmp_path / "package")["code"]["modules"][0]
    command = "ptxas", "-O0", "-arch=sm_90a", tmp_path / "package" / module["file"], "-o", tmp_path / "cubin"
    assert "warning" not in execute(*command).stderr


@needs_mock
@pytest.mark.parametrize(("name", "grid"), [("run", 40), ("operator", 5)])
def test_a_recorded_kernel_for_cuda_is_launched(recordings, tmp_path, name, grid):
    compile_as_released(recordings / "cuda" / name, tmp_path / "package")
    driver = MockCuda()
    try:
        session = ingot.Session(tmp_path / "package")
        driver.calls_of(lambda: session.run(None, {"x": normal(5, 8) if name == "run" else normal(5)}))
        assert driver.launches[-1].grid == grid
    finally:
        driver.close()


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r\n")]
)
def test_options_are_followed_however_they_were_saved(tmp_path, encoding, newline):
    released = (ROOT / "tests/compatibility/v1_plan.json").read_text()
    (tmp_path / "plan.json").write_text(released, encoding=encoding, newline=newline)
    flags = "--triple=x86_64-linux-gnu", "--cpu=x86-64-v3", "--plan", tmp_path / "plan.json"
    options = {kernel["id"]: kernel["options"] for kernel in report("inspect", DIGITS, *flags)["kernels"]}
    assert (options["/0/Conv#2"]["rows"], options["/3/Conv"]["rows"], options["/3/Conv"]["vectors"]) == (
        4,
        3,
        1,
    )


def test_a_stale_option_is_dropped_with_a_note(tmp_path):
    plan = write_plan(tmp_path, format_version=1, kernels={"/9/Conv": {"rows": 1}})
    assert 'options for "/9/Conv": "rows" = 1 is dropped' in cli("inspect", DIGITS, "--plan", plan).stderr


def test_a_replacement_is_what_runs(make_model, tmp_path):
    plan = old_plan(
        tmp_path, in_c("b[k] = a[k] + scalars[0];"), NEGATION | {"scalars": ["n + 0 * `threads#1`"]}
    )
    package = ingot.compile(make_model(NEGATE), tmp_path / "package", flags=list(map(str, plan)))
    assert ingot.Session(package).run(None, {"x": np.float32([1, 5])})[0].tolist() == [3, 7]


def test_all_launches_of_a_kernel_are_replaced_and_their_packed_weights_dropped(make_model, tmp_path):
    model = make_model(STACK, **STACK_WEIGHTS)
    plan = old_plan(tmp_path, MULTIPLY, PRODUCT | {"kernel": "b"})
    manifest = report("inspect", model, *plan)
    assert [kernel["generator"] for kernel in manifest["kernels"]] == ["hand-written"] * 4 + ["rows"]
    assert manifest["memory"]["weight_bytes"] <= 4 * 16 * 16 * 4
    package = ingot.compile(model, tmp_path / "replaced", flags=list(map(str, plan)))
    x = normal(100, 16)
    assert_close(ingot.Session(package).run(None, {"x": x})[0], Pair(model, tmp_path / "usual").check(x=x)[0])


def test_nodes_that_are_not_replaced_get_later_corrections(make_model, tmp_path):
    graph = "(float[n] x, float[2] big) => (float[n] y, float[2] z) { y = Neg(x) z = Mod<fmod = 1>(big, d) }"
    plan = old_plan(tmp_path, in_c("b[k] = 2 * a[k];"), NEGATION)
    assert (
        cli("compile", make_model(graph, d=np.float32(0.7)), "-o", tmp_path / "package", *plan).stderr == ""
    )
    big = np.float32([1e20, -3e30])
    y, z = ingot.Session(tmp_path / "package").run(None, {"x": np.float32([4]), "big": big})
    assert (y.tolist(), z.tolist()) == ([8], np.fmod(big, np.float32(0.7)).tolist())


def test_options_stay_with_their_launch_when_its_sibling_is_replaced(make_model, tmp_path):
    graph = """(float[n, 16] a, float[16, 16] b, float[16, 16] c) => (float[n, 16] y) {
        y = Einsum<equation = "ij,jk,kl->il">(a, b, c)
    }"""
    model = make_model(graph)
    buffers = [each["declaration"] for each in report("inspect", model, "--kernel=y")["buffers"]]
    entry = {"launch": "y", "buffers": buffers, "tasks": "n"}
    plan = old_plan(tmp_path, in_c(""), entry, kernels={"y": {"rows": 2}, "y#2": {"rows": 1}})
    replaced, generated = report("inspect", model, *plan)["kernels"]
    assert (replaced["generator"], generated["options"]["rows"]) == ("hand-written", 1)


def test_tuning_keeps_the_kernels(make_model, tmp_path):
    model = make_model(STACK, **STACK_WEIGHTS)
    plan = old_plan(tmp_path, MULTIPLY, PRODUCT | {"launch": "b"}, kernels={"c": {"rows": 3}})
    cli("tune", model, *plan, "-o", tmp_path / "tuned/plan.json", "--cache", tmp_path / "cache", "--budget=0")
    tuned = cli("inspect", model, "--plan", tmp_path / "tuned/plan.json", "--json")
    kernels = {kernel["id"]: kernel for kernel in json.loads(tuned.stdout)["kernels"]}
    assert (kernels["b"]["generator"], kernels["c"]["options"]["rows"], tuned.stderr) == (
        "hand-written",
        3,
        "",
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"launch": "z"}, 'the model has no launch "z"'),
        ({"kernel": "y"}, "exactly one of"),
        ({"thread": 1}, 'unknown key "thread"'),
        ({"buffers": ["in0: float32[n]"]}, "out0 is not declared"),
        ({"buffers": ["in0: float16[n]", "out0: float32[n]"]}, 'and the launch has "in0: float32[n]"'),
        ({"buffers": ["in0: float32[8]", "out0: float32[n]"]}, 'declares "in0: float32[8]"'),
        ({"buffers": ["in0: float32[m]", "out0: float32[m + 1]"]}, 'declares "out0: float32[m + 1]"'),
        ({"buffers": ["in0: float32[n] packed", "out0: float32[n]"]}, "wrong signature"),
        ({"buffers": [*NEGATION["buffers"], "in1: float32[n]"]}, "no such buffer"),
    ],
)
def test_an_entry_that_does_not_fit_is_named(make_model, tmp_path, change, cause):
    message = refusal("inspect", make_model(NEGATE), *old_plan(tmp_path, in_c(""), NEGATION | change))
    assert "replacements[0]" in message and cause in message


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([{"run": ["c", "a"]}], 'replacements[0]: "a" comes before "c"'),
        ([{"kernel": "a"}, {"launch": "c"}], 'replacements[1]: "c" is replaced by replacements[0] already'),
        (
            [{"launch": "b"}, {"run": ["a", "c"]}],
            'replacements[1]: "b" is replaced by replacements[0] already',
        ),
    ],
)
def test_entries_that_conflict_are_named(make_model, tmp_path, entries, cause):
    plan = old_plan(tmp_path, in_c(""), *(PRODUCT | entry for entry in entries))
    assert cause in refusal("inspect", make_model(STACK, **STACK_WEIGHTS), *plan)
