from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelMetadata:
    """What a model's file says about itself, under ONNX Runtime's names."""

    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, manifest: dict[str, Any]) -> "ModelMetadata":
        given = manifest.get("metadata", {})
        plain = {name: given[name] for name in cls.__dataclass_fields__ if name in given}
        return cls(**plain, custom_metadata_map=dict(given.get("properties", {})))
