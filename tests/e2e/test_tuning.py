"""The search that writes plans. What is fastest is not tested."""

from tests.support.command import DIGITS, cli, refusal, report


def test_a_search_writes_a_plan_and_a_later_one_goes_on_from_it(make_model, tmp_path):
    model = make_model("(float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }")
    command = ("tune", model, "-o", tmp_path / "plan.json", "--cache", tmp_path / "cache", "--threads=1")
    first = report(*command, "--budget=10")
    assert first["candidates"] > 0 and first["speedup"] >= 1
    assert report("check", model, "--plan", tmp_path / "plan.json")["passed"]
    plan = ("--plan", tmp_path / "plan.json")
    assert 'model: the plan is for another model, "model.onnx"' in refusal("inspect", DIGITS, *plan)
    assert 'target: the plan is for "cpu"' in refusal("inspect", model, "--target=opencl", *plan)
    assert report(*command, "--budget=0")["candidates"] == first["candidates"]
    for file in (tmp_path / "cache").iterdir():
        file.write_text("damaged")
    assert report(*command, "--budget=0")["candidates"] == 0


def test_only_a_plan_is_overwritten(tmp_path):
    (tmp_path / "notes").write_text("mine")
    cli("tune", DIGITS, "-o", tmp_path / "notes", status=1)
    assert (tmp_path / "notes").read_text() == "mine"
