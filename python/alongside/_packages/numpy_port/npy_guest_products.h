/*
 * Dot and matrix products of float32 and float64, in place of a BLAS. NumPy's own fallback keeps
 * one float32 sum, which stops growing at 2**24, so these sum in float64.
 */
#include "npy_guest_flags.h"
#include "npy_guest_matmul.h"

#define GUEST_COLUMNS 256

#define GUEST_PRODUCTS(NAME, type)                                                                 \
    static void                                                                                    \
    npy_guest_check_##NAME(const char *a, int a_step, const char *b, int b_step, npy_intp count,   \
                           type result)                                                            \
    {                                                                                              \
        npy_guest_number left = {0}, out = npy_guest_read(NPY_##NAME, (char *)&result);            \
        for (npy_intp i = 0; i < count && !left.has_nan; i++, a += a_step) {                       \
            left.has_nan |= isnan(*(type *)a), left.has_infinity |= isinf(*(type *)a);             \
        }                                                                                          \
        if (!left.has_nan) {                                                                       \
            npy_guest_check_fold(GUEST_OVERFLOWS, NPY_##NAME, left, b, b_step, count, out);        \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static inline type                                                                             \
    npy_guest_dot_##NAME(const char *a, int a_step, const char *b, int b_step, npy_intp count)     \
    {                                                                                              \
        double sums[4] = {0};                                                                      \
        const char *x = a, *y = b;                                                                 \
        npy_intp left = count;                                                                     \
        for (; left >= 16; left -= 4) {                                                            \
            for (int i = 0; i < 4; i++, x += a_step, y += b_step) {                                \
                sums[i] += (double)*(type *)x * *(type *)y;                                        \
            }                                                                                      \
        }                                                                                          \
        double sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);                                    \
        for (; left > 0; left--, x += a_step, y += b_step) {                                       \
            sum += (double)*(type *)x * *(type *)y;                                                \
        }                                                                                          \
        if (!isfinite((type)sum)) {                                                                \
            npy_guest_check_##NAME(a, a_step, b, b_step, count, (type)sum);                        \
        }                                                                                          \
        return (type)sum;                                                                          \
    }                                                                                              \
                                                                                                   \
    /* A row of `a` times the matrix `b`, along whichever of its axes is contiguous. */            \
    static inline void                                                                             \
    npy_guest_row_##NAME(const char *a, int a_step, const char *b, int b_down, int b_across,       \
                         char *out, int out_step, npy_intp rows, npy_intp columns)                 \
    {                                                                                              \
        while (b_across == sizeof(type) && columns >= 4) {                                         \
            int width = (int)Py_MIN(columns, GUEST_COLUMNS);                                       \
            double sums[GUEST_COLUMNS];                                                            \
            memset(sums, 0, width * sizeof(double));                                               \
            for (npy_intp row = 0; row < rows; row++) {                                            \
                double factor = *(type *)(a + row * a_step);                                       \
                const type *numbers = (const type *)(b + row * b_down);                            \
                for (int i = 0; i < width; i++) {                                                  \
                    sums[i] += factor * numbers[i];                                                \
                }                                                                                  \
            }                                                                                      \
            for (int i = 0; i < width; i++, columns--, b += b_across, out += out_step) {           \
                if (!isfinite(*(type *)out = (type)sums[i])) {                                     \
                    npy_guest_check_##NAME(a, a_step, b, b_down, rows, (type)sums[i]);             \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        for (; columns > 0; columns--, b += b_across, out += out_step) {                           \
            *(type *)out = npy_guest_dot_##NAME(a, a_step, b, b_down, rows);                       \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    /* `a` times `b`. Blocks repay their copying only if several rows and columns share it. */     \
    static void __attribute__((unused))                                                            \
    npy_guest_product_##NAME(npy_guest_matrix a, npy_guest_matrix b, npy_guest_matrix out,         \
                             npy_intp rows, npy_intp terms, npy_intp columns)                      \
    {                                                                                              \
        int is_huge = (rows | terms | columns) >= 1 << 30; /* It has a stride of 0. */             \
        int is_thin = rows < 4 || columns < 4 || terms < 4 || rows * columns < 64;                 \
        int outcome = is_huge || is_thin                                                           \
            ? -1 : npy_guest_multiply(a, b, out, rows, terms, columns, sizeof(type) == 4);         \
        /* This way needs no memory to work in. */                                                 \
        for (; outcome < 0 && rows > 0; rows--, a.data += a.down, out.data += out.down) {          \
            npy_guest_row_##NAME(a.data, a.across, b.data, b.down, b.across, out.data,             \
                                 out.across, terms, columns);                                      \
        }                                                                                          \
        for (int row = 0; outcome == 0 && row < rows; row++) {                                     \
            for (int column = 0; column < columns; column++) {                                     \
                type result = *(type *)npy_guest_from(out, row, column).data;                      \
                if (!isfinite(result)) {                                                           \
                    npy_guest_check_##NAME(npy_guest_from(a, row, 0).data, a.across,               \
                                           npy_guest_from(b, 0, column).data, b.down, terms,       \
                                           result);                                                \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

GUEST_PRODUCTS(FLOAT, float)
GUEST_PRODUCTS(DOUBLE, double)

/* Does `np.dot` if it is one product of two matrices, and gives whether it is. `out` is contiguous. */
static inline int
npy_guest_dot_matrices(PyArrayObject *a, PyArrayObject *b, PyArrayObject *out)
{
    int type = PyArray_TYPE(out), last = PyArray_NDIM(a) - 1, size = PyArray_ITEMSIZE(out);
    if ((type != NPY_FLOAT && type != NPY_DOUBLE) || PyArray_NDIM(b) != 2 || PyArray_SIZE(out) == 0 ||
        (last > 1 && !PyArray_IS_C_CONTIGUOUS(a))) {
        return 0;
    }
    npy_intp terms = PyArray_DIM(b, 0), columns = PyArray_DIM(b, 1);
    (type == NPY_FLOAT ? npy_guest_product_FLOAT : npy_guest_product_DOUBLE)(
        (npy_guest_matrix){PyArray_BYTES(a), last == 1 ? PyArray_STRIDE(a, 0) : terms * size,
                           PyArray_STRIDE(a, last)},
        (npy_guest_matrix){PyArray_BYTES(b), PyArray_STRIDE(b, 0), PyArray_STRIDE(b, 1)},
        (npy_guest_matrix){PyArray_BYTES(out), columns * size, size},
        PyArray_SIZE(out) / columns, terms, columns);
    return 1;
}
