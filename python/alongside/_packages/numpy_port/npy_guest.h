/*
 * `npy_long` and `npy_intp` have 64 bits here, while `long`, `size_t` and `Py_ssize_t` have 32.
 * NumPy takes each pair to be one type, so this widens the functions that it calls with them.
 */
#ifndef NPY_GUEST_H
#define NPY_GUEST_H

/* Cython's code picks among these functions by the real sizes of types. */
#ifndef CYTHON_HEX_VERSION

#include <stdlib.h>

static inline npy_long
npy_guest_as_long(PyObject *object)
{
    int overflow;
    npy_long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) {
        PyErr_SetString(PyExc_OverflowError, "Python int too large to convert to C long");
    }
    return value;
}

#define PyLong_AsLong npy_guest_as_long
#define PyLong_AsLongAndOverflow PyLong_AsLongLongAndOverflow
#define PyLong_AsUnsignedLong PyLong_AsUnsignedLongLong
#define PyLong_FromLong PyLong_FromLongLong
#define PyLong_FromUnsignedLong PyLong_FromUnsignedLongLong
#define PyLong_FromSsize_t PyLong_FromLongLong

/* The nearest `Py_ssize_t`. As a size, it is one that cannot be allocated if `value` was cut. */
static inline Py_ssize_t
npy_guest_clamp(npy_intp value)
{
    return value > PY_SSIZE_T_MAX ? PY_SSIZE_T_MAX
         : value < -PY_SSIZE_T_MAX ? -PY_SSIZE_T_MAX : (Py_ssize_t)value;
}

/* A size for an allocator, which refuses it if it does not fit, and does not see its low bits. */
static inline size_t
npy_guest_size(npy_uintp size)
{
    return size > SIZE_MAX ? SIZE_MAX : (size_t)size;
}

#define PyMem_Malloc(size) PyMem_Malloc(npy_guest_size(size))
#define PyMem_RawMalloc(size) PyMem_RawMalloc(npy_guest_size(size))
#define PyList_New(size) PyList_New(npy_guest_clamp(size))
#define PyBytes_FromStringAndSize(text, size) PyBytes_FromStringAndSize(text, npy_guest_clamp(size))

/* Whether `size` bytes can be had. C++ code asks first, since it cannot catch `bad_alloc`. */
static inline int
npy_guest_has_room(npy_uintp size)
{
    void *volatile room = malloc(npy_guest_size(size));
    int has_room = room != NULL;
    free(room);
    return has_room;
}

/* What `len` gives. */
static inline Py_ssize_t
npy_guest_length(npy_intp length)
{
    if (length > PY_SSIZE_T_MAX) {
        PyErr_Format(PyExc_OverflowError,
                     "a length of %lld is too large for len() in a sandbox; use shape", length);
        return -1;
    }
    return (Py_ssize_t)length;
}

/* Writes a slice's start, stop, step and length. A broadcast axis can be longer than memory is. */
static inline int
npy_guest_slice(PyObject *slice, npy_intp length, npy_intp found[4])
{
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0) {
        return -1;
    }
    if (length < PY_SSIZE_T_MAX) {
        found[3] = PySlice_AdjustIndices((Py_ssize_t)length, &start, &stop, step);
        found[0] = start, found[1] = stop, found[2] = step;
        return 0;
    }
    PyObject *indices = PyObject_CallMethod(slice, "indices", "L", length);
    int parsed = indices && PyArg_ParseTuple(indices, "LLL", &found[0], &found[1], &found[2]);
    Py_XDECREF(indices);
    if (!parsed) {
        return -1;
    }
    npy_intp span = found[2] > 0 ? found[1] - found[0] : found[0] - found[1];
    found[3] = span > 0 ? (span - 1) / llabs(found[2]) + 1 : 0;
    return 0;
}

#undef PySlice_GetIndicesEx
#define PySlice_GetIndicesEx(slice, length, start, stop, step, count) ({ \
    npy_intp found_[4] = {0};                                            \
    int status_ = npy_guest_slice(slice, length, found_);                \
    *(start) = found_[0], *(stop) = found_[1];                           \
    *(step) = found_[2], *(count) = found_[3];                           \
    status_;                                                             \
})

static inline npy_intp
npy_guest_adjust(Py_ssize_t length, npy_intp *start, npy_intp *stop, npy_intp step)
{
    Py_ssize_t first = npy_guest_clamp(*start), last = npy_guest_clamp(*stop);
    npy_intp count = PySlice_AdjustIndices(length, &first, &last, npy_guest_clamp(step));
    *start = first, *stop = last;
    return count;
}

#define PySlice_AdjustIndices npy_guest_adjust

#endif
#endif
