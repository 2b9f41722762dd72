"""Ingot as an ONNX backend, for onnx.backend.test and other code written against that interface."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from ._compiler import compile
from ._errors import Error, InputError
from ._session import Session


class PreparedModel(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a sequence of them in the model's order, or a mapping from names."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, Sequence) else [inputs]
            names = [port.name for port in self.session.get_inputs()]
            if len(arrays) != len(names):
                raise InputError(f"the model has {len(names)} inputs, and the call {len(arrays)}")
            inputs = dict(zip(names, arrays, strict=True))
        outputs = base.namedtupledict("Outputs", [port.name for port in self.session.get_outputs()])
        return outputs(*self.session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", threads: int = 0, **kwargs: Any
    ) -> PreparedModel:
        if not cls.supports_device(device):
            raise Error(f'there is no device "{device}"')
        # A session maps every file as it loads, so the folder need not outlive this.
        with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
            return PreparedModel(Session(compile(model.SerializeToString(), Path(scratch, "model")), threads))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], "node", declared, results), opset_imports=[opset])
        return cls.prepare(model, device).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
