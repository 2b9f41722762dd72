"""Export a PyTorch module with either exporter, under the same names and shapes."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch

from .request import Exporter, RecipeError

# Tensor name to dimensions, in argument order. A string is a free dimension.
Shapes = Mapping[str, Sequence[int | str]]

TORCHSCRIPT_OPSET = 17


def export(
    module: torch.nn.Module,
    example: Sequence[torch.Tensor],
    inputs: Shapes,
    outputs: Shapes,
    exporter: Exporter,
    path: Path,
) -> None:
    """Write one self-contained file. Keep free sizes in `example` above 1: dynamo fixes sizes 0 and 1."""
    options: dict[str, Any]
    if exporter == "torchscript":
        options = {
            "dynamo": False,
            "opset_version": TORCHSCRIPT_OPSET,
            "dynamic_axes": {name: _free_axes(shape) for name, shape in {**inputs, **outputs}.items()},
        }
    else:
        sizes = torch.export.ShapesCollection()
        for tensor, shape in zip(example, inputs.values(), strict=True):
            sizes[tensor] = dict.fromkeys(_free_axes(shape), torch.export.Dim.DYNAMIC)
        options = {
            "dynamo": True,
            "external_data": False,
            "verbose": False,
            "dynamic_shapes": sizes.dynamic_shapes(module, tuple(example)),
        }
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The old exporter is chosen on purpose.
        torch.onnx.export(
            module.eval(),
            tuple(example),
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            **options,
        )
    model = onnx.load(path)
    _declare_shapes(model.graph, {**inputs, **outputs})
    onnx.save(model, path)
    onnx.checker.check_model(path)


def _free_axes(shape: Sequence[int | str]) -> dict[int, str]:
    return {axis: size for axis, size in enumerate(shape) if isinstance(size, str)}


def _declare_shapes(graph: onnx.GraphProto, shapes: Shapes) -> None:
    """Replace the symbols that the exporters invent (s77, Addlogits_dim_2) with the declared dimensions."""
    names: dict[str, str] = {}
    for value in [*graph.input, *graph.output]:
        for dimension, size in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=True):
            if isinstance(size, int):
                dimension.dim_value = size
            elif dimension.HasField("dim_value"):
                raise RecipeError(f"the exporter fixed {size} of {value.name} at {dimension.dim_value}")
            else:
                names.setdefault(dimension.dim_param, size)
                dimension.dim_param = size
    # Dynamo also annotates intermediate values, with expressions such as (s53 - 1)//2 + 1.
    for value in graph.value_info:
        for dimension in value.type.tensor_type.shape.dim:
            if text := dimension.dim_param:
                dimension.dim_param = names.get(text) or re.sub(r"\w+", lambda m: names.get(m[0], m[0]), text)
