"""Snippets whose answers must be the same in a guest as on the host. Each line is one."""

# ruff: noqa: E501

import ast
import warnings

PRELUDE = """
import array, copy, hashlib, io, pathlib, pickle, sys
import numpy as np
counts, big, inf, nan = np.array([2, 0, 1]), 3_000_000_000, np.inf, np.nan
def near(values): return np.round(values, 9) + 0
def whole(dtype, *shape): return np.random.default_rng(shape).integers(-9, 9, shape).astype(dtype)
def digest(a): return a.dtype.str, a.shape, hashlib.md5((a + 0).tobytes()).hexdigest()
"""


def answer(snippet):
    """Its value or its exception, and its warnings, as text."""
    *steps, last = ast.parse(snippet).body
    names = {}
    exec(PRELUDE, names)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            exec(compile(ast.Module(steps, []), "<snippet>", "exec"), names)
            value = eval(compile(ast.Expression(last.value), "<snippet>", "eval"), names)
            outcome = _describe(value)
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
    return f"{outcome} {[str(warning.message) for warning in caught]}"


def _describe(value):
    if isinstance(value, (tuple, list)):
        return f"({', '.join(map(_describe, value))})"
    if hasattr(value, "tolist") and hasattr(value, "dtype"):
        return f"{type(value).__name__} {value.dtype.char} {value.shape} {value.tolist()!r}"
    return repr(value)


def _lines(text):
    return text.strip().splitlines()


INTEGERS = _lines("""
[np.dtype(t) for t in (int, np.int_, np.intp, np.uintp, np.long, np.ulong, np.uint, 'l', 'L', 'p', 'n', 'long')]
[(t().dtype.char, t().dtype.num) for t in (np.int32, np.int64, np.uint32, np.uint64, np.longlong)]
np.iinfo(int).max, np.iinfo('l').min, np.int_ is np.int64, np.intc is np.int32
np.array([1, big]), np.array(2**63), np.array([2**64]), np.array([-big, 2**63])
np.arange(100_000).sum(), np.array([70_000, 70_000]).prod(), np.arange(1, 21).cumprod()
[np.full(70_000, 100, t).sum() ** 2 for t in (np.int8, np.uint8, np.int16, np.int32, np.uint32, bool)]
np.full(3, 2**30, np.int32).cumsum(), np.trace(np.eye(3, dtype=np.int32) * 2**30)
np.arange(big, big + 3), np.arange(0, 4 * big, big), np.linspace(0, big, 3, dtype=int), np.full(2, big)
np.array([3]) ** 39, np.int64(3) ** 39, np.array([1]) << 40, np.array([1]) << 2**32, np.int64(-big) >> 2**32
np.int64(big) * big, np.int64(big) + 1, int(np.int64(big)), np.uint64(2**64 - 1).item(), np.int64(7) // -big
np.int64(2**62) * 4
np.array([1], np.int32) + big
np.int32(1) + big
np.int32(big)
np.array([big], np.uint32), np.array([2**40], np.uint64), np.uint32(big) + 1
np.array([2**63], np.int64)
np.array([1.5], np.float32) + big, np.float64(1) + 2**40, np.array([2.0]) ** (2**32 + 2) > 4
np.gcd(6 * big, 4 * big), np.lcm(big, 7), np.bitwise_count(np.array([2**40 + 1, -(2**50)]))
np.array([big, 1e18]).astype(int), np.array(['3000000000']).astype(int), np.array([big]).astype(str)
np.array([big]).astype('T').astype(int), np.array([big], object).astype(int), np.array([big]).astype(np.int32)
np.fromstring('18446744073709551615 0 7', np.uint64, sep=' '), np.fromstring('3000000000', np.uint32, sep=' ')
np.shares_memory(counts, counts, max_work=sys.maxsize), np.printoptions(legacy=False)(lambda: str(np.float64(0.1)))()
np.fromstring('3000000000 -5', int, sep=' '), np.loadtxt(io.StringIO('3000000000 1'), int)
repr(np.array([big])), repr(np.array([1], np.int32)), repr(np.int_(1)), str(np.zeros(1, [('a', int)]).dtype)
[{v: 'found'}.get(t(v)) for t, v in [(np.int64, 2**40), (np.uint32, big), (np.int32, 2**31 - 1), (np.int32, -2**31), (np.int64, -1)]]
np.array([big]) == big, np.array([1], np.int32) < big, np.array([1]) < 2**70, np.min_scalar_type(big)
np.array([big, 2]) @ np.array([big, 2]), np.einsum('i,i', [big], [3]), np.convolve([big, 1], [3, 1])
np.datetime64(big, 's'), np.timedelta64(big, 'ms') * 3, np.array(['2100-01-01'], 'M8[ns]').astype(int)
np.busday_count('2020-01-01', '2021-01-01'), np.strings.str_len(['abc']), np.strings.find(['abc'], 'c')
np.strings.slice(['abcdef'], 1, 2**32 + 2), np.strings.slice(np.array(['abcdef'], 'T'), -2**40, None, 2)
np.array([big]).astype(np.int64, casting='same_value'), np.array([3e9]).astype(int, casting='same_value')
""")

INDICES = _lines("""
np.take([5, 6, 7], counts), np.repeat(np.arange(3), counts), np.bincount(counts), np.choose(counts, [1, 2, 3])
a = np.zeros(3); np.put(a, counts, [1, 2, 3]); np.add.at(a, counts, 1); a
np.partition([3, 1, 2], counts), np.add.reduceat(np.arange(5), counts), np.delete(np.arange(4), counts)
np.ravel_multi_index(([70_000], [70_000]), (100_000, 100_000)), np.unravel_index([big], (100_000, 100_000))
a = np.array([3, 1, 2]); a.argsort(), a.argmax(), a.argmin(keepdims=True), a.nonzero(), a.searchsorted([2])
np.unique([3, 1, 3], return_index=True, return_inverse=True, return_counts=True), np.unique([3, 1, 3])
np.argwhere([[0, 1]]), np.flatnonzero([0, 1]), np.digitize([1], [0, 2]), np.lexsort([[2, 1]]), np.indices((1, 2))
np.histogram([1, 2, 2], 2), np.count_nonzero([[1, 0]], axis=0), np.triu_indices(2), np.argpartition([2, 1], 0)
np.arange(100_000)[::-1].argsort().sum(), np.bincount(np.zeros(70_000, int)) ** 2, np.arange(3).argmax() * big
np.arange(3)[2**32]
np.arange(3)[np.array([2**32 + 1])]
np.take([1, 2, 3], [2**32 + 1], mode='wrap'), np.take([1, 2, 3], [2**32], mode='clip'), np.roll([1, 2, 3], 2**32)
np.arange(5)[: 2**32 + 1], np.arange(5)[:: 2**32 + 1], np.arange(5).flat[1:3], np.arange(5)[np.int64(2) :]
a = np.broadcast_to(1, (2**20, 2**20)); a.size, a.nbytes, a[5:9].shape
a = np.broadcast_to(1, 2**40); a[2**33 :].shape, a[:: -(2**35)].shape, a[2**39]
np.empty((0, 2**40)).shape, np.zeros((2, 3), int).strides, np.broadcast_shapes((big, 1), (1, 2))
it = np.nditer(np.arange(6).reshape(2, 3).T, ['c_index']); [(it.index, int(x)) for x in it]
it = np.nditer(np.arange(6), ['ranged', 'buffered'], op_dtypes=float); it.iterrange = 2, 4; [float(x) for x in it]
np.zeros(6).reshape(4, 2)
np.concatenate([np.zeros((1, 2)), np.zeros((1, 3))])
np.zeros((2, 3)) @ np.zeros((4, 2))
np.repeat([1, 2], [1, 2, 3])
np.partition([1, 2], 5)
np.add(np.zeros(2), 1.5, out=np.zeros(2, int))
np.dtype({'names': ['a'], 'formats': ['i8'], 'itemsize': 4})
""")

_DRAWS = """
binomial(big, 0.5, 3) | binomial([10, big], 0.5) | poisson(1e10, 3) | poisson(3) | permutation(6)
choice(10, 3) | choice(10, 3, replace=False) | choice(3, 4, p=[0.2, 0.3, 0.5]) | choice(big * 9, 2)
multinomial(big, [0.5, 0.5]) | geometric(1e-11, 3) | zipf(1.05, 9) | hypergeometric(50, 60, 20, 3)
negative_binomial(5, 1e-10, 2) | logseries(0.9, 3) | random(3) | standard_normal(3) | bytes(9)
uniform(1, 2, 2) | shuffle(counts), counts
"""
RANDOM = [
    f"r = np.random.{generator}(7); r.{draw.strip()}, r.random()"
    for generator in ("RandomState", "default_rng")
    for draw in _DRAWS.strip().replace("\n", "|").split("|")
] + _lines("""
np.random.seed(1); np.random.randint(10, size=3), np.random.randint(2**40), np.random.randint(-big, big, 2)
np.random.RandomState(1).tomaxint(2), np.random.RandomState(1).randint([5, big]), np.random.RandomState(big).rand()
r = np.random.default_rng(2**70); r.integers(10, size=3), r.integers(2**62), r.multivariate_hypergeometric([5, 9], 4)
[np.random.Generator(getattr(np.random, g)(3)).integers(2**50, size=2) for g in ('MT19937', 'Philox', 'SFC64', 'PCG64DXSM')]
np.random.MT19937(3).jumped().random_raw(), np.random.PCG64(3).advance(2**70).random_raw(), np.random.default_rng(3).spawn(1)[0].random()
r = np.random.default_rng(5); near([r.gamma(2), r.beta(2, 3), r.exponential(), *r.dirichlet([1, 2]), r.noncentral_chisquare(0.5, 1e10) / 1e10])
""")

FLAGS = _lines("""
np.ones(2) / 0, np.zeros(2) / 0, np.array([inf, nan]) / 0
np.array([1, 0]) / 0, np.array([1]) // 0, np.array([1]) % 0, np.array([1.0]) // 0, np.array([1.0]) % 0
np.log([0.0]), np.log([-1.0]), np.sqrt([-1.0]), np.log1p([-1.0]), np.arctanh([1.0]), np.arccos([2.0]), np.sin([inf])
np.exp([1000.0]), np.exp(np.float32([100])), np.exp([-1000.0]), np.cosh([1000.0]), np.square([1e200]), np.ldexp([1.0], 5000)
np.array([0.0]) ** -1.5, np.array([-1.0]) ** 0.3, np.array([10.0]) ** 400, np.array([0.0]) ** -1
np.array([inf]) - inf, np.array([inf]) * 0, np.array([1e308]) + 1e308, np.array([nan, inf]) + 1
a = np.ones(5000); a[4321] = 1e308; a *= 10; a[4321]
a = np.ones(5000); a[4321] = inf; a *= 10; a[::2] -= a[::2]; a[4321]
a = np.ones(7, np.float32); a[6] = 0; np.divide(1, a, out=a)
np.full(9, 1e308).sum(), np.array([inf, -inf]).sum(), np.array([nan, 1]).sum(), np.full(9, 1e300).prod(), np.array([inf, 1]).sum()
np.full(3, 1e308).cumsum(), np.full((2, 2), 1e308).sum(axis=0), np.array([inf, 1]).cumsum()
np.mean([]), np.var([1.0], ddof=1)
np.float64(1) / 0, np.float32(0) / 0, np.int64(1) / 0, np.float64(1e300) * 1e300, np.float64(10) ** 400, np.float64(inf) - inf
np.float64(1) // 0, np.float64(1) % 0, np.float64(nan) + 1, np.float16(6e4) * 2, np.ones(1, np.float16) / 0
np.array([1e308 + 0j]) * 10, np.log([0j])
np.full((1, 2), 1e200) @ np.full((2, 5), 1e200), np.array([[inf, 1]]) @ np.ones((2, 5)), np.dot([inf, 1], [0, 1])
np.array([1e300]).astype(np.float32), np.array([inf, nan]).astype(np.float32), np.array([1e9]).astype(np.float16)
np.seterr(all='ignore'); a = np.ones(1) / 0; np.seterr(all='warn', under='ignore'); a
np.errstate(divide='raise')(lambda: np.ones(1) / 0)()
np.errstate(invalid='raise')(lambda: np.sqrt(-np.ones(1)))()
np.errstate(over='raise')(lambda: np.exp(np.float64(1000)))()
np.errstate(all='raise')(lambda: np.array([1e-200]) * 1e-200)()
np.errstate(all='raise')(lambda: np.exp([-1000.0]))()
np.errstate(all='raise')(lambda: (np.zeros(2) * 3, np.ones(2) - 1, np.exp([-inf]), np.log([1.0]), 1 / np.array([inf])))()
np.linalg.inv(np.zeros((2, 2)))
np.linalg.cholesky(-np.eye(2))
""")

X86_CASTS = _lines("""
[np.array([-1.0, 300.7, -129.0]).astype(t) for t in (np.uint8, np.int8, np.uint16, np.uint32, np.uint64)]
[np.array([nan, inf, -1e30]).astype(t) for t in (np.uint8, np.int16, np.int32, np.int64)]
np.array([3e9], np.float32).astype(np.int32), np.array([1e19]).astype(np.uint64), np.array([-2.5], np.float16).astype(np.uint8)
""")

NUMBERS = _lines("""
a = np.random.default_rng(0).random(100_003); a.sum(), a.mean(), a.std(), a.astype(np.float32).sum(), a.cumsum()[-1]
a = np.full(3_000_000, 0.1, np.float32); round(float(a @ a) / 30_000, 2), round(float(np.linalg.norm(a)))
a = np.random.default_rng(0).random((5, 300)); near(a @ a.T), near((a.T @ a)[7, 250:]), near(a[:, ::2] @ a[0, ::2]), near(np.dot(a, a.T))
a = np.random.default_rng(0).random((4, 4)); near(np.linalg.solve(a, a[0])), near(np.linalg.det(a)), near(np.linalg.svdvals(a))
a = np.random.default_rng(0).random((4, 4)); near(np.linalg.eigvalsh(a + a.T)), near(np.polyfit(a[0], a[1], 1)), near(np.linalg.pinv(a))
a = np.random.default_rng(0).random(101); near(np.fft.fft(a)[:4]), near(np.fft.irfft(np.fft.rfft(a[:64]))[:4]), near(np.fft.fft2(np.eye(3)))
a = np.linspace(0.1, 3, 7); [near(f(a)) for f in (np.exp, np.log, np.sin, np.tanh, np.cbrt, np.arctan)]
np.sort([3, nan, -inf, 1]), np.argsort([1, 0, 1, 0], kind='stable'), np.percentile(np.arange(10), [25, 90]), np.median([1, 4])
np.unique(np.array(['b', 'a', 'b'], 'T')), np.unique(['b', 'a', 'b']), np.unique([1j, complex(nan), 1j]), np.isin([1, 2], [2])
np.ma.masked_less([1, 2, 3], 2).sum(), np.polynomial.Polynomial([1, 2])(3), np.vectorize(lambda x: x * big)([1, 2])
copy.copy(np.float64(1)), copy.deepcopy(np.int64(big)), copy.deepcopy(np.array([[1], 'a'], object))
""")

# Sums of small whole numbers are exact in any order. The sizes lie around those of tiles and blocks.
PRODUCTS = _lines("""
[digest(whole(t, m, k) @ whole(t, k, n)) for t in 'fd' for m, k, n in [(8, 4, 8), (9, 5, 11), (4, 64, 16), (17, 65, 4), (128, 7, 128), (129, 130, 131), (3, 70, 90), (260, 4, 5)]]
a, b = whole('d', 70, 90), whole('d', 90, 70); [digest(f(x, y)) for f in (np.matmul, np.dot) for x, y in [(a, b), (b.T, a.T), (a, a.T), (a[::-2, ::3], b[::-3, 1::2]), (a[0], b), (a, b[:, 0]), (np.broadcast_to(a[0], (9, 90)), b), (a.astype('>f4'), b.astype('f'))]]
a, b = whole('f', 3, 20, 30), whole('f', 30, 20); [digest(x) for x in (a @ b, np.dot(a, b), np.dot(a[:, ::2], b), np.dot(b, a), np.inner(a, b.T), np.tensordot(a, b, 1), np.einsum('ijk,kl', a, b, optimize=True), np.linalg.multi_dot([b, b.T, b]))]
a = whole('d', 20, 20); out = np.ones((40, 40)); np.matmul(a, a, out=out[::2, ::-2].T); b = a.copy(); b @= b; np.dot(a, a, out=a); digest(out), digest(a), digest(b)
[f(np.ones((m, k)), np.ones((k, n))) for f in (np.matmul, np.dot) for m, k, n in [(0, 9, 9), (9, 0, 9), (9, 9, 0), (0, 0, 0)]]
a = np.ones((9, 9)); a[8, 8] = nan; a @ a, np.dot(a, a), -np.zeros((9, 9)) @ np.ones((9, 9))
a = np.ones((16, 16)); a[8, 8] = inf; a @ a, np.dot(a, -a)
a = np.ones((16, 16)); a[8, 8] = inf; a @ np.eye(16), np.dot(a, np.eye(16))
[f(a, a)[0] for f in (np.matmul, np.dot) for a in (np.full((16, 16), 1e200), np.full((16, 16), 1e30, 'f'))]
a = np.random.default_rng(0).random((150, 200)); near((a @ a.T)[::37, ::41]), (a @ a.T == (a @ a.T).T).all()
""")

SORTS = _lines("""
[digest(np.sort(np.random.default_rng(n).integers(-2**63, 2**63, n).astype(t))) for t in 'bhHiIlL' for n in [*range(35), 1000, 50_000]]
[digest(np.sort(np.random.default_rng(n).normal(size=n).astype(t))) for t in 'efd' for n in [*range(35), 1000, 50_000]]
[np.sort(np.resize(np.array([nan, 1, -inf, -nan, 1e-40, inf, 0, -1], t), n)) for t in 'fd' for n in (1, 8, 100)]
a = np.arange(5000); [digest(np.sort(x)) for x in (a, -a, a * 0, a % 2, a % 100, np.r_[a, a[::-1]], np.where(a % 3, 2**63 - 1, -2**63))]
a = whole('d', 50, 60); b = a.copy(); b[::-2, ::3].sort(); digest(np.sort(a, 0)), digest(b), np.unique(a), digest(np.sort(a.astype('>f8')).astype('d'))
[np.sort(np.resize(np.array(['NaT', 5, -7], t), 40)).astype(str).tolist() for t in ('m8[s]', 'M8[s]')]
int(np.signbit(np.sort(np.resize([0.0, -0.0, 1.0], 300))).sum())
""")

BUFFERS = _lines("""
memoryview(np.array([big, -1])).tolist(), memoryview(np.int64(big)).tolist(), memoryview(np.array([big], np.uint64)).tolist()
np.asarray(array.array('l', [1, -2])).tolist(), np.asarray(memoryview(bytes(16)).cast('n')).sum(), np.asarray(memoryview(np.array([big])))
np.asarray(memoryview(np.ones(1, [('a', int), ('b', 'u8')]))).tolist(), np.array([big]).tobytes(), np.frombuffer(bytes(16), int)
f = io.BytesIO(); np.save(f, np.array([big])); f.getvalue(), np.load(io.BytesIO(f.getvalue()))
pickle.dumps(np.array([big]), 4), pickle.dumps(np.int_(1), 4), pickle.dumps(np.dtype([('a', int)], align=True), 4)
""")

# Each runs in an empty folder.
FILES = _lines("""
a = np.arange(50_000) * big; np.save('a', a); np.load('a.npy').sum(), np.load('a.npy', 'r')[-1], pathlib.Path('a.npy').read_bytes()[:140]
np.savez_compressed('b', x=counts); np.savetxt('c', np.eye(2)); np.load('b.npz')['x'], np.loadtxt('c')
f = open('d', 'w+b'); f.write(b'ab'); counts.tofile(f); f.write(b'c'); f.seek(0); r = f.read(2), np.fromfile(f, int, 3), f.read(); f.close(); r
np.array([big, -1]).tofile('e', sep=','); np.fromfile('e', int, sep=','), np.fromfile('e', np.uint8, offset=11)
f = open('f', 'w+b'); np.save(f, counts); np.save(f, np.eye(2)); f.seek(0); r = np.load(f), np.load(f), f.tell(); f.close(); r
""")

RECURSION = _lines("""
a = np.array(0, object); a[()] = a; [int(a)]
a = np.array([0], object); a[0] = a; bool(a)
fields = []; fields.append(('f', fields)); np.dtype(fields)
""")

# The host may well have room for these, so each has the start of the guest's answer.
TOO_LARGE = {
    "np.zeros(2**32 + 8, np.uint8)": "MemoryError",
    "np.empty((2**16, 2**16 + 1), bool)": "MemoryError",
    "np.arange(2**29 + 1)": "MemoryError",
    "np.repeat(np.uint8(1), 2**32 + 8)": "MemoryError",
    "np.bincount([2**32 + 1])": "MemoryError",
    "np.broadcast_to(1, 2**32 + 1).tolist()": "MemoryError",
    "np.broadcast_to(np.uint8(1), 2**32 + 1).tobytes()": ("MemoryError", "OverflowError"),
    "np.fft.fft([1], 2**32 + 2)": "MemoryError",
    "np.random.default_rng(0).permutation(2**32 + 2)": "MemoryError",
    "len(np.broadcast_to(1, 2**32 + 1))": "OverflowError",
}
