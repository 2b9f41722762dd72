"""Ingot as a plugin of ONNX Runtime. The pinned release and the newest each run these tests."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot
from tests.support.command import DIGITS, ROOT, execute
from tests.support.models import assert_close, normal, reference_session, write_model

#: An operator that Ingot lacks, between two layers.
MIXED = """(float[n, 8] x) => (float[n, 8] y, float[n, 8] early) {
    a = MatMul(x, w)  early = Tanh(a)  words = Cast<to = 8>(early)  back = Cast<to = 1>(words)
    b = Add(back, a)  y = MatMul(b, w) }"""


@pytest.fixture(scope="module")
def devices():
    onnxruntime.register_execution_provider_library("Ingot", str(ingot.provider_library()))
    yield [device for device in onnxruntime.get_ep_devices() if device.ep_name == "Ingot"]
    onnxruntime.unregister_execution_provider_library("Ingot")


@pytest.fixture
def open_session(devices, cache, tmp_path):
    def opener(model, settings=(), threads=0, **provider_options):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
        for key, value in dict(settings).items():
            options.add_session_config_entry(key, str(value))
        options.add_provider_for_devices(devices, provider_options)
        return onnxruntime.InferenceSession(model, options, enable_fallback=False)

    return opener


def check(session, model, **feed):
    for ours, theirs in zip(session.run(None, feed), reference_session(model).run(None, feed), strict=True):
        if isinstance(theirs, list) or theirs.dtype == object:
            assert list(ours) == list(theirs)
        else:
            assert_close(ours, theirs)


def nodes_run(session):
    """In its last call: "Ingot" for each part, and the operators that were left."""
    events = json.loads(Path(session.end_profiling()).read_text())
    ran = {event["name"]: event["args"] for event in events if "provider" in event.get("args", {})}
    return ["Ingot" if each["provider"] == "Ingot" else each["op_name"] for each in ran.values()]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_whole_model_is_one_node_for_every_size(open_session, threads):
    session = open_session(DIGITS, threads=threads)
    for batch in 1, 300, 0, 7:
        check(session, DIGITS, image=normal(batch, 1, 8, 8))
    assert nodes_run(session) == ["Ingot"]


def test_what_ingot_lacks_is_left(open_session, tmp_path):
    model = write_model(tmp_path / "model.onnx", MIXED, w=normal(8, 8))
    session = open_session(model)
    for rows in 3, 1:
        check(session, model, x=normal(rows, 8))
    assert nodes_run(session) == ["Ingot", "Cast", "Cast", "Ingot"]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("(float[n, 8] x) => (int64[2, ?] y) { r = Relu(x)  y = NonZero(r) }", ["Ingot"]),
        ("(float[] x) => (float[] y) { y = Relu(x) }", ["Relu"]),
        (
            "(float[n, 8] x) => (seq(float[]) y) { r = Relu(x)  y = SequenceConstruct(r) }",
            ["Ingot", "SequenceConstruct"],
        ),
        (
            """(float[n, 8] x) => (float[n, 8] y) { twice = Constant<value_int = 2>()  r = Relu(x)
            y = Loop<body = turn(int64 i, bool go, float[n, 8] a) => (bool again, float[n, 8] b) {
                again = Identity(go)  p = MatMul(a, w)  b = Add(p, r) }>(twice, "", x) }""",
            ["Ingot"],
        ),
        (
            """(float[n, 8] x) => (string[n] y) { y, scores = ai.onnx.ml.LinearClassifier<
            classlabels_strings = ["no", "yes"], intercepts = [0.],
            coefficients = [1., 2., 3., 4., 5., 6., 7., 8.]>(x) }""",
            ["Ingot"],
        ),
        (
            """(float[n, 8] x) => (float[n, 8] y) { least = ReduceMin<keepdims = 0>(x)
            flag = Cast<to = 9>(least)
            y = If<then_branch = a() => (float[n, 8] p) { p = Relu(x) },
                else_branch = b() => (float[n, 8] q) { q = Neg(x) }>(flag) }""",
            ["Ingot"],
        ),
        ("(float[n, 8] x, float[8, 8] w) => (float[n, 8] y) { y = MatMul(x, w) }", ["Ingot"]),
    ],
    ids=[
        "sized in the call",
        "no rank",
        "a sequence",
        "a loop",
        "strings",
        "a branch",
        "an initializer as an input",
    ],
)
def test_borders(graph, expected, open_session, tmp_path):
    model = write_model(tmp_path / "model.onnx", graph, w=normal(8, 8))
    session = open_session(model)
    for rows in 5, 2:
        feed = {"x": normal(rows, 8)}
        np.testing.assert_equal(
            len(session.run(None, feed)[0]), len(reference_session(model).run(None, feed)[0])
        )
        if "seq" not in graph:
            check(session, model, **feed)
    assert nodes_run(session) == expected


def test_shapes_that_onnx_runtime_does_not_check(open_session, tmp_path):
    graph = """(float[n, 8] x, float[n, 8] z) => (float[?, 8] y) <string[1, 8] words, float[1, 8] back> {
        words = Cast<to = 8>(x)  back = Cast<to = 1>(words)  a = Tanh(back)  y = Concat<axis = 0>(a, z) }"""
    model = write_model(tmp_path / "model.onnx", graph)
    session = open_session(model)
    for rows, others in (1, 1), (3, 3), (2, 5), (1, 1):
        check(session, model, x=normal(rows, 8), z=normal(others, 8))
    assert nodes_run(session) == ["Cast", "Cast", "Ingot"]


def test_a_saved_model_may_have_had_an_initializer_as_an_input(open_session, tmp_path):
    graph = "(float[n, 8] x, float[8, 8] w) => (float[n, 8] y) { y = MatMul(x, w) }"
    model = write_model(tmp_path / "model.onnx", graph, w=normal(8, 8))
    open_session(model, {"ep.context_enable": 1})
    check(open_session(tmp_path / "model_ctx.onnx"), model, x=normal(4, 8))


def test_external_data(open_session, tmp_path):
    model = tmp_path / "model.onnx"
    onnx.save(onnx.load(DIGITS), model, save_as_external_data=True, location="data")
    session = open_session(model)
    check(session, DIGITS, image=normal(2, 1, 8, 8))
    assert nodes_run(session) == ["Ingot"]


def test_calls_from_many_threads(open_session):
    session = open_session(DIGITS, threads=2)
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda k: check(session, DIGITS, image=normal(50 + k, 1, 8, 8, seed=k)), range(24))]


def test_flags_and_their_errors(open_session):
    with pytest.raises(Exception, match='Ingot: input "image".* must be from 1 to 2'):
        open_session(DIGITS, flags="--dim 'batch=1:2'").run(None, {"image": normal(3, 1, 8, 8)})
    with pytest.raises(Exception, match="--unheard-of"):
        open_session(DIGITS, flags="--unheard-of")


@pytest.mark.parametrize("embeds", [0, 1])
def test_a_model_is_saved_compiled(embeds, open_session, cache, tmp_path):
    model = write_model(tmp_path / "model.onnx", MIXED, w=normal(8, 8))
    (saved := tmp_path / "saved").mkdir()
    settings = {
        "ep.context_enable": 1,
        "ep.context_embed_mode": embeds,
        "ep.context_file_path": saved / "c.onnx",
    }
    open_session(model, settings)
    moved = saved.rename(tmp_path / "moved")
    shutil.rmtree(cache)
    assert (
        sorted(node.op_type for node in onnx.load(moved / "c.onnx").graph.node)
        == ["Cast"] * 2 + ["EPContext"] * 2
    )
    check(open_session(moved / "c.onnx"), model, x=normal(4, 8))
    assert not cache.exists() and len([*moved.iterdir()]) == (1 if embeds else 3)

    for file in moved.iterdir():
        file.write_bytes(file.read_bytes().replace(b"ingot-package", b"ingot-damaged"))
    with pytest.raises(Exception, match="cut off or damaged"):
        open_session(moved / "c.onnx")


def test_from_cpp(cache, tmp_path):
    library = next(Path(onnxruntime.__file__).with_name("capi").glob("libonnxruntime.so*"))
    printed = execute(ROOT / "build/bin/provider_client", library, ingot.provider_library(), DIGITS).stdout
    expected = reference_session(DIGITS).run(None, {"image": np.full((2, 1, 8, 8), 0.25, np.float32)})[0]
    assert_close(np.float32(printed.split()).reshape(2, 10), expected)
