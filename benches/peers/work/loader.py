"""An epoch of text: read, shuffled, tokenized for GPT-2, packed, and made into JAX's arrays."""

import itertools
import json
import os
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peers.rows import Faster, Measure, Peer, Row
from peers.timing import Timed

RECORDS, RECORD_CHARACTERS, FILES = 4000, 4000, 8
CORES = len(os.sched_getaffinity(0))
SHAPE = (32 * CORES, 2048)


@cache
def tokenizer() -> Any:
    import tokenizers

    return tokenizers.Tokenizer.from_file(os.environ["BENCH_TOKENIZER"]).compile()


@contextmanager
def corpus() -> Iterator[tuple[Path, int]]:
    """A folder of JSON Lines made from Python's own library, and how many tokens it has."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted(it for it in library.rglob("*.py") if "site-packages" not in it.parts)
    sources = (path.read_text("utf-8", "replace") for path in paths)
    step = RECORD_CHARACTERS
    pieces = (text[at : at + step] for text in sources for at in range(0, len(text), step))
    records = list(itertools.islice(pieces, RECORDS))
    with tempfile.TemporaryDirectory() as folder:
        for number in range(FILES):
            lines = (json.dumps({"text": text}) + "\n" for text in records[number::FILES])
            Path(folder, f"{number}.jsonl").write_text("".join(lines))
        yield Path(folder), sum(len(tokenizer().encode(text).ids) + 1 for text in records)


def sharding() -> Any:
    import jax

    jax.config.update("jax_num_cpu_devices", CORES)
    return jax.NamedSharding(jax.make_mesh((CORES,), ("data",)), jax.P("data"))


def timed_epoch(epoch: Any, tokens: int) -> Measure:
    def count(batches: list[Any]) -> int:
        return sum(int(np.count_nonzero(segments)) for _, segments, _ in batches)

    return Timed(lambda: list(epoch()), lambda batches, _: count(batches) == tokens)


@contextmanager
def guests() -> Iterator[Measure]:
    import jax
    from text_loader import TextLoader

    import alongside

    rows = sharding()
    with corpus() as (folder, tokens), alongside.Cluster.beside(jax.devices()) as cluster:
        component = cluster.load(os.environ["BENCH_LOADER"])
        loader = TextLoader(component, folder, os.environ["BENCH_TOKENIZER"], SHAPE, rows)
        yield timed_epoch(lambda: loader, tokens)


class Lines:
    """Grain's source: each record is read by its place in a file."""

    def __init__(self, folder: Path) -> None:
        self._places: list[tuple[Path, int]] = []
        for path in sorted(folder.iterdir()):
            lengths = [len(line) for line in path.read_bytes().splitlines(keepends=True)]
            self._places += [(path, at) for at in itertools.accumulate([0, *lengths[:-1]])]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> tuple[int, str]:
        path, offset = self._places[number]
        with path.open("rb") as file:
            file.seek(offset)
            return number + 1, json.loads(file.readline())["text"]


def encode(records: list[tuple[int, str]]) -> NDArray[np.int32]:
    """The tokens, segments and positions of these records, end to end."""
    end = tokenizer().token_to_id("<|endoftext|>")
    ids = [it.ids for it in tokenizer().encode_batch([text for _, text in records])]
    planes = np.empty((3, sum(map(len, ids)) + len(ids)), np.int32)
    start = 0
    for (number, _), tokens in zip(records, ids, strict=True):
        own = planes[:, start : start + len(tokens) + 1]
        own[0, :-1], own[0, -1], own[1], own[2] = tokens, end, number, np.arange(own.shape[1])
        start += own.shape[1]
    return planes


def pack(parts: Iterable[NDArray[np.int32]]) -> Iterator[NDArray[np.int32]]:
    size, left = SHAPE[0] * SHAPE[1], np.empty((3, 0), np.int32)
    for part in parts:
        left = np.concatenate([left, part], axis=1)
        while left.shape[1] >= size:
            yield left[:, :size].reshape(3, *SHAPE)
            left = left[:, size:]
    yield np.pad(left, [(0, 0), (0, size - left.shape[1])]).reshape(3, *SHAPE)


@contextmanager
def grain_loader(threads: int, processes: int) -> Iterator[Measure]:
    import grain  # type: ignore[import-not-found]
    import jax
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    rows, at_once = sharding(), 50
    with corpus() as (folder, tokens):
        source = Lines(folder)
        records = grain.MapDataset.source(source).shuffle(0)
        encoded = records.batch(at_once, batch_fn=list).map(encode)
        parts = encoded.repeat().to_iter_dataset(grain.ReadOptions(threads, 2 * threads))
        endless = iter(parts.mp_prefetch(grain.MultiprocessingOptions(processes)))

        def epoch() -> Iterator[Any]:
            for planes in pack(itertools.islice(endless, len(encoded))):
                yield jax.device_put(list(planes), rows)

        yield timed_epoch(epoch, tokens)


ROWS = [
    Row(
        "loader",
        "an epoch of 4,000 records of text",
        "`examples/loader` with a device for each core, on JSON Lines in a folder, with GPT-2's "
        "tokenizer. Grain reads and shuffles the same files, Hugging Face's `tokenizers` encodes "
        "50 records a call, and NumPy packs them. Opening is not timed.",
        guests,
        (
            Peer(
                "Grain with `tokenizers`",
                Faster(1),
                {
                    "in one thread": partial(grain_loader, 0, 0),
                    "with a thread for each core": partial(grain_loader, CORES, 0),
                    "with a process for each core": partial(grain_loader, 0, CORES),
                },
            ),
        ),
        max_rounds=5,
    )
]
