"""What ONNX Runtime's quantisers and optimisers write, judged by `ingot check`."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization as q
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from tests.support import small_networks
from tests.support.command import report

[LIBRARY] = Path(onnxruntime.__path__[0], "capi").glob("libonnxruntime.so*")
EXTRA = {"DefaultTensorType": onnx.TensorProto.FLOAT, "ForceQuantizeNoInputCheck": True}


def dynamic(model, _, **options):
    q.quantize_dynamic(model, model, extra_options=EXTRA, **options)


def static(model, feed, **options):
    samples = SimpleNamespace(get_next=partial(next, (feed(4, seed) for seed in range(4)), None))
    q.quantize_static(model, model, samples, extra_options=EXTRA, **options)


def few_bits(quantizer, model, _, **options):
    tool = quantizer(onnx.load(model), **options)
    tool.process()
    tool.model.save_model_to_file(str(model))


def optimise(model, _):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(model)
    onnxruntime.InferenceSession(model.read_bytes(), options)


UNSIGNED = {"activation_type": q.QuantType.QUInt8}
TOOLS = {
    "dynamic": partial(dynamic, per_channel=True),
    "dynamic unsigned": partial(dynamic, weight_type=q.QuantType.QUInt8),
    "operators": partial(static, quant_format=q.QuantFormat.QOperator, per_channel=True, **UNSIGNED),
    "operators signed": partial(static, quant_format=q.QuantFormat.QOperator),
    "pairs": partial(static, per_channel=True, **UNSIGNED),
    "pairs of 16 bits": partial(static, activation_type=q.QuantType.QUInt16, weight_type=q.QuantType.QInt16),
    "blocks": partial(
        few_bits, MatMulNBitsQuantizer, block_size=32, op_types_to_quantize=("MatMul", "Gather")
    ),
    "blocks in pairs": partial(few_bits, MatMulNBitsQuantizer, block_size=16, quant_format=q.QuantFormat.QDQ),
    "fp4": partial(few_bits, MatMulBnb4Quantizer, quant_type=0, block_size=16),
    "nf4": partial(few_bits, MatMulBnb4Quantizer, quant_type=1, block_size=64),
    "optimiser": optimise,
}
#: The tools in order, and operators that must be among what they write.
RUNS = {
    "convolutional": {
        "dynamic unsigned": "ConvInteger",
        "operators": "QLinearAveragePool QLinearConcat QLinearLeakyRelu QLinearSigmoid QLinearWhere",
        "operators signed": "QGemm QLinearConv QLinearAdd QLinearMul",
        "pairs": "DequantizeLinear",
        "pairs of 16 bits": "DequantizeLinear",
        "pairs, optimiser": "QLinearConv QLinearConcat",
        "optimiser": "FusedConv FusedGemm",
    },
    "recurrent": {
        "dynamic": "DynamicQuantizeLSTM",
        "dynamic unsigned, optimiser": "DynamicQuantizeLSTM DynamicQuantizeMatMul",
        "operators": "QLinearMatMul",
        "pairs": "DequantizeLinear",
        "blocks": "GatherBlockQuantized MatMulNBits",
        "fp4": "MatMulBnb4",
    },
    "transformer": {
        "dynamic": "MatMulInteger",
        "dynamic, optimiser": "MatMulIntegerToFloat",
        "operators": "QLinearMatMul QLinearSoftmax",
        "pairs, optimiser": "QLinearMatMul",
        "blocks in pairs": "DequantizeLinear",
        "blocks in pairs, optimiser": "MatMulNBits",
        "nf4": "MatMulBnb4",
        "optimiser": "BiasGelu SkipLayerNormalization",
    },
    "fused_transformer": {"dynamic": "QAttention QEmbedLayerNormalization", "dynamic unsigned": "QAttention"},
}


@pytest.mark.parametrize(
    ("network", "tools"), [(network, tools) for network in RUNS for tools in RUNS[network]]
)
def test_the_result_compiles_and_agrees(network, tools, tmp_path):
    model, feed = getattr(small_networks, network)(tmp_path / "model.onnx")
    for tool in tools.split(", "):
        TOOLS[tool](model, feed)
    assert {node.op_type for node in onnx.load(model).graph.node} >= set(RUNS[network][tools].split())
    files = []
    for name, value in feed(3, 9).items():
        np.save(tmp_path / f"{name}.npy", value)
        files.append(f"{name}={tmp_path / name}.npy")
    assert report("check", model, *files, "--verify", "--onnxruntime", LIBRARY)["passed"]
