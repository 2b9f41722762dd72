"""Tables in Markdown, printed a row at a time."""

from collections.abc import Iterable, Sequence

MEGABYTE = 1e6


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_headings(headings: Sequence[str]) -> None:
    """The first column has names, and the rest have figures."""
    print_row(headings)
    print_row(["---"] + ["--:"] * (len(headings) - 1))
