"""A generator method's items, as the caller iterates over them."""

import asyncio
import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pytest

import alongside


class Loader:
    def __init__(self):
        self.made, self.closed = 0, 0

    def count(self, n=None):
        try:
            for nth in itertools.islice(itertools.count(), n):
                self.made += 1
                yield nth
        finally:
            self.closed += 1

    def batches(self, n) -> Iterator[dict[str, np.ndarray | int]]:
        buffer = np.zeros(2, "int32")
        for nth in range(n):
            buffer[:] = nth, alongside.device.index()
            yield {"x": buffer, "step": nth}

    def failing(self):
        yield None
        raise KeyError("second")

    async def slowly(self):
        try:
            for nth in range(9):
                await asyncio.sleep(0)
                yield nth
        finally:
            self.closed += 1

    def spin(self):
        while True:
            pass

    @staticmethod
    def letters(text):
        return map(str.upper, text)

    def __iter__(self):
        return self.count(2)


@alongside.colocated
def marked(n: int) -> Iterable[int]:
    yield from range(n)


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=2) as made:
        yield made


@pytest.fixture(scope="module")
def Loaded(cluster):
    return cluster.load(Loader)


@pytest.fixture
def loader(cluster, Loaded):
    with Loaded().on(cluster.devices[0]) as made:
        yield made


def test_a_generator_gives_its_items_and_then_stays_ended(cluster, Loaded, loader):
    stream = loader.count(5)
    assert (list(stream), list(stream), list(loader)) == ([0, 1, 2, 3, 4], [], [0, 1])
    assert list(zip(loader.count(), loader.count(2), strict=False)) == [(0, 0), (1, 1)]
    assert list(Loaded.letters.on(cluster.devices)("ab")) == [["A", "A"], ["B", "B"]]


def test_a_bounded_number_is_made_ahead_and_dropping_closes_the_generator(loader):
    stream = loader.count()
    assert (next(stream), loader.made, loader.closed) == (0, 3, 0)
    del stream
    assert (loader.made, loader.closed) == (3, 1)
    with loader.count.submit().result() as stream:
        next(stream)
    assert loader.closed == 2


def test_items_of_many_devices_on_a_remote_host_are_results_as_a_calls_are(start_host):
    with alongside.Cluster.connect(start_host("--devices", 2).address) as cluster:
        batches = list(cluster.load(Loader)().on(cluster.devices[::-1]).batches(3))
        assert [(np.asarray(batch["x"]).tolist(), batch["step"]) for batch in batches] == [
            ([nth, 0, nth, 1], [nth, nth]) for nth in range(3)
        ]


@pytest.mark.parametrize("method", ["count", "batches"])
def test_devices_that_end_at_different_items_are_an_error_that_says_so(cluster, Loaded, method):
    stream = Loaded().on(cluster.devices)[method](alongside.per_device([1, 2]))
    next(stream)
    said = r"after 1, devices \[0\] have ended, but \[1\] have more"
    with pytest.raises(alongside.InvalidResultError, match=said):
        next(stream)


def test_an_exception_comes_at_its_item_and_ends_the_stream(loader):
    stream = loader.failing()
    assert next(stream) is None
    with pytest.raises(KeyError, match="failing") as caught:
        next(stream)
    assert (caught.value.args, list(stream)) == (("second",), [])


def test_async_for_and_asynchronous_generators_work(loader):
    async def read(stream):
        return [item async for item in stream]

    assert asyncio.run(read(loader.slowly())) == asyncio.run(read(loader.count(9))) == [*range(9)]
    assert next(loader.slowly()) == 0
    assert loader.closed == 3


def test_a_stream_never_goes_on_in_another_instance(cluster, Loaded):
    loader = Loaded.options(timeout=1, restart=True)().on(cluster.devices[0])
    stream = loader.count()
    with pytest.raises(alongside.GuestTimeoutError):
        loader.spin()
    other = loader.count()
    with pytest.raises(alongside.GuestError, match="gone with its instance"):
        list(itertools.islice(stream, 9))
    assert next(other) == 0


def test_an_iterator_that_the_object_keeps_loses_no_item(cluster):
    class Numbers:
        n = 0

        def __iter__(self):
            return self

        def __next__(self):
            self.n += 1
            if self.n > 5:
                raise StopIteration
            return self.n

    numbers = cluster.load(Numbers)().on(cluster.devices[0])
    assert [list(itertools.islice(numbers, 2)) for _ in range(2)] == [[1, 2], [3, 4]]
    assert (next(numbers), next(numbers, None)) == (5, None)


def test_a_marked_generator_that_is_annotated_as_a_collection_gives_a_list(cluster):
    assert cluster.load(marked).on(cluster.devices[0])(2) == [0, 1]


def test_a_rust_guests_iterator_streams_too(cluster, guest):
    feed = cluster.load(guest("feed")).Feed().on(cluster.devices)
    assert list(feed.numbers(2)) == [[0, 0], [1, 1]]
    assert [np.asarray(each.rows).tolist() for each in feed.batches(1)] == [[[0, 0], [0, 1]]]
    with pytest.raises(alongside.InvalidResultError, match="end at different items"):
        list(feed.numbers(alongside.per_device([1, 2])))
    words = feed.on(cluster.devices[1]).parse("7 x")
    assert next(words) == 7
    with pytest.raises(alongside.GuestError, match="invalid digit"):
        next(words)
    assert not [name for name in dir(feed) if "alongside" in name]
