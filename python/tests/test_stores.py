"""A guest reads an object store as it does a folder."""

import hashlib
import itertools
import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from shell_guest import Shell

import alongside

pytestmark = pytest.mark.offline

MIB = 1 << 20
LARGE = random.Random(0).randbytes(20 * MIB + 12345)
DIGEST = hashlib.sha256(LARGE).hexdigest()
HASH = "hashlib.file_digest(open('/data/large', 'rb'), 'sha256').hexdigest()"


@pytest.fixture
def reader(store, cluster):
    def make(url=store.url, **options):
        Reader = cluster.load(Shell).options(read_dirs={"/data": url}, **options)
        return Reader().on(cluster.devices[0])

    return make


def is_read(request):
    return "Range" in request.headers


def test_a_store_gives_the_answers_that_a_folder_gives(store, reader, tmp_path):
    names = [
        "a b",
        " edges ",
        "100%",
        "%2e%2e",
        "a+b&c=d?e#f",
        "日本語/é.txt",
        "q'\"<>",
        "~*",
    ]
    files = {name: name.encode() for name in names}
    files |= {"empty": b"", "deep/er/still": b"1\n2\n", "deep-er": b"2", "large": LARGE[: 3 * MIB]}
    for name, body in files.items():
        store.put(name, body)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(body)
    code = """
        found = [sorted((top, sorted(ds), sorted(fs)) for top, ds, fs in os.walk("/data"))]
        for path in sorted(pathlib.Path("/data").rglob("*")):
            found += [str(path), path.is_dir(), path.is_symlink(), str(path.resolve())]
            if path.is_file():
                found += [path.stat().st_size, hashlib.sha256(read(path)).hexdigest()]
        with open("/data/large", "rb", buffering=0) as file:
            for offset in [0, 262140, 5, 3 << 20, 4 << 20, (3 << 20) - 3, 1 << 20]:
                file.seek(offset)
                found += [file.read(9), file.tell(), os.pread(file.fileno(), 7, offset)]
            found += [file.seek(-2, os.SEEK_END), file.read()]
        for path in ["nothing", "dee", "deep", "deep/nothing/x", "deep/../empty", "./deep//er"]:
            found += [error_of(read, "/data/" + path), error_of(os.listdir, "/data/" + path)]
        found += [error_of(write, "/data/new", b""), error_of(os.remove, "/data/empty")]
        found += [error_of(os.mkdir, "/data/new"), os.path.samefile("/data/a b", "/data/100%")]
        found + [glob.glob("/data/**/*.txt", recursive=True), list(open("/data/deep/er/still"))]
    """
    assert reader().run(code) == reader(tmp_path).run(code)
    assert reader().run("read('/data/a+b&c=d?e#f')") == b"a+b&c=d?e#f"


def test_a_listing_follows_its_pages_and_asks_nothing_about_each_name(store, reader):
    names = [f"{number:04}" for number in range(1100)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.put, [*names, "last/one"]))
    assert reader().run("os.listdir('/data')") == [*names, "last"]
    assert any("continuation-token" in request.path for request in store.requests)
    assert len(store.requests) < 10


def test_nothing_is_beneath_a_file_and_checking_that_costs_one_request(store, reader):
    for name in ["a", *(f"deep/{number}" for number in range(5))]:
        store.put(name, b"x")
    guest = reader()
    assert guest.run("read('/data/a'), error_of(read, '/data/a/b')") == (b"x", "ENOTDIR")
    store.requests.clear()
    guest.run("[os.stat(f'/data/deep/{number}') for number in range(5)]\nNone")
    assert len(store.requests) == 5 + 1


def test_a_marker_is_an_empty_directory(store, reader):
    store.put("marked/")
    assert reader().run("os.listdir('/data'), os.listdir('/data/marked')") == (["marked"], [])


def test_a_prefix_with_nothing_beneath_it_is_not_there(store, reader, caplog):
    store.put("train/a")
    assert reader(f"{store.url}/trian").run("error_of(os.listdir, '/data')") == "ENOENT"
    assert f"there is nothing under {store.url}/trian" in caplog.text


def test_a_bucket_that_is_not_there_is_named(reader):
    with pytest.raises(alongside.Error, match=r"cannot list s3://nowhere/.*NoSuchBucket"):
        reader("s3://nowhere").run("glob.glob('/data/*')")


def test_no_path_leaves_the_prefix(store, reader):
    for name in ["train/a", "train-secret/key", "key"]:
        store.put(name, b"x")
    guest = reader(f"{store.url}/train")
    assert guest.run("os.listdir('/data')") == ["a"]
    for path in ["../key", "a/../../key", "../train-secret/key", "..\\key", "%2e%2e/key", "/key"]:
        code = "error_of(lambda: os.stat(path, dir_fd=os.open('/data', os.O_RDONLY)))"
        assert guest.run(code, path=path)
        assert guest.run("error_of(read, '/data/' + path)", path=path)
    assert not any("secret" in request.path for request in store.requests)
    assert not any("AWS" in name for name in guest.run("list(os.environ)"))


def test_a_large_object_is_read_within_little_more_memory_than_the_guests_own(
    store, reader, cluster
):
    store.put("large", LARGE)
    with reader() as roomy:
        assert roomy.run(HASH) == DIGEST
        [before] = [it.memory_bytes for it in cluster.instances()]
        roomy.run("file = open('/data/large', 'rb')\nany(not file.read(65536) for _ in range(64))")
        assert cluster.instances()[0].memory_bytes > before + 4 * MIB, "it counts what is ahead"
        roomy.run("file.close()")
        assert cluster.instances()[0].memory_bytes < before + MIB
    assert reader(memory_limit=before + 2 * MIB).run(HASH) == DIGEST


def test_a_read_is_short_only_at_the_end(store, reader):
    store.put("large", LARGE)
    code = """
        file = open("/data/large", "rb", buffering=0)
        parts = list(iter(lambda: file.read(65521), b""))
        {len(part) for part in parts[:-1]}, hashlib.sha256(b"".join(parts)).hexdigest()
    """
    assert reader().run(code) == ({65521}, DIGEST)


def test_a_small_read_fetches_little(store, reader):
    store.put("large", LARGE)
    code = "file = open('/data/large', 'rb')\nfile.seek(10 << 20)\nfile.read(100)"
    assert reader().run(code) == LARGE[10 * MIB :][:100]
    assert sum(store.sent_bytes) < MIB


@pytest.mark.parametrize("fault", ["503", "cut", "stall"])
def test_the_bytes_are_right_though_requests_fail(store, reader, monkeypatch, fault):
    store.put("large", LARGE)
    monkeypatch.setenv("AWS_TIMEOUT", "2s")
    turns = itertools.count()
    store.fault = lambda request: fault if is_read(request) and next(turns) in (0, 3, 6) else None
    assert reader().run(HASH) == DIGEST
    assert next(turns) > 6


def test_a_listing_is_tried_again_or_fails_and_is_never_short(store, reader):
    store.put("a")
    faults = iter(["503", None, "503"])
    store.fault = lambda request: next(faults, None)
    assert reader().run("os.listdir('/data')") == ["a"]
    store.fault = lambda request: "cut"
    with pytest.raises(alongside.Error, match=f"cannot list {store.url}: .*end of file"):
        reader().run("glob.glob('/data/*')")


@pytest.mark.parametrize("fault", [None, "ignore if-match"])
@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_an_object_that_changes_while_it_is_open_is_an_error(store, reader, change, fault):
    store.put("large", LARGE[: 2 * MIB])
    store.fault = lambda request: fault
    guest = reader()
    assert guest.run("file = open('/data/large', 'rb')\nfile.read(10)") == LARGE[:10]
    if change == "replaced":
        store.put("large", bytes(2 * MIB))
    else:
        store.server.request("DELETE", f"{store.prefix}/large")
    with pytest.raises(alongside.Error, match="large: it was changed or removed while it was open"):
        guest.run("file.read()")


@pytest.mark.parametrize("code", ["glob.glob('/data/*')", "os.path.exists('/data/a')"])
def test_wrong_credentials_never_look_like_no_files(store, reader, monkeypatch, code):
    store.put("a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(alongside.Error, match="refused the credentials") as raised:
        reader().run(code)
    assert raised.value.kind == "denied"
    assert store.url in str(raised.value)
    assert "not-the-secret" not in str(raised.value)


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_the_other_clouds_requests_go_where_the_environment_says(
    store, reader, monkeypatch, scheme
):
    """No server of theirs is here, so this goes only as far as a refusal."""
    endpoint, store.fault = os.environ["AWS_ENDPOINT_URL"], lambda request: "403"
    account = {"gcs_base_url": endpoint, "disable_oauth": True}
    account |= dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
    for name, value in {
        "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account),
        "GOOGLE_ALLOW_HTTP": "true",
        "AZURE_STORAGE_ACCOUNT_NAME": "tests",
        "AZURE_STORAGE_ACCOUNT_KEY": "a2V5",
        "AZURE_STORAGE_ENDPOINT": endpoint,
        "AZURE_ALLOW_HTTP": "true",
    }.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(alongside.Error, match=f"{scheme}://bucket/train/a: .*refused"):
        reader(f"{scheme}://bucket/train").run("read('/data/a')")
    assert [unquote(request.path) for request in store.requests] == ["/bucket/train/a"]


def test_a_guest_that_waits_holds_up_no_other_and_can_be_cancelled(store, reader):
    store.put("large", LARGE[:MIB])
    store.fault = lambda request: "stall" if is_read(request) else None
    waiting = reader().run.submit("read('/data/large')")
    assert store.stalled.wait(60)
    assert reader().run("os.listdir('/data')") == ["large"]
    waiting.cancel()
    assert store.abandoned.wait(20)


def test_a_timeout_ends_a_wait_for_the_store(store, reader):
    store.fault = lambda request: "stall"
    with pytest.raises(alongside.Error) as raised:
        reader(timeout=1).run("read('/data/a')")
    assert raised.value.kind == "timeout"


def test_a_guest_is_forked_unless_it_has_a_file_open(store, reader):
    store.put("a", b"one")
    guest = reader()
    guest.run("seen = read('/data/a')\nNone")
    assert alongside.fork(guest).run("seen + read('/data/a')") == b"oneone"
    guest.run("file = open('/data/a')\nNone")
    with pytest.raises(alongside.Error, match="an open file"):
        alongside.fork(guest).run("1")
    assert guest.run("file.read()") == "one"


def test_a_host_gives_only_urls_beneath_those_that_it_allows(store, start_host):
    store.put("train/more/a", b"x")
    host = start_host("--allow-read", f"{store.url}/train", "--allow-write", f"{store.url}/out")
    with alongside.Cluster.connect([host.address]) as cluster:

        def run(option, path, code="1"):
            Given = cluster.load(Shell).options(**{option: {"/d": f"{store.url}/{path}"}})
            return Given().on(cluster.devices[0]).run(code)

        assert run("read_dirs", "train/more", "read('/d/a')") == b"x"
        run("write_dirs", "out/1", "write('/d/b', b'y')")
        assert run("read_dirs", "out", "read('/d/1/b')") == b"y"
        for option, path in [
            ("read_dirs", "train-secret"),
            ("read_dirs", ""),
            ("write_dirs", "train"),
        ]:
            with pytest.raises(alongside.Error, match=f"--allow-{option[:-5]}") as raised:
                run(option, path)
            assert raised.value.kind == "denied"


def test_the_command_gives_urls_to_a_guest_in_rust(store, guest):
    store.put("in/a", b"text")
    command = [sys.executable, "-m", "alongside", "run", guest("unruly"), "--json"]
    command += [f"--read-dir=/in={store.url}/in", f"--write-dir=/out={store.url}/out"]
    command += ["--call", 'act(read-file("/in/a"))', "--call", 'act(write-file("/out/b"))']
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    assert json.loads(lines[0])["result"] == ["text"]
    assert store.get("out/b")


@pytest.mark.parametrize(
    ("url", "why"), [("ftp://a/b", "must begin with s3://"), ("s3://a/b/../c", "cannot hold")]
)
def test_a_url_that_cannot_be_used_is_refused_at_once(reader, url, why):
    with pytest.raises(alongside.InvalidArgumentError, match=why):
        reader(url)
