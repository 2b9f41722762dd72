"""A model too large for one protobuf file, with a tensor whose own offsets pass 31 bits."""

import numpy as np
import onnx
import pytest

import ingot
from tests.support.models import assert_close, write_model

ROWS, WIDTH, BLOCK = 140_000, 4096, 10_000
GRAPH = f"""(int64[n] ids) => (float[n, {ROWS}] scores, float[n, 8] small) {{
    rows = Gather(table, ids)
    scores = Gemm<transB = 1>(rows, table)
    small = MatMul(rows, after)
}}"""


@pytest.fixture
def weights(tmp_path):
    file = np.memmap(tmp_path / "model.data", np.float32, "w+", shape=(ROWS + 8, WIDTH))
    for start in range(0, len(file), BLOCK):
        np.random.default_rng(start).random(dtype=np.float32, out=file[start : start + BLOCK])
        file[start : start + BLOCK] -= 0.5
    yield {"table": file[:ROWS], "after": file[ROWS:].reshape(WIDTH, 8)}
    for large in tmp_path / "model.data", tmp_path / "package/weights.bin":
        large.unlink(missing_ok=True)


def test_it_compiles_and_gives_numpys_results(weights, tmp_path):
    assert weights["table"].nbytes > 1 << 31
    path = write_model(tmp_path / "model.onnx", GRAPH)
    model, offset = onnx.load(path), 0
    for name, array in weights.items():
        tensor = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=array.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": "model.data", "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        offset += array.nbytes
    path.write_bytes(model.SerializeToString())

    session = ingot.Session(ingot.compile(path, tmp_path / "package"))
    for ids in np.array([ROWS - 1]), np.linspace(0, ROWS - 1, 9).astype(np.int64):
        scores, small = session.run(None, {"ids": ids})
        rows = np.array(weights["table"][ids])
        assert_close(scores, rows @ weights["table"].T)
        assert_close(small, rows @ weights["after"])
