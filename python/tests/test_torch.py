"""PyTorch's tensors and `DataLoader` get from a guest what they get from the class itself."""

import numpy as np
import pytest

import alongside

torch = pytest.importorskip("torch", reason="PyTorch is too large to install for every run")

DTYPES = [
    *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("float8_e4m3fn", "float8_e5m2"),
]


class Rows:
    def __init__(self, count):
        self.rows = np.random.default_rng(0).normal(size=(count, 3)).astype("float32")

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return {"x": self.rows[index], "y": (index, np.float32(index / 2)), "name": f"row {index}"}

    def each(self):
        for index in range(len(self)):
            yield self[index]

    def arrays(self):
        yield from self.rows

    def plus(self, other):
        return self.rows + np.asarray(other)


class Epochs:
    def __init__(self):
        self.random = np.random.default_rng(0)

    def __iter__(self):
        yield from self.random.permutation(10).reshape(5, 2)


class Iterated(torch.utils.data.IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return self.items


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=2) as made:
        yield made


@pytest.fixture
def rows(cluster):
    return cluster.load(Rows)(5).on(cluster.devices[0])


def batches(data, **options):
    generator = torch.Generator().manual_seed(0)
    return list(torch.utils.data.DataLoader(data, generator=generator, **options))


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, torch.Tensor):
        torch.testing.assert_close(got, expected, rtol=0, atol=0)
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    else:
        assert got == expected


def test_an_object_with_items_is_a_data_set(rows, monkeypatch):
    collate = torch.utils.data._utils.collate
    monkeypatch.delitem(collate.default_collate_fn_map, alongside.Array, raising=False)
    options = {"batch_size": 2, "shuffle": True}
    assert_same(batches(rows, **options), batches(Rows(5), **options))


@pytest.mark.parametrize("method", ["each", "arrays"])
def test_a_stream_is_an_iterable_data_set(rows, method):
    expected = batches(Iterated(getattr(Rows(5), method)()), batch_size=2)
    assert_same(batches(rows[method](), batch_size=2), expected)


def test_an_iterable_object_starts_again_for_each_epoch(cluster):
    epochs, native = cluster.load(Epochs)().on(cluster.devices[0]), Epochs()
    for _ in range(2):
        assert_same(batches(epochs, batch_size=2), batches(Iterated(iter(native)), batch_size=2))


def test_without_batching_the_caller_converts_each_array(rows):
    got = batches(rows.arrays(), batch_size=None, collate_fn=torch.as_tensor)
    assert_same(got, batches(Iterated(Rows(5).arrays()), batch_size=None))


def test_a_class_that_inherits_from_pytorch_is_told_so(cluster):
    with pytest.raises(alongside.InvalidComponentError, match="`torch`, which cannot run"):
        cluster.load(Iterated)


@pytest.mark.parametrize("convert", [torch.tensor, torch.as_tensor, torch.from_dlpack])
def test_a_result_becomes_a_tensor_that_can_be_written(rows, convert):
    result = rows.plus(1)
    tensor = convert(result)
    assert_same(tensor, torch.from_numpy(Rows(5).plus(1)))
    tensor.zero_()
    np.testing.assert_array_equal(result, Rows(5).plus(1))


def test_a_tensor_goes_in_whatever_its_strides_and_gradient(rows):
    tensor = torch.arange(15.0, requires_grad=True).reshape(3, 5).T
    np.testing.assert_array_equal(rows.plus(tensor), Rows(5).plus(tensor.detach()))


@pytest.mark.parametrize("name", DTYPES)
def test_each_dtype_goes_there_and_back(cluster, name):
    tensor = torch.arange(8).reshape(4, 2).to(getattr(torch, name))
    array = cluster.put(tensor, cluster.devices)
    assert array.dtype.name == name
    back = torch.from_dlpack(array)
    assert (back.dtype, back.tolist()) == (tensor.dtype, tensor.tolist())
