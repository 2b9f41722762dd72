"""InferenceSession with CUDAExecutionProvider."""

import pickle

import numpy as np
import pytest

import ingot as ort
from tests.support.models import assert_close, normal, write_model

GRAPH = """(float[n, 8] x) => (float[n, 8] y, int64[2, ?] places) {
    p = MatMul(x, w)  y = Relu(p)  places = NonZero(y) }"""
X, W = normal(5, 8), normal(8, 8, seed=1)
Y = np.maximum(X @ W, 0)


@pytest.fixture
def session(tmp_path, cache):
    if "CUDAExecutionProvider" not in ort.get_available_providers():
        pytest.skip("there is no CUDA driver")
    return ort.InferenceSession(
        write_model(tmp_path / "model.onnx", GRAPH, w=W), providers=ort.get_available_providers()
    )


def test_results_come_to_the_host(session):
    assert session.get_providers() == ["CUDAExecutionProvider", "CPUExecutionProvider"]
    for each in session, pickle.loads(pickle.dumps(session)):
        for x in X, ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0):
            y, places = each.run(None, {"x": x})
            assert_close(y, Y)
            assert np.array_equal(places, np.nonzero(Y))


def test_bound_values_stay_on_the_device(session):
    x = ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0)
    y = ort.OrtValue.ortvalue_from_shape_and_type(Y.shape, np.float32, "cuda", 0)
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, X.shape, x.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, Y.shape, y.data_ptr())
    binding.bind_output("places", "cuda")
    session.run_with_iobinding(binding)
    assert_close(y.numpy(), Y)
    assert [value.device_name() for value in binding.get_outputs()] == ["cuda", "cuda"]
    assert np.array_equal(binding.copy_outputs_to_cpu()[1], np.nonzero(Y))
