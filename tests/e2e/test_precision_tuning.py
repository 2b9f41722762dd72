"""`ingot tune --max-error`. Timings decide which forms win, so these tests pin what must hold for any."""

import json

import numpy as np
import pytest

import ingot
from tests.support.command import cli, refusal, report
from tests.support.models import normal, reference_session, write_model
from tests.support.targets import needs_opencl

# The second layer's weights are large, and cancel on these inputs, so rounding them spoils the output.
GRAPH = """(float[1, 1024] x, float[1, 64] pairs) => (float[1, 1024] y, float[1, 256] z) {
    [robust] y = MatMul(x, w)
    twice = Concat<axis = 1>(pairs, pairs)
    [fragile] z = MatMul(twice, v)
}"""
QUICK = ["--budget=1", "--threads=1"]


def sample(seed):
    return {"x": normal(1, 1024, seed=seed), "pairs": normal(1, 64, seed=seed + 100)}


@pytest.fixture
def model(tmp_path):
    large = normal(64, 256, seed=1, scale=1000)
    v = np.vstack([large + normal(64, 256, seed=2), -large])
    for seed in range(6):
        (tmp_path / f"data/{seed}").mkdir(parents=True)
        for name, value in sample(seed).items():
            np.save(tmp_path / f"data/{seed}/{name}.npy", value)
    return write_model(tmp_path / "model.onnx", GRAPH, w=normal(1024, 1024), v=v)


def tune(folder, max_error):
    arguments = ["-o", folder / "plan.json", "--data", folder / "data", "--max-error", max_error]
    return ["tune", folder / "model.onnx", *arguments, *QUICK]


def test_the_plan_keeps_within_the_budget_and_spares_the_fragile_layer(model, tmp_path):
    tuned = report(*tune(tmp_path, 0.02))
    robust, fragile = tuned["layers"]
    assert robust["bytes_saved"] >= 2 << 20 and 0 < robust["error"] < 0.02
    assert (fragile["id"], fragile["form"], fragile["bytes_saved"]) == ("fragile", "f32", 0)
    assert (tuned["searched"]["samples"], tuned["held_out"]["samples"]) == (4, 2)
    assert list(json.loads((tmp_path / "plan.json").read_text())["layers"]) == ["robust"]

    session = ingot.Session(
        ingot.compile(model, tmp_path / "pkg", flags=["--plan", str(tmp_path / "plan.json")])
    )
    errors = []
    for seed in (1, 4):
        pairs = zip(
            session.run(None, sample(seed)), reference_session(model).run(None, sample(seed)), strict=True
        )
        errors.append(np.linalg.norm(np.subtract(*(y := next(pairs)))) / np.linalg.norm(y[1]))
    assert max(errors) == pytest.approx(tuned["held_out"]["error"], rel=0.01) and max(errors) < 0.02


def test_a_mix_that_fails_on_the_held_out_samples_is_not_written(model, tmp_path):
    # These hide the fragile layer from the search.
    for seed in (0, 2, 3, 5):
        np.save(tmp_path / f"data/{seed}/pairs.npy", np.zeros((1, 64), np.float32))
    table = cli(*tune(tmp_path, 0.02)).stdout
    assert table.split()[:7] == ["layer", "form", "error", "time", "saved", "bytes", "saved"]
    assert list(json.loads((tmp_path / "plan.json").read_text())["layers"]) == ["robust"]


def test_it_says_so_when_nothing_fits(model, tmp_path):
    assert "nothing fits" in refusal(*tune(tmp_path, 1e-6))
    assert not (tmp_path / "plan.json").exists()


def test_a_file_that_is_no_plan_is_not_overwritten(model, tmp_path):
    before = model.read_bytes()
    assert "-o names a file that is not" in refusal(
        "tune", model, "-o", model, "--data", tmp_path / "data", "--max-error=0.1"
    )
    assert model.read_bytes() == before


@needs_opencl
def test_a_plan_for_a_gpu_has_the_error_that_was_reported(tmp_path):
    graph = "(float[16, 64] x) => (float[16, 64] y) { h = MatMul(x, w) r = Relu(h) y = MatMul(r, w) }"
    model = write_model(tmp_path / "model.onnx", graph, w=normal(64, 64))
    (tmp_path / "data").mkdir()
    for seed in range(2):
        np.save(tmp_path / f"data/{seed}.npy", normal(16, 64, seed=seed))
    tuned = report(*tune(tmp_path, 0.05), "--target=opencl")
    flags = "--target=opencl", "--plan", tmp_path / "plan.json"
    assert report("inspect", model, *flags)["compute"] == tuned["compute"]
    [output] = report("check", model, *flags, tmp_path / "data/1.npy", "--max-error=0.05")["outputs"]
    assert output["error"] == pytest.approx(tuned["held_out"]["error"], abs=1e-5)


def test_wrong_samples_are_named(model, tmp_path):
    np.save(tmp_path / "data/2/x.npy", normal(1, 5))
    assert "data/2" in refusal(*tune(tmp_path, 0.1))
    (tmp_path / "data/2/x.npy").unlink()
    assert 'data/2 has no file for input "x"' in refusal(*tune(tmp_path, 0.1))
    assert "--data" in refusal("tune", model, "-o", tmp_path / "plan.json", "--max-error=0.1", status=2)
