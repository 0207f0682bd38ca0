/*
 * WebAssembly has no floating-point flags, so this infers them from operands and results: a NaN
 * from numbers is invalid, and an infinity from finite numbers is an overflow or a division by zero.
 */
#ifndef NPY_GUEST_FLAGS_H
#define NPY_GUEST_FLAGS_H

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "numpy/halffloat.h"

/* Set once a program asks about underflow. Until then a zero result needs no second look. */
__attribute__((weak)) int npy_guest_watches_underflow;

typedef enum {
    GUEST_EXACT,     /* It raises nothing, or raises its own flags. */
    GUEST_OVERFLOWS, /* Every infinity is an overflow, here and in the next two. */
    GUEST_MULTIPLIES,
    GUEST_EXPONENTIAL,
    GUEST_DIVIDES, /* A second operand of zero is a pole. */
    GUEST_FLOOR_DIVIDES,
    GUEST_POWER,     /* A first operand of zero is a pole. */
    GUEST_LOGARITHM, /* Every infinity is a pole. */
} npy_guest_rule;

static inline npy_guest_rule
npy_guest_rule_of(const char *name)
{
    static const struct { const char *name; npy_guest_rule rule; } rules[] = {
        {"add", GUEST_OVERFLOWS}, {"subtract", GUEST_OVERFLOWS}, {"multiply", GUEST_MULTIPLIES},
        {"divide", GUEST_DIVIDES}, {"sqrt", GUEST_OVERFLOWS}, {"square", GUEST_EXPONENTIAL},
        {"exp", GUEST_EXPONENTIAL}, {"log", GUEST_LOGARITHM}, {"power", GUEST_POWER},
        {"sin", GUEST_OVERFLOWS}, {"cos", GUEST_OVERFLOWS}, {"tan", GUEST_OVERFLOWS},
        {"true_divide", GUEST_DIVIDES}, {"floor_divide", GUEST_FLOOR_DIVIDES},
        {"divmod", GUEST_FLOOR_DIVIDES}, {"remainder", GUEST_OVERFLOWS}, {"fmod", GUEST_OVERFLOWS},
        {"reciprocal", GUEST_POWER}, {"float_power", GUEST_POWER}, {"exp2", GUEST_EXPONENTIAL},
        {"expm1", GUEST_OVERFLOWS}, {"log2", GUEST_LOGARITHM}, {"log10", GUEST_LOGARITHM},
        {"log1p", GUEST_LOGARITHM}, {"arcsin", GUEST_OVERFLOWS}, {"arccos", GUEST_OVERFLOWS},
        {"sinh", GUEST_OVERFLOWS}, {"cosh", GUEST_OVERFLOWS}, {"arccosh", GUEST_OVERFLOWS},
        {"arctanh", GUEST_LOGARITHM}, {"hypot", GUEST_OVERFLOWS}, {"ldexp", GUEST_OVERFLOWS},
        {"degrees", GUEST_OVERFLOWS}, {"rad2deg", GUEST_OVERFLOWS}, {"nextafter", GUEST_OVERFLOWS},
    };
    for (size_t i = 0; name != NULL && i < sizeof(rules) / sizeof(rules[0]); i++) {
        if (rules[i].name[0] == name[0] && strcmp(rules[i].name, name) == 0) {
            return rules[i].rule;
        }
    }
    return GUEST_EXACT;
}

/* What is known of a number, or of several. A complex number is tiny if both its parts are. */
typedef struct {
    int has_nan, has_infinity, is_zero, is_tiny;
    double real;
} npy_guest_number;

static inline npy_guest_number
npy_guest_read(int type, const char *data)
{
    npy_guest_number number = {0, 0, 1, 1, 0};
    for (int part = PyTypeNum_ISCOMPLEX(type); part >= 0; part--) {
        int class;
        switch (type) {
#define READ(value) class = fpclassify(value), number.real = (double)(value); break
            case NPY_HALF: READ(npy_half_to_float(((npy_half *)data)[part]));
            case NPY_FLOAT: case NPY_CFLOAT: READ(((float *)data)[part]);
            case NPY_DOUBLE: case NPY_CDOUBLE: READ(((double *)data)[part]);
            case NPY_LONGDOUBLE: case NPY_CLONGDOUBLE: READ(((long double *)data)[part]);
            default: READ(1.0); /* The exponent of `ldexp`. */
#undef READ
        }
        number.has_nan |= class == FP_NAN;
        number.has_infinity |= class == FP_INFINITE;
        number.is_zero &= class == FP_ZERO;
        number.is_tiny &= class == FP_ZERO || class == FP_SUBNORMAL;
    }
    return number;
}

/* Raises the flags of an operation. For one with a single operand, `a` and `b` are the same. */
static inline void
npy_guest_infer(npy_guest_rule rule, npy_guest_number a, npy_guest_number b, npy_guest_number out)
{
    if (a.has_nan || b.has_nan) {
        return;
    }
    if (out.has_nan) {
        feraiseexcept(FE_INVALID);
    }
    if (a.has_infinity || b.has_infinity) {
        return;
    }
    if (out.has_infinity) {
        int is_pole = rule == GUEST_LOGARITHM || (rule == GUEST_POWER && a.is_zero) ||
                      ((rule == GUEST_DIVIDES || rule == GUEST_FLOOR_DIVIDES) && b.is_zero);
        feraiseexcept(is_pole ? FE_DIVBYZERO : FE_OVERFLOW);
        /* To round such a quotient, NumPy subtracts it from itself. */
        feraiseexcept(rule == GUEST_FLOOR_DIVIDES && !is_pole ? FE_INVALID : 0);
    }
    else if (out.is_tiny && !a.is_zero && !b.is_zero) {
        /* A tiny result that is exact has not underflowed. */
        int lost = rule == GUEST_MULTIPLIES ? out.is_zero || out.real / b.real != a.real
                 : rule == GUEST_DIVIDES ? out.is_zero || out.real * b.real != a.real
                 : rule == GUEST_EXPONENTIAL || (rule == GUEST_POWER && out.is_zero);
        feraiseexcept(lost ? FE_UNDERFLOW : 0);
    }
}

/* Whether any of the results may have raised a flag. Every operation pays for this. */
static inline int
npy_guest_is_suspect(int type, const char *data, npy_intp stride, int count)
{
    int is_float = type == NPY_FLOAT || type == NPY_CFLOAT;
    if (npy_guest_watches_underflow || !(is_float || type == NPY_DOUBLE || type == NPY_CDOUBLE)) {
        return 1;
    }
    /* One more than an exponent of all ones carries into the sign. */
    npy_uint64 exponents = is_float ? 0x7f8000007f800000 : 0x7ff0000000000000;
    npy_uint64 ones = is_float ? 0x0080000000800000 : 0x0010000000000000;
    npy_uint64 signs = is_float ? 0x8000000080000000 : 0x8000000000000000;
    int size = (is_float ? 4 : 8) << PyTypeNum_ISCOMPLEX(type);
    if (stride == size) {
        size *= count, count = 1;
    }
    npy_uint64 carried = 0;
    for (; count > 0; count--, data += stride) {
        for (int i = 0; i < size / 8; i++) {
            npy_uint64 bits;
            memcpy(&bits, data + 8 * i, 8);
            carried |= (bits & exponents) + ones;
        }
        if (size % 8) {
            carried |= (*(npy_uint32 *)(data + size - 4) & exponents) + ones;
        }
    }
    return (carried & signs) != 0;
}

static inline void
npy_guest_check_scalars(const char *name, int type, const void *a, const void *b, const void *out)
{
    if (npy_guest_is_suspect(type, out, 0, 1)) {
        npy_guest_infer(npy_guest_rule_of(name), npy_guest_read(type, a), npy_guest_read(type, b),
                        npy_guest_read(type, out));
    }
}

/* Raises the flags of folding `count` numbers into `initial`, which gave `result`. */
static inline void
npy_guest_check_fold(npy_guest_rule rule, int type, npy_guest_number initial, const char *data,
                     npy_intp stride, npy_intp count, npy_guest_number result)
{
    if (!result.has_nan && !result.has_infinity && !(result.is_tiny && rule == GUEST_MULTIPLIES)) {
        return;
    }
    npy_guest_number all = {.real = 1};
    for (; count > 0 && !all.has_nan; count--, data += stride) {
        npy_guest_number number = npy_guest_read(type, data);
        all.has_nan |= number.has_nan;
        all.has_infinity |= number.has_infinity;
        all.is_zero |= number.is_zero;
    }
    initial.real = result.real;
    npy_guest_infer(rule, initial, all, result);
}

#endif
