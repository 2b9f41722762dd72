"""Put models in the cache, unless they are there already, and print their paths."""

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
from .folders import FOLDERS
from .request import Exporter, RecipeError, Request


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m models", description=__doc__)
    choices = ", ".join([*RECIPES, "timm.MODEL", "transformers.TYPE"])
    parser.add_argument("names", nargs="+", metavar="NAME", help=f"of {choices}")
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
    arguments = parser.parse_args()
    if len({(name in FOLDERS, name.endswith("_optimum")) for name in arguments.names}) > 1:
        parser.error("files, GenAI's folders and Optimum's need different packages, so ask for them apart")
    return arguments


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
    # Unwind on SIGTERM as on Ctrl-C, so that the scratch directory is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in arguments.names:
        try:
            exporter = arguments.exporter or default_exporter(name, arguments.seeded)
            with stdout_to_stderr():
                path = obtain(Request(name, arguments.seeded, exporter, arguments.cache.absolute()))
        except (RecipeError, OSError) as error:
            sys.exit(f"{name}: {error}")
        print(path, flush=True)


if __name__ == "__main__":
    main()
