/*
 * Sorts numbers without branching on their values, in place of the x86 and ARM vector sorts. NumPy's
 * own fallback spends most of its time on mispredicted branches.
 */
#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace npy_guest {

/* At most this many keys are sorted by a network, and not split again. */
constexpr int LEAF = 16;

template <typename Key>
__attribute__((always_inline)) inline void
order(Key &low, Key &high)
{
    Key a = low, b = high;
    low = b < a ? b : a;
    high = b < a ? a : b;
}

/* The comparisons of Batcher's odd-even merge sort. */
struct Network {
    int count = 0, pairs[LEAF * 4][2] = {};

    constexpr Network()
    {
        for (int run = 1; run < LEAF; run *= 2) {
            for (int gap = run; gap > 0; gap /= 2) {
                for (int i = gap % run; i + gap < LEAF; i++) {
                    if ((i - gap % run) / gap % 2 == 0 && i / (2 * run) == (i + gap) / (2 * run)) {
                        pairs[count][0] = i, pairs[count++][1] = i + gap;
                    }
                }
            }
        }
    }
};

/*
 * Sorts the `LEAF` keys from `start`. Some may belong to the next parts, which does no harm, as no key
 * there is smaller than one before it.
 */
template <typename Key>
void
sort_leaf(volatile Key *start)
{
    static constexpr Network network;
    _Pragma("unroll") for (int i = 0; i < network.count; i++) {
        Key low = start[network.pairs[i][0]], high = start[network.pairs[i][1]];
        order(low, high);
        start[network.pairs[i][0]] = low, start[network.pairs[i][1]] = high;
    }
}

/* Moves the keys below `pivot` to the front, and gives their end. */
template <typename Key>
Key *
partition(Key *start, Key *end, Key pivot)
{
    Key *split = start;
    auto step = [&](Key *at) {
        Key key = *at;
        *at = *split, *split = key;
        split += key < pivot;
    };
    /* Each turn of a loop checks the guest's deadline, so a turn does many. */
    for (; end - start >= 8; start += 8) {
        _Pragma("unroll") for (int i = 0; i < 8; i++) {
            step(start + i);
        }
    }
    for (; start < end; start++) {
        step(start);
    }
    return split;
}

template <typename Key>
inline Key
median(const Key *first, int gap)
{
    Key a = first[0], b = first[gap], c = first[2 * gap];
    order(a, b), order(b, c), order(a, b);
    return b;
}

/* Sorts from `start` to `end`. The keys from there to `last` are not smaller, and are at least `LEAF` in all. */
template <typename Key>
void
sort_part(Key *start, Key *end, Key *last, int splits_left)
{
    while (end - start > LEAF) {
        if (splits_left-- == 0) {
            std::make_heap(start, end);
            std::sort_heap(start, end);
            return;
        }
        int gap = (end - start) / 9;
        Key samples[] = {median(start, gap), median(start + 3 * gap, gap), median(start + 6 * gap, gap)};
        Key pivot = median(samples, 1), *split = partition(start, end, pivot);
        if (split > start) {
            sort_part(start, split, last, splits_left);
            start = split;
        }
        else { /* It is the least key, so those that equal it are done. */
            start = pivot == std::numeric_limits<Key>::max() ? end : partition(start, end, Key(pivot + 1));
        }
    }
    if (end - start > 1) {
        sort_leaf(std::min(start, last - LEAF));
    }
}

template <typename Key>
void
sort_keys(Key *start, Key *end)
{
    if (std::is_sorted(start, end)) {
        return;
    }
    if (end - start >= LEAF) {
        sort_part(start, end, end, 2 * (32 - __builtin_clz(end - start)));
        return;
    }
    Key padded[LEAF];
    std::fill(std::copy(start, end, padded), padded + LEAF, std::numeric_limits<Key>::max());
    sort_leaf(padded);
    std::copy_n(padded, end - start, start);
}

/* Makes floats integers of the same order, or the reverse. The processor can choose between those without a branch. */
template <typename Key>
void
flip_negatives(Key *start, Key *end)
{
    _Pragma("clang loop interleave_count(4)") for (; start < end; start++) {
        *start ^= *start >> (8 * sizeof(Key) - 1) & std::numeric_limits<Key>::max();
    }
}

/* Gives false, and does nothing, for a type that it cannot sort. */
template <typename T>
bool
sort(T *start, int count)
{
    if constexpr (std::is_integral_v<T>) {
        sort_keys(start, start + count);
        return true;
    }
    else if constexpr (std::is_floating_point_v<T>) {
        using Key = std::conditional_t<sizeof(T) == 4, int, long long>;
        static_assert(sizeof(Key) == sizeof(T));
        Key *keys = (Key *)start, infinity = __builtin_bit_cast(Key, std::numeric_limits<T>::infinity());
        Key *nans = std::partition(keys, keys + count, [=](Key key) {
            return (key & std::numeric_limits<Key>::max()) <= infinity;
        });
        flip_negatives(keys, nans);
        sort_keys(keys, nans);
        flip_negatives(keys, nans);
        return true;
    }
    return false;
}

}  // namespace npy_guest
