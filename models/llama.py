"""A decoder with the shape of Llama 3.2 1B. Seeded only.

The exporter takes minutes over 6 GB of weights. But the graph names no width except a head's, so a narrow
model is exported, and its weights are then replaced.
"""

import functools
import math
import zlib
from dataclasses import replace
from pathlib import Path

import onnx
import torch
from torch import Tensor
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedModel

from . import seeding
from .decoder import Sizes, write_decoder
from .request import RecipeError, Request

SIZES = Sizes(vocabulary=128256, layers=16, cached_heads=8, head_width=64)
HEADS, WIDTH, MLP_WIDTH = 32, 2048, 8192
#: Weights repeat after this many, which is far faster than drawing them all. It is prime, so no rows agree.
PERIOD = 4194301


def configuration(sizes: Sizes, width: int, mlp_width: int) -> LlamaConfig:
    return LlamaConfig(
        vocab_size=sizes.vocabulary,
        hidden_size=width,
        intermediate_size=mlp_width,
        num_hidden_layers=sizes.layers,
        num_attention_heads=HEADS,
        num_key_value_heads=sizes.cached_heads,
        head_dim=sizes.head_width,
        max_position_embeddings=131072,
        rms_norm_eps=1e-5,
        rope_theta=500000.0,
        tie_word_embeddings=True,
        attn_implementation="eager",
    )


def without_weights(layers: int) -> PreTrainedModel:
    with torch.device("meta"):
        return LlamaForCausalLM(configuration(replace(SIZES, layers=layers), WIDTH, MLP_WIDTH))


@functools.cache
def noise() -> Tensor:
    return torch.randn(PERIOD, generator=seeding.generator(0))


def weight(name: str, shape: torch.Size, device: str = "cpu") -> Tensor:
    """The same on every device, and exactly bfloat16, as the published weights are."""
    values = noise().to(device).roll(zlib.crc32(name.encode()) % PERIOD)[: shape.numel()]
    if len(shape) == 1:
        # The last norm makes up for the table, whose rows have an RMS of 1.
        values = (1 + 0.1 * values) * (WIDTH**-0.5 if name == "model.norm.weight" else 1)
    elif "embed_tokens" not in name:
        # Attention that is spread evenly over a long prompt would hardly show in the output.
        gains = {"q_proj": 2, "o_proj": seeding.BRANCH_GAIN, "down_proj": seeding.BRANCH_GAIN}
        values = values * (gains.get(name.split(".")[-2], 1) * shape[1] ** -0.5)
    return values.bfloat16().float().repeat(math.ceil(shape.numel() / PERIOD))[: shape.numel()].view(shape)


def build(layers: int = SIZES.layers, device: str = "cpu") -> PreTrainedModel:
    model = without_weights(layers)
    weights = {name: weight(name, parameter.shape, device) for name, parameter in model.named_parameters()}
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    model.load_state_dict(weights, assign=True)
    model.lm_head.weight = model.model.embed_tokens.weight
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config).to(device)
    return model.eval().requires_grad_(False)


def write(request: Request, path: Path, layers: int = SIZES.layers) -> None:
    """The weights go beside `path`. As in a plain export, the tied table is there twice, once transposed."""
    if not request.seeded or request.exporter != "torchscript":
        raise RecipeError("it is exported only with --seeded, by the TorchScript exporter")
    sizes = replace(SIZES, vocabulary=24, layers=layers)
    narrow = LlamaForCausalLM(configuration(sizes, width=HEADS, mlp_width=16)).requires_grad_(False)
    # The exporter renames what it transposes, so each weight is known by its values.
    for number, parameter in enumerate(narrow.parameters()):
        parameter.fill_(number)
    write_decoder(narrow, sizes, request, path)

    model = onnx.load(path)
    model.graph.output[0].type.tensor_type.shape.dim[2].dim_value = SIZES.vocabulary
    parameters = list(without_weights(layers).named_parameters())
    location = f"{request.name}-{layers}-layers.data"
    with path.with_name(location).open("wb") as file:
        for tensor in model.graph.initializer:
            name, parameter = parameters[int(onnx.numpy_helper.to_array(tensor).flat[0])]
            values = weight(name, parameter.shape)
            if tensor.name.startswith("onnx::MatMul"):
                values = values.T.contiguous()
            onnx.external_data_helper.set_external_data(tensor, location, file.tell(), values.nbytes)
            tensor.ClearField("raw_data")
            tensor.dims[:] = values.shape
            file.write(values.numpy().data)
    path.write_bytes(model.SerializeToString())
