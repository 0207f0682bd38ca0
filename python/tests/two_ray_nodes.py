"""Keeps a Ray cluster of two nodes, and runs commands beside it. See `clusters.on_ray`.

Each line of input is a command, and gets a line of output. It must run inside `scripts/offline`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

NODE = {
    "num_cpus": 0,
    "object_store_memory": 80 << 20,
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
}
# A node that must learn these from its agents gives up on a busy machine. Here all ports are free.
AGENT_PORTS = [
    "metrics_agent_port",
    "metrics_export_port",
    "dashboard_agent_listen_port",
    "runtime_env_agent_port",
]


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

    from ray.cluster_utils import Cluster

    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        os.environ["RAY_TMPDIR"] = folder
        cluster = Cluster()
        try:
            for first_port in (8100, 8200):
                ports = {name: first_port + nth for nth, name in enumerate(AGENT_PORTS)}
                cluster.add_node(**NODE, **ports)
            os.environ["RAY_ADDRESS"] = cluster.address
            for line in sys.stdin:
                print(json.dumps(run(*json.loads(line))), file=replies, flush=True)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main()
