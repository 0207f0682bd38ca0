"""A writable directory holds no more than its quota."""

import pytest

import alongside

MIB = 1 << 20
QUOTA = 4 * MIB

PRELUDE = """
import os
MIB = 1 << 20

def write(path, size, mode="wb"):
    with open(path, mode) as file:
        file.write(b"x" * size)
"""


@alongside.colocated
class Writer:
    def succeeds(self, code: str) -> bool:
        try:
            exec(PRELUDE + code, {"self": self})
        except OSError:
            return False
        return True


@pytest.fixture
def writer(cluster, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    directories = {"/a": tmp_path / "a", "/b": tmp_path / "b"}
    limited = cluster.load(Writer).options(write_dirs=directories, write_quota=QUOTA)
    return lambda device=0: limited().on(cluster.devices[device])


def held(folder):
    return sum(4096 + path.lstat().st_size * path.is_file() for path in folder.rglob("*"))


@pytest.mark.parametrize(
    "code",
    [
        "write('/a/f', 5 * MIB)",
        "while True: write('/a/f', MIB // 2, 'ab')",
        "os.pwrite(os.open('/a/f', os.O_CREAT | os.O_WRONLY), b'x', 5 * MIB)",
        "write('/a/f', 0); os.truncate('/a/f', 5 * MIB)",
        "for n in range(2000): write(f'/a/{n}', 0)",
        "for n in range(2000): os.mkdir(f'/a/{n}')",
        "for n in range(2000): os.symlink('gone', f'/a/{n}')",
        "write('/a/f', 0)\nfor n in range(2000): os.link('/a/f', f'/a/{n}')",
        "os.mkdir('/a/d'); write('/a/d/f', 3 * MIB); write('/a/f', 3 * MIB)",
        "write('/a/f', 3 * MIB); write('/b/f', 3 * MIB); os.rename('/b/f', '/a/g')",
        "f = open('/a/f', 'wb'); f.write(b'x' * 3 * MIB); os.remove('/a/f')\n"
        "write('/a/g', 3 * MIB)",
        "write('/a/f', 3 * MIB); f = open('/a/f'); os.remove('/a/f'); write('/a/g', 3 * MIB)",
    ],
)
def test_no_way_of_writing_passes_the_quota(writer, tmp_path, code):
    guest = writer()
    assert not guest.succeeds(code)
    assert held(tmp_path / "a") <= QUOTA
    assert guest.succeeds("write('/b/alive', 1)")


def test_what_is_overwritten_or_deleted_leaves_its_room(writer, tmp_path):
    code = """
for _ in range(3):
    write('/a/f', 3 * MIB)
    write('/a/f', 3 * MIB, 'r+b')
    os.rename('/a/f', '/a/g')
    os.remove('/a/g')
write('/a/f', 3); write('/a/f', 2, 'ab')
"""
    assert writer().succeeds(code)
    assert (tmp_path / "a/f").read_bytes() == b"xxxxx"


def test_a_file_with_two_names_counts_once(writer):
    code = "write('/a/f', 3 * MIB); os.link('/a/f', '/a/g')\n"
    code += "for _ in range(9): write('/a/h', MIB // 2)"
    assert writer().succeeds(code)


def test_the_quota_counts_what_was_there_and_what_other_instances_wrote(writer, tmp_path):
    (tmp_path / "a/old").write_bytes(bytes(MIB))
    first, second = writer(0), writer(1)
    assert second.succeeds("write('/a/small', 1)")
    assert first.succeeds("write('/a/first', 2 * MIB)")
    assert not second.succeeds("write('/a/second', MIB)")
