"""WebGPU beside our own OpenCL, and beside ONNX Runtime's WebGPU provider if that is installed."""

import importlib.util
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import onnxruntime
import torch

import ingot

from .networks import NETWORKS, Workload
from .peers import Rival
from .race import Engine, Race, error_of, milliseconds, package_engine, race, usual_tolerance
from .settings import Settings
from .tables import Row, Table

MODELS = ["resnet50", "mobilenetv2", "convnext_tiny", "bert_base"]
FROM_HOST, PROVIDER, OVER_PROVIDER = "From the host, ms", "ONNX Runtime, ms", "Speedup over it"


@cache
def provider_device() -> Any:
    import onnxruntime_ep_webgpu as plugin

    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return next(each for each in onnxruntime.get_ep_devices() if each.ep_name == plugin.get_ep_name())


def host_engine(run: Any) -> Engine:
    return Engine(run, lambda: None, lambda: torch.from_numpy(run()[0]))


@dataclass(frozen=True)
class Contest:
    ours: Workload

    def opencl(self) -> Workload:
        return replace(self.ours, target="opencl")

    def measure(self, rival: Rival) -> Race:
        engines = (package_engine(each.package().path, rival.feed) for each in (self.ours, self.opencl()))
        result = race(next(engines), next(engines), rival.expected, self.ours.settings.with_profiles)
        if not importlib.util.find_spec("onnxruntime_ep_webgpu"):
            return result
        feed = {name: tensor.numpy() for name, tensor in rival.feed.items()}
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices([provider_device()], {})
        peer = onnxruntime.InferenceSession(self.ours.package().model.path, options)
        session = ingot.Session(self.ours.package().path)
        pair = host_engine(lambda: session.run(None, feed)), host_engine(lambda: peer.run(None, feed))
        if not all(error_of(engine, rival.expected) < 10 * usual_tolerance(False) for engine in pair):
            return result
        ours, theirs = milliseconds(*pair)
        return replace(result, more={FROM_HOST: ours, PROVIDER: theirs, OVER_PROVIDER: theirs / ours})

    def row(self) -> Row:
        reference = replace(self.ours, settings=replace(self.ours.settings, with_peer=False))
        packages = [self.ours.package(), self.opencl().package()]
        return Row(f"{self.ours.name}, {self.ours.batch}", packages, reference.rival_task(), self.measure)


def tables(settings: Settings) -> list[Table]:
    return [
        Table(
            f"webgpu against opencl, {'a large batch' if is_large else 'batch 1'}",
            [
                Contest(
                    Workload(settings, name, NETWORKS[name].large_batch if is_large else 1, "webgpu")
                ).row()
                for name in settings.chosen(MODELS)
            ],
            2 * usual_tolerance(False),
            True,
            [FROM_HOST, PROVIDER, OVER_PROVIDER],
        )
        for is_large in (False, True)
    ]
