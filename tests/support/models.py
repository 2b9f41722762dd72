"""Makes small models, and compares packages with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

import ingot
from tests.support.command import ROOT, execute

MAX_ERROR = 1e-4
DOMAINS = '"custom": 1, "com.microsoft": 1, "ai.onnx.ml": 3'


def normal(*shape, seed=0, scale=1):
    return (np.random.default_rng(seed).standard_normal(shape) * scale).astype(np.float32)


def write_model(path, graph, opset=17, **weights):
    """`graph` is in ONNX's text syntax, without its name."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, {DOMAINS}]> model {graph}')
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, path)
    return path


def recipe(name, *flags):
    """The path of a model of models/."""
    return execute(ROOT / "dev", "model", name, *flags).stdout.strip()


def reference_session(model):
    """Without optimisations, which get some graphs wrong."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options)


def in_float64(path):
    """A model without subgraphs, as bytes, with float64 wherever it had float32."""
    model, single, double = onnx.load(path), onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == single:
            wide = onnx.numpy_helper.to_array(tensor).astype(np.float64)
            tensor.CopyFrom(onnx.numpy_helper.from_array(wide, tensor.name))
    for attribute in attributes:
        if (attribute.name, attribute.i) == ("to", single):
            attribute.i = double
    for port in [*graph.input, *graph.output]:
        if port.type.tensor_type.elem_type == single:
            port.type.tensor_type.elem_type = double
    del graph.value_info[:]
    return model.SerializeToString()


def assert_close(actual, expected, name="the output"):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    difference = np.linalg.norm(actual.astype(np.float64) - expected)
    assert difference <= MAX_ERROR * np.linalg.norm(expected.astype(np.float64)), name


class Pair:
    """One package of a model, beside ONNX Runtime."""

    def __init__(self, model, package, flags=(), **options):
        self.package = ingot.compile(model, package, flags=["--verify", *flags], **options)
        self.sessions = [ingot.Session(package, threads) for threads in (1, 2)]
        self.reference = reference_session(model)

    def check(self, **feed):
        """Gives the package's outputs, once they agree with the reference at each number of threads."""
        expected = self.reference.run(None, feed)
        for session in self.sessions:
            outputs = session.run(None, feed)
            for port, actual, wanted in zip(session.get_outputs(), outputs, expected, strict=True):
                assert_close(actual, wanted, port.name)
        return outputs
