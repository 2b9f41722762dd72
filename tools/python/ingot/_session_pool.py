import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._errors import Cancelled
from ._options import RunOptions
from ._runtime import Model
from ._session import Session


class SessionPool:
    """Lets calls from several threads run at once, as far as there are processors for them."""

    def __init__(self, model: Model, threads: int, seed: int | None) -> None:
        self.model = model
        self.first = Session._of(model, threads, seed)
        self._seed = seed
        self._sessions = [self.first]
        runtime = self.first._runtime
        is_single = runtime.has_state or runtime.is_gpu
        self._most = 1 if is_single else max(len(os.sched_getaffinity(0)) // self.first.threads, 1)
        self._turns = itertools.count()

    def run(
        self, names: Sequence[str] | None, feed: Mapping[str, Any], options: RunOptions | None
    ) -> list[Any]:
        if options is None:
            return (self.first if self._most == 1 else self._least_busy()).run(names, feed)
        with self.session_under(options) as session:
            return session.run(names, feed)

    @contextlib.contextmanager
    def session_under(self, options: RunOptions | None) -> Iterator[Session]:
        session, options = self._least_busy(), options or RunOptions()
        # Under the lock, `cancel` can reach no other call.
        with session._runtime.lock:
            options._cancellers.append(session.cancel)
            try:
                if options.terminate:
                    raise Cancelled("the call's options have `terminate` set")
                yield session
            finally:
                options._cancellers.remove(session.cancel)
            if options._frees_memory():
                session.release_memory()

    def _least_busy(self) -> Session:
        """Another thread may take it first, which costs only a wait."""
        for session in self._sessions:
            if (lock := session._runtime.lock).acquire(False):
                lock.release()
                return session
        if (count := len(self._sessions)) >= self._most:
            return self._sessions[next(self._turns) % count]
        seed = None if self._seed is None else self._seed ^ count << 32
        self._sessions.append(session := Session._of(self.model, self.first.threads, seed))
        return session
