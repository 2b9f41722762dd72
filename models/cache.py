"""Where finished models are kept, and how they get there whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def default_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot" / "models"


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds. Weights in `*.data` follow it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as directory:
        scratch = Path(directory) / f"model{path.suffix}"
        yield scratch
        for weights in Path(directory).glob("*.data"):
            weights.replace(path.with_name(weights.name))
        scratch.replace(path)
