"""A local file reads the same whether or not the system has it in memory."""

import os
import random

import pytest
from shell_guest import Shell

DATA = random.Random(0).randbytes((1 << 20) + 123)
CODE = """
    with open(path, "rb", buffering=0) as file:
        parts = list(iter(lambda: file.read(5000), b""))
        for offset in [0, 4095, 1 << 19, (1 << 20) + 100, 2 << 20]:
            file.seek(offset)
            parts += [file.read(9000), file.read(0), file.read(1)]
    parts
"""


@pytest.mark.parametrize("cached_bytes", [0, 1 << 19, 2 << 20])
def test_a_read_is_short_only_at_the_end(cluster, tmp_path, cached_bytes):
    with open(tmp_path / "a", "wb", buffering=0) as file:
        file.write(DATA)
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), cached_bytes, 0, os.POSIX_FADV_DONTNEED)
    guest = cluster.load(Shell).options(read_dirs={"/data": tmp_path})().on(cluster.devices[0])
    assert guest.run(CODE, path="/data/a") == Shell().run(CODE, path=tmp_path / "a")
