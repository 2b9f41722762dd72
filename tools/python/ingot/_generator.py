import ctypes
import operator
import os
import threading
from array import array
from collections import deque
from collections.abc import Generator as Stream
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _c_api as c
from ._arguments import checked_seed, set_shape
from ._element_types import dtype_of
from ._errors import InputError, PromptError
from ._runtime import LOCKED, Handle, model_options

if TYPE_CHECKING:
    from typing import Unpack

Prompts = Iterable[Iterable[int]]
#: The number of a prompt, its token or -1, whether it has ended, and the cause if it has failed.
_Event = tuple[int, int, int, str | None]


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

        At most `slots` prompts advance together, and the others wait. A prompt is fed `chunk` tokens at a time.
        """
        options = c.GeneratorOptions(
            model=ctypes.pointer(model_options(package, device)),
            session=ctypes.pointer(c.SessionOptions(threads=threads)),
            slots=slots,
            chunk=chunk,
        )
        self._handle = Handle(c.generator_create, c.generator_release, options)
        self._info = c.generator_describe(self._handle).contents
        #: By the number of each request: its prompt's, and where its events go.
        self._requests: dict[int, tuple[int, deque[_Event]]] = {}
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
        rows: list[list[int]] = [[] for _ in prompts]
        deque(self._stream(prompts, settings, rows), maxlen=0)
        return rows

    def stream(self, prompts: Prompts, **settings: "Unpack[Settings]") -> Stream[tuple[int, int], None, None]:
        """Gives each token as it comes, after the number of its prompt. Closing the stream ends its prompts."""
        prompts = list(prompts)
        return self._stream(prompts, settings, [[] for _ in prompts])

    def cancel(self) -> None:
        """From another thread: has the call in progress raise `Cancelled`."""
        c.session_cancel(self._info.session)

    def reset(self) -> None:
        """Forgets the caches of earlier prompts, and ends the streams that are open."""
        with self.lock:
            c.generator_reset(self._handle)
            while self._requests:
                number, inbox = self._requests.popitem()[1]
                inbox.append((number, -1, True, "the generator was reset"))

    def _stream(
        self, prompts: Sequence[Iterable[int]], settings: Settings, rows: list[list[int]]
    ) -> Stream[tuple[int, int], None, None]:
        inbox: deque[_Event] = deque()
        causes: dict[int, str] = {}
        requests: list[int] = []
        try:
            with self.lock:
                self._add(prompts, settings, inbox, requests)
            unfinished = len(prompts)
            while unfinished:
                while not inbox:
                    self._step(inbox)
                number, token, end, cause = inbox.popleft()
                unfinished -= bool(end)
                if cause is not None:
                    causes[number] = cause
                if token >= 0:
                    rows[number].append(token)
                    yield number, token
        finally:
            with self.lock:
                for request in requests:
                    if self._requests.pop(request, None):
                        c.generator_drop(self._handle, request)
        if causes:
            raise PromptError(causes, rows)

    def _add(
        self, prompts: Sequence[Iterable[int]], settings: Settings, inbox: deque[_Event], requests: list[int]
    ) -> None:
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
                inbox.append((number, -1, True, str(error)))
                continue
            requests.append(added.value)
            self._requests[added.value] = number, inbox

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

    def _step(self, inbox: deque[_Event]) -> None:
        with self.lock:
            # Another thread's step may have served this one too.
            if inbox:
                return
            c.generator_step(self._handle, self._events, self._count)
            events = ctypes.string_at(self._events, self._count.value * c.EVENT.size)
            for request, token, end, message in c.EVENT.iter_unpack(events):
                if place := self._requests.pop(request, None) if end else self._requests.get(request):
                    cause = ctypes.string_at(message).decode(errors="replace") if message else None
                    place[1].append((place[0], token, end, cause))


def _tokens(given: Iterable[int], role: str) -> "array[int]":
    try:
        return array("q", list(given))
    except OverflowError:
        raise InputError("a token is outside the vocabulary") from None
    except TypeError:
        raise TypeError(f"{role} must be a list of token numbers, not {given!r:.60}") from None
