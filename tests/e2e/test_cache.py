"""The cache behind InferenceSession."""

import os
import shutil
import stat
import subprocess
import sys

import numpy as np
import onnx
import pytest

import ingot
from tests.support.command import DIGITS, ROOT
from tests.support.models import assert_close, normal

X = normal(2, 300)


@pytest.fixture
def product(make_model):
    return lambda seed: make_model(
        "(float[n, 300] x) => (y) { y = MatMul(x, w) }", w=normal(300, 300, seed=seed)
    )


def check(model, seed, flags=""):
    options = ingot.SessionOptions()
    options.add_session_config_entry("ep.ingot.flags", flags)
    session = ingot.InferenceSession(model, options)
    assert_close(session.run(None, {"x": X})[0], X @ normal(300, 300, seed=seed))
    return session


def entries(cache):
    return {file.name: file.stat().st_ino for file in cache.glob("*.bundle")}


def test_the_same_contents_are_compiled_once(cache, product, tmp_path):
    model = product(1)
    check(model, 1)
    first = entries(cache)
    check(shutil.copy(model, tmp_path / "another name.onnx"), 1)
    check(model.read_bytes(), 1)
    assert len(first) == 1 and entries(cache) == first


def test_other_contents_or_flags_are_compiled_anew(cache, product):
    times = product(1).stat()
    check(product(1), 1)
    os.utime(model := product(2), ns=(times.st_atime_ns, times.st_mtime_ns))
    check(model, 2)
    check(model, 2, "--dim n=2")
    assert len(entries(cache)) == 3


def test_external_data_is_part_of_the_key(cache, product, tmp_path):
    onnx.save(onnx.load(model := product(1)), model, save_as_external_data=True, location="data")
    check(model, 1)
    (tmp_path / "data").write_bytes(normal(300, 300, seed=2).tobytes())
    check(model, 2)


def test_a_file_that_a_flag_names_is_never_stale(cache, make_model, tmp_path):
    model = make_model("(float[n, 300] x, float[300, 300] w) => (y) { y = MatMul(x, w) }")
    for seed in 1, 2:
        np.save(tmp_path / "w.npy", normal(300, 300, seed=seed))
        check(model, seed, f"--const 'w={tmp_path}/w.npy'")


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: old[:-9],
        lambda old: old[:99_999] + bytes(64) + old[100_063:],
        lambda old: old[::-1],
    ],
    ids=["empty", "cut off", "zeros in the weights", "noise"],
)
def test_a_damaged_entry_is_replaced(cache, product, damage):
    check(product(1), 1)
    [file] = cache.glob("*.bundle")
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    check(product(1), 1)
    assert file.read_bytes() == whole


def test_the_longest_unused_goes_first_and_its_sessions_live_on(cache, product):
    limit = "--cache-size 900KB"
    check(product(1), 1, limit)
    [used_again] = entries(cache)
    evicted = check(product(2), 2, limit)
    check(product(1), 1, limit)
    check(product(3), 3, limit)
    assert len(entries(cache)) == 2 and used_again in entries(cache)
    assert_close(evicted.run(None, {"x": X})[0], X @ normal(300, 300, seed=2))


def test_it_is_private(cache, product):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    check(product(1), 1)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (cache, *cache.iterdir())} == {0o700, 0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_the_folder_of_another_user_is_not_used(cache, product):
    cache.mkdir(parents=True)
    os.chown(cache, 12345, 12345)
    check(product(1), 1)
    assert not [*cache.iterdir()]


@pytest.mark.parametrize("home", ["/proc/self/nowhere", ""])
def test_a_home_that_cannot_be_written_costs_only_time(home, product, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", home)
    check(product(1), 1)


def test_processes_that_start_together_compile_once(cache):
    """Only a compile gives the note."""
    script = """import sys, ingot
options = ingot.SessionOptions()
options.add_session_config_entry("ep.ingot.flags", "--option rows=999")
ingot.InferenceSession(sys.argv[1], options)"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    command = [sys.executable, "-c", script, DIGITS]
    children = [
        subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) for _ in range(4)
    ]
    notes = [child.communicate(timeout=300)[1] for child in children]
    assert [child.returncode for child in children] == [0] * 4, notes
    assert sum("legal in no kernel" in note for note in notes) == 1 and len(entries(cache)) == 1


def test_a_refusal_names_the_file_and_leaves_no_entry(cache, make_model):
    with pytest.raises(ingot.CompileError, match="odd.onnx.*custom.Unknown"):
        ingot.InferenceSession(make_model("(float[2] x) => (y) { y = custom.Unknown(x) }", name="odd"))
    with pytest.raises(ingot.CompileError, match="absent.onnx: no such file"):
        ingot.InferenceSession("absent.onnx")
    assert not entries(cache)
