"""A decoder with the sizes of the commaVQ world model, in ONNX Runtime's own operators. Seeded only."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .request import RecipeError, Request

LAYERS, HEADS, WIDTH, VOCABULARY = 24, 16, 1024, 1025
TOKENS_A_FRAME, FRAMES = 129, 20
# Residual branches add up, so each must be smaller than the stream it joins.
BRANCH_GAIN = 0.3


class Network:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.graph = onnx.GraphProto(name="world_model")

    def weight(self, *shape: int, spread: float, mean: float = 0) -> str:
        name = f"weight{len(self.graph.initializer)}"
        values = self.random.standard_normal(shape, np.float32) * spread + mean
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def matrix(self, rows: int, columns: int, gain: float = 1) -> str:
        return self.weight(rows, columns, spread=gain * rows**-0.5)

    def bias(self, width: int = WIDTH) -> str:
        return self.weight(width, spread=0.1)

    def norm(self) -> list[str]:
        return [self.weight(WIDTH, spread=0.1, mean=1), self.bias()]

    def add(self, operator: str, *inputs: str, outputs: int = 1, **attributes: object) -> list[str]:
        domain, _, operator = operator.rpartition(".")
        names = [f"{operator}{len(self.graph.node)}.{k}" for k in range(outputs)]
        node = onnx.NodeProto(op_type=operator, domain=domain, input=inputs, output=names, name=names[0][:-2])
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.graph.node.append(node)
        return names

    def join(self, stream: str, branch: str, width: int) -> list[str]:
        """Projects a branch back and adds it to the stream. Gives the normalised sum, then the sum."""
        [projected] = self.add("MatMul", branch, self.matrix(width, WIDTH, BRANCH_GAIN))
        operands = stream, projected, *self.norm(), self.bias()
        normal, _, _, total = self.add("com.microsoft.SkipLayerNormalization", *operands, outputs=4)
        self.graph.node[-1].output[1:3] = ["", ""]
        return [normal, total]

    def embed(self) -> list[str]:
        zero, one = (self.add("Constant", value_int=number)[0] for number in (0, 1))
        [start] = self.add("Squeeze", *self.add("Shape", "past_0", start=3, end=4))
        [length] = self.add("Gather", *self.add("Shape", "input_ids"), one)
        [steps] = self.add("Add", *self.add("Range", zero, length, one), start)
        [row] = self.add("Unsqueeze", steps, *self.add("Constant", value_ints=[0]))
        [positions] = self.add("Cast", row, to=TensorProto.INT32)
        tables = (self.weight(rows, WIDTH, spread=0.7) for rows in (VOCABULARY, TOKENS_A_FRAME * FRAMES))
        operands = "input_ids", "", *tables, "", *self.norm(), "", positions
        return self.add("com.microsoft.EmbedLayerNormalization", *operands, outputs=3)[::2]


def write(request: Request, path: Path) -> None:
    if not request.seeded or request.exporter != "torchscript":
        raise RecipeError("it is built from generated weights: pass --seeded, and no --exporter")
    net = Network()
    normal, stream = net.embed()
    for layer in range(LAYERS):
        operands = normal, net.matrix(WIDTH, 3 * WIDTH), net.bias(3 * WIDTH), "", f"past_{layer}"
        [attended] = net.add("com.microsoft.Attention", *operands, num_heads=HEADS, unidirectional=1)
        net.graph.node[-1].output.append(f"present_{layer}")
        normal, stream = net.join(stream, attended, WIDTH)
        [wide] = net.add("MatMul", normal, net.matrix(WIDTH, 4 * WIDTH))
        [activated] = net.add("com.microsoft.FastGelu", wide, net.bias(4 * WIDTH))
        normal, stream = net.join(stream, activated, 4 * WIDTH)
    net.graph.node.append(helper.make_node("MatMul", [normal, net.matrix(WIDTH, VOCABULARY)], ["logits"]))

    port, real = helper.make_tensor_value_info, TensorProto.FLOAT
    net.graph.input.append(port("input_ids", TensorProto.INT32, ["batch", "sequence"]))
    net.graph.output.append(port("logits", real, ["batch", "sequence", VOCABULARY]))
    for layer in range(LAYERS):
        net.graph.input.append(port(f"past_{layer}", real, [2, "batch", HEADS, "past", WIDTH // HEADS]))
        net.graph.output.append(port(f"present_{layer}", real, [2, "batch", HEADS, "total", WIDTH // HEADS]))
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(net.graph, opset_imports=opsets, ir_version=8), path)
