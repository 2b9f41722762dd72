"""What each command prints, writes and exits with."""

import shutil

import numpy as np
import onnx
import pytest

import ingot
from tests.support.command import DIGITS, ROOT, cli, contents_of, refusal, report
from tests.support.models import normal

DIFFERENCE = "(float[n, m] a, float[n, m] b) => (float[n, m] y) { y = Sub(a, b) }"


@pytest.fixture
def difference(make_model, tmp_path):
    return ingot.compile(make_model(DIFFERENCE), tmp_path / "difference")


def test_the_same_model_and_flags_give_the_same_bytes(digits_package, tmp_path):
    cli("compile", shutil.copy(DIGITS, tmp_path), "-o", tmp_path / "again")
    assert contents_of(tmp_path / "again") == contents_of(digits_package)


def test_compile_flags_change_the_signature(make_model):
    model = make_model("(float[n, m] a) => (float[n, m] y) { y = Relu(a) }")
    manifest = report("inspect", model, "--shape", "a=rows,width", "--dim", "rows=1:9", "--dim", "width=4")
    assert manifest["outputs"] == [{"name": "y", "type": "float32", "shape": ["rows", 4]}]
    assert [(each["name"], each["min"], each["max"]) for each in manifest["dimensions"]] == [("rows", 1, 9)]


@pytest.mark.parametrize(
    ("cpu", "level"),
    [
        ("x86-64-v2", 2),
        ("x86-64-v3", 3),
        ("x86-64-v4", 4),
        ("sandybridge", 2),
        ("haswell", 3),
        ("znver3", 3),
        ("znver4", 4),
        ("sapphirerapids", 4),
    ],
)
def test_a_named_processor_gets_its_widest_vectors(cpu, level):
    manifest = report("inspect", DIGITS, "--triple", "x86_64-linux-gnu", "--cpu", cpu)
    assert manifest["code"]["modules"][0]["name"] == f"x86-64-v{level}"


def test_inspect_traces_every_launch_to_the_models_nodes(digits_package):
    nodes = {node.name for node in onnx.load(DIGITS).graph.node}
    kernels = report("inspect", digits_package)["kernels"]
    assert len({kernel["id"] for kernel in kernels}) == len(kernels) > 0
    assert all(kernel["origins"] and set(kernel["origins"]) <= nodes for kernel in kernels)
    assert '"image"  float32 [batch, 1, 8, 8]' in cli("inspect", digits_package).stdout


@pytest.mark.parametrize("files", [["a.npy", "b.pb"], ["b=b.pb", "a=a.npy"], ["b=b.pb", "a.npy"]])
def test_run_takes_files_by_name_or_in_order(difference, tmp_path, files):
    a, b = normal(2, 3), normal(2, 3, seed=1)
    np.save(tmp_path / "a.npy", np.asfortranarray(a.astype(">f4")))
    onnx.save_tensor(onnx.numpy_helper.from_array(b), tmp_path / "b.pb")
    for extension in ("npy", "pb"):
        cli("run", difference, *files, "-o", "out", "--format", extension, cwd=tmp_path)
    as_proto = onnx.numpy_helper.to_array(onnx.load_tensor(tmp_path / "out/output_0.pb"))
    for output in (np.load(tmp_path / "out/output_0.npy"), as_proto):
        np.testing.assert_array_equal(output, a - b, strict=True)


def test_a_refused_run_names_the_input_and_keeps_earlier_results(difference, tmp_path):
    cli("run", difference, "-o", tmp_path / "out")
    before = contents_of(tmp_path / "out")
    np.save(tmp_path / "a.npy", np.ones((2, 3), np.int8))
    message = refusal("run", difference, "a.npy", "a.npy", "-o", "out", cwd=tmp_path)
    assert 'input "a" has type int8, but the model takes float32' in message
    assert contents_of(tmp_path / "out") == before


def test_seeded_inputs_take_their_sizes_and_stay_inside_tables(make_model):
    model = make_model("(int64[n] ids) => (float[n, 4] y) { y = Gather(table, ids) }", table=normal(3, 4))
    checked = report("check", model, "--size", "n=500")
    assert checked["passed"] and checked["sizes"] == {"n": 500}


def test_check_fails_when_the_error_is_above_the_limit(make_model):
    model = make_model("(float[1000] x) => (float[1000] y) { y = Tanh(x) }")
    assert "agrees with ONNX Runtime" in cli("check", model).stdout
    assert "differs from ONNX Runtime" in cli("check", model, "--max-error", 0, status=1).stdout


def test_bench_races_onnx_runtime_and_other_packages(digits_package):
    for peer, key in [("onnxruntime", "onnxruntime"), (digits_package, "package")]:
        race = report("bench", DIGITS, "--vs", peer, "--threads", 1, "--seconds", 0.01, "--kernels")
        assert race["speedup"] == pytest.approx(race[key]["median_ms"] / race["ingot"]["median_ms"])
        assert len(race["kernels"]) == race["launches"]


def test_bench_does_not_time_a_wrong_result(difference, make_model, tmp_path):
    other = make_model(DIFFERENCE.replace("Sub", "Add"), "other")
    for peer in (["onnxruntime", "--vs-model", other], [ingot.compile(other, tmp_path / "sum")]):
        assert 'output "y" differs' in refusal("bench", difference, "--vs", *peer)


@pytest.mark.parametrize(
    ("result", "is_listed", "status"),
    [
        ("passed", False, 0),
        ("passed", True, 1),
        ("refused", False, 1),
        ("refused", True, 0),
        ("wrong", False, 1),
        ("wrong", True, 1),
    ],
)
def test_only_a_refusal_is_an_expected_failure(tmp_path, result, is_listed, status):
    case = shutil.copytree(ROOT / "tests/cases/nonzero_data_dependent_rows", tmp_path / "case")
    if result == "refused":
        (case / "model.onnx").write_bytes(b"")
    if result == "wrong":
        shutil.copy(case / "test_data_set_1/output_0.pb", case / "test_data_set_0")
    (tmp_path / "list").write_text("case  # A comment.\n" if is_listed else "")
    outcome = report("test", case, "--expected-failures", tmp_path / "list", status=status)
    assert [each["result"] for each in outcome["cases"]] == [result]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--dim", "batch"], "expected NAME=VALUE"),
        (["--dim", "batch=-1"], "is not a size"),
        (["--dim", "batch=9:2"], "lower bound is above the upper"),
        (["--name", "class"], "model_class can"),
        (["--threads", "0"], "--threads"),
        (["--vs", "nothing"], "neither onnxruntime nor a package"),
        (["--unheard-of"], "--unheard-of"),
    ],
)
def test_a_wrong_call_exits_with_2(flags, cause):
    assert cause in refusal("bench", DIGITS, *flags, status=2)


def test_an_option_applies_where_it_is_legal_or_gets_a_note(tmp_path):
    note = cli(
        "compile", DIGITS, "-o", tmp_path / "package", "--option=vectors=1", "--option=colour=3"
    ).stderr
    assert note == "note: --option colour=3 is legal in no kernel\n"
    assert {
        kernel["options"].get("vectors", 1) for kernel in report("inspect", tmp_path / "package")["kernels"]
    } == {1}
