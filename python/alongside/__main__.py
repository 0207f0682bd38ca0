"""The `alongside` command."""

import os
import signal
import sys

from alongside import _native


def main() -> int:
    """Runs the command line, and gives its exit status."""
    # The command handles Ctrl-C itself. Python's handler would raise once it had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # `build` then finds the packages that were installed with this one.
    os.environ.setdefault("ALONGSIDE_PYTHON", sys.executable)
    return _native.run_command(["alongside", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
