from typing import Any

VERSION: str

def run(session: int, inputs: tuple[Any, ...], outputs: tuple[Any, ...], feed: Any) -> list[Any] | int | None:
    """The outputs; or the status of a failure; or None, unless `feed` has a dense array for each input."""
