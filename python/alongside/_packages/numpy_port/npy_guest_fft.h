/* Raises MemoryError unless a complex ('c') or real ('r') transform of `length` points has room. */
template <typename T>
static bool
npy_guest_fft_fits(char kind, size_t length)
{
    /* Twiddle factors, scratch space and the caller's buffer: three arrays of the length. */
    npy_uintp numbers = kind == 'c' ? 6 : 3;
    npy_uintp factor = length ? pocketfft::detail::util::largest_prime_factor(length) : 0;
    if (factor * factor > length) {
        /* Bluestein's algorithm works on several complex arrays of over twice the length. */
        numbers = 28;
    }
    npy_uintp small_tables = 32 * (npy_uintp)std::sqrt(length) + 8192;
    if (npy_guest_has_room((numbers * length + small_tables) * sizeof(T))) {
        return true;
    }
    NPY_ALLOW_C_API_DEF
    NPY_ALLOW_C_API;
    PyErr_NoMemory();
    NPY_DISABLE_C_API;
    return false;
}
