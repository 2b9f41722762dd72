"""Other recipes' models, as ONNX Runtime's own tools quantise them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from .catalogue import obtain
from .request import Request


class Textures:
    """Calibration images."""

    def __init__(self) -> None:
        from .vision import textures

        self.images = iter(textures(0).split(1))

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        image = next(self.images, None)
        return None if image is None else {"image": image.numpy()}


def statically(
    source: Path, path: Path, activations: quantization.QuantType = quantization.QuantType.QInt8
) -> None:
    """QDQ pairs, with a scale for each channel of the weights."""
    prepared = path.with_name("prepared.onnx")
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(prepared, path, Textures(), per_channel=True, activation_type=activations)


def dynamically(source: Path, path: Path) -> None:
    """DynamicQuantizeLinear and MatMulInteger."""
    quantization.quantize_dynamic(source, path)


def to_four_bits(source: Path, path: Path) -> None:
    """MatMulNBits."""
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


METHODS: dict[str, Callable[[Path, Path], None]] = {
    "resnet50_int8": statically,
    "resnet50_uint8": partial(statically, activations=quantization.QuantType.QUInt8),
    "minilm_int8": dynamically,
    "smollm2_int4": to_four_bits,
}


def write(request: Request, path: Path) -> None:
    source = replace(request, name=request.name.rpartition("_")[0])
    METHODS[request.name](obtain(source), path)
