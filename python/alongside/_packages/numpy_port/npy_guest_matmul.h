/*
 * Matrix products in blocks that fit the cache, with WebAssembly's 128-bit vectors.
 *
 * Each result is one float64 sum of its terms, first to last, with no fused multiply-add. So it does
 * not depend on the machine, on the strides, or on the sizes of the blocks.
 */
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *data;
    int down, across; /* The strides between rows and between columns, in bytes. */
} npy_guest_matrix;

typedef double npy_guest_pair __attribute__((vector_size(16), may_alias));

#define GUEST_TILE 4       /* A tile of `b` is this high and wide, and stays in 8 registers. */
#define GUEST_STRIP 8      /* The rows of `a` that one turn of the inner loop takes. */
#define GUEST_BLOCK 128    /* The rows and the columns of a block of results. */
#define GUEST_DEPTH 64     /* The terms that one pass adds to each of them. */
#define GUEST_INLINE static inline __attribute__((always_inline))

GUEST_INLINE int
npy_guest_round_up(int count, int multiple)
{
    return (count + multiple - 1) / multiple * multiple;
}

GUEST_INLINE int
npy_guest_least(int a, int b)
{
    return a < b ? a : b;
}

GUEST_INLINE npy_guest_matrix
npy_guest_from(npy_guest_matrix matrix, int row, int column)
{
    matrix.data += row * matrix.down + column * matrix.across;
    return matrix;
}

/*
 * Adds `tiles` tiles' worth of terms to a strip of sums.
 *
 * The sums are kept in memory on purpose. Each turn of a loop checks the guest's deadline, which sets
 * all vector registers aside, and Cranelift delays arithmetic until a store needs it.
 */
static __attribute__((noinline)) void
npy_guest_add_terms(volatile npy_guest_pair *sums, const npy_guest_pair *a, const npy_guest_pair *b,
                    int tiles)
{
    _Pragma("nounroll") for (; tiles > 0; tiles--, a += GUEST_STRIP * GUEST_TILE, b += 2 * GUEST_TILE) {
        __asm__("" : "+r"(a), "+r"(b)); /* Or the compiler adds up each address, and uses no offsets. */
        npy_guest_pair tile[2 * GUEST_TILE];
        _Pragma("unroll") for (int i = 0; i < 2 * GUEST_TILE; i++) {
            tile[i] = b[i];
        }
        _Pragma("unroll") for (int row = 0; row < GUEST_STRIP; row++) {
            npy_guest_pair left = sums[2 * row], right = sums[2 * row + 1];
            _Pragma("unroll") for (int term = 0; term < GUEST_TILE; term++) {
                npy_guest_pair factor = a[row * GUEST_TILE + term];
                left += factor * tile[2 * term];
                right += factor * tile[2 * term + 1];
            }
            sums[2 * row] = left, sums[2 * row + 1] = right;
        }
    }
}

/*
 * Copies the corner of a matrix that has `rows` and `columns` as one tile, filled up with zeros. Each
 * number of `a` is written twice, to fill a vector.
 */
GUEST_INLINE void
npy_guest_pack(double *tile, int is_a, npy_guest_matrix from, int rows, int columns, int is_float)
{
    int height = is_a ? GUEST_STRIP : GUEST_TILE;
#define GUEST_AT(row, column)                                                                      \
    (is_float ? *(float *)npy_guest_from(from, row, column).data                                   \
              : *(double *)npy_guest_from(from, row, column).data)
    if (rows >= height && columns >= GUEST_TILE) {
        _Pragma("unroll") for (int i = 0; i < height * GUEST_TILE; i++) {
            tile[i << is_a] = tile[(i << is_a) + is_a] = GUEST_AT(i / GUEST_TILE, i % GUEST_TILE);
        }
        return;
    }
    for (int i = 0; i < height * GUEST_TILE; i++) {
        int row = i / GUEST_TILE, column = i % GUEST_TILE;
        tile[i << is_a] = tile[(i << is_a) + is_a] =
            row < rows && column < columns ? GUEST_AT(row, column) : 0;
    }
#undef GUEST_AT
}

/* Writes a strip of sums to the corner of `out`. It gives whether all that it wrote is finite. */
GUEST_INLINE int
npy_guest_unpack(npy_guest_matrix out, int rows, int columns, const double *sums, int is_float)
{
    int is_finite = 1;
    for (int row = 0; row < npy_guest_least(rows, GUEST_STRIP); row++, sums += GUEST_TILE) {
        _Pragma("unroll") for (int column = 0; column < GUEST_TILE; column++) {
            if (column < columns) {
                char *to = npy_guest_from(out, row, column).data;
                is_finite &= is_float ? __builtin_isfinite(*(float *)to = (float)sums[column])
                                      : __builtin_isfinite(*(double *)to = sums[column]);
            }
        }
    }
    return is_finite;
}

/* One block of results, as `npy_guest_multiply` gives them. */
GUEST_INLINE int
npy_guest_multiply_block(npy_guest_matrix a, npy_guest_matrix b, npy_guest_matrix out, int rows,
                         int terms, int columns, double *sums, int is_float)
{
    int height = npy_guest_round_up(rows, GUEST_STRIP), width = npy_guest_round_up(columns, GUEST_TILE);
    double *packed_a = sums + height * width, *packed_b = packed_a + 2 * GUEST_STRIP * GUEST_DEPTH;
    memset(sums, 0, height * width * sizeof(double));
    for (int first = 0; first < terms; first += GUEST_DEPTH) {
        int depth = npy_guest_round_up(npy_guest_least(terms - first, GUEST_DEPTH), GUEST_TILE);
        for (int term = 0; term < depth; term += GUEST_TILE) {
            for (int column = 0; column < columns; column += GUEST_TILE) {
                npy_guest_pack(packed_b + column * depth + term * GUEST_TILE, 0,
                               npy_guest_from(b, first + term, column), terms - first - term,
                               columns - column, is_float);
            }
        }
        for (int row = 0; row < rows; row += GUEST_STRIP) {
            for (int term = 0; term < depth; term += GUEST_TILE) {
                npy_guest_pack(packed_a + 2 * term * GUEST_STRIP, 1,
                               npy_guest_from(a, row, first + term), rows - row,
                               terms - first - term, is_float);
            }
            for (int column = 0; column < columns; column += GUEST_TILE) {
                npy_guest_add_terms((npy_guest_pair *)(sums + row * width + column * GUEST_STRIP),
                                    (npy_guest_pair *)packed_a,
                                    (npy_guest_pair *)(packed_b + column * depth), depth / GUEST_TILE);
            }
        }
    }
    int is_finite = 1;
    for (int row = 0; row < rows; row += GUEST_STRIP) {
        for (int column = 0; column < columns; column += GUEST_TILE) {
            is_finite &= npy_guest_unpack(npy_guest_from(out, row, column), rows - row, columns - column,
                                          sums + row * width + column * GUEST_STRIP, is_float);
        }
    }
    return is_finite;
}

/*
 * Writes `a` times `b` to `out`, which overlaps neither. It gives 1 if all results are finite, 0 if
 * not, and -1 if there is no memory to work in, of which it needs at most 200 KiB.
 */
GUEST_INLINE int
npy_guest_multiply(npy_guest_matrix a, npy_guest_matrix b, npy_guest_matrix out, int rows, int terms,
                   int columns, int is_float)
{
    int height = npy_guest_round_up(npy_guest_least(rows, GUEST_BLOCK), GUEST_STRIP);
    int width = npy_guest_round_up(npy_guest_least(columns, GUEST_BLOCK), GUEST_TILE);
    double *scratch = malloc((height * width + (2 * GUEST_STRIP + width) * GUEST_DEPTH) * sizeof(double));
    if (scratch == NULL) {
        return -1;
    }
    int is_finite = 1;
    for (int row = 0; row < rows; row += GUEST_BLOCK) {
        for (int column = 0; column < columns; column += GUEST_BLOCK) {
            is_finite &= npy_guest_multiply_block(
                npy_guest_from(a, row, 0), npy_guest_from(b, 0, column), npy_guest_from(out, row, column),
                npy_guest_least(rows - row, GUEST_BLOCK), terms,
                npy_guest_least(columns - column, GUEST_BLOCK), scratch, is_float);
        }
    }
    free(scratch);
    return is_finite;
}
