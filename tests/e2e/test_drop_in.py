"""`import ingot as ort`: the same calls, made on both modules, give the same answers."""

import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot
import ingot.capi.onnxruntime_pybind11_state
from tests.support.command import DIGITS
from tests.support.models import assert_close, normal

pytestmark = pytest.mark.usefixtures("cache")
FEED = {"image": normal(3, 1, 8, 8)}
MODULES = ingot, onnxruntime
TWO_OUTPUTS = "(float[n, 3] x) => (float[n, 3] y, int64[2, ?] places) { y = Relu(x)  places = NonZero(y) }"
ENDLESS = """(float[64] x, int64 turns) => (float[64] y) {
    y = Loop<body = turn(int64 i, bool go, float[64] a) => (bool again, float[64] b) {
        again = Identity(go)  b = Sin(a) }>(turns, "", x) }"""


def assert_same(program):
    ours, theirs = map(program, MODULES)
    for actual, expected in zip(ours, theirs, strict=True):
        if isinstance(expected, np.ndarray):
            assert_close(actual, expected)
        else:
            assert actual == expected


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


@pytest.mark.parametrize("model", [DIGITS, str(DIGITS), DIGITS.read_bytes()], ids=["path", "text", "bytes"])
def test_a_usual_program(model):
    def program(ort):
        ort.disable_telemetry_events()
        ort.set_default_logger_severity(3)
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(
            model, options, [("CPUExecutionProvider", {"arena_extend_strategy": "0"})]
        )
        yield from session.run([session.get_outputs()[0].name], FEED, ort.RunOptions())
        yield from session.run(None, {"image": FEED["image"].tolist()})
        yield from (
            described(session.get_inputs()),
            described(session.get_outputs()),
            session.get_providers(),
        )
        yield session.get_session_options().intra_op_num_threads

    assert_same(program)


def test_every_public_setting_of_the_options_exists():
    for name in "SessionOptions", "RunOptions":
        ours, theirs = (getattr(module, name)() for module in MODULES)
        settings = [key for key in dir(theirs) if key[0] != "_" and not callable(getattr(theirs, key))]
        assert settings and [key for key in settings if not hasattr(ours, key)] == []


def test_metadata_and_declared_shapes(make_model):
    path = make_model("(float[?, rows, 3] x) => (float[a, b, 3] y) { y = Concat<axis = 1>(x, x) }")
    model = onnx.load(path)
    model.producer_name, model.doc_string, model.domain, model.model_version = "me", "Ünï", "org", 7
    onnx.helper.set_model_props(model, {"character": '一\n二\n"', "": "empty"})

    def program(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("absent", 4)
        session = ort.InferenceSession(model.SerializeToString(), options)
        meta = session.get_modelmeta()
        yield [getattr(meta, key) for key in ingot.ModelMetadata.__dataclass_fields__]
        yield described(session.get_inputs() + session.get_outputs())

    assert_same(program)


def test_a_call_may_replace_an_initializer(make_model):
    model = make_model("(float[n] x, float[1] gain) => (float[n] y) { y = Mul(x, gain) }", gain=normal(1))

    def program(ort):
        session = ort.InferenceSession(model)
        yield described(session.get_inputs()), described(session.get_overridable_initializers())
        for more in {}, {"gain": np.float32([3])}, {}:
            yield from session.run(None, {"x": normal(4)} | more)

    assert_same(program)


def test_two_sizes_with_one_name_may_differ(make_model):
    model = make_model("(float[n, ?] a, float[n, ?] b) => (float[?, ?] y) { y = Concat<axis = 0>(a, b) }")

    def program(ort):
        session = ort.InferenceSession(model)
        for rows in 2, 5, 2:
            yield from session.run(None, {"a": normal(2, 3), "b": normal(rows, 3)})
        yield described(session.get_inputs())

    assert_same(program)


def test_a_scalar_may_come_as_a_list_of_one(make_model):
    model = make_model("(float[n] x, float gain) => (float[n] y) { y = Mul(x, gain) }")
    assert_same(lambda ort: ort.InferenceSession(model).run(None, {"x": normal(3), "gain": normal(1)}))


def test_sizes_that_must_agree_keep_their_names_in_the_error(make_model):
    session = ingot.InferenceSession(make_model("(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"))
    with pytest.raises(ingot.capi.onnxruntime_pybind11_state.InvalidArgument, match='but "n" is 3'):
        session.run(None, {"a": normal(3), "b": normal(2)})


def test_a_wrong_input_is_named():
    session = ingot.InferenceSession(DIGITS)
    for feed, cause in [
        ({}, 'lacks input "image"'),
        ({"image": normal(1, 1, 9, 8)}, "axis 2 has size 9"),
        ({"image": np.zeros((1, 1, 8, 8))}, "has type float64"),
        ({"image": [[1], [1, 2]]}, 'input "image"'),
        (FEED | {"other": 1}, 'no input "other"'),
    ]:
        with pytest.raises(ingot.InputError, match=cause):
            session.run(None, feed)


def test_binding(make_model):
    model = make_model(TWO_OUTPUTS)

    def program(ort):
        session = ort.InferenceSession(model)
        binding, x, y = session.io_binding(), normal(4, 3), np.zeros((4, 3), np.float32)
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("places")
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        session.run_with_iobinding(binding)
        yield from (y.copy(), *binding.copy_outputs_to_cpu())
        value = ort.OrtValue.ortvalue_from_numpy(normal(2, 3))
        result = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
        binding.clear_binding_outputs()
        binding.bind_ortvalue_input("x", value)
        binding.bind_ortvalue_output("y", result)
        for seed in 1, 2:
            value.update_inplace(normal(2, 3, seed=seed))
            session.run_with_iobinding(binding)
            yield result.numpy().copy()
        [places] = session.run_with_ort_values(["places"], {"x": value})
        yield from (
            places.numpy(),
            places.shape(),
            places.data_type(),
            places.element_type(),
            places.device_name(),
        )

    assert_same(program)


def test_a_call_in_the_background():
    session, answers = ingot.InferenceSession(DIGITS), queue.SimpleQueue()
    for feed in FEED, {}:
        session.run_async(None, feed, lambda *answer: answers.put(answer), "mine")
        results, data, error = answers.get(timeout=60)
        assert (data, len(results), "lacks" in error) == ("mine", len(feed), not feed)


def test_terminate_stops_a_call_and_no_other_waits_for_it(make_model):
    options, stopper = ingot.SessionOptions(), ingot.RunOptions()
    options.intra_op_num_threads = 1
    session = ingot.InferenceSession(make_model(ENDLESS), options)
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(session.run, None, {"x": normal(64), "turns": np.array(2**40)}, stopper)
        try:
            threading.Event().wait(0.1)
            if len(os.sched_getaffinity(0)) > 1:
                short = pool.submit(session.run, None, {"x": normal(64), "turns": np.array(1)})
                assert_close(short.result(60)[0], np.sin(normal(64)))
        finally:
            stopper.terminate = True
        with pytest.raises(ingot.Cancelled):
            endless.result(60)
    with pytest.raises(ingot.Cancelled):
        session.run(None, {"x": normal(64), "turns": np.array(1)}, stopper)


def test_what_would_change_results_is_refused():
    options = ingot.SessionOptions()
    for attempt in [
        lambda: options.add_session_config_entry("session.set_denormal_as_zero", "1"),
        lambda: options.add_initializer("w", None),
        lambda: options.register_custom_ops_library("ops.so"),
        lambda: ingot.RunOptions().add_active_adapter(None),
    ]:
        with pytest.raises(ingot.Error, match="Ingot lacks"):
            attempt()
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1


def test_a_provider_that_is_not_there_is_passed_over():
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider is not available"):
        session = ingot.InferenceSession(
            DIGITS, providers=["CoreMLExecutionProvider", "CPUExecutionProvider"]
        )
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_compile_flags_go_in_a_setting():
    options = ingot.SessionOptions()
    options.add_session_config_entry("ep.ingot.flags", "--dim batch=1:2")
    with pytest.raises(ingot.InputError, match="must be from 1 to 2"):
        ingot.InferenceSession(DIGITS, options).run(None, FEED)
