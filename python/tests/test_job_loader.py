"""The text loader, as a class. test_job_loader_scripts.py runs what its README says."""

import itertools
import json
import os
import random
import shutil

import numpy as np
import pytest
from loader_kit import (
    EXAMPLE,
    encode,
    folder_of,
    json_lines,
    loaded_fixture,  # noqa: F401
    numbered,
    prose,
    records_in,
    sample_records,
    sharded,
    small_tokenizer_fixture,  # noqa: F401
    start_fixture,  # noqa: F401
    take,
    tokenizer_file,
)

import alongside


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    records = prose(150)
    files = {
        "a.txt": "\n".join(records[:90]),
        "b/c.jsonl": json_lines(records[90:149]),
        "b/empty.txt": "",
        "d.NDJSON": json_lines(records[149:]),
    }
    return folder_of(tmp_path_factory.mktemp("corpus"), files)


@pytest.fixture(scope="module")
def expected(small_tokenizer):
    return numbered(encode(small_tokenizer, prose(150)))


def test_ids_equal_those_of_hugging_faces_library_for_gpt2(start, tmp_path):
    records = [*sample_records(), *prose(60), "", " ", "a\r\nb\0\n\n", "  x  ", "x" * 3000]
    records += (EXAMPLE / "text_loader.py").read_text().split("\n\n")
    corpus = folder_of(tmp_path, {"all.jsonl": json_lines(records, "body")})
    loader = start(corpus, shape=(4, 256), tokenizer=tokenizer_file(), field="body")
    assert records_in(take(loader)) == numbered(encode(tokenizer_file(), records))


def test_an_epoch_gives_each_record_once_on_a_mesh_with_replicas(start, corpus, expected):
    sharding = sharded(2, 2)
    batches = list(start(corpus, sharding))
    for array in itertools.chain(*batches):
        assert (array.shape, array.dtype, array.sharding) == ((12, 16), np.int32, sharding)
        top, top_again, bottom, bottom_again = (it.data for it in array.addressable_shards)
        assert np.array_equal(top, top_again)
        assert np.array_equal(bottom, bottom_again)
    assert records_in(map(np.array, batches)) == expected


def test_rows_are_full_until_they_run_out_and_the_last_batch_is_not_empty(start, corpus):
    batches = take(start(corpus, sharded(4)))
    real = np.concatenate([segments > 0 for _, segments, _ in batches], axis=1)
    assert np.array_equal(real, np.sort(real, axis=1)[:, ::-1])
    assert batches[-1][1].any()
    last_steps = (real.reshape(4, 3, -1).sum(axis=2).max(axis=1) - 1) // 16
    assert len(set(last_steps)) > 1, "the devices should run out at different times"


@pytest.mark.parametrize(
    "layout", [(1,), (3,), (2, 2), (2, 4, ("data", "model")), (2, 2, (("model", "data"),))]
)
def test_a_seed_gives_the_same_batches_under_any_sharding(start, corpus, layout):
    assert np.array_equal(take(start(corpus, sharded(*layout))), take(start(corpus)))


def test_each_epoch_and_seed_has_a_shuffle_of_its_own(start, corpus, expected):
    first, second = (start(corpus, sharded(1), (1, 2048), seed=seed) for seed in (0, 2**64 - 1))
    epochs = [records_in(take(it)) for it in (first, first, first, second)]
    assert all(it == expected for it in epochs)
    orders = np.corrcoef([list(it) for it in (*epochs, expected)])
    assert np.abs(orders - np.eye(5)).max() < 0.3
    assert list(records_in(take(start(corpus, sharded(1), (1, 2048), seed=None)))) == [*expected]


def test_more_devices_than_records_get_padding(start, small_tokenizer, tmp_path):
    loader = start(folder_of(tmp_path, {"a.txt": "one\ntwo\n"}), sharded(8), (8, 4))
    for _ in range(2):
        (batch,) = take(loader)
        assert records_in([batch]) == numbered(encode(small_tokenizer, ["one", "two"]))


def test_the_next_batch_is_made_before_it_is_asked_for(start, corpus, tmp_path):
    loader = start(shutil.copytree(corpus, tmp_path / "copy"), shape=(2, 512))
    batches = take(loader, 1)
    loader.snapshot()  # It comes after the prefetch, in the guests' order of calls.
    shutil.rmtree(tmp_path / "copy")
    batches += take(loader, 1)
    assert np.array_equal(batches, take(start(corpus, shape=(2, 512)), 2))
    with pytest.raises(alongside.GuestError, match="No such file"):
        take(loader, 1)


def test_a_snapshot_at_any_step_leaves_out_the_prefetch(start, corpus):
    loader, batches, snapshots = start(corpus, sharded(2, 2), (12, 128)), [], []
    while loader.epoch < 2:
        snapshots.append(loader.snapshot())
        batches += take(loader, 1)
    undisturbed = start(corpus, shape=(12, 128))
    assert np.array_equal(batches, take(undisturbed) + take(undisturbed))

    # The first of these has as many devices as the snapshot, but gives them other rows.
    shardings = itertools.cycle([sharded(4), sharded(3), sharded(2, 2), sharded(1)])
    for nth, (saved, sharding) in enumerate(zip(snapshots, shardings, strict=False)):
        resumed, rest = start(corpus, sharding, (12, 128), resume=saved), []
        while resumed.epoch < 2:
            rest += take(resumed)
        assert np.array_equal(rest, batches[nth:])


@pytest.mark.parametrize("seed", range(3))
def test_resuming_again_and_again_in_other_shapes_gives_each_token_once(
    start, corpus, expected, seed
):
    rng, saved, batches, epoch, resumes = random.Random(seed), None, [], 0, -1
    while epoch == 0:
        data, model = rng.choice([(1, 1), (2, 2), (3, 1), (5, 1), (4, 2)])
        shape = (data * rng.choice([1, 2, 7]), rng.choice([1, 16, 50]))
        loader = start(corpus, sharded(data, model), shape, resume=saved)
        batches += take(loader, rng.choice([0, 1, 5, 20]))
        saved, epoch, resumes = loader.snapshot(), loader.epoch, resumes + 1
        loader.close()
    assert resumes > 2
    assert records_in(batches) == expected


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", "\n\n \t\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n\r\n\ufeff").rstrip("\r\n\ufeff"),
    ],
    ids=["mark", "crlf", "cr", "blank lines", "no last newline", "all, and files joined"],
)
def test_the_way_that_lines_are_saved_changes_nothing(start, tmp_path, rewrite):
    files = {"a.txt": "\n".join(prose(80)) + "\n", "b.jsonl": json_lines(prose(80, seed=1))}
    plain = start(folder_of(tmp_path / "plain", files), shape=(4, 256))
    saved = plain.snapshot()
    other = folder_of(tmp_path / "other", {name: rewrite(it) for name, it in files.items()})
    assert np.array_equal(take(start(other, shape=(4, 256), resume=saved)), take(plain))


GOOD = b'\xef\xbb\xbf{"text": "a"}\r\n\r\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.txt", b"fine\n\ncaf\xe9\n", "3: invalid UTF-8 at byte 4 (0xe9)"),
        ("x.txt", b"fine\r" * 30_000 + b"\xff", "30001: invalid UTF-8"),
        ("x.txt", "hello\n".encode("utf-16"), "1: a NUL byte, as in UTF-16"),
        ("x.jsonl", '{"text": "a"}'.encode("utf-16-be"), "1: a NUL byte, as in UTF-16"),
        ("x.txt", b"fine\n" + b"x" * (9 << 20), "2: the line is over 8 MiB"),
        ("x.jsonl", GOOD + b'{"text": "cut sh', "3: invalid JSON at column 16: EOF while"),
        ("x.jsonl", GOOD + b'{"text": "a"}{"text": "b"}', "3: invalid JSON at column 14"),
        ("x.jsonl", GOOD + b'["text"]', "3: not a JSON object"),
        ("x.jsonl", GOOD + b'{"body": "a"}', '3: no field "text"; the object has ["body"]'),
        ("x.jsonl", GOOD + b'{"text": null}', '3: the field "text" is not a string, but null'),
        ("x.jsonl", GOOD + b'{"text": "\\ud800"}', '3: the field "text" is bad'),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_bad_line_is_reported_with_its_file_and_number(start, tmp_path, name, content, message):
    with pytest.raises(alongside.GuestError) as raised:
        start(folder_of(tmp_path, {"a.txt": "fine\n", f"sub/{name}": content}))
    assert raised.value.value.startswith(f"sub/{name}:{message}")


def test_other_files_are_named_and_a_corpus_needs_a_record(start, tmp_path):
    for files, message in [
        ({".hidden.txt": "no"}, "has no files"),
        ({"a.jsonl.xz": b"\xfd7z"}, r"no txt, .* or parquet files, only such as a\.jsonl\.xz"),
        ({"b.txt": "\n"}, "no records: its files are empty or blank"),
    ]:
        with pytest.raises(alongside.GuestError, match=message):
            start(folder_of(tmp_path, files))
    folder_of(tmp_path, {"c.txt": "one\ntwo", "d.txt": "three"})
    whole = start(tmp_path)
    assert (whole.records, whole.ignored) == (3, ["a.jsonl.xz"])
    assert start(str(tmp_path / "c.txt")).records == 2


def test_a_format_or_a_links_name_stands_for_an_extension(start, small_tokenizer, tmp_path):
    blobs = folder_of(tmp_path / "blobs", {"9f3a": json_lines(["one", "two"])})
    (tmp_path / "train.jsonl").symlink_to("blobs/9f3a")
    for loader in start(blobs, format="jsonl"), start(tmp_path / "train.jsonl"):
        assert records_in(take(loader)) == numbered(encode(small_tokenizer, ["one", "two"]))
    with pytest.raises(alongside.GuestError, match='the format "csv" is not txt, jsonl, ndjson or'):
        start(blobs, format="csv")


def test_a_link_out_of_the_corpus_is_an_error(start, tmp_path):
    folder_of(tmp_path, {"outside.txt": "one", "corpus/a.txt": "two"})
    (tmp_path / "corpus/b.txt").symlink_to("../outside.txt")
    with pytest.raises(alongside.GuestError, match=r"b\.txt: a link must .* stay inside"):
        start(tmp_path / "corpus")


def test_a_name_that_is_not_utf8_is_an_error(start, tmp_path):
    with pytest.raises(alongside.GuestError, match=r"cannot list the corpus .* must be UTF-8"):
        start(folder_of(tmp_path, {os.fsdecode(b"caf\xe9.txt"): "one"}))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((0, 4), "holds nothing"),
        ((3, 4), "not divisible by 2"),
        ((1 << 21, 1), "may have 1048576 rows, not 2097152"),
        ((1 << 16, 1 << 16), "may hold 33554432 tokens, not 2147483648"),
    ],
)
def test_a_shape_that_cannot_be_made_is_refused(start, corpus, shape, message):
    with pytest.raises(alongside.GuestError, match=message):
        start(corpus, shape=shape)


def edit(path):
    path.write_bytes(path.read_bytes().replace(b"no. ", b"No. "))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: edit(it / "a.txt"), "a.txt has changed"),
        (lambda it: (it / "b/c.jsonl").unlink(), "b/c.jsonl has been removed"),
        (lambda it: (it / "e.txt").write_text("new"), "e.txt has been added"),
    ],
)
def test_a_file_that_changed_since_the_snapshot_is_named(start, corpus, tmp_path, change, message):
    saved = start(corpus).snapshot()
    change(shutil.copytree(corpus, tmp_path / "copy"))
    with pytest.raises(alongside.GuestError, match=message):
        start(tmp_path / "copy", sharded(3), resume=saved)


def test_a_snapshot_is_refused_under_other_settings(start, corpus):
    saved = start(corpus).snapshot()
    for other, message in [
        ({"seed": 1}, "seed is 0, not 1"),
        ({"end_token": None}, "end token is .*, not null"),
        ({"tokenizer": tokenizer_file()}, "another tokenizer"),
    ]:
        with pytest.raises(alongside.GuestError, match=message):
            start(corpus, sharded(1), resume=saved, **other)


def test_a_file_that_changes_midway_stops_the_epoch_and_loses_nothing(
    start, corpus, expected, tmp_path
):
    loader = start(shutil.copytree(corpus, tmp_path / "copy"))
    batches = take(loader, 3)
    edit(tmp_path / "copy/a.txt")
    with pytest.raises(alongside.GuestError, match=r"a\.txt: the file has changed"):
        batches.extend(map(np.array, loader))
    batches += take(start(corpus, sharded(3), resume=loader.snapshot()))
    assert records_in(batches) == expected


def test_a_tokenizer_neither_cuts_nor_pads_records(
    start, corpus, expected, small_tokenizer, tmp_path
):
    spec, path = json.loads(small_tokenizer.read_bytes()), tmp_path / "tokenizer.json"
    spec["truncation"] = {"max_length": 8, "strategy": "LongestFirst", "stride": 0}
    spec["padding"] = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_token": "!"}
    spec["padding"] |= {"pad_id": 0, "pad_type_id": 0}
    path.write_text(json.dumps(spec))
    found = records_in(take(start(corpus, shape=(2, 1024), tokenizer=path, end_token=None)))
    assert found == {number: ids[:-1] for number, ids in expected.items()}

    with pytest.raises(alongside.GuestError, match='has no token "</s>"'):
        start(corpus, end_token="</s>")
    spec["model"]["dropout"] = 0.1
    path.write_text(json.dumps(spec))
    with pytest.raises(alongside.GuestError, match="replicas would get different ids"):
        start(corpus, tokenizer=path)


def test_a_guest_holds_little_of_a_large_corpus(start, loaded, tmp_path):
    def memory_bytes(megabytes):
        text = ("tide and fog " * 10 + "\n") * 8000 * megabytes
        loader = start(folder_of(tmp_path, {"a.txt": text}), sharded(1), (8, 256))
        take(loader, 20)
        snapshot_bytes = len(loader.snapshot())
        held = max(loaded[0].instances(), key=lambda it: it.uid).memory_bytes
        return held, snapshot_bytes

    small, large = memory_bytes(1), memory_bytes(64)
    assert large[0] - small[0] < 2 << 20
    assert large[1] < 1024
