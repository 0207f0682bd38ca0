"""NumPy in a guest gives this machine's answers, and its arrays cross as tensors."""

import os
import platform
import tempfile
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import numpy_snippets
import pytest
from numpy.typing import NDArray

import alongside
from alongside import Tensor

GENERATOR = np.random.default_rng(42)
GENERATOR.random(3)
LEGACY = np.random.RandomState(7)
TABLE = np.arange(3) * 3_000_000_000


@dataclass
class Batch:
    rows: np.ndarray
    label: str


@alongside.colocated
class Guest:
    def __init__(self) -> None:
        self.kept = np.arange(3) << 40
        self.unseeded = np.random.default_rng()

    def answer(self, snippet: str) -> str:
        return numpy_snippets.answer(snippet)

    def enter_new_folder(self, parent: str | None) -> None:
        os.chdir(tempfile.mkdtemp(dir=parent))

    def describe(self, x: np.ndarray) -> str:
        return repr((type(x), type(x.dtype), x.shape, x.tolist(), x.flags.writeable))

    def echo(self, x: np.ndarray) -> np.ndarray:
        return x

    def scale(self, x: NDArray[np.float32], by: float) -> NDArray[np.float32]:
        x *= by
        return x

    def nested(self, batch: Batch, more: dict[str, np.ndarray | None]) -> list[Batch]:
        return [Batch(batch.rows + x, name) for name, x in more.items() if x is not None]

    def evaluate(self, code: str) -> np.ndarray:
        return eval(code, {"np": np, "Tensor": Tensor})

    def scalars(self) -> tuple[int, float, bool, str, list[int]]:
        return self.kept.sum(), np.float32(0.5), self.kept.any(), np.str_("a"), self.kept

    def through_numpy(self, x: Tensor) -> Tensor:
        return Tensor(np.asarray(x), like=x)

    def describe_tensor(self, x: Tensor) -> str:
        return self.describe(np.array(x))

    def on_tensor(self, x: Tensor, code: str) -> str:
        return repr(eval(code, {"np": np, "x": x, "Tensor": Tensor}))

    def unseeded_draws(self) -> list[float]:
        return [np.random.random(), self.unseeded.random(), np.random.default_rng().random()]

    def seeded_draws(self) -> list[int]:
        return [GENERATOR.integers(2**62), LEGACY.randint(2**62), TABLE.sum()]


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=3) as made:
        yield made


@pytest.fixture(scope="module")
def sandboxed(cluster):
    return cluster.load(Guest).options(timeout=120)


@pytest.fixture
def guest(cluster, sandboxed):
    return sandboxed().on(cluster.devices[0])


def same(got, expected):
    got = np.asarray(got)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "kind", ["INTEGERS", "INDICES", "RANDOM", "FLAGS", "NUMBERS", "PRODUCTS", "SORTS", "BUFFERS"]
)
def test_a_snippet_has_the_hosts_values_types_errors_and_warnings(guest, kind):
    snippets = getattr(numpy_snippets, kind)
    got = {snippet: guest.answer(snippet) for snippet in snippets}
    assert got == {snippet: numpy_snippets.answer(snippet) for snippet in snippets}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors saturate")
@pytest.mark.parametrize("snippet", numpy_snippets.X86_CASTS)
def test_a_cast_out_of_range_has_the_result_of_x86(guest, snippet):
    assert guest.answer(snippet) == numpy_snippets.answer(snippet)


@pytest.mark.parametrize("parent", ["/granted", None])
@pytest.mark.parametrize("snippet", numpy_snippets.FILES)
def test_arrays_go_to_and_from_files(cluster, sandboxed, tmp_path, monkeypatch, parent, snippet):
    guest = sandboxed.options(write_dirs={"/granted": tmp_path})().on(cluster.devices[0])
    guest.enter_new_folder(parent)
    monkeypatch.chdir(tmp_path)
    assert guest.answer(snippet) == numpy_snippets.answer(snippet)


@pytest.mark.parametrize("snippet", numpy_snippets.RECURSION)
def test_recursion_inside_numpy_is_an_exception(guest, snippet):
    assert guest.answer(snippet).startswith("RecursionError")


@pytest.mark.parametrize(("snippet", "error"), numpy_snippets.TOO_LARGE.items())
def test_what_32_bits_cannot_hold_is_an_exception_and_the_instance_lives(guest, snippet, error):
    assert guest.answer(snippet).startswith(error)
    assert guest.answer("np.arange(4).sum().item()") == "6 []"


NUMERIC = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
ARRAYS = {
    **{code: (np.arange(6).reshape(2, 3) * 25).astype(code) for code in NUMERIC.split()},
    "large integers": np.array([2**63 - 1, -(2**63)]),
    "no axes": np.array(2.5),
    "empty": np.zeros((2, 0, 3), np.int64),
    "transposed": np.arange(6.0).reshape(2, 3).T,
}
arrays = pytest.mark.parametrize("array", ARRAYS.values(), ids=list(ARRAYS))


@arrays
def test_an_ndarray_annotation_gives_a_writable_array_of_the_same_type(guest, array):
    assert guest.describe(array) == Guest().describe(array.copy())
    same(guest.echo(array), array)


@arrays
def test_a_tensor_converts_to_and_from_numpy(guest, array):
    assert guest.describe_tensor(array) == Guest().describe(array.copy())
    same(guest.through_numpy(array), array)


def test_strings_cross_as_arrays(guest):
    words = np.array([["a", "héllo"], ["", "\N{SNOWMAN}"]])
    assert guest.describe(words) == Guest().describe(words)
    assert np.asarray(guest.echo(words)).tolist() == words.tolist()


def test_changing_an_argument_leaves_the_callers_array_alone(cluster, sandboxed):
    values = np.arange(6, dtype=np.float32)
    array = cluster.put(values, cluster.devices)
    same(sandboxed().on(cluster.devices).scale(array, 2.0), values * 2)
    same(array, values)


def test_arrays_cross_inside_other_values(guest):
    [batch] = guest.nested(Batch(np.arange(2), "x"), {"one": np.ones(2, int), "none": None})
    assert batch.label == "one"
    same(batch.rows, np.array([1, 2]))


@pytest.mark.parametrize(
    "code",
    [
        "np.arange(12).reshape(3, 4)[::-1, ::2]",
        "np.asfortranarray(np.arange(6.0).reshape(2, 3))",
        "np.broadcast_to(np.float32(1), (2, 3))",
        "np.arange(3, dtype='>i4')",
        "np.arange(3, dtype=np.longlong)",
        "np.arange(4).sum()",
    ],
)
def test_a_result_of_any_layout_keeps_its_values(guest, code):
    expected = np.asarray(eval(code))
    same(guest.evaluate(code), expected.astype(expected.dtype.name))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("np.array([{}])", "an array of object cannot be a tensor"),
        ("np.zeros(1, 'M8[s]')", r"an array of datetime64\[s\] cannot be a tensor"),
        ("np.zeros(1, 'i4,i4')", "cannot be a tensor"),
        ("np.ma.masked_less([1, 2], 2)", "a masked array cannot be a tensor"),
        ("Tensor(np.array([300]), 'uint8')", "does not fit uint8"),
        ("Tensor(np.array([1.5]), 'int32')", "does not fit int32"),
    ],
)
def test_an_array_that_no_tensor_can_hold_is_refused(guest, code, message):
    with pytest.raises(alongside.GuestError, match=message):
        guest.evaluate(code)


def test_numpys_scalars_serve_as_pythons_in_a_result(guest):
    assert guest.scalars() == (3 << 40, 0.5, True, "a", [0, 1 << 40, 2 << 40])


HALVES = np.array([[1.5, -2.0]], ml_dtypes.bfloat16)


@pytest.mark.parametrize("code", ["np.asarray(x)", "np.array(x, float)", "np.add(x, 1)"])
def test_bfloat16_is_refused_where_numpy_would_see_its_bits(guest, code):
    with pytest.raises(alongside.GuestError, match="NumPy has no bfloat16"):
        guest.on_tensor(HALVES, code)


def test_bfloat16_is_refused_for_an_ndarray(guest):
    with pytest.raises(alongside.GuestError, match="NumPy has no bfloat16"):
        guest.echo(HALVES)


def test_bfloat16_converts_by_value_both_ways(guest):
    assert (
        guest.on_tensor(HALVES, "np.asarray(x.data).reshape(x.shape).tolist()") == "[[1.5, -2.0]]"
    )
    values = np.float32([1.5, 3.14159, -1e30])
    got = guest.evaluate(f"Tensor(np.float32({values.tolist()}), 'bfloat16')")
    same(got, values.astype(ml_dtypes.bfloat16))


def test_unseeded_generators_differ_in_each_instance(cluster, sandboxed):
    objects = [sandboxed().on(cluster.devices) for _ in range(2)]
    draws = [draw for each in objects for device in each.unseeded_draws() for draw in device]
    assert len(set(draws)) == 2 * 3 * 3


def test_a_seeded_global_generator_keeps_its_state(cluster, sandboxed):
    generator, legacy = np.random.default_rng(42), np.random.RandomState(7)
    generator.random(3)
    guests = sandboxed().on(cluster.devices)
    for _ in range(2):
        expected = [generator.integers(2**62), legacy.randint(2**62), 9_000_000_000]
        assert guests.seeded_draws() == [expected] * 3


def test_a_snapshot_holds_arrays_and_generators(cluster, sandboxed, guest):
    restored = sandboxed.restore(guest.snapshot()).on(cluster.devices[1])
    assert restored.scalars() == guest.scalars()
    assert restored.unseeded_draws()[1] == guest.unseeded_draws()[1]
