"""Times sessions that share a process."""

import statistics
import time
from typing import Any

ROUNDS = 6
#: Long enough for the workers of the engine before to stop spinning.
PAUSE_SECONDS = 0.3


def race_calls(
    sessions: list[Any], feed: dict[str, Any], calls_a_round: int = 12, pauses: bool = True
) -> list[float]:
    """Each session's median time for a call. They take turns."""
    times: list[list[float]] = [[] for _ in sessions]
    for _ in range(ROUNDS):
        for session, seconds in zip(sessions, times, strict=True):
            time.sleep(PAUSE_SECONDS * pauses)
            for _ in range(calls_a_round):
                start = time.perf_counter()
                session.run(None, feed)
                seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds) for seconds in times]
