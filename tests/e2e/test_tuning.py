"""The search that writes plans. What is fastest is not tested."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.support.command import DIGITS, INGOT, cli, refusal, report
from tests.support.plans import in_c, plan_with

PRODUCT = "(float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }"


def tuning(model, folder):
    return "tune", model, "-o", folder / "plan.json", "--cache", folder / "cache", "--threads=1"


def candidates_in(folder):
    return [
        candidate
        for file in (folder / "cache").glob("*.json")
        for candidate in json.loads(file.read_text())[1:]
    ]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_a_search_outlives_a_crash_and_goes_on_after_an_interrupt_even_for_another_model(
    make_model, tmp_path
):
    model = make_model(PRODUCT)
    with subprocess.Popen([INGOT, *tuning(model, tmp_path), "--budget=600"]) as search:
        try:
            wait_for(lambda: candidates_in(tmp_path))
            children = Path(f"/proc/{search.pid}/task/{search.pid}/children")

            def crash_a_trial():
                with contextlib.suppress(ProcessLookupError):
                    for trial in children.read_text().split():
                        os.kill(int(trial), signal.SIGSEGV)
                time.sleep(0.1)
                return any(candidate["ratio"] == 0 for candidate in candidates_in(tmp_path))

            wait_for(crash_a_trial)
            count = len(candidates_in(tmp_path))
            wait_for(lambda: any(candidate["ratio"] > 0 for candidate in candidates_in(tmp_path)[count:]))
        finally:
            search.send_signal(signal.SIGINT)
    assert not (tmp_path / "plan.json").exists()

    count = len(candidates_in(tmp_path))
    other = make_model(PRODUCT.replace("y", "product"), name="other")
    resumed = report(*tuning(other, tmp_path), "--budget=0")
    assert resumed["candidates"] == count and resumed["speedup"] >= 1
    plan = ("--plan", tmp_path / "plan.json")
    assert report("check", other, *plan)["passed"]
    assert 'model: the plan is for another model, "other.onnx"' in refusal("inspect", model, *plan)
    assert 'target: the plan is for "cpu"' in refusal("inspect", other, "--target=opencl", *plan)

    for file in (tmp_path / "cache").glob("*.json"):
        file.write_text("damaged")
    assert report(*tuning(model, tmp_path), "--budget=0")["candidates"] == 0


def test_hand_written_kernels_are_kept(make_model, tmp_path):
    model = make_model("(float[8] x) => (float[8] y) { y = custom.Double(x) }")
    entry = {"operator": "custom.Double", "buffers": ["in0: float32[n]", "out0: float32[n]"], "tasks": "n"}
    plan = plan_with(tmp_path, in_c("b[k] = 2 * a[k];"), entry)
    assert "has hand-written kernels" in refusal(*tuning(model, tmp_path))
    cli(*tuning(model, tmp_path / "tuned"), *plan, "--budget=0")
    [kernel] = report("inspect", model, "--plan", tmp_path / "tuned/plan.json")["kernels"]
    assert kernel["generator"] == "hand-written"


def test_only_a_plan_is_overwritten(tmp_path):
    (tmp_path / "notes").write_text("mine")
    cli("tune", DIGITS, "-o", tmp_path / "notes", status=1)
    assert (tmp_path / "notes").read_text() == "mine"
