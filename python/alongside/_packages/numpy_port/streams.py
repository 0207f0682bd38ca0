"""Lets NumPy read and write a guest's files."""

from __future__ import annotations

from alongside._packages.numpy_port.edits import Sources


def connect(numpy: Sources) -> None:
    multiarray = numpy.under("_core/src/multiarray")
    multiarray.add("npy_guest_streams.h", ".")
    for file in ("methods.c", "multiarraymodule.c"):
        multiarray.include(file, "npy_guest_streams.h")
        multiarray.replace(file, "npy_PyFile_Dup2(", "npy_guest_file_open(")
        multiarray.replace(file, "npy_PyFile_DupClose2(", "npy_guest_file_close(")
