"""A plan is followed, or else a note or an error names its entry."""

import json

import onnx
import pytest

from tests.support.command import DIGITS, cli, refusal, report
from tests.support.models import normal, write_model
from tests.support.plan_models import DECODER, EXAMPLES, STACK_WEIGHTS
from tests.support.plans import write_plan

CONVOLUTION = "/3/Conv"


def options_of(model, *flags):
    result = cli("inspect", model, *flags, "--json")
    kernels = json.loads(result.stdout)["kernels"]
    return {kernel["id"]: kernel["options"] for kernel in kernels if not kernel.get("variant")}, result.stderr


def test_a_hint_changes_only_the_kernels_that_it_names(tmp_path):
    plan = write_plan(
        tmp_path, target="cpu", options={CONVOLUTION: {"contraction": {"rows": 3, "vectors": 1}}}
    )
    (usual, _), (planned, notes) = options_of(DIGITS), options_of(DIGITS, "--plan", plan)
    assert [name for name in usual if usual[name] != planned[name]] == [CONVOLUTION]
    assert (planned[CONVOLUTION]["rows"], planned[CONVOLUTION]["vectors"], notes) == (3, 1, "")
    assert report("check", DIGITS, "--plan", plan)["passed"]


def test_a_list_tells_apart_the_kernels_of_one_node(make_model, tmp_path):
    graph = """(float[n, 16] a, float[16, 16] b, float[16, 16] c) => (float[n, 16] y) {
        y = Einsum<equation = "ij,jk,kl->il">(a, b, c)
    }"""
    for hint, rows in (({"rows": 1}, [True, True]), ([{}, {"rows": 1}], [False, True])):
        plan = write_plan(tmp_path, options={"y": {"contraction": hint}})
        options, _ = options_of(make_model(graph), "--plan", plan)
        assert [each["rows"] == 1 for each in options.values()] == rows


@pytest.mark.parametrize(
    ("flags", "rows", "is_stale"),
    [([], [2, 3], False), (["--dim=n=1"], [2], False), (["--dim=n=2:99"], [3], True)],
)
def test_a_condition_tells_apart_the_kernels_for_one_token(tmp_path, flags, rows, is_stale):
    model = EXAMPLES["one token"].write(tmp_path)
    plan = write_plan(tmp_path, options={"q": {"contraction": [{"when": "n == 1", "rows": 2}, {"rows": 3}]}})
    options, notes = options_of(model, "--plan", plan, *flags)
    assert [each["rows"] for name, each in options.items() if name.startswith("q")] == rows
    assert ("just for n == 1" in notes) == is_stale


def test_a_condition_need_not_mention_every_size_that_is_pinned(make_model, tmp_path):
    model = make_model(DECODER.replace("float[1,", "float[batch,"), **STACK_WEIGHTS)
    plan = write_plan(tmp_path, options={"q": {"contraction": [{"when": "n == 1", "rows": 2}, {"rows": 3}]}})
    options, notes = options_of(model, "--plan", plan)
    # For one token, for one in each row of a batch, and for any number.
    assert [each["rows"] for name, each in options.items() if name.startswith("q")] == [2, 2, 3]
    assert notes == ""


def test_a_package_records_its_hints_as_they_were_given(tmp_path):
    options = {"q": {"contraction": [{"rows": 3}, {"when": "n == 1", "rows": 2}]}}
    model, plan = EXAMPLES["one token"].write(tmp_path), write_plan(tmp_path, options=options)
    cli("inspect", model, "--plan", plan, "--kernel=new", "--extract", tmp_path / "kernel")
    assert json.loads((tmp_path / "kernel/plan.json").read_text())["options"] == options


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        (
            {"options": {CONVOLUTION: {"contraction": {"rows": 999}}}},
            '"rows" = 999 is dropped, since it may be 1, 2',
        ),
        ({"options": {CONVOLUTION: {"contraction": {"colour": 1}}}}, "this kernel has no such option"),
        ({"options": {CONVOLUTION: {"attention": {"rows": 1}}}}, "no such kernel starts at that node"),
        (
            {"options": {"/9/Conv": {"contraction": {"rows": 1}}}},
            'options for "/9/Conv" (contraction): they are dropped',
        ),
        ({"options": {CONVOLUTION: {"contraction": {"rows": 1}}}, "module": 1}, "they are dropped"),
    ],
)
def test_a_stale_hint_is_dropped_with_a_note(tmp_path, fields, note):
    options, notes = options_of(DIGITS, "--plan", write_plan(tmp_path, **fields))
    assert note in notes and options == options_of(DIGITS)[0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (
            {"options": {CONVOLUTION: {"rows": {"rows": 1.5}}}},
            '["/3/Conv"].rows.rows: 1.5 is not a whole number',
        ),
        ({"options": {CONVOLUTION: {"rows": {"rows": 2**64 - 1}}}}, "rows: 18446744073709551615 is not from"),
        ({"options": 7}, "options: 7 is not an object"),
        ({"kernels": {}}, 'unknown key "kernels"'),
        ({"format_version": 3, "novelty": 1}, "format version 3"),
        ({"format": 3}, "not an Ingot plan"),
        ({"module": -1}, "module: -1 is not from 0"),
        ({"target": "cuda"}, 'target: the plan is for "cuda"'),
        (
            {"model": {"file": "other.onnx", "checksum": "1"}},
            'model: the plan is for another model, "other.onnx"',
        ),
    ],
)
def test_a_plan_that_does_not_fit_is_refused(tmp_path, fields, cause):
    assert cause in refusal("inspect", DIGITS, "--plan", write_plan(tmp_path, **fields))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b'{"options": {"a": {"rows": 1}, "a": {}}}', 'the key "a" comes twice'),
        (b'{\n"format": "ingot-plan",\n}', "line 3"),
        (b"", "not a plan"),
        (b"[" * 100_000, "nested over 16 deep"),
        ("{}".encode("utf-16-le"), "is not text"),
    ],
    ids=["repeated key", "trailing comma", "empty", "deep", "no byte order mark"],
)
def test_a_file_that_is_no_plan_is_refused(tmp_path, contents, cause):
    (tmp_path / "plan.json").write_bytes(contents)
    assert cause in refusal("inspect", DIGITS, "--plan", tmp_path / "plan.json")


def test_a_plan_knows_its_model_by_external_weights_too(tmp_path):
    def save(name, seed):
        (tmp_path / name).mkdir()
        graph = "(float[n, 32] x) => (float[n, 32] y) { y = MatMul(x, w) }"
        file = write_model(tmp_path / name / "model.onnx", graph, w=normal(32, 32, seed=seed))
        onnx.save(onnx.load(file), file, save_as_external_data=True, location="weights")
        return file

    first, retrained = save("first", 0), save("retrained", 1)
    assert first.read_bytes() == retrained.read_bytes()
    cli("inspect", first, "--kernel=y", "--extract", tmp_path / "kernel")
    cli("inspect", first, "--plan", tmp_path / "kernel/plan.json")
    assert "the plan is for another model" in refusal(
        "inspect", retrained, "--plan", tmp_path / "kernel/plan.json"
    )
