"""What the runtime asks of CUDA's driver. A mock answers, so no kernel runs."""

import ctypes
import gc
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import ingot
from ingot import _dlpack as dlpack
from tests.support.command import DIGITS, launches_of, refusal, report
from tests.support.mock_cuda import LIBRARY, MockCuda
from tests.support.models import normal
from tests.support.options import compile_forcing

pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="the mock driver needs cuda.h")

OUT_OF_MEMORY, NO_DEVICE, ILLEGAL_ADDRESS = 2, 100, 700
NEGATE = "(float[n] x) => (float[n] y) { y = Neg(x) }"


@pytest.fixture
def driver():
    mock = MockCuda()
    yield mock
    mock.close()


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return ingot.compile(DIGITS, tmp_path_factory.mktemp("cuda") / "package", target="cuda")


@pytest.fixture
def open_model(make_model, tmp_path, driver):
    return lambda graph, *flags: ingot.Session(
        compile_forcing(make_model(graph), tmp_path / "package", flags, target="cuda")
    )


def bind_images(session, batch, **options):
    return session.bind({"image": session.to_device(normal(batch, 1, 8, 8))}, **options)


def address_of(array):
    capsule = array.__dlpack__()
    return dlpack.tensor_in(capsule).data


def floats_at(address, count):
    return np.ctypeslib.as_array((ctypes.c_float * count).from_address(address))


class Borrowed:
    """A part of a DeviceArray, as another library would lend it."""

    def __init__(self, owner, address, count):
        self.lend = lambda: dlpack.lend(owner, address, (count,), np.dtype(np.float32), (dlpack.CUDA, 0))

    def __dlpack_device__(self):
        return dlpack.CUDA, 0

    def __dlpack__(self, stream):
        self.stream = stream
        return self.lend()


def test_a_repeated_call_is_one_graph_launch(driver, digits):
    call = bind_images(ingot.Session(digits), 4)
    assert driver.calls_of(call).count("cuGraphInstantiate") == 1
    assert driver.calls_of(call) == ["cuGraphLaunch"]
    assert len(driver.launches) == len(launches_of(digits))
    assert driver.calls_of(call.wait) == ["cuStreamSynchronize"]


def test_new_buffers_cost_one_upload(driver, digits):
    session = ingot.Session(digits)
    first, second = bind_images(session, 4), bind_images(session, 4)
    first()
    assert driver.calls_of(second) == ["cuMemcpyHtoDAsync", "cuGraphLaunch"]


def test_new_sizes_patch_only_the_grids_that_change(driver, digits):
    session = ingot.Session(digits)
    large, small = bind_images(session, 5), bind_images(session, 4)
    driver.calls_of(large)
    before = driver.launches
    calls = driver.calls_of(small)
    changed = sum(old.grid != new.grid for old, new in zip(before, driver.launches, strict=True))
    assert 0 < changed < len(before)
    assert calls == ["cuMemcpyHtoDAsync", *["cuGraphExecKernelNodeSetParams"] * changed, "cuGraphLaunch"]


def test_an_empty_launch_is_disabled_and_nothing_overlaps_it(driver, open_model):
    session = open_model("""(float[n] x, float[m, 2] z) => (float[n] y, float[m, 2] w, float[2, m] v) {
        w = Softmax(z)
        y = Neg(x)
        v = Transpose(z)
    }""")

    def run(n):
        return driver.calls_of(lambda: session.run(None, {"x": normal(n), "z": normal(3, 2)}))

    run(5)
    whole = len(driver.launches)
    assert run(0).count("cuGraphNodeSetEnabled") == 1
    assert [launch.overlaps for launch in driver.launches] == [False] * (whole - 1)
    assert "cuGraphInstantiate" not in run(5) + run(0) + run(2)
    assert len(driver.launches) == whole


@pytest.mark.parametrize(("capability", "module"), [(90, 90), (80, 80), (89, 80), (100, 80), (120, 80)])
def test_a_device_gets_the_first_module_that_it_can_run(driver, digits, capability, module):
    driver["capability"] = capability
    driver.calls_of(bind_images(ingot.Session(digits), 1))
    assert driver["target"] == module
    assert {launch.overlaps for launch in driver.launches[1:]} == {module == 90}


def test_kernels_find_their_buffers_and_sizes_in_the_block(driver, open_model):
    def negate(launch):
        source, target, count = launch.words[:3]
        assert source % 16 == 0 and target % 16 == 0
        floats_at(target, count)[:] = -floats_at(source, count)

    session = open_model(NEGATE)
    driver.kernel = negate
    for x in normal(1000), normal(7), normal(5000):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x)
        [y] = session.run(None, {"x": (whole := session.to_device(x))})
        np.testing.assert_array_equal(y.numpy(), -x)
        unaligned = Borrowed(whole, address_of(whole) + 4, len(x) - 1)
        np.testing.assert_array_equal(session.run(None, {"x": unaligned})[0], -x[1:])


def test_tensor_maps_follow_buffers_and_sizes(driver, open_model):
    session = open_model(
        "(float16[m, 512] a, float16[512, 1024] b) => (float16[m, 1024] c) { c = MatMul(a, b) }",
        "--option=engine=2",
    )
    b = session.to_device(np.zeros((512, 1024), np.float16))
    for rows, encodings in (4096, 2), (4000, 1):
        a = session.to_device(np.zeros((rows, 512), np.float16))
        call = session.bind({"a": a, "b": b})
        assert driver.calls_of(call).count("cuTensorMapEncodeTiled") == encodings
        assert driver.launches[0].maps == [(address_of(a), 512, rows), (address_of(b), 1024, 512)]
        assert driver.calls_of(call) == ["cuGraphLaunch"]


def test_a_loop_replays_one_graph_for_each_turn(driver, open_model):
    session = open_model("""(float[n] x) => (float[n] y) {
        turns = Constant<value_int = 50>()
        y = Loop<body = turn(int64 i, bool go, float[n] v) => (bool again, float[n] w) {
            again = Identity(go)
            w = Sin(v)
        }>(turns, "", x)
    }""")
    calls = driver.calls_of(lambda: session.run(None, {"x": normal(9)}))
    assert (calls.count("cuGraphInstantiate"), calls.count("cuGraphLaunch")) == (1, 50)


def test_a_fault_is_reported_once_by_the_next_wait(driver, open_model):
    def fault(launch):
        status, number = launch.words[3:5]
        ctypes.c_int64.from_address(status).value = number << 32 | 1

    session = open_model("(float[9] x, int64[2] i) => (float[2] y) { y = Gather(x, i) }")
    call = session.bind({"x": session.to_device(normal(9)), "i": session.to_device([0, 9])})
    driver.kernel = fault
    call()
    with pytest.raises(ingot.InputError, match="index"):
        call.wait()
    driver.kernel = lambda launch: None
    call()
    call.wait()


def test_a_call_uses_the_callers_stream(driver, open_model):
    session = open_model(NEGATE)
    whole = session.to_device(normal(8))
    x = Borrowed(whole, address_of(whole), 8)
    for given, used in (0x5000, 0x5000), (0, 1), (None, 1):
        session.bind({"x": x}, stream=given)()
        assert driver["stream"] == x.stream == used


def test_a_stream_is_not_used_after_its_call(driver, open_model):
    session = open_model(NEGATE)
    call = session.bind({"x": session.to_device(normal(8))}, stream=0x5000)
    call()
    assert driver.calls_of(call) == ["cuStreamWaitEvent", "cuGraphLaunch", "cuEventRecord"]
    assert driver.calls_of(call.wait) == ["cuEventSynchronize"]
    call()
    driver["destroyed"] = 0x5000
    reading = ["cuStreamWaitEvent", "cuMemcpyDtoHAsync", "cuStreamSynchronize"]
    assert driver.calls_of(call.outputs[0].numpy) == reading


def test_arguments_stay_until_the_driver_has_read_them(driver, open_model):
    session = open_model(NEGATE)
    calls = [session.bind({"x": session.to_device(normal(count))}) for count in (1, 2, 3)]
    counts = []
    driver.kernel = lambda launch: counts.append(launch.words[2])
    driver["lazy"] = 1
    # More than the runtime has room for without a wait.
    for call in calls * 4000:
        call()
    assert 0 < len(counts) < 12000
    calls[0].wait()
    assert counts == [1, 2, 3] * 4000


def test_a_replayed_graph_gets_a_new_random_key(driver, open_model):
    call = open_model("() => (float[9] y) { y = RandomUniform<shape = [9]>() }").bind({})
    words = []
    driver.kernel = lambda launch: words.append(launch.words[1])
    call()
    launches = len(words)
    assert driver.calls_of(call) == ["cuMemcpyHtoDAsync", "cuGraphLaunch"]
    # The first launch of a call takes the key.
    assert words[0] != words[launches]


def test_a_buffer_must_have_room_and_may_span_mapped_ranges(driver, open_model):
    session = open_model(NEGATE)
    whole = session.to_device(normal(64))
    for range_bytes in 0, 64:
        driver["mapped"] = range_bytes
        session.run(None, {"x": Borrowed(whole, address_of(whole) + 16, 60)})
        with pytest.raises(ingot.Error, match='input "x": its data is not a buffer of 244 bytes'):
            session.run(None, {"x": Borrowed(whole, address_of(whole) + 16, 61)})


def test_released_memory_goes_back_to_the_driver(driver, digits):
    session = ingot.Session(digits)
    allocations = driver.calls_of(lambda: session.run(None, {"image": normal(3, 1, 8, 8)})).count(
        "cuMemAlloc"
    )
    assert driver.calls_of(session.release_memory).count("cuMemFree") == allocations > 0


def test_a_pointer_that_is_not_the_devices_is_refused(open_model):
    x = normal(8)
    with pytest.raises(ingot.Error, match='input "x": its data is not a buffer of 32 bytes on Mock Alpha'):
        open_model(NEGATE).run(None, {"x": Borrowed(x, x.ctypes.data, 8)})


def test_a_device_is_chosen_by_number_or_by_name(driver, digits):
    driver["devices"] = 2
    chosen = [ingot.Session(digits, device=device).device for device in (None, 1, "beta", "gpu")]
    assert chosen == [f"Mock {name} (GPU)" for name in ("Alpha", "Beta", "Beta", "Alpha")]
    with pytest.raises(ingot.Error, match=r'no CUDA device "2"; this machine has 0: Mock Alpha \(GPU\); 1: '):
        ingot.Session(digits, device=2)


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("cuInit", NO_DEVICE, "CUDA cannot start: the mock's words for 100"),
        ("devices", 0, "there is no CUDA device"),
        ("capability", 75, "is an sm_75, and the package needs sm_80"),
        ("threads", 8, r"needs \d+ threads in a work-group, and Mock Alpha \(GPU\) allows 8"),
        ("shared", 8, r"needs \d+ bytes of local memory"),
        ("cuMemAlloc", OUT_OF_MEMORY, r"cannot allocate \d+ bytes on Mock Alpha.*CUDA_ERROR_OUT_OF_MEMORY"),
    ],
)
def test_a_device_that_will_not_do_is_a_status(driver, digits, setting, value, message):
    driver[setting] = value
    with pytest.raises(ingot.Error, match=message):
        ingot.Session(digits)


def test_a_failure_of_any_call_is_a_status_that_leaks_nothing(driver, digits):
    def use():
        ingot.Session(digits).run(None, {"image": normal(3, 1, 8, 8)})

    gc.collect()
    objects = driver["objects"]
    releases = ("Destroy", "Unload", "Free", "FreeHost")
    for function in {name for name in driver.calls_of(use) if not name.endswith(releases)}:
        driver[function] = ILLEGAL_ADDRESS
        with pytest.raises(ingot.Error, match="the mock's words for 700"):
            use()
        driver[function] = 0
        gc.collect()
        assert driver["objects"] == objects, function


def test_a_session_goes_on_after_running_out_of_memory(driver, digits):
    session = ingot.Session(digits)
    feed = {"image": normal(64, 1, 8, 8)}
    driver["cuMemAlloc"] = OUT_OF_MEMORY
    with pytest.raises(ingot.Error, match="cannot allocate"):
        session.run(None, feed)
    driver["cuMemAlloc"] = 0
    assert driver.calls_of(lambda: session.run(None, feed)).count("cuGraphLaunch") == 1


def test_a_failed_build_gives_the_drivers_log(driver, make_model, tmp_path):
    package = ingot.compile(make_model(NEGATE), tmp_path / "package", target="cuda")
    (package / "kernels/model-sm_90a.ptx").write_text("nonsense")
    with pytest.raises(ingot.Error, match="model-sm_90a.ptx does not build: ptxas fatal: missing .target"):
        ingot.Session(package)


def test_bench_times_each_launch_by_the_devices_clock(digits):
    measured = report(
        "bench",
        digits,
        "--kernels",
        "--seconds",
        0.01,
        env={**os.environ, "LD_LIBRARY_PATH": str(LIBRARY.parent)},
    )
    assert (measured["device"], measured["module"]) == ("Mock Alpha (GPU)", "sm_90a")
    assert [kernel["median_ms"] for kernel in measured["kernels"]] == pytest.approx(
        [0.25] * measured["launches"]
    )


def test_no_driver_is_a_status(digits, tmp_path):
    probe = subprocess.run(
        [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"], capture_output=True
    )
    if probe.returncode == 0:
        pytest.skip("this machine has a CUDA driver")
    assert "there is no CUDA driver: libcuda.so.1" in refusal("run", digits, "-o", tmp_path)


def test_sessions_of_one_package_share_its_weights(driver, digits):
    sessions = []
    first = driver.calls_of(lambda: sessions.append(ingot.Session(digits)))
    for another in lambda: ingot.Session(digits), lambda: pickle.loads(pickle.dumps(sessions[0])):
        later = driver.calls_of(another)
        assert "cuModuleLoadDataEx" in first and "cuModuleLoadDataEx" not in later
        assert sum("HtoD" in call for call in later) < sum("HtoD" in call for call in first)
