"""Sessions in a process that forks, has a CPU quota, or wants its memory back."""

import gc
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import ingot

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

LOOP = """(float[n] x, int64 turns) => (float[n] y) {
    y = Loop<body = turn(int64 i, bool go, float[n] v) => (bool again, float[n] w) {
        again = Identity(go)
        w = Neg(v)
    }>(turns, "", x)
}"""
ONES = np.ones(1 << 18, np.float32)


def in_a_child(action):
    """What it returns or raises, as text."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        try:
            os.write(writing, str(action()).encode())
        except ingot.Error as error:
            os.write(writing, str(error).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        said = pipe.read()
    assert os.waitpid(child, 0)[1] == 0
    return said


@pytest.mark.parametrize("target", ["cpu"])
def test_a_child_forked_during_a_call_is_told_so_and_runs_other_sessions(compile_graph):
    package = compile_graph(LOOP)
    sessions = [ingot.Session(package, 2) for _ in range(2)]

    def total(session):
        return session.run(None, {"x": ONES, "turns": 3})[0].sum() / len(ONES)

    def run_for_ever():
        with suppress(ingot.Cancelled):
            sessions[0].run(None, {"x": ONES, "turns": 1 << 40})

    def replace_them():
        sessions.clear()
        gc.collect()
        return total(ingot.Session(package, 2))

    assert total(sessions[1]) == -1
    caller = threading.Thread(target=run_for_ever)
    caller.start()
    try:
        # Until the other thread is inside the runtime.
        while (said := in_a_child(lambda: total(sessions[0]))) == "-1.0":
            time.sleep(0.01)
        assert "was in a call when this process was forked" in said
        assert in_a_child(lambda: total(sessions[1])) == in_a_child(replace_them) == "-1.0"
    finally:
        sessions[0].cancel()
        caller.join()
    assert total(sessions[0]) == -1


@pytest.mark.parametrize("target", ["opencl", "cuda"])
def test_a_forked_child_is_refused_its_parents_gpu(compile_graph):
    package = compile_graph(LOOP)
    held = [session := ingot.Session(package), session.to_device(ONES)]
    del session
    for action in (
        lambda: held[0].run(None, {"x": ONES, "turns": 1}),
        lambda: held[0].to_device(ONES),
        lambda: ingot.Session(package),
    ):
        assert "does not survive a fork" in in_a_child(action)
    assert in_a_child(held.clear) == "None"


@pytest.mark.parametrize("target", ["cpu"])
def test_forked_children_draw_their_own_numbers_unless_there_is_a_seed(compile_graph):
    session = ingot.Session(compile_graph("() => (float[4] y) { y = RandomUniform<shape = [4]>() }"))
    session.run(None, {})
    assert len({in_a_child(lambda: session.run(None, {})) for _ in range(2)}) == 2
    session.set_seed(1)
    assert in_a_child(lambda: session.run(None, {})) == str(session.run(None, {}))


def test_released_memory_goes_back_to_the_system_and_the_state_stays(compile_graph):
    graph = """(float[n, 64] x, float[1] step, float[past] log)
        => (float[n, 64] y, float[?] all, float[?] longer) {
        longer = Concat<axis = 0>(log, step)
        all = Neg(longer)
        row = Transpose(x)
        pairs = MatMul(x, row)
        y = MatMul(pairs, x)
    }"""
    session = ingot.Session(compile_graph(graph, states={"log": "longer"}))

    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    for step in 1, 2, 3:
        y, log = session.run(None, {"x": np.ones((2048, 64), np.float32), "step": [step]})
        assert (y == 2048 * 64).all() and log.tolist() == [-1, -2, -3][:step]
        before = resident_bytes()
        session.release_memory()
        assert "GPU" in session.device or before - resident_bytes() > 15 << 20
    session.reset()
    session.release_memory()
    assert session.run(None, {"x": [[1] * 64], "step": [4]})[1].tolist() == [-4]


@pytest.mark.parametrize("target", ["cpu"])
def test_the_default_number_of_threads_keeps_within_a_quota(compile_graph, python_environment):
    # In a namespace of its own, the process sees these files in place of the system's.
    limit = """mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup &&
        echo 50000 100000 >cpu.max && mkdir cpu &&
        echo 50000 >cpu/cpu.cfs_quota_us && echo 100000 >cpu/cpu.cfs_period_us && exec "$@" """
    limited = ["unshare", "--map-root-user", "--mount", "sh", "-c", limit, "sh"]
    package = compile_graph(LOOP)
    if subprocess.run(["env", *limited, "true"]).returncode != 0 or ingot.Session(package).threads == 1:
        pytest.skip("it needs user namespaces and two processors")
    script = "import sys, ingot; print(*(ingot.Session(sys.argv[1], threads).threads for threads in (0, 3)))"
    command = [*limited, sys.executable, "-c", script, package]
    assert subprocess.check_output(command, env=python_environment).split() == [b"1", b"3"]
