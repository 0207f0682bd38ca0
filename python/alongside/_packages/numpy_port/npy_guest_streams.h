/*
 * The C stream that `tofile` and `fromfile` use, and so `np.save` and `np.load`. NumPy would make it
 * with `dup`, which WASI lacks. This one goes through `os`, which also knows the files in memory.
 */
#include <errno.h>
#include <stdio.h>

/* Calls `os.NAME(fd, ...)`. A failure becomes `errno`, and any earlier exception stays. */
static inline PyObject *
npy_guest_os(const char *name, const char *format, ...)
{
    PyObject *earlier = PyErr_GetRaisedException();
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *function = arguments ? PyImport_ImportModuleAttrString("os", name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    if (result == NULL) {
        int code = PyErr_ExceptionMatches(PyExc_MemoryError) ? ENOMEM : EIO;
        PyObject *error = PyErr_GetRaisedException();
        PyObject *number = PyObject_GetAttrString(error, "errno");
        code = number && PyLong_Check(number) ? PyLong_AsInt(number) : code;
        Py_XDECREF(number);
        Py_DECREF(error);
        errno = code;
    }
    PyErr_SetRaisedException(earlier);
    return result;
}

static inline long long
npy_guest_number_or_failure(PyObject *result)
{
    long long number = result ? PyLong_AsLongLong(result) : -1;
    Py_XDECREF(result);
    return number;
}

/* NumPy calls the next three without the GIL. They move this much at a time, as it is copied. */
#define GUEST_FILE_BYTES (1 << 16)

static inline ssize_t
npy_guest_file_read(void *fd, char *buffer, size_t size)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *data = npy_guest_os("read", "(ii)", (int)fd, (int)Py_MIN(size, GUEST_FILE_BYTES));
    ssize_t count = data && PyBytes_Check(data) ? Py_MIN(PyBytes_GET_SIZE(data), size) : -1;
    if (count > 0) {
        memcpy(buffer, PyBytes_AS_STRING(data), count);
    }
    Py_XDECREF(data);
    PyGILState_Release(gil);
    return count;
}

static inline ssize_t
npy_guest_file_write(void *fd, const char *buffer, size_t size)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    ssize_t count = 1;
    for (size_t done = 0; done < size && count > 0; done += count) {
        Py_ssize_t part = Py_MIN(size - done, GUEST_FILE_BYTES);
        count = npy_guest_number_or_failure(
            npy_guest_os("write", "(iy#)", (int)fd, buffer + done, part));
    }
    PyGILState_Release(gil);
    return count > 0 ? (ssize_t)size : -1;
}

static inline int
npy_guest_file_seek(void *fd, off_t *offset, int whence)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    *offset = npy_guest_number_or_failure(npy_guest_os("lseek", "(iLi)", (int)fd, *offset, whence));
    PyGILState_Release(gil);
    return *offset < 0 ? -1 : 0;
}

/* A stream at the position of Python's `file`. `before` is that of its descriptor. */
static inline FILE *
npy_guest_file_open(PyObject *file, const char *mode, npy_off_t *before)
{
    PyObject *flushed = PyObject_CallMethod(file, "flush", NULL);
    int fd = flushed ? PyObject_AsFileDescriptor(file) : -1;
    Py_XDECREF(flushed);
    off_t position = fd < 0 ? -1
        : npy_guest_number_or_failure(PyObject_CallMethod(file, "tell", NULL));
    if (position < 0) {
        return NULL;
    }
    off_t found = 0;
    FILE *stream = NULL;
    /* Moving no bytes fails if the file is not open for this, as `fdopen` would. */
    PyObject *allowed = mode[0] == 'r' ? npy_guest_os("read", "(ii)", fd, 0)
                                       : npy_guest_os("write", "(iy)", fd, "");
    if (allowed && npy_guest_file_seek((void *)fd, &found, SEEK_CUR) == 0 &&
            npy_guest_file_seek((void *)fd, &position, SEEK_SET) == 0) {
        stream = fopencookie((void *)fd, mode, (cookie_io_functions_t){
            npy_guest_file_read, npy_guest_file_write, npy_guest_file_seek});
    }
    if (stream == NULL) {
        PyErr_SetFromErrno(PyExc_OSError);
    }
    Py_XDECREF(allowed);
    *before = found;
    return stream;
}

/* Leaves the descriptor where Python's buffer believes it to be, and `file` where the stream was. */
static inline int
npy_guest_file_close(PyObject *file, FILE *stream, npy_off_t before)
{
    off_t position = fflush(stream) == 0 && !ferror(stream) ? ftello(stream) : -1;
    int cause = errno;
    fclose(stream);
    int fd = PyObject_AsFileDescriptor(file);
    if (fd < 0) {
        return -1;
    }
    off_t restored = before;
    if (npy_guest_file_seek((void *)fd, &restored, SEEK_SET) < 0 || position < 0) {
        errno = position < 0 ? cause : errno;
        PyErr_SetFromErrno(PyExc_OSError);
        return -1;
    }
    PyObject *moved = PyObject_CallMethod(file, "seek", "L", position);
    Py_XDECREF(moved);
    return moved ? 0 : -1;
}
