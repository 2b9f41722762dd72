"""Whether the engines compute the same model."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.generation.engine import Engine

#: A share of the logits' standard deviation. The engines round activations to 8 bits, each in its own way.
NEAR_TIE = 0.1


def check_tokens(engine: Engine, reference: Engine, prompts: list[list[int]], count: int) -> None:
    """Exits unless each prompt's tokens are the reference's, or first differ where it nearly has a tie."""
    engine.reset()
    for prompt, ours in zip(prompts, engine.generate(prompts, count), strict=True):
        reference.reset()
        [theirs] = reference.generate([prompt], count)
        if ours == theirs:
            continue
        step = next(step for step, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b)
        logits = reference.logits(prompt + theirs[:step])[-1]
        if not (gap := logits[theirs[step]] - logits[ours[step]]) <= NEAR_TIE * logits.std():
            sys.exit(
                f"after a prompt of {len(prompt)} tokens, {engine.title} gives {ours[: step + 1]} and "
                f"{reference.title} gives {theirs[: step + 1]}, whose last logit is higher by {gap:.2f}"
            )


def log_probabilities(logits: NDArray[Any], tokens: list[int]) -> NDArray[Any]:
    logits = logits - logits.max(1, keepdims=True)
    return np.asarray(logits[np.arange(len(tokens)), tokens] - np.log(np.exp(logits).sum(1)))


def perplexity(engine: Engine, passages: list[list[int]]) -> float:
    scores = [log_probabilities(engine.logits(passage)[:-1], passage[1:]) for passage in passages]
    return float(np.exp(-np.concatenate(scores).mean()))
