#!/usr/bin/env python3
"""Writes the .npy files that the command's tests read, into cli/tests/data. Needs NumPy."""

from pathlib import Path

import numpy as np
from numpy.lib.format import write_array

FOLDER = Path(__file__).resolve().parent.parent / "cli" / "tests" / "data"

NUMERIC = [
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
    "complex64",
    "complex128",
]


def samples() -> dict[str, np.ndarray]:
    """Returns each array by the name of its file."""
    matrix = np.arange(6).reshape(2, 3)
    arrays: dict[str, np.ndarray] = {
        name: (matrix - 1j if "complex" in name else matrix).astype(name) for name in NUMERIC
    }
    arrays["string"] = np.array([["", "a", "héllo"], ["a\0b", "日本", "🦀"]])
    arrays["bytes"] = np.array([[b"", b"a", b"\xff\xfe"], [b"a\0b", b"xyz", b"\0z"]])

    for name in ("int16", "float64", "complex64", "string"):
        swapped = arrays[name].astype(arrays[name].dtype.newbyteorder(">"))
        arrays[f"{name}-big-endian-fortran"] = np.asfortranarray(swapped)

    return arrays | {
        "fortran": np.asfortranarray(np.arange(24, dtype="int32").reshape(2, 3, 4)),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), "float32"),
        "object": np.array([1, "a"], dtype=object),
        "structured": np.zeros(2, [("é", "int32"), ("inner", [("x", "float32", (2,))])]),
        "datetime": np.array(["2020-01-01"], "datetime64[D]"),
        "timedelta": np.array([1], "timedelta64[s]"),
        "longdouble": np.zeros(1, np.longdouble),
        "void": np.zeros(1, "V2"),
    }


def main() -> None:
    """Writes every sample."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    arrays = samples()
    for name, array in arrays.items():
        np.save(FOLDER / f"{name}.npy", array)
    for major in (2, 3):
        with (FOLDER / f"version-{major}.npy").open("wb") as file:
            write_array(file, arrays["int32"], version=(major, 0))
    np.savez(FOLDER / "archive.npz", values=arrays["int32"])


if __name__ == "__main__":
    main()
