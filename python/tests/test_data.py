"""Values without a type, on their way to a guest and back."""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import marshal
import os
import pathlib
import random
import struct
import types
import uuid

import numpy as np
import pytest

import alongside
from alongside import _native
from alongside._guests import results
from alongside._inside import results as written

Pair = collections.namedtuple("Pair", "left right")
Color = enum.Enum("Color", "RED BLUE")


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass
class Box:
    item: object

    def __post_init__(self):
        self.made = os.urandom(4)


class Plain:
    pass


def run(function, *args):
    return function(*args)


def same(value):
    return value


def atom(generator):
    return generator.choice(
        [
            *(None, True, False, -0.0, float("inf"), 2j, "", "é\0\U0001f600", "\ud800", b"\0\xff"),
            generator.getrandbits(generator.choice([8, 31, 32, 63, 64, 500]))
            * generator.choice([1, -1]),
            generator.random(),
            *(Color.BLUE, Access.READ | Access.WRITE, range(1, 9, 2), uuid.UUID(int=5)),
            *(np.float32(0.1), np.int64(-(2**40)), np.bool_(True), np.str_("ab"), np.str_("")),
            np.datetime64("2020-02-29"),
            *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), pathlib.Path("/a/b")),
            *(datetime.date(2020, 1, 2), datetime.timedelta(1, 2, 3), datetime.time(1, 2)),
            datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.timezone.utc),
        ]
    )


def value(generator, depth, arrays=True):
    if depth == 0 or generator.random() < 0.2:
        if arrays and generator.random() < 0.2:
            shape = generator.choice([(), (0,), (3,), (2, 2)])
            return np.full(shape, generator.random() * 9).astype(generator.choice("?bQefdD"))
        return atom(generator)
    items = [value(generator, depth - 1, arrays) for _ in range(generator.randrange(4))]
    named = dict(zip("cab", items, strict=False))
    makers = [
        *(lambda: items, lambda: tuple(items), lambda: named, lambda: Box(items)),
        *(lambda: Pair(items, None), lambda: collections.deque(items, 5), lambda: bytearray(2)),
        *(lambda: collections.OrderedDict(named), lambda: collections.defaultdict(list, named)),
        *(
            lambda: {1, (2, "a")},
            lambda: {frozenset([1]): items},
            lambda: collections.Counter("ab"),
        ),
        lambda: types.SimpleNamespace(**named),
    ]
    return generator.choice(makers)()


def exactly(thing):
    """Something that is equal only for values of the same types, order and bits."""
    if isinstance(thing, np.ndarray | alongside.Array):
        return "array", thing.dtype, thing.shape, np.asarray(thing).tobytes()
    if isinstance(thing, Box | types.SimpleNamespace):
        return type(thing), exactly(vars(thing))
    if isinstance(thing, dict):
        return type(thing), exactly(list(thing.items())), getattr(thing, "default_factory", None)
    if isinstance(thing, list | tuple | collections.deque):
        return type(thing), list(map(exactly, thing)), getattr(thing, "maxlen", None)
    return type(thing), thing if isinstance(thing, set) else repr(thing)


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=2) as made:
        yield made


@pytest.fixture(scope="module")
def there(cluster):
    return cluster.load(run).on(cluster.devices[0])


@pytest.mark.parametrize("over_a_socket", [False, True])
def test_random_nested_values_come_back_as_they_went(start_host, over_a_socket):
    cluster = alongside.Cluster.connect(start_host().address) if over_a_socket else None
    with cluster or alongside.Cluster.local() as cluster:
        echo, generator = cluster.load(same).on(cluster.devices[0]), random.Random(16)
        for _ in range(400):
            sent = value(generator, 4)
            assert exactly(echo(sent)) == exactly(sent)


def test_arrays_join_across_devices_and_what_is_beside_them_is_listed(cluster):
    def make(x):
        return {"z": Pair(x * 2, [x.sum()]), "n": len(x), "a": [x[:1]]}

    both = cluster.load(run).on(cluster.devices)
    made = both(make, cluster.put(np.arange(5), cluster.devices))
    assert exactly(made) == exactly(
        {
            "z": Pair(np.arange(5) * 2, [[np.int64(3)], [np.int64(7)]]),
            "n": [3, 2],
            "a": [np.array([0, 3])],
        }
    )
    differing = both.submit(lambda: {alongside.device.id(): np.zeros(1)})
    with pytest.raises(alongside.InvalidResultError, match="differ from one device to another"):
        differing.result()
    assert [list(each) for each in differing.per_device()] == [[0], [1]]


def test_promised_specs_follow_a_dicts_keys_and_not_their_order(cluster):
    def make(x, y):
        return {"z": x + y, "a": x.astype("int8")}

    def specs(x, y):
        return {"z": y, "a": alongside.ShapeDtypeStruct(x.shape, "int8", x.sharding)}

    x = cluster.put(np.arange(4.0), cluster.devices)
    made = cluster.load(make).specialize(out_specs_fn=specs)(x, x)
    assert exactly(made) == exactly(make(np.arange(4.0), np.arange(4.0)))


def endless():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: {"a": [1, Box(Plain())]}, r"`result\['a'\]\[1\].item` is a `Plain`"),
        (lambda: (0, len), r"`result\[1\]` is a `builtin_function_or_method`"),
        (lambda: [np.zeros(1, "M8[s]")], r"`result\[0\]` cannot leave.*datetime64"),
        (endless, "contains itself"),
    ],
)
def test_what_cannot_leave_is_named_by_its_place(there, make, said):
    with pytest.raises(alongside.GuestError, match=said):
        there(make)


FORGED = [
    ("record", ("subprocess", "Popen", ["args"]), ["true"]),
    ("record", ("antigravity", "geohash", []), []),
    ("record", (__name__, "Plain", []), []),
    ("record", ("types", "SimpleNamespace", ["__class__"]), [1]),
    ("enum", ("os", "system", "true"), []),
    ("value", ("os.system", "true"), []),
    ("value", ("builtins.bytearray", 1 << 40), []),
    ("scalar", ("|O8", bytes(8)), []),
    ("scalar", ("<M8[0s]", bytes(8)), []),
    ("set", None, [nth * (2**61 - 1) for nth in range(300)]),
    ("tensor", -1, []),
    ("stream", (7, "id"), []),
]


@pytest.mark.parametrize("node", FORGED, ids=lambda node: str(node)[:50])
def test_a_forged_result_makes_and_imports_nothing(cluster, node):
    def forge(data):
        import sys

        sys.modules["alongside._inside.results"].encode = lambda *_: (data, [])

    with pytest.raises(alongside.InvalidResultError):
        cluster.load(forge).options(fresh=True).on(cluster.devices[0])(marshal.dumps(node, 2))
    assert "antigravity" not in os.sys.modules


@pytest.mark.parametrize(
    "data",
    [b"[\1\0\0\0" * 100_000, b"[" + struct.pack("<i", 2**24 + 1) + b"N" * (2**24 + 1), b"c"],
    ids=["deep", "long", "code"],
)
def test_depth_and_size_are_limited(data):
    with pytest.raises(ValueError, match=r"malformed|over 16777216 values"):
        _native.read_nodes(data)


def test_damaged_results_are_read_or_refused_and_nothing_else(there):
    """`ALONGSIDE_FUZZ_ROUNDS` makes this a long run."""
    code, generator, outcomes = there._declared.code, random.Random(0), collections.Counter()
    for _ in range(int(os.environ.get("ALONGSIDE_FUZZ_ROUNDS", "300"))):
        sound = written.encode(value(generator, 3, arrays=False))[0]
        for _ in range(30):
            data = bytearray(sound)
            for _ in range(generator.randrange(1, 4)):
                at, other = generator.randrange(len(data) + 1), generator.randrange(len(sound))
                data[at : at + generator.randrange(3)] = generator.choice(
                    [generator.randbytes(1), sound[other : other + 9], b""]
                )
            try:
                nodes = [results.parse(bytes(data), "f"), results.parse(sound, "f")]
                results.Reader(code, [0]).read(nodes, generator.random() < 0.5, "f")
                outcomes["read"] += 1
            except alongside.InvalidResultError:
                outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 100
