"""What the benchmark asks of an engine."""

from typing import Any, Protocol

from numpy.typing import NDArray


class Engine(Protocol):
    title: str

    def reset(self) -> None:
        """Forgets earlier prompts."""

    def generate(self, prompts: list[list[int]], count: int) -> list[list[int]]:
        """That many greedy tokens after each prompt. No token stops it."""

    def logits(self, tokens: list[int]) -> NDArray[Any]:
        """Of every position of a new sequence."""
