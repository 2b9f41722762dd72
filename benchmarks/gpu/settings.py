"""What the command line chose."""

from dataclasses import dataclass

from benchmarks.packages import Workshop


@dataclass(frozen=True)
class Settings:
    workshop: Workshop
    #: None stands for each part's own.
    models: tuple[str, ...] | None
    targets: tuple[str, ...]
    with_peer: bool
    with_pinned: bool
    with_profiles: bool
    #: Of the Llama.
    layers: int
    weights: tuple[str, ...]

    def chosen(self, names: list[str]) -> list[str]:
        return [name for name in names if self.models is None or name in self.models]
