"""Gives NumPy the integers that it has on 64-bit Linux: `long` and `intp` both have 64 bits.

Pointers keep their 32. Every dtype, promotion, index and random stream then follows from NumPy's
own code for such a machine. What is left to edit is where that code takes one of its own types
for C's `long`, `size_t` or `Py_ssize_t`, or for the size of a pointer.
"""

from __future__ import annotations

import re

from alongside._packages.numpy_port.edits import Sources

# `long` as the type of a variable, a parameter or a cast, but not in `long long` or `long double`.
_LONG = r"(?<!long )(?<!signed )(?<!' )\blong(?= ?\*?[)>]| \*?(?!long|double|int)\w+ ?[=;,(\[)])"


def widen(numpy: Sources) -> None:
    core = numpy.under("_core")
    _types(core)
    _uses_of_long(core.under("src"))
    _formats(numpy)
    _iterator(core.under("src/multiarray"))
    _buffers(core)
    _random(numpy)


def _types(core: Sources) -> None:
    # The iterator lays out its slots by the size of `intptr_t`, and keeps strides in them.
    core.replace(
        "meson.build",
        "cdata.set('NPY_SIZEOF_PY_LONG_LONG',",
        "foreach name: ['LONG', 'INTP', 'UINTP', 'PY_INTPTR_T']\n"
        "  cdata.set('NPY_SIZEOF_' + name, 8)\nendforeach\n"
        "cdata.set('NPY_SIZEOF_PY_LONG_LONG',",
    )
    headers = core.under("include/numpy")
    common = "npy_common.h"
    headers.rewrite(
        common, r"typedef (long|Py_ssize_t) (npy_(long|int64|intp));", r"typedef long long \2;"
    )
    headers.rewrite(
        common,
        r"typedef (unsigned long|size_t) (npy_u(long|int64|intp));",
        r"typedef unsigned long long \2;",
    )
    headers.rewrite(common, r'(NPY_(U?LONG|INTP)_FMT "l)([du]")', r"\1l\3")
    headers.rewrite(common, r"(NPY_M\w\w_U?LONG +U?)(LONG_M\w\w)$", r"\1L\2")
    headers.replace(common, 'NPY_OFF_T_PYFMT "l"', 'NPY_OFF_T_PYFMT "L"')
    headers.replace(common, "NPY_SIZEOF_HASH_T NPY_SIZEOF_INTP", "NPY_SIZEOF_HASH_T 4")
    headers.rewrite(common, r"^#endif.*\n*\Z", r'#include "npy_guest.h"\n\g<0>')
    headers.add("npy_guest.h", ".")
    core.replace(
        "include/meson.build", "'numpy/npy_common.h',", "'numpy/npy_common.h', 'numpy/npy_guest.h',"
    )
    headers.replace("npy_3kcompat.h", "long result = PyLong_", "long long result = PyLong_")
    headers.rewrite("arrayscalars.h", r"(?<=  )(unsigned )?long obval", r"\1long long obval")


def _uses_of_long(src: Sources) -> None:
    src.rewrite(
        "common/npy_argparse.c umath/scalarmath.c.src umath/_rational_tests.c"
        " multiarray/conversion_utils.h multiarray/descriptor.c multiarray/getset.c"
        " multiarray/number.c multiarray/scalartypes.c.src multiarray/convert.c",
        _LONG,
        "npy_long",
    )
    src.rewrite(
        "umath/_rational_tests.c multiarray/descriptor.c multiarray/convert.c", "%ld", "%lld"
    )
    src.replace("multiarray/conversion_utils.c", "    long long_value", "    npy_long long_value")
    src.rewrite(
        "multiarray/array_method.c", r"Py_ssize_t (length = -1|subloopsize);", r"npy_intp \1;"
    )
    src.rewrite("multiarray/ctors.[ch]", r"(?<=int nd, )size_t itemsize", "npy_uintp itemsize")
    src.replace("common/templ_common.h.src", " labs*2", " llabs*2")
    src.rewrite("multiarray/descriptor.c", r"\bstrtol\(", "strtoll(")
    src.replace("multiarray/arraytypes.c.src", "#type1 = long*7", "#type1 = npy_long*7")
    src.replace(
        "multiarray/arraytypes.c.src", "(PyOS_strtol, PyOS_strtoul)", "(strtoll, GUEST_STRTOULL)"
    )
    src.replace(
        "multiarray/arraytypes.c.src",
        '#include "numpyos.h"\n',
        '#include "numpyos.h"\n'
        "/* Python's function takes no sign. */\n#define GUEST_STRTOULL(text, end, base) \\\n"
        "    (PyOS_strtoul(text, end, base) ? strtoull(text, end, base) : 0)\n",
    )
    src.replace(
        "multiarray/multiarraymodule.c",
        "PyLong_AsSsize_t(max_work_obj)",
        "npy_guest_clamp(PyLong_AsLongLong(max_work_obj))",
    )
    src.replace("multiarray/arraytypes.c.src", '"ld", "lu"', '"lld", "llu"')
    src.replace("umath/scalarmath.c.src", "#ctype = long*8", "#ctype = PY_LONG_LONG*8")
    src.rewrite("multiarray/lowlevel_strided_loops.c.src", r"\b(U?)LONG_(MAX|MIN)", r"\1LLONG_\2")
    math = "npymath/npy_math_internal.h.src"
    src.replace(math, "(size_t)b <", "(npy_uintp)b <")
    src.replace(math, "__builtin_popcount@c@(a)", "__builtin_popcountll(a)")
    # Python's hash of an integer wraps at 2**31 - 1 here, and equal numbers must hash alike.
    src.rewrite(
        "multiarray/scalartypes.c.src",
        r"\(npy_hash_t\)\((PyArrayScalar_VAL\(obj, (@name@|Int)\))\);\n    if",
        r"(npy_hash_t)((npy_long)\1 % (npy_long)PyHASH_MODULUS);\n    if",
    )


def _formats(numpy: Sources) -> None:
    """A variadic argument whose size is not its format's shifts all the later ones."""
    multiarray, umath = numpy.under("_core/src/multiarray"), numpy.under("_core/src/umath")
    for sources, files, message in [
        (multiarray, "common.c", "string of length %zd is too large"),
        (multiarray, "item_selection.c", "with shape (%zd,) (%zd,)"),
        (multiarray, "item_selection.c", "kth(=%zd) out of bounds (%zd)"),
        (multiarray, "item_selection.c", "item %zd type"),
        (multiarray, "shape.c", "array of size %zd"),
        (multiarray, "textreading/rows.c", "`max_rows=%zd`"),
        (multiarray, "ctors.c", "%c item size %d."),
        (multiarray, "descriptor.c", "field alignment %d"),
        (multiarray, "descriptor.c", "requires %d bytes"),
        (multiarray, "descriptor.c", "alignment of %d bytes"),
        (multiarray, "multiarraymodule.c", '"size %d and'),
        (multiarray, "multiarraymodule.c", 'has size %d"'),
        (umath, "string_ufuncs.cpp", "string of length %zd is too large"),
        (umath, "ufunc_object.c", "(size %zd is different"),
        (umath, "ufunc_object.c", '"from %zd)"'),
    ]:
        sources.replace(files, message, re.sub("%z?d", "%lld", message))
    numpy.rewrite("linalg/umath_linalg.cpp _core/src/umath/_umath_tests.c.src", "%zd", "%lld")
    multiarray.replace("scalartypes.c.src", '"%" NPY_INTP_FMT "w"', '"%zdw"')
    multiarray.rewrite(
        "textreading/r*.[ch]", r"Py_ssize_t (skiplines|max_rows|i = 0; i < skip)", r"npy_intp \1"
    )
    multiarray.replace("textreading/rows.c", "Input line %zd", "Input line %lld")
    multiarray.replace("hashdescr.c", '"(ccKnn)"', '"(ccKLL)"')
    multiarray.replace("descriptor.c", '"(iOOOOnnk', '"(iOOOOnnK')
    multiarray.replace("nditer_pywrap.c", '(value, "nn",', '(value, "LL",')
    helpers = "_multiarray_tests.c.src"
    multiarray.replace(helpers, '"O!l|ll"', '"O!L|LL"')
    multiarray.replace(helpers, '"O!O!n|nii"', '"O!O!L|nii"')
    multiarray.replace(helpers, "Py_ssize_t b_input", "npy_int64 b_input")
    multiarray.replace(helpers, "(npy_int64)PyLong_AsSsize_t", "PyLong_AsLongLong")
    umath.replace("ufunc_type_resolution.c", '"ONOOi"', '"ONOOL"')


def _iterator(multiarray: Sources) -> None:
    multiarray.rewrite("nditer_impl.h", r"Py_intptr_t(?= \w)", "npy_intp")
    multiarray.rewrite(
        "nditer_api.c nditer_templ.c.src",
        r"(NIT_DATAPTRS\(iter\)), NPY_SIZEOF_INTP",
        r"\1, sizeof(char *)",
    )
    # The flat index is kept as one more pointer and read as an `intp`, whose upper half stays zero.
    multiarray.replace(
        "nditer_constr.c", "PyObject_Malloc(NIT_SIZEOF_", "PyObject_Calloc(1, NIT_SIZEOF_"
    )


def _buffers(core: Sources) -> None:
    """In the buffer protocol, `l` and `n` are Python's own types, of 32 bits."""
    buffer = "src/multiarray/buffer.c"
    core.replace(buffer, "is_standard_size && (NPY_SIZEOF_LONG == 8)", "1")
    core.rewrite(buffer, r"native \? NPY_(U?)(LONG|INTP) :", r"native ? NPY_\1INT :")
    # An array of default integers is `q` in a buffer, and must come back as it was.
    core.rewrite(buffer, r"native \? NPY_(U?)LONGLONG :", r"native ? NPY_\1LONG :")
    core.replace(buffer, "info->shape = (npy_intp *)", "info->shape = (Py_ssize_t *)")
    core.replace(
        "src/multiarray/scalartypes.c.src", "i, l, q, B, H, I, L, Q,", "i, q, q, B, H, I, Q, Q,"
    )
    core.replace("_internal.py", "'l': 'l',\n    'L': 'L',", "'l': 'i',\n    'L': 'I',")
    core.replace("_internal.py", "val = ctypes.c_long\n", "val = ctypes.c_int64\n")


def _random(numpy: Sources) -> None:
    numpy.rewrite(
        "__init__.cython-30.pxd __init__.pxd",
        r"(ctypedef (un)?signed long) +(npy_u?(intp|long))$",
        r"\1 long \3",
    )
    header = "_core/include/numpy/random/distributions.h"
    numpy.replace(header, "RAND_INT_TYPE long", "RAND_INT_TYPE int64_t")
    numpy.replace(header, "RAND_INT_MAX LONG_MAX", "RAND_INT_MAX INT64_MAX")
    random = numpy.under("random")
    random.rewrite("mtrand.pyx", r"(?:(?<=[<(])|(?<=, )|(?<=cdef ))long(?=[ *>])", "int64_t")
    random.replace("_common.pyx", "cdef long LONG_MAX", 'cdef int64_t LONG_MAX "INT64_MAX"')
    random.rewrite("src/legacy/legacy-distributions.c", r"(?<=[( ])long(?=\)| \w+[ ;(])", "int64_t")
    random.replace("src/distributions/distributions.c", "#if ULONG_MAX <= 0xffffffffUL", "#if 0")
