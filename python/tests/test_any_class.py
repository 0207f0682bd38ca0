"""Classes and functions as people have written them, with no decorator and few annotations."""

import asyncio
import collections
import contextlib
import dataclasses
import decimal
import errno
import functools
import gc
import json
import pickle
import subprocess
import sys
import weakref
from typing import Any, Literal, TypedDict

import numpy as np
import pytest

import alongside

SCALE = 2
SEEN = []


class Settings(TypedDict):
    rate: float
    name: str


class RejectedError(LookupError):
    def __init__(self, code, value):
        super().__init__(f"code {code}")
        self.code, self.value, self.opaque = code, value, object()


@dataclasses.dataclass
class Unnamed:
    """The guest's own code never names this class."""

    size: int

    def doubled(self):
        return Unnamed(self.size * SCALE)


def with_token(method):
    @functools.wraps(method)
    def wrapper(self):
        return method(self, "token")

    return wrapper


class Actor:
    LIMIT = 10

    def __init__(self, start=0, *items, **labels):
        self.total, self.items, self.labels = start, list(items), labels

    def add(self, amount=1, *more, times=1, **named):
        self.total += (amount + sum(more) + sum(named.values())) * times
        return self.total

    def checked(self, x: int | str, mode: Literal["a", "b"] = "a", settings: Settings = None):
        return x, mode, settings

    def wrong(self, value: Any) -> int | list[int] | None:
        return value

    def apply(self, function, *args):
        return function(*args)

    def keep(self, value):
        self.kept = value
        return self

    def getValue(self):
        return "camel"

    def get_value(self):
        return "snake"

    def größe(self, X, x):
        return X - x

    @with_token
    def injected(self, token: str) -> int:
        return token

    @property
    def half(self):
        return self.total / 2

    @staticmethod
    def plain(x):
        return [x]

    async def later(self, x):
        await asyncio.sleep(0)
        return x + self.total

    def throw(self, error):
        raise error

    def reject(self):
        raise RejectedError(404, "mine")

    def where(self, mesh, sharding, x):
        facts = mesh.coordinates, sharding.shard_number, sharding.shard_count, sharding.replica
        return *facts, str(sharding.region((4, 6))), tuple(alongside.place(x)), mesh, sharding

    def like(self, x, tensor: alongside.Tensor):
        return alongside.Tensor(x * 2, like=x), type(tensor).__name__

    def __call__(self, x):
        return x * self.total

    def __len__(self):
        return len(self.items)

    def __getitem__(self, key):
        return self.labels[key] if isinstance(key, str) else self.items[key]


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=4) as made:
        yield made


@pytest.fixture(scope="module")
def Loaded(cluster):
    return cluster.load(Actor)


@pytest.fixture
def actor(cluster, Loaded):
    with Loaded(3, "a", "b", add="label", other=5).on(cluster.devices[0]) as made:
        yield made


USES = [
    "[it.add(), it.add(2, 3, 4, times=2, extra=10), it.add(2**70)]",
    "it.checked('a', 'b', {'rate': 1, 'name': 'n'}), it.checked(x=1)",
    "it.getValue(), it.get_value(), it.größe(X=5, x=1), it.injected(), it.plain(1)",
    "it(2), len(it), it[1], it[::-1], it['other'], list(it), 'a' in it, bool(it)",
    "it.total, it.half, it.LIMIT, setattr(it, 'total', 9), it.add(), it.keep(1).keep(2).kept",
]


@pytest.mark.parametrize("use", USES)
def test_an_object_gives_what_it_gives_natively(actor, use):
    assert eval(use, {"it": actor}) == eval(use, {"it": Actor(3, "a", "b", add="label", other=5)})


def test_a_string_that_names_a_method_gives_that_method(actor):
    assert actor["add"](1) == 4


def test_a_coroutine_is_run_to_its_end(actor):
    assert actor.later(1) == 4


def test_several_devices_give_a_list_and_have_no_one_length(cluster, Loaded):
    actors = Loaded(alongside.per_device([1, 2, 3, 4])).on(cluster.devices)
    assert actors.add(*[alongside.per_device([0, 1, 0, 1])] * 2) == [1, 4, 3, 6]
    assert actors.half == [0.5, 2, 1.5, 3]
    assert Loaded.plain.on(cluster.devices[:2])({"k": alongside.per_device(["a", "b"])}) == [
        [{"k": "a"}],
        [{"k": "b"}],
    ]
    with pytest.raises(alongside.InvalidArgumentError, match="needs one device"):
        len(actors)


@pytest.mark.parametrize(
    ("use", "said"),
    [
        ("it.checked(1.5)", r"Actor.checked: `x` must be `int \| str`, but is 1.5"),
        ("it.checked(1, 'c')", r"`mode` must be `.*Literal\['a', 'b'\]`, but is 'c'"),
        ("it.checked(1, settings={'rate': 1})", "without the key 'name'"),
        ("it.checked(1, settings={'rate': 'a', 'name': ''})", r"`settings\['rate'\]` must be"),
        ("it.checked()", "missing a required argument: 'x'"),
        ("it.checked(1, mod='a')", "did you mean `mode`"),
        ("it.keep(n for n in [1])", "`value` cannot be sent.*generator"),
        ("it.keep([it])", "`value` cannot be sent.*is the controller's"),
        ("it.ad(1)", "add"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_runs(cluster, actor, use, said):
    with pytest.raises(alongside.InvalidArgumentError, match=said):
        eval(use, {"it": actor})
    assert alongside.uid(actor) not in [each.uid for each in cluster.instances()]


def test_a_result_is_checked_against_its_annotation(actor):
    assert actor.wrong(None) is None
    with pytest.raises(alongside.InvalidResultError, match="`result` must be"):
        actor.wrong("text")


def test_functions_go_in_with_what_they_use_as_it_is_now(actor, monkeypatch):
    def factorial(n):
        return n * factorial(n - 1) if n else SCALE

    adders = list(map(lambda k: lambda x: x + k, (1, 2)))
    assert actor.apply(lambda fs: [f(0) for f in fs], adders) == [1, 2]
    assert actor.apply(factorial, 4) == 48
    monkeypatch.setitem(globals(), "SCALE", 1)
    assert actor.apply(factorial, 4) == 24
    assert actor.apply(functools.partial(json.dumps, indent=0), [1]) == "[\n1\n]"
    assert np.asarray(actor.apply(np.add, np.arange(3), 1)).tolist() == [1, 2, 3]


def test_a_class_that_only_an_argument_has_goes_in_comes_back_and_is_saved(cluster, Loaded, actor):
    assert actor.apply(lambda value: value.doubled(), Unnamed(2)) == Unnamed(4)
    assert actor.apply(Unnamed(3).doubled) == Unnamed(6)
    saved = actor.keep(Unnamed(1)).snapshot()
    assert Loaded.restore(saved).on(cluster.devices[1]).kept == Unnamed(1)


def test_classes_of_one_name_stay_apart(actor):
    def make(field):
        @dataclasses.dataclass
        class Row:
            name: str = field

            def tell(self):
                return field

        return Row

    rows = [make("a")(), make("b")()]
    assert actor.apply(lambda both: [(row, row.tell()) for row in both], rows) == [
        (rows[0], "a"),
        (rows[1], "b"),
    ]


def test_a_future_stands_for_its_result(actor):
    assert actor.apply(sum, [actor.add.submit(), actor.add.submit()]) == 9


def test_an_exception_is_of_its_own_class_with_its_fields_and_still_a_guest_error(cluster, actor):
    for attempt in (actor.reject, lambda: actor.reject.submit().result()):
        with pytest.raises(RejectedError, match=r"(?s)Traceback.*code 404") as caught:
            attempt()
        for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
            assert isinstance(error, alongside.GuestError)
            assert (error.code, error.args, error.kind) == (404, ("code 404",), "guest-error")
            assert (error.device, error.method) == (cluster.devices[0], "reject")
            assert error.value.endswith("RejectedError: code 404")
        assert caught.value.original.value == "mine"
    assert isinstance(actor.reject.submit().per_device()[0], RejectedError)


@pytest.mark.parametrize(
    ("error", "fields"),
    [
        (KeyError("k"), ["args"]),
        (FileNotFoundError(2, "missing", "a.txt"), ["strerror", "filename"]),
        (json.JSONDecodeError("bad", "[", 1), ["msg", "pos"]),
        (UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"), ["object", "reason"]),
        (np.linalg.LinAlgError("singular"), ["args"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_librarys_exception_is_caught_as_itself(actor, error, fields):
    with pytest.raises(type(error)) as caught:
        actor.throw(error)
    assert [getattr(caught.value, name) for name in fields] == [getattr(error, n) for n in fields]


@pytest.mark.parametrize("cls", [StopIteration, StopAsyncIteration, SystemExit, KeyboardInterrupt])
def test_an_exception_that_would_steer_the_controller_is_only_a_guest_error(actor, cls):
    with pytest.raises(alongside.GuestError) as caught:
        actor.throw(cls())
    assert type(caught.value) is alongside.GuestError


def test_a_guest_takes_a_mesh_and_a_sharding_and_learns_a_shards_place(cluster, Loaded):
    mesh = alongside.Mesh(np.array(cluster.devices[::-1]).reshape(2, 2), ("x", "y"))
    sharding = alongside.NamedSharding(mesh, alongside.P(None, "y"))
    x = cluster.put(np.zeros((4, 6)), sharding)
    for nth, (shard, told) in enumerate(
        zip(x.shards, Loaded().where(mesh, sharding, x), strict=True)
    ):
        place = (4, 6), (0, shard.index[1].start), shard.replica_id
        facts = divmod(nth, 2), nth % 2, 2, shard.replica_id, str(shard.index)
        assert told == (*facts, place, mesh, sharding)
    doubled, names = Loaded().like(x, x)
    assert (doubled.sharding, names) == (sharding, ["Tensor"] * 4)


def test_methods_without_annotations_are_jitted_with_trees(cluster):
    import jax

    class Model:
        def __init__(self):
            self.calls = 0

        def step(self, batch, scale=2, *, name):
            self.calls += 1
            return {"y": batch["x"] * scale + batch["rest"][0], name: (self.calls, None)}

        def note(self, x):
            self.calls += int(x)

        def count(self, *more) -> int:
            return self.calls + len(more)

    def specs(batch):
        return {"y": batch["x"], "n": (jax.ShapeDtypeStruct((), "int32"), None)}

    model, native = cluster.load(Model)().on(cluster.devices[0]), Model()
    fns = model.xla(step=specs)

    def body(handle, x):
        handle, _ = fns.note(handle, 10)
        return fns.step(handle, {"x": x, "rest": [x + 1]}, name="n")

    xs = np.arange(6, dtype="float32").reshape(3, 2)
    handle, made = jax.jit(lambda: jax.lax.scan(body, fns.handle, xs))()
    expected = [native.note(10) or native.step({"x": x, "rest": [x + 1]}, name="n") for x in xs]
    assert made["y"].tolist() == [each["y"].tolist() for each in expected]
    assert made["n"][0].tolist() == [each["n"][0] for each in expected]
    assert jax.jit(fns.count)(handle, 1, 2)[1] == native.count(1, 2)
    for functions, name, said in [
        (fns, "m", r"has no `result\['n'\]"),
        (model.xla(), "n", "specs"),
    ]:
        with pytest.raises(Exception, match=said):
            jax.block_until_ready(functions.step(handle, {"x": xs[0], "rest": [1]}, name=name))


def remember(value):
    SEEN.append(value)


def recall():
    return SEEN


def set_mode(value):
    global MODE
    MODE = value


def get_mode():
    return MODE


def test_functions_of_one_script_share_the_globals_that_they_both_use(cluster):
    def placed(function):
        return cluster.load(function).on(cluster.devices[:2])

    placed(remember)(alongside.per_device([1, 2]))
    placed(set_mode)("fast")
    assert (placed(recall)(), placed(get_mode)()) == ([[1], [2]], ["fast"] * 2)
    assert SEEN == []


TABLE, RATE = {"k": 10}, 1


def first():
    return TABLE["k"]


def second():
    return TABLE["k"] * RATE


def third():
    return -TABLE["k"]


def test_each_load_runs_its_own_function_with_the_globals_of_that_time(cluster, monkeypatch):
    def run(function):
        return cluster.load(function).on(cluster.devices[0])()

    assert list(map(run, (first, second, first, third))) == [10, 10, 10, -10]
    monkeypatch.setitem(globals(), "RATE", 2)
    with pytest.warns(UserWarning, match="`RATE` has changed since"):
        assert run(second) == 20


def test_the_scripts_settings_hold_in_a_guest(cluster):
    def look():
        return sys.getrecursionlimit(), np.geterr()["divide"], decimal.getcontext().prec

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(5000)
    try:
        with np.errstate(divide="raise"), decimal.localcontext(decimal.Context(prec=5)):
            assert cluster.load(look).on(cluster.devices[0])() == look()
    finally:
        sys.setrecursionlimit(limit)


def test_a_returned_array_computes_as_numpys_does(actor):
    x, expected = actor.apply(np.arange, 4), np.arange(4)
    for use in ("x * 2 + x", "1 - x", "x == 1", "x[1:]", "x.mean()", "list(x)", "x @ x", "x.T"):
        assert np.array_equal(eval(use, {"x": x}), eval(use, {"x": expected}))


def test_an_attribute_that_the_guest_would_not_get_is_refused(actor):
    with pytest.raises(AttributeError, match="cannot be set from here"):
        actor.rate = 2


def test_an_errors_number_is_this_machines(actor):
    with pytest.raises(FileNotFoundError) as caught:
        actor.apply(lambda: open("missing").read())  # noqa: SIM115
    assert caught.value.errno == caught.value.args[0] == errno.ENOENT


def test_a_caught_error_keeps_no_object_alive(cluster, Loaded):
    actor = Loaded().on(cluster.devices[0])
    alive = weakref.ref(actor.reject)
    gc.disable()
    try:
        with contextlib.suppress(RejectedError):
            actor.reject.submit().result()
        del actor
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("callable_", "args"),
    [(lambda x, k=SCALE: x * k, (4,)), (functools.partial(divmod, 7), (2,)), (sorted, ("ba",))],
)
def test_any_callable_can_be_loaded(cluster, callable_, args):
    assert cluster.load(callable_).on(cluster.devices[0])(*args) == callable_(*args)


def test_a_librarys_class_can_be_loaded(cluster):
    counter = cluster.load(collections.Counter)("aab").on(cluster.devices[0])
    counter.update("b" * 3)
    assert (counter.most_common(1), counter["a"]) == ([("b", 4)], 2)


def test_a_method_with_one_of_alongsides_names_is_pointed_out(cluster):
    class File:
        def close(self):
            return "mine"

    with pytest.warns(UserWarning, match="`File.close` is `close_`"):
        assert cluster.load(File)().on(cluster.devices[0]).close_() == "mine"


def test_rays_decorators_are_left_out(cluster):
    import ray

    @ray.remote(num_cpus=1)
    class Counter:
        @ray.method(num_returns=1)
        def twice(self, x):
            return double(x)

    @ray.remote
    def double(x):
        return 2 * x

    assert cluster.load(Counter)().on(cluster.devices[0]).twice(2) == 4
    assert cluster.load(double).on(cluster.devices[0])(3) == 6


def test_a_type_checker_sees_the_methods_and_their_parameters(tmp_path):
    (tmp_path / "use.py").write_text("""\
import alongside
class Counter:
    def __init__(self, start: int) -> None: ...
    def add(self, amount: int) -> int: return amount
def twice(x: int) -> int: return x
cluster = alongside.Cluster.local()
counter = cluster.load(Counter).options(timeout=1)(5).on(cluster.devices[0])
total: int = counter.add(1)
cluster.load(twice).on(cluster.devices).submit(1)
counter.add("one")
counter.subtract(1)
cluster.load(Counter)("five")
cluster.load(twice)("one")
""")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "use.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    lines = [line.split(":")[1] for line in said.splitlines() if ": error:" in line]
    assert lines == ["10", "11", "12", "13"], said
