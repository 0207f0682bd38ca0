"""Runs the text loader under `jax.distributed`, where each process feeds its own devices."""

from __future__ import annotations

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import time

import jax
from load_text import flags, plain_errors, positive, ready_files, run

import alongside


def join(args: argparse.Namespace) -> None:
    """Does one process's part of the job."""
    # JAX's collectives announce each connection on standard output, which is for the results.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    jax.config.update("jax_num_cpu_devices", args.devices)
    jax.distributed.initialize(
        args.coordinator, args.processes, args.process, cluster_detection_method="deactivate"
    )
    try:
        with plain_errors(), alongside.Cluster.beside(jax.devices()) as cluster:
            run(cluster, jax.devices(), args)
    except SystemExit as failure:
        # An orderly exit would wait for the other processes, which may be waiting for this one.
        print(failure, file=sys.stderr, flush=True)
        os._exit(1)


def launch(args: argparse.Namespace) -> int:
    """Starts all processes on this machine, and ends them as soon as one fails."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, __file__, "--coordinator", address, *ready_files(args)]
    env = {**os.environ, "JAX_COORDINATOR_BIND_ADDRESS": address}
    with contextlib.ExitStack() as stack:
        job = []
        for index in range(args.processes):
            process = subprocess.Popen([*command, f"--process={index}", *sys.argv[1:]], env=env)
            job.append(stack.enter_context(process))
            stack.callback(process.kill)
        while None in (statuses := [it.poll() for it in job]) and not any(statuses):
            time.sleep(0.1)
    return int(any(statuses))


def main() -> None:
    parser = flags(__doc__)
    add = parser.add_argument
    add("--devices", type=positive, default=2, help="in each process, without accelerators (2)")
    add("--processes", type=positive, default=2, help="in the whole job (2)")
    add("--coordinator", metavar="HOST:PORT", help="a job to join, in place of one started here")
    add("--process", type=int, metavar="INDEX", help="which one of that job this is, from 0")
    args = parser.parse_args()
    if (args.coordinator is None) != (args.process is None):
        parser.error("--coordinator and --process go together")
    if args.coordinator and not 0 <= args.process < args.processes:
        parser.error(f"--process must be from 0 to {args.processes - 1}, not {args.process}")
    if args.coordinator:
        join(args)
    else:
        with plain_errors():
            sys.exit(launch(args))


if __name__ == "__main__":
    main()
