"""The `ingot` command of a wheel, and `python -m ingot`."""

import os
import signal
import sys

from . import _generate_command
from ._compiler import EXECUTABLE


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if sys.argv[1:2] == ["generate"]:
        sys.exit(_generate_command.main(sys.argv[2:]))
    os.execv(EXECUTABLE, [str(EXECUTABLE), *sys.argv[1:]])


if __name__ == "__main__":
    main()
