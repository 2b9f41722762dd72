"""The Python module."""

import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import ingot
import ingot.backend
from tests.support.command import DIGITS, ROOT, cli, execute
from tests.support.models import assert_close, normal, reference_session

SUM_AND_PRODUCT = """(float[n] a, float[n] b) => (float[n] sum, float[n] product) {
    sum = Add(a, b)
    product = Mul(a, b)
}"""


@pytest.fixture
def session(make_model, tmp_path):
    return ingot.Session(ingot.compile(make_model(SUM_AND_PRODUCT), tmp_path / "package"))


def test_a_session_reads_and_runs_as_onnx_runtimes_does(digits_package):
    def signature(session):
        return [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()]

    ours, theirs = ingot.Session(digits_package, threads=2), reference_session(DIGITS)
    assert signature(ours) == signature(theirs)
    feed = {"image": normal(3, 1, 8, 8)}
    assert_close(ours.run(None, feed)[0], theirs.run(None, feed)[0])


def test_outputs_come_in_the_order_asked_for(session):
    outputs = session.run(["product", "sum"], {"a": [2, 3], "b": [4, 5]})
    assert [output.tolist() for output in outputs] == [[8, 15], [6, 8]]


def test_outputs_outlive_later_calls_and_a_reset(session):
    first, _ = session.run(None, {"a": [1], "b": [2]})
    session.reset()
    second, _ = session.run(None, {"a": [10], "b": [20]})
    assert (first.tolist(), second.tolist()) == ([3], [30])


def test_strided_and_byte_swapped_arrays_keep_their_values(session):
    a, b = np.arange(6, dtype=np.float32)[::-2], np.array([10, 20, 30], ">f4")
    assert session.run(["sum"], {"a": a, "b": b})[0].tolist() == [15, 23, 31]


def test_an_output_may_be_sized_by_the_data(make_model, tmp_path):
    model = make_model("(float[n] x) => (int64[1, found] y) { y = NonZero(x) }")
    session = ingot.Session(ingot.compile(model, tmp_path / "package"))
    for x, positions in [([0, 3, 0, 4], [1, 3]), ([0], []), ([1] * 40, list(range(40)))]:
        assert session.run(None, {"x": x})[0].tolist() == [positions]


@pytest.mark.parametrize(
    ("outputs", "feed", "cause"),
    [
        (None, {"a": [1]}, 'lacks input "b"'),
        (None, {"a": [1], "b": [1], "c": [1]}, 'no input "c"; it has "a", "b"'),
        (["mean"], {"a": [1], "b": [1]}, 'no output "mean"'),
        (None, {"a": ["text"], "b": [1]}, 'input "a" has type'),
        (None, {"a": [[1], [1, 2]], "b": [1]}, 'input "a": '),
    ],
)
def test_a_wrong_call_names_its_mistake(session, outputs, feed, cause):
    with pytest.raises(ingot.InputError, match=cause):
        session.run(outputs, feed)


def test_threads_may_share_a_session(session):
    def doubled(size):
        ones = np.ones(size, np.float32)
        return session.run(["sum"], {"a": ones, "b": ones})[0].sum()

    sizes = range(1000, 200_000, 1000)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(doubled, sizes)) == [2 * size for size in sizes]


def test_compile_takes_bytes_dimensions_and_constants(make_model, tmp_path):
    model = make_model(SUM_AND_PRODUCT).read_bytes()
    package = ingot.compile(model, tmp_path / "package", dims={"n": 2}, constants={"b": np.float32([4, 5])})
    session = ingot.Session(package)
    assert [(port.name, port.shape) for port in session.get_inputs()] == [("a", [2])]
    assert session.run(["product"], {"a": [2, 3]})[0].tolist() == [8, 15]


def test_a_package_compiled_again_in_place_is_loaded_afresh(session, make_model, tmp_path):
    newer = make_model(SUM_AND_PRODUCT.replace("Add", "Sub"))
    again = ingot.Session(ingot.compile(newer, tmp_path / "package"))
    feed = {"a": [5], "b": [3]}
    assert [each.run(["sum"], feed)[0].item() for each in (session, again)] == [8, 2]


def test_failures_are_exceptions_with_the_cause(tmp_path):
    with pytest.raises(ingot.CompileError, match="no such file"):
        ingot.compile(tmp_path / "missing.onnx", tmp_path / "package")
    with pytest.raises(ingot.Error, match="not a package"):
        ingot.Session(DIGITS)


def test_the_backend_runs_a_node():
    node = onnx.helper.make_node("Relu", ["x"], ["y"])
    assert ingot.backend.run_node(node, [np.float32([-1, 2])], opset_version=17).y.tolist() == [0, 2]


def test_the_module_runs_the_command():
    module = execute(sys.executable, "-m", "ingot", "--version", cwd=ROOT / "build/python")
    assert module.stdout == cli("--version").stdout


def test_a_bound_call_sees_its_arrays_change(digits_package):
    session = ingot.Session(digits_package)
    values = normal(3, 1, 8, 8)
    [expected] = session.run(None, {"image": values})
    on_host, on_device = np.zeros_like(values), session.to_device(np.zeros_like(values))
    mine = np.empty_like(expected)
    calls = [session.bind({"image": on_host}, {"probabilities": mine}), session.bind({"image": on_device})]
    on_host[:] = values
    on_device.assign(values)
    for call in calls:
        call()
        np.testing.assert_array_equal(call.outputs[0], expected)
    assert calls[0].outputs[0] is mine
    with pytest.raises(ingot.InputError, match="must be a dense array"):
        session.bind({"image": values[::2]})
    with pytest.raises(ingot.InputError, match=r"has shape \[3, 10\], and its array \[2, 10\]"):
        session.bind({"image": values}, {"probabilities": mine[:2]})


def test_arrays_come_and_go_through_dlpack(digits_package):
    values = normal(3, 1, 8, 8)
    lender = SimpleNamespace(__dlpack__=values.__dlpack__, __dlpack_device__=values.__dlpack_device__)
    session = ingot.Session(digits_package)
    np.testing.assert_array_equal(session.run(None, {"image": lender}), session.run(None, {"image": values}))
    np.testing.assert_array_equal(np.from_dlpack(session.to_device(values)), values)


def test_a_large_output_is_taken_up_again_only_once_it_is_dropped(make_model, tmp_path):
    model = make_model("(float[n] x) => (float[n] y) { y = Neg(x) }")
    session = ingot.Session(ingot.compile(model, tmp_path / "package"))

    def negated(value):
        return session.run(None, {"x": np.full(1 << 16, value, np.float32)})[0]

    held = [negated(0), negated(1), negated(2)[::2], memoryview(negated(3)), negated(4)]
    assert [array[0] for array in held] == [0, -1, -2, -3, -4]

    dropped = weakref.ref(held.pop())
    assert negated(5) is dropped()
