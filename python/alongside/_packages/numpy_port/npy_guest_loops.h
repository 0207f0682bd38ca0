/* Runs a ufunc's inner loop, and raises the flags that a processor would have raised. */
#include "npy_guest_flags.h"

#define GUEST_CHUNK_BYTES 8192

static inline npy_guest_rule
npy_guest_rule_of_loop(PyUFuncObject *ufunc, PyArray_Descr *const *descriptors)
{
    int type = descriptors[ufunc->nin]->type_num;
    int is_inexact = PyTypeNum_ISFLOAT(type) || PyTypeNum_ISCOMPLEX(type);
    if (!is_inexact || ufunc->core_enabled || ufunc->nin > 2 || ufunc->nout > 2) {
        return GUEST_EXACT;
    }
    return npy_guest_rule_of(ufunc->name);
}

/* Whether writing `count` results can change the operand at `in`, of items of `size` bytes. */
static inline int
npy_guest_overwrites(const char *in, npy_intp in_stride, const char *out, npy_intp out_stride,
                     int count, int size)
{
    if (in_stride == out_stride && in + in_stride == out) {
        return 0; /* `accumulate` reads its last result, which stays as it is. */
    }
    const char *in_last = in + in_stride * (count - 1), *out_last = out + out_stride * (count - 1);
    return Py_MIN(in, in_last) < Py_MAX(out, out_last) + size &&
           Py_MIN(out, out_last) < Py_MAX(in, in_last) + size;
}

static void
npy_guest_run_loop(npy_guest_rule rule, PyUFuncGenericFunction loop, void *user_data,
                   PyArrayMethod_Context *context, char *const *data, npy_intp count,
                   const npy_intp *strides)
{
    int nin = context->method->nin, nargs = nin + context->method->nout;
    PyArray_Descr *const *descriptors = context->descriptors;
    int type = descriptors[nin]->type_num, size = (int)descriptors[nin]->elsize;

    /* A reduction is not cut into chunks, which would change the order of its sums. */
    if (nin == 2 && data[0] == data[2] && strides[0] == 0 && strides[2] == 0 && count > 1) {
        npy_guest_number initial = npy_guest_read(type, data[0]);
        loop((char **)data, &count, strides, user_data);
        npy_guest_check_fold(rule, type, initial, data[1], strides[1], count,
                             npy_guest_read(type, data[2]));
        return;
    }

    /* Results are looked at while they are in the cache. An operand that they replace is kept. */
    _Alignas(16) char kept[2][GUEST_CHUNK_BYTES];
    for (npy_intp done = 0, chunk; done < count; done += chunk) {
        chunk = Py_MIN(count - done, GUEST_CHUNK_BYTES / size);
        char *args[4], *operands[2];
        npy_intp steps[2];
        for (int i = 0; i < nargs; i++) {
            args[i] = data[i] + done * strides[i];
        }
        for (int i = 0; i < nin; i++) {
            operands[i] = args[i], steps[i] = strides[i];
            if (descriptors[i]->elsize != size || !(
                    npy_guest_overwrites(args[i], strides[i], args[nin], strides[nin], chunk, size) ||
                    args[i] == args[nargs - 1])) {
                continue;
            }
            operands[i] = kept[i], steps[i] = size;
            if (strides[i] == size) {
                memcpy(kept[i], args[i], chunk * size);
            }
            else for (int k = 0; k < chunk; k++) {
                memcpy(kept[i] + k * size, args[i] + k * strides[i], size);
            }
        }
        loop(args, &chunk, strides, user_data);
        for (int i = nin; i < nargs; i++) {
            if (!npy_guest_is_suspect(type, args[i], strides[i], chunk)) {
                continue;
            }
            for (int k = 0, last = nin - 1; k < chunk; k++) {
                npy_guest_number out = npy_guest_read(type, args[i] + k * strides[i]);
                if (out.has_nan || out.has_infinity || out.is_tiny) {
                    npy_guest_infer(
                        rule, npy_guest_read(descriptors[0]->type_num, operands[0] + k * steps[0]),
                        npy_guest_read(descriptors[last]->type_num, operands[last] + k * steps[last]),
                        out);
                }
            }
        }
    }
}
