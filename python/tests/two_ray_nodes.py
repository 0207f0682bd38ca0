"""Keeps a Ray cluster of two nodes, and runs commands beside it. See `clusters.on_ray`.

Each line of input is a command, and gets a line of output. It must run inside `scripts/offline`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples" / "loader"))


def run(command, cwd, timeout):
    # Files, as a pipe would be held open by whatever the command leaves running.
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(
            command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            process.kill()
        out.seek(0)
        err.seek(0)
        return [process.wait(), out.read(), err.read()]


def main():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "this must run inside scripts/offline"
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    from load_on_ray import two_local_nodes

    with two_local_nodes() as address:
        os.environ["RAY_ADDRESS"] = address
        for line in sys.stdin:
            print(json.dumps(run(*json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
