"""Packages for OpenCL, on PoCL."""

import os
import shutil
import sys

import numpy as np
import pytest

import ingot
from tests.support.command import DIGITS, cli, execute, refusal, report
from tests.support.models import assert_close, normal, reference_session

pytestmark = pytest.mark.skipif("OCL_ICD_VENDORS" not in os.environ, reason="./dev test offers PoCL")

POCL = "Portable Computing Language"
ON_POCL = ("--device", POCL)


@pytest.fixture(scope="module", autouse=True)
def cache_home(tmp_path_factory):
    """PoCL's own cache stays where it is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POCL_CACHE_DIR", os.path.expanduser("~/.cache/pocl"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return ingot.compile(DIGITS, tmp_path_factory.mktemp("opencl") / "package", target="opencl")


@pytest.fixture
def compile_graph(make_model, tmp_path):
    return lambda graph, *flags: ingot.compile(
        make_model(graph), tmp_path / "package", target="opencl", flags=flags
    )


def environment(**settings):
    return {**os.environ, **{name: str(value) for name, value in settings.items()}}


@pytest.mark.parametrize("flags", [[], ["--opencl-images"]])
def test_one_package_serves_sizes_that_grow_and_shrink(flags, tmp_path):
    session = ingot.Session(
        ingot.compile(DIGITS, tmp_path / "package", target="opencl", flags=flags), device=POCL
    )
    for batch in 1, 9, 0, 2, 40:
        feed = {"image": normal(batch, 1, 8, 8, seed=batch)}
        [actual] = session.run(None, feed)
        assert actual.shape == (batch, 10)
        if batch > 0:
            assert_close(actual, reference_session(DIGITS).run(None, feed)[0])


def test_half_images_keep_within_the_error_of_float16():
    checked = report("check", DIGITS, "--target=opencl", "--opencl-images", "--compute=f16", *ON_POCL)
    [output] = checked["outputs"]
    assert 1e-6 < output["error"] < output["limit"] == 1e-2


def test_a_bound_call_reads_and_writes_device_arrays(digits):
    session = ingot.Session(digits, device=POCL)
    image = session.to_device(normal(3, 1, 8, 8))
    call = session.bind({"image": image})
    for seed in range(3):
        image.assign(values := normal(3, 1, 8, 8, seed=seed))
        call()
        np.testing.assert_array_equal(call.outputs[0], session.run(None, {"image": values})[0])


def test_one_models_output_is_anothers_input_without_leaving_the_device(digits, compile_graph):
    first = ingot.Session(digits, device=POCL)
    graph = """(float[n, 10] p) => (int64[2, ?] i) {
        half = Constant<value_float = 0.5>()
        likely = Greater(p, half)
        i = NonZero(likely)
    }"""
    second = ingot.Session(compile_graph(graph), device=POCL)
    [probabilities] = first.run(None, {"image": first.to_device(normal(6, 1, 8, 8))})
    [places] = second.run(None, {"p": probabilities})
    assert isinstance(places, ingot.DeviceArray)
    np.testing.assert_array_equal(places, np.nonzero(probabilities.numpy() > 0.5))
    with pytest.raises(ingot.Error, match='decide the shape of "i"'):
        second.bind({"p": probabilities})


def test_a_fault_is_reported_once(compile_graph):
    session = ingot.Session(
        compile_graph("(float[9] x, int64[n] i) => (float[n] y) { y = Gather(x, i) }"), device=POCL
    )
    x = normal(9)
    with pytest.raises(ingot.InputError, match="index"):
        session.run(None, {"x": x, "i": [1, 9]})
    np.testing.assert_array_equal(session.run(None, {"x": x, "i": [1, -1]})[0], x[[1, -1]])


def test_only_changed_arguments_are_set_again(digits):
    script = """if True:
        import sys, numpy, ingot
        session = ingot.Session(sys.argv[1], device=sys.argv[2])
        image = numpy.ones((2, 1, 8, 8), "float32")
        first, second = (session.bind({"image": session.to_device(image)}) for _ in range(2))
        for call in first, first, second:
            print("CALL", file=sys.stderr, flush=True)
            call()
            call.wait()
    """
    settings = environment(POCL_DEBUG="general", PYTHONPATH=os.path.dirname(ingot.__path__[0]))
    log = execute(sys.executable, "-c", script, digits, POCL, env=settings).stderr
    counts = [part.count("in fn POclSetKernelArg") for part in log.split("CALL\n")[1:]]
    assert counts[0] > 20
    assert counts[1:] == [0, 2]


def test_a_second_start_builds_nothing_and_a_damaged_cache_is_replaced(digits, tmp_path):
    def builds_source():
        settings = environment(POCL_DEBUG="llvm,general", XDG_CACHE_HOME=tmp_path)
        return (
            "building from sources"
            in cli("run", digits, "-o", tmp_path / "out", *ON_POCL, env=settings).stderr
        )

    assert [builds_source(), builds_source()] == [True, False]
    [binary] = (tmp_path / "ingot/opencl").iterdir()
    binary.write_bytes(binary.read_bytes()[:-100])
    assert [builds_source(), builds_source()] == [True, False]


def test_a_cache_that_cannot_be_written_is_no_error(digits, tmp_path):
    (tmp_path / "ingot").write_text("a file in the folder's place")
    cli("run", digits, "-o", tmp_path / "out", *ON_POCL, env=environment(XDG_CACHE_HOME=tmp_path))
    assert (tmp_path / "out/output_0.npy").exists()


def test_no_driver_and_no_device_are_statuses(digits, tmp_path):
    run = ("run", digits, "-o", tmp_path / "out")
    assert "there is no OpenCL device" in refusal(*run, env=environment(OCL_ICD_VENDORS=tmp_path))
    assert POCL in refusal(*run, "--device", "abacus")
    bare = environment(LD_LIBRARY_PATH="")
    if not any("libOpenCL" in line for line in execute("/sbin/ldconfig", "-p").stdout.splitlines()):
        assert "there is no OpenCL driver: libOpenCL.so.1" in refusal(*run, env=bare)


def test_a_failed_build_gives_the_drivers_log_and_other_source_is_refused(digits, tmp_path):
    package = shutil.copytree(digits, tmp_path / "package")
    source = package / "kernels/digits.cl"
    text = source.read_text()
    source.write_text(text.replace("get_group_id", "get_grape_id"))
    with pytest.raises(ingot.Error, match=r"digits.cl does not build: .*get_grape_id"):
        ingot.Session(package, device=POCL)
    source.write_text(text + "\n")
    assert "its checksum is wrong" in refusal("inspect", package, "--verify")
    assert "from another compile" in refusal("run", package, "-o", tmp_path / "out", *ON_POCL)


def test_a_work_group_over_the_limit_is_a_status(digits, tmp_path):
    cause = refusal("run", digits, "-o", tmp_path, *ON_POCL, env=environment(POCL_MAX_WORK_GROUP_SIZE=8))
    assert "threads in a work-group" in cause and cause.endswith("allows 8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "cannot allocate .* CL_INVALID_BUFFER_SIZE"), (["--opencl-images"], "does not fit in an image")],
)
def test_a_tensor_over_the_limit_is_a_status(compile_graph, flags, message):
    graph = """(float[1048576, 8] x) => (float[1048576, 8] y) {
        flipped = Transpose(x)
        outer = MatMul(x, flipped)
        y = MatMul(outer, x)
    }"""
    session = ingot.Session(compile_graph(graph, *flags), device=POCL)
    with pytest.raises(ingot.Error, match=message):
        session.run(None, {"x": np.zeros((1 << 20, 8), np.float32)})
