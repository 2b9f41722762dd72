import ctypes
import operator
import os
import threading
from array import array
from collections import deque
from collections.abc import Generator as Stream
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _c_api as c
from ._arguments import checked_seed, set_shape
from ._element_types import dtype_of
from ._errors import Cancelled, InputError, PromptError
from ._runtime import LOCKED, Handle, model_options

if TYPE_CHECKING:
    from typing import Unpack

Prompts = Iterable[Iterable[int]]


class Settings(TypedDict, total=False):
    """What is left out, or None, comes from the configuration that was beside the model."""

    max_new_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    repetition_penalty: float | None
    seed: int | None
    #: Tokens that end a row, and are not part of it.
    stop: Iterable[int] | None
    #: For an encoder-decoder: the encoder's output for each prompt, as [frames, width].
    encodings: Sequence[ArrayLike] | None


@dataclass
class _Job:
    """The prompts of one call."""

    rows: list[list[int]]
    #: The tokens that a stream has yet to give, each after the number of its prompt.
    unread: deque[tuple[int, int]] | None
    causes: dict[int, str] = field(default_factory=dict)
    #: The requests that have not ended.
    requests: set[int] = field(default_factory=set)
    is_cancelled: bool = False


class Generator:
    """Turns prompts into tokens, with a decoder that was compiled with `kv_cache`.

    Threads may share one: their prompts then advance together.
    """

    def __init__(
        self,
        package: str | os.PathLike[str],
        threads: int = 0,
        *,
        device: int | str | None = None,
        slots: int = 0,
        chunk: int = 0,
    ) -> None:
        """`threads` and `device` are as for a Session.

        At most `slots` prompts advance together, and others wait. Each is fed `chunk` tokens at a time.
        """
        options = c.GeneratorOptions(
            model=ctypes.pointer(model_options(package, device)),
            session=ctypes.pointer(c.SessionOptions(threads=threads)),
            slots=slots,
            chunk=chunk,
        )
        self._handle = Handle(c.generator_create, c.generator_release, options)
        self._info = c.generator_describe(self._handle).contents
        #: By the number of each request: its job, and the number of its prompt there.
        self._requests: dict[int, tuple[_Job, int]] = {}
        self._events, self._count = ctypes.c_void_p(), ctypes.c_size_t()
        self.lock = threading.RLock()
        LOCKED.add(self)

    @property
    def vocabulary(self) -> int:
        return int(self._info.vocabulary)

    @property
    def context(self) -> int:
        """The most tokens that a sequence can be fed."""
        return int(self._info.context)

    @property
    def tokens_fed(self) -> int:
        """So far. Those that a prompt found in the cache do not count."""
        return int(self._info.fed)

    @property
    def takes_rows(self) -> bool:
        """Whether one call of the model feeds a token to every prompt. Otherwise they take turns."""
        return bool(self._info.takes_rows)

    @property
    def takes_encodings(self) -> bool:
        return bool(self._info.encoding)

    def generate(self, prompts: Prompts, **settings: "Unpack[Settings]") -> list[list[int]]:
        """Gives each prompt's new tokens. If some prompts fail, the PromptError has the tokens of all."""
        prompts = list(prompts)
        job = _Job([[] for _ in prompts], None)
        deque(self._stream(prompts, settings, job), maxlen=0)
        return job.rows

    def stream(self, prompts: Prompts, **settings: "Unpack[Settings]") -> Stream[tuple[int, int], None, None]:
        """Gives each token as it comes, after the number of its prompt. Closing the stream ends them."""
        prompts = list(prompts)
        return self._stream(prompts, settings, _Job([[] for _ in prompts], deque()))

    def cancel(self) -> None:
        """From another thread: has the calls in progress, and the open streams, raise `Cancelled`."""
        for job, _ in list(self._requests.values()):
            job.is_cancelled = True
        c.session_cancel(self._info.session)

    def reset(self) -> None:
        """Forgets the caches of earlier prompts, and ends the streams that are open."""
        with self.lock:
            c.generator_reset(self._handle)
            for request in list(self._requests):
                self._end(request, "the generator was reset")

    def _stream(
        self, prompts: Sequence[Iterable[int]], settings: Settings, job: _Job
    ) -> Stream[tuple[int, int], None, None]:
        try:
            with self.lock:
                self._add(prompts, settings, job)
            while job.requests or job.unread:
                if job.is_cancelled:
                    raise Cancelled("the call was cancelled")
                if job.unread:
                    yield job.unread.popleft()
                else:
                    self._step(job)
        finally:
            with self.lock:
                for request in list(job.requests):
                    c.generator_drop(self._handle, request)
                    self._end(request, None)
        if job.causes:
            raise PromptError(job.causes, job.rows)

    def _end(self, request: int, cause: str | None) -> None:
        job, number = self._requests.pop(request)
        if cause is not None:
            job.causes[number] = cause
        job.requests.remove(request)

    def _add(self, prompts: Sequence[Iterable[int]], settings: Settings, job: _Job) -> None:
        request = self._request_for(settings)
        if (stop := settings.get("stop")) is not None:
            request.stop, request.stop_count = (stops := _tokens(stop, "stop")).buffer_info()
            request.kept = stops
        encodings = settings.get("encodings")
        if encodings is not None and len(encodings) != len(prompts):
            raise InputError(f"there are {len(prompts)} prompts, and {len(encodings)} encodings")
        added = ctypes.c_int64()
        for number, prompt in enumerate(prompts):
            try:
                tokens = _tokens(prompt, "each prompt")
                request.prompt, request.prompt_length = tokens.buffer_info()
                if encodings is not None:
                    request.encoding = ctypes.pointer(self._tensor_of(encodings[number]))
                c.generator_add(self._handle, request, added)
            except InputError as error:
                job.causes[number] = str(error)
                continue
            job.requests.add(added.value)
            self._requests[added.value] = job, number

    def _request_for(self, settings: Settings) -> c.Request:
        if unknown := settings.keys() - Settings.__annotations__:
            raise TypeError(f"there is no setting {min(unknown)!r}")
        request = c.Request.from_buffer_copy(self._info.defaults.contents)
        for name in ("temperature", "top_p", "repetition_penalty"):
            if (real := settings.get(name)) is not None:
                setattr(request, name, real)
        for name, count in (
            ("max_new_tokens", settings.get("max_new_tokens")),
            ("top_k", settings.get("top_k")),
        ):
            if count is not None:
                setattr(request, name, max(min(operator.index(count), 1 << 62), -1 << 62))
        if (seed := settings.get("seed")) is not None:
            request.seed = ctypes.pointer(ctypes.c_uint64(checked_seed(seed)))
        return request

    def _tensor_of(self, encoding: ArrayLike) -> c.Tensor:
        tensor = c.Tensor(type=self._info.encoding.contents.type if self.takes_encodings else 1)
        tensor.kept = values = np.array(encoding, dtype_of(tensor.type), order="C", ndmin=3)
        set_shape(tensor, values.shape)
        tensor.data = values.ctypes.data
        return tensor

    def _step(self, wanted: _Job) -> None:
        with self.lock:
            # Another thread's step may have served this one too.
            if wanted.unread or not wanted.requests:
                return
            c.generator_step(self._handle, self._events, self._count)
            events = ctypes.string_at(self._events, self._count.value * c.EVENT.size)
            for request, token, end, message in c.EVENT.iter_unpack(events):
                if not (place := self._requests.get(request)):
                    continue
                job, number = place
                if token >= 0:
                    job.rows[number].append(token)
                    if job.unread is not None:
                        job.unread.append((number, token))
                if end:
                    self._end(
                        request, ctypes.string_at(message).decode(errors="replace") if message else None
                    )


def _tokens(given: Iterable[int], role: str) -> "array[int]":
    try:
        return array("q", list(given))
    except OverflowError:
        raise InputError("a token is outside the vocabulary") from None
    except TypeError:
        raise TypeError(f"{role} must be a list of token numbers, not {given!r:.60}") from None
