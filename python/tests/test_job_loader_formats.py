"""The text loader on compressed files, on Parquet, and at a URL."""

import gzip
import random
import struct

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import zstandard
from loader_kit import (
    encode,
    folder_of,
    guest_file,
    json_lines,
    loaded_fixture,  # noqa: F401
    numbered,
    prose,
    records_in,
    sharded,
    small_tokenizer_fixture,  # noqa: F401
    start_fixture,  # noqa: F401
    take,
)
from text_loader import TextLoader

import alongside

RECORDS = prose(300)
SMALL_WINDOWS = {"window_bytes": 8000, "shape": (12, 64)}


def zstd(data):
    return zstandard.ZstdCompressor(write_checksum=True).compress(data)


def parquet(values, **options):
    written = pyarrow.BufferOutputStream()
    table = pyarrow.table({"id": range(len(values)), "text": values})
    pyarrow.parquet.write_table(table, written, **{"row_group_size": 40, **options})
    return written.getvalue().to_pybytes()


def in_two(compress, text, between=b""):
    """As `cat` joins two compressed files, here in the middle of a line."""
    data = text.encode()
    return compress(data[:1001]) + between + compress(data[1001:])


def mixed():
    skippable = struct.pack("<II", 0x184D2A50, 3) + b"abc"
    return {
        "a.txt.gz": in_two(gzip.compress, "\r\n".join(RECORDS[:70])),
        "b/c.jsonl.zst": in_two(zstd, json_lines(RECORDS[70:140]), skippable),
        "b/d.json.gz": gzip.compress(json_lines(RECORDS[140:150]).encode()),
        "e.parquet": parquet(RECORDS[150:280]),
        "f.txt": "\n".join(RECORDS[280:]).encode(),
        "g.parquet": parquet(pyarrow.array([], pyarrow.string())),
    }


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("mixed"), mixed())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("plain"), {"all.txt": "\n".join(RECORDS)})


@pytest.fixture(scope="module")
def expected(small_tokenizer):
    return numbered(encode(small_tokenizer, RECORDS))


@pytest.mark.parametrize("seed", [3, None])
def test_a_corpus_that_fits_a_window_gives_the_batches_of_plain_text(start, corpus, plain, seed):
    ours, theirs = (start(it, shape=(12, 64), seed=seed) for it in (corpus, plain))
    for _ in range(2):
        assert np.array_equal(take(ours), take(theirs))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4"])
def test_parquet_is_read_in_each_codec(start, expected, tmp_path, codec, version):
    options = {"compression": codec, "data_page_version": version, "data_page_size": 500}
    files = {
        "a.parquet": parquet(RECORDS[:150], **options),
        "b.parquet": parquet(RECORDS[150:], use_dictionary=False, write_batch_size=7, **options),
    }
    assert records_in(take(start(folder_of(tmp_path, files), shape=(4, 1024)))) == expected


def test_windows_give_each_record_once_in_an_order_that_no_sharding_changes(
    start, corpus, expected
):
    loader = start(corpus, **SMALL_WINDOWS)
    first, second = take(loader), take(loader)
    assert records_in(first) == records_in(second) == expected
    orders = np.corrcoef([list(it) for it in (records_in(first), records_in(second), expected)])
    assert np.abs(orders - np.eye(3)).max() < 0.6
    for layout in [(1,), (3,), (2, 2)]:
        assert np.array_equal(take(start(corpus, sharded(*layout), **SMALL_WINDOWS)), first)


def test_windows_without_a_seed_keep_the_files_order(start, corpus, expected):
    loader = start(corpus, sharded(1), (1, 4096), seed=None, window_bytes=8000)
    assert list(records_in(take(loader))) == list(expected)


def test_windows_resume_with_the_same_batches_or_in_other_shapes(start, corpus, expected):
    loader = start(corpus, **SMALL_WINDOWS)
    batches, saved = take(loader, 9), loader.snapshot()
    assert np.array_equal(
        take(start(corpus, sharded(3), resume=saved, **SMALL_WINDOWS)), take(loader)
    )
    with pytest.raises(alongside.GuestError, match="shuffled in other windows"):
        start(corpus, resume=saved)

    rng, epoch = random.Random(0), 0
    while epoch == 0:
        devices = rng.choice([1, 2, 5])
        shape = (devices * rng.choice([1, 2, 7]), rng.choice([16, 50]))
        loader = start(corpus, sharded(devices), shape, resume=saved, window_bytes=8000)
        batches += take(loader, rng.choice([1, 5, 20]))
        saved, epoch = loader.snapshot(), loader.epoch
        loader.close()
    assert records_in(batches) == expected


def test_a_compressed_file_that_changes_midway_is_an_error(start, tmp_path):
    text = "\n".join(RECORDS)
    folder_of(tmp_path, {"a.txt.gz": gzip.compress(text.encode())})
    loader = start(tmp_path, **SMALL_WINDOWS)
    take(loader, 1)
    (tmp_path / "new").write_bytes(gzip.compress(text.replace("no. ", "No. ").encode()))
    (tmp_path / "new").replace(tmp_path / "a.txt.gz")
    with pytest.raises(alongside.GuestError, match=r"a\.txt\.gz: the file has changed"):
        [take(loader) for _ in range(2)]


SOUND = "\n".join(RECORDS).encode()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.txt.gz", gzip.compress(SOUND)[:-20], r":\d+: "),
        ("x.txt.gz", SOUND, ":1: invalid gzip header"),
        ("x.txt.zst", zstd(SOUND)[:-20], r":\d+: cannot read it as zstd"),
        ("x.txt.zst", zstd(SOUND)[:-4] + bytes(4), r":\d+: .*its checksum is wrong"),
        ("x.jsonl.zst", zstd(b'{"text": "a"}\n{}'), ':2: no field "text"'),
        ("x.parquet", parquet(RECORDS)[:-9], ": .*Parquet"),
        ("x.parquet", parquet([*RECORDS[:45], None, "a"]), ":46: the text is null"),
        ("x.parquet", parquet([1, 2]), ': the column "text" does not hold one string'),
        ("x.parquet", parquet([["a"]]), ': no column "text"; the file has'),
        ("x.parquet", parquet([b"a", b"\xff"]), ":2: the text is not valid UTF-8"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_damaged_file_is_named_before_the_first_batch(start, tmp_path, name, content, message):
    with pytest.raises(alongside.GuestError, match=name + message):
        start(folder_of(tmp_path, {"a.txt": "fine", name: content}))


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_a_page_of_parquet_is_held_to_its_checksum(start, tmp_path, codec):
    text = random.Random(0).randbytes(8).hex()  # Too short for zstd to change.
    sound = parquet([text], compression=codec, write_page_checksum=True, write_statistics=False)
    assert start(folder_of(tmp_path, {"x.parquet": sound})).records == 1
    damaged = sound.replace(text.encode(), text[::-1].encode())
    with pytest.raises(alongside.GuestError, match=r"x\.parquet:1: .*checksum"):
        start(folder_of(tmp_path, {"x.parquet": damaged}))


def test_more_files_than_a_guest_keeps_open_are_read(start, expected, tmp_path):
    files = {f"{n:03}.jsonl": json_lines(RECORDS[n : n + 5]) for n in range(0, len(RECORDS), 5)}
    assert records_in(take(start(folder_of(tmp_path, files), shape=(4, 1024)))) == expected


def test_a_guest_holds_little_of_a_large_compressed_corpus(start, loaded, tmp_path):
    def memory_bytes(megabytes):
        text = ("tide and fog " * 10 + "\n") * 8000 * megabytes
        corpus = folder_of(tmp_path, {"a.txt.gz": gzip.compress(text.encode(), 1)})
        take(start(corpus, sharded(1), (8, 32768), window_bytes=1 << 20), 12)
        return max(loaded[0].instances(), key=lambda it: it.uid).memory_bytes

    assert memory_bytes(32) - memory_bytes(2) < 4 << 20


@pytest.mark.offline
def test_a_url_gives_the_same_batches_and_opening_reads_each_file_once(
    store, beside, start, corpus, small_tokenizer
):
    for name, content in mixed().items():
        store.put(name, content)
    component, sharding = beside.load(guest_file()), sharded(4)
    settings = {"name": "", "in_store": True, "window_bytes": 8000, "format": None, "field": "text"}
    settings |= {"end_token": None, "seed": 0, "shape": (12, 64)}
    guests = component.Loader.options(read_dirs={"/corpus": store.url})().on(sharding.mesh)
    found = guests.survey(settings, np.fromfile(small_tokenizer, np.uint8), sharding)
    assert [it.records for it in guests.open([it.survey for it in found])] == [300] * 4
    opened = [it.path.rpartition("/")[2] for it in store.requests if it.command == "HEAD"]
    assert sorted(it for it in opened if "." in it) == sorted(
        it.rpartition("/")[2] for it in mixed()
    )

    loader = TextLoader(component, store.url, small_tokenizer, sharding=sharding, **SMALL_WINDOWS)
    assert np.array_equal(take(loader), take(start(corpus, **SMALL_WINDOWS)))


@pytest.mark.offline
def test_a_url_may_be_that_of_one_file_or_hold_a_removed_folder(store, beside, small_tokenizer):
    store.put("a.parquet", parquet(RECORDS[:50]))
    store.put("parts.parquet/b.parquet", parquet(RECORDS[:7]))
    store.put("gone/c.txt", b"text")
    store.server.request("DELETE", f"{store.prefix}/gone/c.txt")
    component = beside.load(guest_file())
    for name, records in {"/a.parquet": 50, "/parts.parquet": 7, "/": 57}.items():
        loader = TextLoader(component, store.url + name, small_tokenizer, (4, 64), sharded(2))
        assert len(records_in(take(loader))) == records
