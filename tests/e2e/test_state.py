"""Sessions with state, against ONNX Runtime with the outputs fed back by hand."""

import ctypes
import gc
from pathlib import Path

import numpy as np
import pytest

import ingot
from tests.support.command import refusal, report
from tests.support.models import assert_close, normal, reference_session
from tests.support.targets import every_target

RECURRENT = """(float[batch, 4] x, float[batch, 4] h) => (float[batch, 4] y, float[batch, 4] next) {
    sum = Add(x, h)
    next = Tanh(sum)
    y = Neg(next)
}"""
ATTEND = """
    keys = Transpose<perm = [0, 2, 1]>(present_0)
    scores = MatMul(x, keys)
    weights = Softmax(scores)
    y = MatMul(weights, present_0)
"""
DECODER = f"""(int64[batch, new] ids, float[batch, past, 8] past_0)
              => (float[?, ?, 8] y, float[?, ?, 8] present_0) {{
    x = Gather(table, ids)
    present_0 = Concat<axis = 1>(past_0, x)
    {ATTEND}
}}"""
MERGED = f"""(int64[batch, new] ids, bool cached, float[batch, source, 8] heard,
              float[batch, past, 8] past_0, float[batch, kept, 8] past_1)
             => (float[?, ?, 8] z, float[?, ?, 8] present_0, float[?, ?, 8] present_1) {{
    x = Gather(table, ids)
    present_0, present_1 = If(cached) <
        then_branch = later() => (a, b) {{ a = Concat<axis = 1>(past_0, x) b = Identity(past_1) }},
        else_branch = first() => (c, d) {{ c = Identity(x) d = Relu(heard) }}>
    {ATTEND}
    summary = ReduceMean<axes = [1]>(present_1)
    z = Add(y, summary)
}}"""
TABLE = normal(50, 8)


def ids(batch, count):
    return np.random.default_rng(count).integers(0, len(TABLE), (batch, count))


class Twins:
    """A session beside ONNX Runtime. The latter gets fed `state`, in the order of its last outputs."""

    def __init__(self, model, package, **options):
        self.session = ingot.Session(ingot.compile(model, package, flags=["--verify"], **options))
        self.reference = reference_session(model)
        self.state = {}

    def step(self, **feed):
        expected, *state = self.reference.run(None, feed | self.state)
        [actual] = self.session.run(None, feed)
        assert_close(actual, expected)
        self.state = dict(zip(self.state, state, strict=True))

    def rewind(self, length):
        self.session.rewind(length)
        self.state["past_0"] = self.state["past_0"][:, :length]


def empty(batch):
    return np.zeros((batch, 0, 8), np.float32)


@every_target
def test_a_recurrent_state_starts_as_zeros_after_each_reset(make_model, tmp_path, target):
    twins = Twins(make_model(RECURRENT), tmp_path / "package", states={"h": "next"}, target=target)
    assert [port.name for port in twins.session.get_inputs() + twins.session.get_outputs()] == ["x", "y"]
    for batch in 3, 1:
        twins.state = {"h": np.zeros((batch, 4), np.float32)}
        for seed in range(3):
            twins.step(x=normal(batch, 4, seed=seed))
        with pytest.raises(ingot.InputError, match='input "h": axis 0 .* reset the session'):
            twins.session.run(None, {"x": normal(2, 4)})
        twins.step(x=normal(batch, 4))
        twins.session.reset()


@every_target
def test_a_cache_grows_and_rewinds(make_model, tmp_path, target):
    twins = Twins(make_model(DECODER, table=TABLE), tmp_path / "package", kv_cache=True, target=target)
    for batch in 2, 3:
        twins.state = {"past_0": empty(batch)}
        for count in 5, 1, 1, 60, 1, 100:
            twins.step(ids=ids(batch, count))
        assert twins.session.length == 168
        twins.rewind(6)
        twins.step(ids=ids(batch, 2))
        with pytest.raises(ingot.InputError, match="cannot rewind to length 9: the state has length 8"):
            twins.session.rewind(9)
        twins.session.reset()
        assert twins.session.length == 0


@every_target
def test_a_failed_call_leaves_the_state_whole(make_model, tmp_path, target):
    twins = Twins(
        make_model(DECODER, table=TABLE),
        tmp_path / "package",
        kv_cache=True,
        target=target,
        dims={"past": (0, 8)},
    )
    twins.state = {"past_0": empty(1)}
    twins.step(ids=ids(1, 6))
    with pytest.raises(
        ingot.InputError, match='state "past_0": axis 1 would have size 9, but it must be from 0 to 8'
    ):
        twins.session.run(None, {"ids": ids(1, 3)})
    with pytest.raises(ingot.InputError, match="index"):
        twins.session.run(None, {"ids": [[len(TABLE)]]})
    twins.step(ids=ids(1, 2))


@every_target
def test_a_merged_decoder_keeps_what_it_heard_through_a_rewind(make_model, tmp_path, target):
    twins = Twins(make_model(MERGED, table=TABLE), tmp_path / "package", kv_cache=True, target=target)
    twins.state = {"past_0": empty(2), "past_1": empty(2)}
    twins.step(ids=ids(2, 3), cached=np.array(False), heard=normal(2, 4, 8))
    for _ in range(2):
        twins.step(ids=ids(2, 1), cached=np.array(True), heard=normal(2, 1, 8))
        assert twins.session.length == 4
        twins.rewind(3)


@every_target
@pytest.mark.parametrize("kept", ["Identity(past_1)", "Identity(nothing)"])
def test_use_cache_branch_lets_both_caches_stay_in_place(make_model, tmp_path, target, kept):
    graph = f"""(int64[batch, new] ids, bool use_cache_branch, float[batch, source, 8] heard,
                 float[batch, past, 8] past_0, float[batch, kept, 8] past_1)
                => (float[?, ?, 8] z, float[?, ?, 8] present_0, float[?, ?, 8] present_1) {{
        x = Gather(table, ids)
        summary, present_0, present_1 = If(use_cache_branch) <
            then_branch = later() => (m, a, b) {{
                m = ReduceMean<axes = [1]>(past_1)  a = Concat<axis = 1>(past_0, x)  b = {kept} }},
            else_branch = first() => (n, c, d) {{
                d = Relu(heard)  n = ReduceMean<axes = [1]>(d)  c = Identity(x) }}>
        {ATTEND}
        z = Add(y, summary)
    }}"""
    model = make_model(graph, table=TABLE, nothing=np.zeros((0, 1, 8), np.float32))
    twins = Twins(model, tmp_path / "package", kv_cache=True, target=target)
    assert [state["in_place"] for state in report("inspect", tmp_path / "package")["states"]] == [True, True]
    for frames in 4, 70:
        twins.state = {"past_0": empty(2), "past_1": empty(2)}
        twins.step(ids=ids(2, 3), use_cache_branch=np.array(False), heard=normal(2, frames, 8))
        written = twins.state["past_1"]
        for count in 1, 2, 1:
            twins.step(ids=ids(2, count), use_cache_branch=np.array(True), heard=normal(2, 1, 8))
            twins.state["past_1"] = written
            twins.rewind(3)
        with pytest.raises(ingot.InputError, match="reset the session"):
            twins.step(ids=ids(2, 1), use_cache_branch=np.array(False), heard=normal(2, 1, 8))
        twins.session.reset()


def resident_bytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return 1024 * int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


@every_target
def test_memory_stays_flat_over_ten_thousand_calls(make_model, tmp_path, target):
    twins = Twins(make_model(DECODER, table=TABLE), tmp_path / "package", kv_cache=True, target=target)
    session, token = twins.session, {"ids": ids(1, 1)}

    def converse(turns):
        for turn in range(turns):
            session.run(None, {"ids": ids(1, 1 + turn % 7)})
            for _ in range(99):
                session.run(None, token)
            session.rewind(turn % 3)
        return resident_bytes()

    settled = converse(8)
    # The least that malloc gives is 32 bytes, so a leak in each call would take 320 KB.
    assert converse(100) - settled < 200_000
    assert session.length == 0
    twins.state = {"past_0": empty(1)}
    twins.step(ids=ids(1, 5))


def test_a_state_that_forgets_cannot_be_rewound(make_model, tmp_path):
    graph = """(float[1] x, float[n] log, float[1] sum) => (float[1] y, float[?] longer, float[1] larger) {
        longer = Concat<axis = 0>(log, x)
        larger = Add(sum, x)
        y = Neg(larger)
    }"""
    session = ingot.Session(
        ingot.compile(make_model(graph), tmp_path / "package", states={"log": "longer", "sum": "larger"})
    )
    assert [session.run(None, {"x": [2]})[0][0] for _ in range(2)] == [-2, -4]
    with pytest.raises(ingot.InputError, match='state "sum" does not grow'):
        session.rewind(1)


def test_commands_start_without_state(make_model):
    model = make_model(DECODER, table=TABLE)
    assert report("check", model, "--kv-cache")["passed"]
    [state] = report("inspect", model, "--kv-cache")["states"]
    assert (state["name"], state["output"], state["first_shape"]) == ("past_0", "present_0", ["batch", 0, 8])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--kv-cache"], "finds no input such as"),
        (["--state=g=next"], 'the input "g", which the model lacks'),
        (
            ["--state=h=next", "--state=x=next"],
            'the output "next", which the model lacks or another state has',
        ),
        (["--state=h=total"], r'output "total" is float32 [1, 1], so it cannot become input "h"'),
    ],
)
def test_a_wrong_pair_is_refused(make_model, flags, cause):
    graph = RECURRENT.replace("next) {", "next, float[1, 1] total) { total = ReduceSum(h)")
    assert cause in refusal("inspect", make_model(graph), *flags)


@every_target
def test_a_group_query_cache_grows_by_the_new_rows(make_model, tmp_path, target):
    model = make_model(
        """(float[b, s, 64] x, int32[b] last, int32 total,
            float[b, 1, p, 16] past_k, float[b, 1, p, 16] past_v)
           => (float[] y, float[] present_k, float[] present_v) {
            y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1,
                do_rotary = 1, local_window_size = 4>(x, , , past_k, past_v, last, total, cosines, sines)
        }""",
        cosines=normal(20, 8),
        sines=normal(20, 8, seed=1),
    )
    package = ingot.compile(model, tmp_path / "package", target=target, kv_cache=True, flags=["--verify"])
    session = ingot.Session(package)
    reference, cache = reference_session(model), [np.zeros((2, 1, 0, 16), np.float32)] * 2
    for length, total in [(5, 5), (1, 6), (1, 7)]:
        feed = {"x": normal(2, length, 64, seed=total), "last": np.int32([total - 1] * 2)}
        feed["total"] = np.array(total, np.int32)
        expected, *cache = reference.run(None, feed | {"past_k": cache[0], "past_v": cache[1]})
        assert_close(session.run(None, feed)[0], expected)
    with pytest.raises(ingot.Error, match="must follow all that the cache holds"):
        session.run(None, feed | {"last": np.int32([7, 5]), "total": np.array(8, np.int32)})
    session.rewind(6)
    assert_close(session.run(None, feed)[0], expected)


def test_an_output_may_grow_with_the_state(make_model, tmp_path):
    graph = """(float[1] x, float[n] log) => (float[?] y, float[?] more) {
        more = Concat<axis = 0>(log, x)
        y = Neg(more)
    }"""
    session = ingot.Session(ingot.compile(make_model(graph), tmp_path / "package", states={"log": "more"}))
    feed = {"x": np.float32([1])}
    assert [session.run(None, feed)[0].tolist() for _ in range(2)] == [[-1], [-1, -1]]
    call = session.bind(feed)
    session.reset()
    with pytest.raises(ingot.InputError, match='changed the shape of output "y"'):
        call()


@every_target
def test_a_size_that_the_graph_fixes_needs_no_flag(make_model, tmp_path, target):
    model = make_model(DECODER.replace("past, 8] past_0", "past, width] past_0"), table=normal(9, 8))
    session = ingot.Session(ingot.compile(model, tmp_path / "package", target=target, flags=["--kv-cache"]))
    past = np.zeros((1, 0, 8), np.float32)
    for ids in np.int64([[1, 2]]), np.int64([[3]]):
        expected, past = reference_session(model).run(None, {"ids": ids, "past_0": past})
        assert_close(session.run(None, {"ids": ids})[0], expected)
