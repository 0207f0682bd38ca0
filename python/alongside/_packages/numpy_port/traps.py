"""Turns what would end a guest, or overrun its memory, into the error that NumPy means."""

from __future__ import annotations

from alongside._packages.numpy_port.edits import Sources


def avoid(numpy: Sources) -> None:
    src = numpy.under("_core/src")
    _sizes(src)
    _signatures(src)
    _recursion(src)
    _exceptions(numpy)


def _sizes(src: Sources) -> None:
    """A size of 2**32 + 8 must not become 8."""
    multiarray = src.under("multiarray")
    multiarray.rewrite(
        "alloc.[ch]", r"^(PyDataMem_User\w+\((?:void \*ptr, )?)size_t", r"\1npy_uintp"
    )
    multiarray.rewrite(
        "alloc.c",
        r"(allocator\.(?:malloc|calloc|realloc)\(handler->allocator.ctx, (?:ptr, )?)(size|nmemb)",
        r"\1npy_guest_size(\2)",
    )
    multiarray.replace(
        "mapping.c",
        "return PyArray_DIMS(self)[0];",
        "return npy_guest_length(PyArray_DIM(self, 0));",
    )
    multiarray.replace("iterators.c", "return self->size;", "return npy_guest_length(self->size);")
    multiarray.replace("convert.c", "(Py_ssize_t) numbytes", "numbytes")
    check = "    if ((flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS\n"
    multiarray.replace(
        "buffer.c",
        check,
        "    if (PyArray_NBYTES(self) > PY_SSIZE_T_MAX) {\n"
        '        PyErr_SetString(PyExc_ValueError, "ndarray is too large for a buffer");\n'
        "        goto fail;\n    }\n" + check,
    )
    umath = src.under("umath")
    umath.replace("stringdtype_ufuncs.cpp", "cursize, factor)", "cursize, npy_guest_size(factor))")
    umath.replace("string_ufuncs.cpp", "reps_ = (size_t)reps;", "reps_ = npy_guest_size(reps);")
    umath.replace("string_ufuncs.cpp", "(&newlen, reps, len1)", "(&newlen, reps_, len1)")
    umath.replace(
        "string_buffer.h", "width > 0 ? width : 0", "width > 0 ? npy_guest_size(width) : 0"
    )


def _signatures(src: Sources) -> None:
    """WebAssembly traps when a function is called with other arguments than it declares."""
    src.replace(
        "multiarray/multiarraymodule.c",
        "_get_castingimpl,\n        METH_VARARGS | METH_KEYWORDS",
        "_get_castingimpl,\n        METH_VARARGS",
    )
    src.rewrite("multiarray/_multiarray_tests.c.src", r"^(printf_float_g\(.*\*args), .*\)", r"\1)")
    src.rewrite(
        "multiarray/scalartypes.c.src multiarray/array_converter.c multiarray/array_method.c"
        " umath/_scaled_float_dtype.c",
        r"^((?:gentype___copy__|array_converter_get_scalar_input|sfloat___reduce__"
        r"|boundarraymethod__supports_unaligned)\(\w+ \*self)\)",
        r"\1, void *NPY_UNUSED(unused))",
    )


def _recursion(src: Sources) -> None:
    """CPython's guard watches the stack in linear memory, so what recurses must use some of it."""
    src.rewrite(
        "multiarray/descriptor.c multiarray/number.c umath/dispatching.cpp",
        r"^( +)if \(Py_EnterRecursiveCall\(",
        r'\1char frame[256];\n\1__asm__ volatile("" :: "r"(frame));\n\g<0>',
    )


def _exceptions(numpy: Sources) -> None:
    """A guest cannot catch `std::bad_alloc`, so code with C++'s containers asks for room first."""
    src = numpy.under("_core/src")
    # Without the hash table, `unique` sorts. Only StringDType's missing values need the table.
    src.replace(
        "multiarray/unique.cpp",
        "if (unique_funcs.find(type) == unique_funcs.end()) {",
        "if (type == NPY_VSTRING && !npy_guest_has_room(48 * PyArray_SIZE(arr) + 65536)) {\n"
        "            PyErr_NoMemory();\n        }\n"
        "        else if (type != NPY_VSTRING) {",
    )
    src.replace(
        "umath/stringdtype_ufuncs.cpp",
        "codepoint_offsets.clear();",
        "codepoint_offsets.clear();\n"
        "        if (is.size > codepoint_offsets.capacity()) {\n"
        "            if (!npy_guest_has_room(sizeof(char *) * is.size)) {\n"
        '                npy_gil_error(PyExc_MemoryError, "Failed to allocate in slice");\n'
        "                goto fail;\n            }\n"
        "            codepoint_offsets.reserve(is.size);\n        }",
    )
    fft = numpy.under("fft")
    fft.add("npy_guest_fft.h", ".")
    include = '#include "pocketfft/pocketfft_hdronly.h"\n'
    fft.replace("_pocketfft_umath.cpp", include, include + '#include "npy_guest_fft.h"\n')
    fft.rewrite(
        "_pocketfft_umath.cpp",
        r"^    auto plan = .*pocketfft_([cr])<T>>\((\w+)\);",
        r"    if (!npy_guest_fft_fits<T>('\1', \2)) return;\n\g<0>",
    )
