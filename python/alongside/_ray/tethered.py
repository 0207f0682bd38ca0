"""The `alongside` command, which gets SIGTERM once its standard input ends.

The kernel closes a process's end of a pipe however that process dies.
"""

import os
import signal
import sys
import threading
import time

from alongside.__main__ import main

STOP_SECONDS = 20
"""What docs/guides/hosts.md says to allow a host between SIGTERM and SIGKILL."""


def _stop_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    sys.exit(main())
