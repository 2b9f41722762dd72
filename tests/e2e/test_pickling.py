"""Sessions travel by value."""

import multiprocessing
import pickle
import platform
import shutil
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller

import numpy as np
import onnx
import pytest

import ingot
from ingot._package_files import PackageFiles
from tests.support.command import DIGITS
from tests.support.models import assert_close, normal, reference_session

pytestmark = pytest.mark.usefixtures("cache")
FEED = {"image": normal(3, 1, 8, 8)}
OTHER_MACHINE = f"--triple={'aarch64' if platform.machine() == 'x86_64' else 'x86_64'}-linux-gnu"


def test_a_worker_needs_no_file(tmp_path, cache):
    model = shutil.copy(DIGITS, tmp_path)
    sessions = (
        ingot.Session(ingot.compile(model, tmp_path / "package"), threads=1),
        ingot.InferenceSession(model),
    )
    for entry in tmp_path.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for [result] in pool.map(methodcaller("run", None, FEED), sessions):
            assert_close(result, reference_session(DIGITS).run(None, FEED)[0])
    assert pickle.loads(pickle.dumps(sessions[0])).threads == 1 and not cache.exists()


def test_on_another_processor_a_package_says_why_it_cannot_run(tmp_path):
    files = PackageFiles.of_folder(ingot.compile(DIGITS, tmp_path / "package", flags=[OTHER_MACHINE]))
    with pytest.raises(ingot.UnsupportedMachine, match="was compiled for .*, and this machine is"):
        ingot.Session.__new__(ingot.Session).__setstate__((files, None, 0, None))


def test_on_another_processor_a_model_is_compiled_again(tmp_path, cache):
    model = tmp_path / "source/model.onnx"
    (model.parent / "parts").mkdir(parents=True)
    onnx.save(onnx.load(DIGITS), model, save_as_external_data=True, location="parts/data", size_threshold=0)
    state = ingot.InferenceSession(model).__getstate__()
    state["_pool"] = PackageFiles.of_folder(ingot.compile(model, tmp_path / "package", flags=[OTHER_MACHINE]))
    sent = pickle.dumps(state)
    for folder in model.parent, cache:
        shutil.rmtree(folder)
    session = ingot.InferenceSession.__new__(ingot.InferenceSession)
    session.__setstate__(pickle.loads(sent))
    assert_close(session.run(None, FEED)[0], reference_session(DIGITS).run(None, FEED)[0])


def test_a_model_that_has_changed_is_not_taken_for_the_old_one(make_model):
    graph = "(float[n] x, float[1] gain) => (float[n] y) {{ y = {}(x, gain) }}"
    session = ingot.InferenceSession(make_model(graph.format("Mul"), gain=normal(1)))
    make_model(graph.format("PRelu"), gain=normal(1))
    for each in session, pickle.loads(pickle.dumps(session)):
        assert_close(each.run(None, {"x": normal(3)})[0], normal(3) * normal(1))
        with pytest.raises(ingot.InputError, match="has changed or gone"):
            each.run(None, {"x": normal(3), "gain": np.float32([2])})


def test_state_is_not_lost_silently(make_model, tmp_path):
    model = make_model("(float[2] x, float[2] h) => (float[2] y, float[2] g) { g = Add(x, h)  y = Neg(g) }")
    session = ingot.Session(ingot.compile(model, tmp_path / "package", states={"h": "g"}))
    session.run(None, {"x": normal(2)})
    with pytest.raises(ingot.Error, match="call reset"):
        pickle.dumps(session)
    session.reset()
    assert_close(pickle.loads(pickle.dumps(session)).run(None, {"x": normal(2)})[0], -normal(2))
