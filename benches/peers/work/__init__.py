"""The rows of the table, with a module for each kind of work.

A contender imports its peer itself, so that no process holds the threads of another's library.
"""

from peers.work import (
    bulk,
    cartpole,
    cartpole_kernel,
    embedded,
    growth,
    idle,
    loader,
    moments,
    python_compute,
    python_envs,
    python_lists,
    remote,
    rust_kernels,
    small_arrays,
    stores,
    tails,
)

ROWS = [
    row
    for kind in (
        embedded,
        remote,
        tails,
        small_arrays,
        bulk,
        cartpole,
        python_envs,
        cartpole_kernel,
        moments,
        rust_kernels,
        python_compute,
        python_lists,
        stores,
        loader,
        growth,
        idle,
    )
    for row in kind.ROWS
]
