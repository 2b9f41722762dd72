"""The time of each launch in a call, from the runtime's hook.

`ingot profile` starts every call without state, so it cannot show a decoder's later tokens.
"""

import ctypes
import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from ctypes import c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import ingot
from ingot import _c_api

CALLS = 7
FACTS = ("flops", "bytes", "tasks", "scratch_bytes", "threads", "registers")


class Event(ctypes.Structure):
    """`ingot_launch_event`."""

    _fields_ = (
        *((name, c_size_t) for name in ("struct_size", "launch")),
        *((name, c_int64) for name in ("start_ns", "duration_ns", *FACTS[:4])),
        *((name, c_int32) for name in FACTS[4:]),
    )


Hook = ctypes.CFUNCTYPE(None, c_void_p, ctypes.POINTER(Event))


def time_launches(package: Path, session: ingot.Session, call: Callable[[], object]) -> list[dict[str, Any]]:
    """The manifest's entry for each launch that ran, with its median time. Launches do not overlap here."""
    events: defaultdict[int, list[Event]] = defaultdict(list)
    hook = Hook(lambda _, event: events[event[0].launch].append(Event.from_buffer_copy(event[0])))
    set_hook = _c_api._fallible("session_set_launch_hook", c_void_p, c_void_p, c_void_p)
    set_hook(session._runtime.session, hook, None)
    try:
        for _ in range(CALLS):
            call()
            session._runtime.wait()
    finally:
        set_hook(session._runtime.session, None, None)
    kernels = json.loads((package / "manifest.json").read_text())["kernels"]
    return [
        {key: value for key, value in kernels[launch].items() if key not in ("origins", "fallbacks")}
        | {
            "launch": launch,
            "runs": len(runs) / CALLS,
            "median_us": statistics.median(event.duration_ns for event in runs) / 1e3,
        }
        | {fact: getattr(runs[-1], fact) for fact in FACTS}
        for launch, runs in events.items()
    ]
