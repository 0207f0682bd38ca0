"""Gives NumPy's default sort of numbers a kernel, where the host has one for its processor."""

from __future__ import annotations

from alongside._packages.numpy_port.edits import Sources


def add_kernel(numpy: Sources) -> None:
    src, quicksort = numpy.under("_core/src"), "npysort/quicksort.cpp"
    src.add("npy_guest_sort.h", "npysort")
    src.replace(
        quicksort, "#include <cstdlib>\n", '#include "npy_guest_sort.h"\n#include <cstdlib>\n'
    )
    dispatch = "inline bool quicksort_dispatch(T *start, npy_intp num)\n{\n"
    src.replace(quicksort, dispatch, dispatch + "    return npy_guest::sort(start, num);\n")
