/*
 * Casts from floating-point numbers, with the results and the flags that x86-64 gives. WebAssembly
 * would saturate, so that -1.0 became 0 as a uint8, and not 255.
 */
#include <fenv.h>
#include <float.h>
#include <math.h>

/* The processor converts to 32 or 64 signed bits, and gives the least value if that fails. */
#define GUEST_TO_INTEGER(name, type)                                               \
    static inline npy_int64                                                        \
    name(type value, int size, int is_signed)                                      \
    {                                                                              \
        if (size < 4 || (size == 4 && is_signed)) {                                \
            if (NPY_LIKELY(value > -0x1p31 - 1 && value < 0x1p31)) {               \
                return (npy_int32)value;                                           \
            }                                                                      \
            feraiseexcept(FE_INVALID);                                             \
            return NPY_MIN_INT32;                                                  \
        }                                                                          \
        if (NPY_LIKELY(value >= -0x1p63 && value < 0x1p63)) {                      \
            return (npy_int64)value;                                               \
        }                                                                          \
        int is_high = size == 8 && !is_signed && value >= 0x1p63;                  \
        if (is_high && value < 0x1p64) {                                           \
            return (npy_uint64)value;                                              \
        }                                                                          \
        feraiseexcept(FE_INVALID);                                                 \
        return is_high ? 0 : NPY_MIN_INT64;                                        \
    }
GUEST_TO_INTEGER(npy_guest_double_to_integer, double)
GUEST_TO_INTEGER(npy_guest_long_double_to_integer, long double)

#define GUEST_IS_FLOAT(type) ((type)0.5 != 0)

#define NPY_GUEST_CAST(type, operand) ({                                                          \
    __typeof__(operand) value_ = (operand);                                                       \
    type result_ = (type)value_;                                                                  \
    if (GUEST_IS_FLOAT(__typeof__(value_)) && !GUEST_IS_FLOAT(type)) {                            \
        result_ = (type)_Generic(value_, long double: npy_guest_long_double_to_integer,           \
                                 default: npy_guest_double_to_integer)(                           \
            value_, sizeof(type), (type)-1 < 0);                                                  \
    }                                                                                             \
    else if (GUEST_IS_FLOAT(__typeof__(value_)) && sizeof(type) < sizeof(value_)) {               \
        double size_ = fabs((double)result_), least_ = sizeof(type) == 4 ? FLT_MIN : DBL_MIN;     \
        if (NPY_UNLIKELY(size_ < least_ || size_ > DBL_MAX) && result_ != value_) {               \
            feraiseexcept(size_ < least_ ? FE_UNDERFLOW : FE_OVERFLOW);                           \
        }                                                                                         \
    }                                                                                             \
    result_;                                                                                      \
})
