"""A file that a guest writes to an object store appears whole, or not at all."""

import io
import itertools
import random

import numpy as np
import pytest
from shell_guest import Shell

import alongside

pytestmark = pytest.mark.offline

MIB = 1 << 20
BLOCK = random.Random(0).randbytes(MIB - 1)
BEGIN = """
    file = open('/out/a', 'wb')
    for number in range(count):
        file.write(bytes([number]) + block)
    file.flush()
"""


def written(count):
    return b"".join(bytes([number]) + BLOCK for number in range(count))


def natively(code, folder):
    return Shell().run(code.replace("/out", str(folder)))


@pytest.fixture
def writer(store, cluster, tmp_path):
    def make(url=store.url, **options):
        Writer = cluster.load(Shell).options(write_dirs={"/out": url, "/disk": tmp_path}, **options)
        return Writer().on(cluster.devices[0])

    return make


@pytest.mark.parametrize("count", [0, 1, 8, 16, 19])
def test_a_file_appears_when_it_is_closed(store, writer, count):
    store.put("a", b"old")
    guest = writer()
    guest.run(BEGIN, count=count, block=BLOCK)
    assert store.get("a") == b"old"
    guest.run("file.close()")
    assert store.get("a") == written(count)


def test_a_file_larger_than_the_guests_memory_is_written(store, writer, cluster):
    with writer() as guest:
        guest.run("1")
        [own_bytes] = [it.memory_bytes for it in cluster.instances()]
    guest = writer(memory_limit=own_bytes + 32 * MIB)
    guest.run(BEGIN + "    file.close()", count=own_bytes // MIB + 40, block=BLOCK)
    assert store.get("a") == written(own_bytes // MIB + 40)


def test_a_guest_that_fails_leaves_no_file_and_no_parts(store, writer, eventually):
    guest = writer()
    guest.run(BEGIN, count=17, block=BLOCK)
    eventually(lambda: any("partNumber" in request.path for request in store.requests))
    assert store.unfinished_uploads() == 1
    with pytest.raises(alongside.Error):
        guest.run("os._exit(1)")
    eventually(lambda: store.unfinished_uploads() == 0)
    assert store.get("a") is None


@pytest.mark.parametrize("count", [1, 17])
def test_an_upload_that_fails_fails_the_call(store, writer, eventually, count):
    store.fault = lambda request: "403" if request.command == "PUT" else None
    with pytest.raises(alongside.Error, match=f"cannot write {store.url}/a"):
        writer().run("error_of(write, '/out/a', bytes(count << 20))", count=count)
    assert store.get("a") is None
    eventually(lambda: store.unfinished_uploads() == 0)


def test_an_upload_is_right_though_requests_fail(store, writer):
    turns = itertools.count()
    store.fault = lambda request: "503" if next(turns) % 2 else None
    writer().run(BEGIN + "    file.close()", count=17, block=BLOCK)
    assert store.get("a") == written(17)


def test_numpy_saves_arrays_and_archives_of_any_size(store, writer):
    code = """
        large = np.arange(5 << 20, dtype=np.int32)
        np.save("/out/a.npy", large[:1000])
        np.savez("/out/b.npz", small=large[:9], first=large, second=-large)
        int(np.load("/out/a.npy").sum()), int(np.load("/out/b.npz")["second"][-1])
    """
    large = np.arange(5 << 20, dtype=np.int32)
    assert writer().run(code) == (large[:1000].sum(), -large[-1])
    archive = np.load(io.BytesIO(store.get("b.npz")))
    assert np.array_equal(archive["first"], large)
    assert np.array_equal(archive["small"], large[:9])


@pytest.mark.parametrize("offset", [9 * MIB, 20 * MIB])
def test_a_write_that_is_out_of_order_fails_the_call(store, writer, offset):
    code = BEGIN + f"    file.seek({offset})\n    file.write(b'x')\n    file.close()"
    with pytest.raises(alongside.Error, match="written from start to end"):
        writer().run(code, count=17, block=BLOCK)
    assert store.get("a") is None


def test_files_and_directories_are_handled_as_in_a_folder(writer, tmp_path_factory):
    code = """
        def tree():
            return sorted((top, sorted(ds), sorted(fs)) for top, ds, fs in os.walk("/out"))

        os.makedirs("/out/a/b/c")
        os.makedirs("/out/a/b", exist_ok=True)
        found = [tree(), error_of(os.mkdir, "/out/a"), error_of(os.rmdir, "/out/a")]
        write("/out/a/b/new", b"1")
        os.replace("/out/a/b/new", "/out/a/final")
        pathlib.Path("/out/a/touched").touch()
        write("/out/a/log", b"first", "ab")
        found += [tree(), read("/out/a/final"), error_of(write, "/out/a/final", b"", "xb")]
        found += [error_of(write, "/out/a", b""), error_of(os.remove, "/out/none")]
        shutil.move("/out/a/log", "/disk/log")
        shutil.move("/disk/log", "/out/log")
        shutil.move("/out/a", "/out/moved")
        found += [tree(), sorted(os.listdir("/out/moved/b")), read("/out/log")]
        shutil.rmtree("/out/moved")
        found + [tree()]
    """
    assert writer().run(code) == writer(tmp_path_factory.mktemp("local")).run(code)


def test_a_file_is_no_directory_however_its_path_is_written(writer, tmp_path_factory):
    code = """
        def attempts(path):
            yield from [error_of(it, path) for it in (os.stat, read, os.listdir)]
            yield os.path.exists(path), os.path.isdir(path)
            yield error_of(write, path, b"x"), error_of(os.mkdir, path), error_of(os.remove, path)
            yield error_of(os.rename, "/out/other", path), error_of(os.rename, path, "/out/new")

        os.makedirs("/out/deep/er")
        for name, data in {"file": b"1", "empty": b"", "deep/file": b"2", "other": b"3"}.items():
            write("/out/" + name, data)
        found = {
            name + rest: list(attempts(f"/out/{name}{rest}"))
            for name in ["file", "empty", "deep/file"]
            for rest in ["/", "//", "/.", "/b", "/b/", "/b/c", "/../other"]
        }
        with open("/out/open", "wb"), open("/out/deep/er/open", "wb"):
            found["open"] = error_of(write, "/out/open/b", b""), error_of(os.mkdir, "/out/open")
            found["holds one"] = error_of(os.rmdir, "/out/deep/er")
        found["new/"] = error_of(write, "/out/new/", b""), error_of(os.mkdir, "/out/new/")
        found["none/.."] = error_of(read, "/out/none/../file"), read("/out/deep/er/../../file")
        found["directory"] = os.path.isdir("/out/deep/"), os.path.isdir("/out/deep/./")
        found, sorted(os.listdir("/out"))
    """
    assert writer().run(code) == natively(code, tmp_path_factory.mktemp("native"))


def test_a_removed_tree_is_gone_and_its_name_can_be_used_again(store, writer, tmp_path_factory):
    code = """
        found = []
        for _ in range(2):
            os.mkdir("/out/run")
            found += [os.listdir("/out/run")]
            os.makedirs("/out/run/a/b")
            for name in ["one", "a/two", "a/b/three"]:
                write("/out/run/" + name, b"x")
            shutil.rmtree("/out/run")
            found += [os.listdir("/out"), os.path.exists("/out/run")]
        write("/out/run", b"a file now")
        found + [read("/out/run")]
    """
    assert writer().run(code) == natively(code, tmp_path_factory.mktemp("native"))


def test_a_tree_that_another_program_has_removed_can_be_made_again(store, writer):
    store.put("run/a/b", b"x")
    store.server.request("DELETE", f"{store.prefix}/run/a/b")
    code = "os.path.exists('/out/run'), error_of(os.mkdir, '/out/run')"
    assert writer().run(code) == (False, None)


def test_a_long_sound_is_written_with_its_length_kept_up_to_date(store, writer, tmp_path_factory):
    code = """
        import wave
        with wave.open("/out/a.wav", "wb") as sound:
            sound.setparams((2, 2, 44100, 0, "NONE", ""))
            for number in range(9):
                sound.writeframes(bytes([number]) * (3 << 20))
        None
    """
    writer().run(code)
    natively(code, folder := tmp_path_factory.mktemp("native"))
    assert store.get("a.wav") == (folder / "a.wav").read_bytes()


def test_appending_to_an_archive_fails_and_keeps_it(store, writer):
    code = """
        import zipfile
        def add(name, mode):
            with zipfile.ZipFile("/out/a", mode) as archive:
                archive.writestr(name, "text")
        add("first", "w")
        error_of(add, "second", "a"), zipfile.ZipFile("/out/a").namelist()
    """
    assert writer().run(code) == ("ENOTSUP", ["first"])


def test_the_name_of_a_file_that_is_being_written_cannot_be_used(store, writer):
    store.put("a", b"old")
    code = """
        with open("/out/a", "wb") as file:
            file.write(b"new")
            found = [error_of(it, "/out/a") for it in (os.remove, read)]
            found.append(error_of(os.replace, "/out/a", "/out/b"))
        os.replace("/out/a", "/out/b")
        found
    """
    assert writer().run(code) == ["EBUSY"] * 3
    assert store.get("b") == b"new"


def test_a_file_that_is_left_open_appears_when_its_instance_ends(store, writer):
    with writer() as guest:
        guest.run("os.kept = open('/out/a', 'wb')\nos.kept.write(b'text')")
    assert store.get("a") == b"text"


def test_files_of_one_size_and_second_are_not_taken_to_be_equal(store, writer):
    store.put("a", b"aaa")
    store.put("b", b"bbb")
    assert writer().run("import filecmp\nfilecmp.cmp('/out/a', '/out/b')") is False


def test_a_file_that_is_there_cannot_be_added_to(store, writer):
    store.put("a", b"old")
    for mode in ["ab", "r+b"]:
        assert writer().run("error_of(write, '/out/a', b'x', mode)", mode=mode) == "ENOTSUP"
    assert store.get("a") == b"old"


def test_of_two_guests_that_make_a_file_exclusively_one_fails(store, writer):
    guests = [writer(), writer()]
    for guest, text in zip(guests, "12", strict=True):
        guest.run("file = open('/out/lock', 'x')\nfile.write(text)", text=text)
    guests[0].run("file.close()")
    with pytest.raises(alongside.Error, match="already exists"):
        guests[1].run("file.close()")
    assert store.get("lock") == b"1"


def test_a_fork_has_the_empty_directories_and_a_fresh_instance_has_nothing(store, writer):
    guest = writer()
    guest.run("os.mkdir('/out/empty')")
    assert alongside.fork(guest).run("os.listdir('/out')") == ["empty"]
    fresh = writer(fresh=True)
    code = """
        found = os.listdir('/out')
        os.mkdir('/out/empty')
        os.write(os.open('/out/left-open', os.O_CREAT | os.O_WRONLY), b'x')
        found
    """
    assert [fresh.run(code) for _ in range(3)] == [[]] * 3
    assert store.get("left-open") is None


def test_a_quota_is_refused_rather_than_ignored(writer):
    with pytest.raises(alongside.InvalidArgumentError, match="`write_quota` cannot limit"):
        writer(write_quota=MIB)
