"""The guest of the row `store-read`. It is apart, as a guest takes its whole package along."""


def read_file(path: str) -> tuple[int, bytes]:
    """How many bytes the file has, and the last eight."""
    buffer, total, last = bytearray(1 << 20), 0, b""
    with open(path, "rb", buffering=0) as file:
        while count := file.readinto(buffer):
            total, last = total + count, (last + buffer[max(0, count - 8) : count])[-8:]
    return total, last
