"""Plans, and the search that writes them. What is fastest is not tested."""

import json

import pytest

from tests.support.command import DIGITS, cli, refusal, report

CONVOLUTION = "/3/Conv"


def write_plan(folder, kernels, **fields):
    file = folder / "plan.json"
    file.write_text(json.dumps({"format": "ingot-plan", "format_version": 1, "kernels": kernels} | fields))
    return file


def options_of(*flags):
    return {kernel["id"]: kernel["options"] for kernel in report("inspect", DIGITS, *flags)["kernels"]}


def test_a_plan_changes_only_the_kernels_that_it_names(tmp_path):
    plan = write_plan(tmp_path, {CONVOLUTION: {"rows": 3, "vectors": 1}})
    usual, planned = options_of(), options_of("--plan", plan)
    assert [name for name in usual if usual[name] != planned[name]] == [CONVOLUTION]
    assert (planned[CONVOLUTION]["rows"], planned[CONVOLUTION]["vectors"]) == (3, 1)
    assert report("check", DIGITS, "--plan", plan)["passed"]


@pytest.mark.parametrize(
    ("kernels", "fields", "cause"),
    [
        ({CONVOLUTION: {"rows": 999}}, {}, "to 999, but it may be 1, 2"),
        ({CONVOLUTION: {"colour": 1}}, {}, "no such kernel has that option"),
        ({"/9/Conv": {"rows": 1}}, {}, "no such kernel has that option"),
        ({CONVOLUTION: {"rows": 1.5}}, {}, "is not a whole number"),
        ({}, {"format_version": 2}, "format version 2"),
        (7, {}, "is not a plan"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused(tmp_path, kernels, fields, cause):
    assert cause in refusal("inspect", DIGITS, "--plan", write_plan(tmp_path, kernels, **fields))


def test_a_search_writes_a_plan_and_a_later_one_goes_on_from_it(make_model, tmp_path):
    model = make_model("(float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }")
    command = ("tune", model, "-o", tmp_path / "plan.json", "--cache", tmp_path / "cache", "--threads=1")
    first = report(*command, "--budget=10")
    assert first["candidates"] > 0 and first["speedup"] >= 1
    assert report("check", model, "--plan", tmp_path / "plan.json")["passed"]
    assert report(*command, "--budget=0")["candidates"] == first["candidates"]
    for file in (tmp_path / "cache").iterdir():
        file.write_text("damaged")
    assert report(*command, "--budget=0")["candidates"] == 0


def test_only_a_plan_is_overwritten(tmp_path):
    (tmp_path / "notes").write_text("mine")
    cli("tune", DIGITS, "-o", tmp_path / "notes", status=1)
    assert (tmp_path / "notes").read_text() == "mine"
