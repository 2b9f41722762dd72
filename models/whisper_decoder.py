"""The decoder of Whisper-tiny, merged as Optimum merges one: `use_cache_branch` picks between two graphs.

The first call projects the encoder's output to keys and values. Later ones take those and give empty ones.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from transformers import WhisperConfig, WhisperModel

from . import seeding
from .decoder import attention_bias
from .export import export
from .request import Request, downloading
from .whisper import FRAMES, REPOSITORY

VOCABULARY, LAYERS, HEADS, HEAD_WIDTH = 51865, 4, 6, 64
WIDTH = HEADS * HEAD_WIDTH
HEARD = FRAMES // 2


def cache_shapes(prefix: str, length: str) -> dict[str, tuple[int | str, ...]]:
    return {
        f"{prefix}.{layer}.{side}.{part}": ("batch", HEADS, rows, HEAD_WIDTH)
        for layer in range(LAYERS)
        for side, rows in [("decoder", length), ("encoder", f"{prefix}_frames")]
        for part in ("key", "value")
    }


TOKENS: dict[str, tuple[int | str, ...]] = {"input_ids": ("batch", "sequence")}
AUDIO: dict[str, tuple[int | str, ...]] = {"encoder_hidden_states": ("batch", "frames", WIDTH)}
LOGITS: dict[str, tuple[int | str, ...]] = {"logits": ("batch", "sequence", VOCABULARY)}
PAST, PRESENT = cache_shapes("past_key_values", "past"), cache_shapes("present", "total")


def in_heads(x: Tensor) -> Tensor:
    return x.view(*x.shape[:2], HEADS, HEAD_WIDTH).transpose(1, 2)


def project(layer: nn.Module, x: Tensor) -> list[Tensor]:
    return [in_heads(layer.k_proj(x)), in_heads(layer.v_proj(x))]


def attend(layer: nn.Module, x: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    scores = in_heads(layer.q_proj(x) * HEAD_WIDTH**-0.5) @ key.transpose(2, 3)
    mixed = (scores if bias is None else scores + bias).softmax(-1) @ value
    return layer.out_proj(mixed.transpose(1, 2).reshape(*x.shape[:2], WIDTH))


class Decoder(nn.Module):
    def __init__(self, whisper: WhisperModel) -> None:
        super().__init__()
        self.decoder = whisper.decoder

    def forward(self, ids: Tensor, *context: Tensor) -> tuple[Tensor, ...]:
        """`context` is the encoder's output, or else the whole cache."""
        is_first = len(context) == 1
        past, length = 0 if is_first else context[0].shape[2], ids.shape[1]
        x = self.decoder.embed_tokens(ids) + self.decoder.embed_positions.weight[past : past + length]
        bias = attention_bias(torch.ones(1, past + length), past, length, torch.float32)
        present = []
        for number, layer in enumerate(self.decoder.layers):
            cached = context[4 * number : 4 * number + 4]
            normal = layer.self_attn_layer_norm(x)
            own = project(layer.self_attn, normal)
            if not is_first:
                own = [torch.cat(pair, dim=2) for pair in zip(cached[:2], own, strict=True)]
            heard = project(layer.encoder_attn, context[0]) if is_first else list(cached[2:])
            x = x + attend(layer.self_attn, normal, own[0], own[1], bias)
            x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), heard[0], heard[1])
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
            present += own + heard if is_first else own
        return self.decoder.layer_norm(x) @ self.decoder.embed_tokens.weight.T, *present


def example(seed: int) -> list[Tensor]:
    random = seeding.generator(seed)
    return [
        torch.randint(VOCABULARY, (2, 16), generator=random),
        torch.randn(2, HEARD, WIDTH, generator=random),
    ]


def build(request: Request) -> nn.Module:
    if not request.seeded:
        with downloading(REPOSITORY):
            return Decoder(WhisperModel.from_pretrained(REPOSITORY)).eval()
    model = Decoder(WhisperModel(WhisperConfig()))
    seeding.seed(model, example(1), branch_ends=(".out_proj", ".fc2"))
    seeding.verify(model, example(2), example(3))
    return model


def as_branch(graph: onnx.GraphProto, prefix: str, weights: dict[bytes, onnx.TensorProto]) -> onnx.GraphProto:
    """Moves the graph's weights into `weights`, by content, and has it read its inputs from outside."""
    graph = onnx.compose.add_prefix_graph(graph, prefix, rename_inputs=False)
    shared = {}
    for tensor in graph.initializer:
        shared[tensor.name] = weights.setdefault(f"{tensor.dims}".encode() + tensor.raw_data, tensor).name
    for node in graph.node:
        node.input[:] = [shared.get(name, name) for name in node.input]
    nodes, given = list(graph.node), {port.name: port for port in graph.output}
    names = [prefix + name for name in [*LOGITS, *PRESENT]]
    nothing = numpy_helper.from_array(np.zeros((0, HEADS, 1, HEAD_WIDTH), np.float32))
    for name in names:
        if name not in given:
            nodes.append(helper.make_node("Constant", [], [name], value=nothing))
    ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]
    return helper.make_graph(nodes, prefix, [], ports)


def write(request: Request, path: Path) -> None:
    assert request.exporter
    model, (ids, audio) = build(request), example(0)
    export(model, [ids, audio], TOKENS | AUDIO, LOGITS | PRESENT, request.exporter, path)
    first = onnx.load(path)
    grown = {name: shape for name, shape in PRESENT.items() if ".decoder." in name}
    cache = [tensor.detach() for tensor in model(ids, audio)[1:]]
    export(model, [ids[:, :3], *cache], TOKENS | PAST, LOGITS | grown, request.exporter, path)
    later = onnx.load(path)

    weights: dict[bytes, onnx.TensorProto] = {}
    choice = helper.make_node(
        "If",
        ["use_cache_branch"],
        [*LOGITS, *PRESENT],
        then_branch=as_branch(later.graph, "later/", weights),
        else_branch=as_branch(first.graph, "first/", weights),
    )
    flag = helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    inputs = [*first.graph.input, *later.graph.input[1:], flag]
    graph = helper.make_graph([choice], "merged", inputs, first.graph.output, list(weights.values()))
    onnx.save(helper.make_model(graph, opset_imports=first.opset_import, ir_version=first.ir_version), path)
    onnx.checker.check_model(path)
