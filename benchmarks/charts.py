"""Charts that can be kept in the docs."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def save_chart(figure: Figure, path: Path) -> None:
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None})
