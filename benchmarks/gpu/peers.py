"""PyTorch as the reference and as the peer, made ready in workers that share the card."""

import fcntl
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch._inductor.config
from torch import Tensor

from .race import Engine, graph_engine
from .settings import Settings


@dataclass(frozen=True)
class Rival:
    feed: dict[str, Tensor]
    #: By eager PyTorch, in float32 or better.
    expected: Tensor
    engine: Engine | None


def configure_torch() -> None:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.enabled = True
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)


def tidy() -> None:
    """Leaves the card's memory to the other workers. Raises if a kernel's fault has spoilt the context."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


@contextmanager
def turn_on_card(settings: Settings) -> Iterator[Callable[[], None]]:
    """Gives a function that waits for the card, and holds it to the end of the block.

    PyTorch picks kernels by timing them in a first call, and would pick badly on a busy card.
    """
    configure_torch()
    with (settings.workshop.scratch / "card.lock").open("w") as lock:
        yield lambda: fcntl.flock(lock, fcntl.LOCK_EX)
        torch.cuda.synchronize()


@contextmanager
def sharing_card(settings: Settings) -> Iterator[None]:
    """For work that times nothing. It waits only while another worker holds the card."""
    configure_torch()
    with (settings.workshop.scratch / "card.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield
        torch.cuda.synchronize()


@contextmanager
def as_reference(settings: Settings) -> Iterator[None]:
    """Without cuDNN, which would spend seconds on choosing kernels for one call."""
    with sharing_card(settings):
        torch.backends.cudnn.enabled = False
        yield


def library_peer(settings: Settings, function: Callable[..., Tensor], arguments: Sequence[Tensor]) -> Engine:
    """A product or attention, whose kernel is picked by rule."""
    with sharing_card(settings):
        return graph_engine(function, arguments)


def eager_peer(settings: Settings, function: Callable[..., Tensor], arguments: Sequence[Tensor]) -> Engine:
    with turn_on_card(settings) as take_card:
        take_card()
        return graph_engine(function, arguments)


def compiled_peer(settings: Settings, function: Callable[..., Tensor], arguments: Sequence[Tensor]) -> Engine:
    """torch.compile with frozen weights, which lets it fold norms and join projections."""
    torch._inductor.config.freezing = True
    # A worker's peers all stay alive, and several may share a function.
    torch._dynamo.config.recompile_limit = 64
    with turn_on_card(settings) as take_card:

        def inductor(graph: torch.fx.GraphModule, inputs: list[Tensor]) -> Any:
            compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)
            take_card()
            return compiled

        return graph_engine(torch.compile(function, backend=inductor, dynamic=False), arguments)
