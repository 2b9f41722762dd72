"""Put a model in the cache, unless it is there already, and print its path."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from . import cache
from .catalogue import RECIPES, default_exporter, obtain
from .request import Exporter, RecipeError, Request


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m models", description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("--seeded", action="store_true", help="generate the weights; needs no network")
    parser.add_argument(
        "--exporter",
        choices=get_args(Exporter),
        help="which of PyTorch's exporters to use (default: the published file, or else torchscript)",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=cache.default_directory(),
        metavar="DIR",
        help="where models are kept (default: %(default)s)",
    )
    return parser.parse_args()


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep stdout for the path. Swaps descriptors because the exporters also print from C++."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def main() -> None:
    arguments = parse_arguments()
    exporter = arguments.exporter or default_exporter(arguments.name, arguments.seeded)
    request = Request(arguments.name, arguments.seeded, exporter, arguments.cache.absolute())
    # Unwind on SIGTERM as on Ctrl-C, so that the scratch directory is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with stdout_to_stderr():
            path = obtain(request)
    except (RecipeError, OSError) as error:
        sys.exit(f"{request.name}: {error}")
    print(path)


if __name__ == "__main__":
    main()
