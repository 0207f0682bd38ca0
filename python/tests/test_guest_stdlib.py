"""The standard library in a Python guest gives the answers of 64-bit Linux, or a clear error."""

import ast
import sys

import pytest
from snippets_kit import cases, native

import alongside

LIBRARY = {
    "argparse": """
        import argparse, contextlib, io
        parser = argparse.ArgumentParser(prog="tool")
        parser.add_argument("--n", type=int, help="how many")
        result = [parser.parse_args(["--n", "3"]).n, argparse.ArgumentParser().parse_args([])]
        for arguments in (["--help"], ["--n", "x"]):
            said = io.StringIO()
            with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
                try: parser.parse_args(arguments)
                except SystemExit as stop: result.append((stop.code, said.getvalue()))
    """,
    "doctest": """
        import doctest
        test = doctest.DocTestParser().get_doctest(">>> 1 + 1\\n2\\n>>> 1\\n2", {}, "t", None, 0)
        result = tuple(doctest.DocTestRunner(verbose=False).run(test, out=lambda text: None))
    """,
    "unittest": """
        import asyncio, io, unittest, unittest.mock
        class Tests(unittest.IsolatedAsyncioTestCase):
            async def test_passes(self): await asyncio.sleep(0)
            def test_fails(self): self.assertEqual(unittest.mock.Mock(return_value=1)(), 2)
        suite = unittest.defaultTestLoader.loadTestsFromTestCase(Tests)
        ran = unittest.TextTestRunner(io.StringIO()).run(suite)
        result = ran.testsRun, len(ran.failures), ran.errors
    """,
    "hashes": """
        import hashlib, hmac, secrets, uuid
        result = [hashlib.new(name, b"a").hexdigest() for name in ("sha3_256", "blake2b", "md5")]
        result += [hashlib.pbkdf2_hmac("sha256", b"p" * n, b"salt", 9, 70) for n in (0, 100)]
        result += [hmac.new(b"k", b"m", "sha1").digest(), len(secrets.token_hex(4))]
        result += [uuid.uuid5(uuid.NAMESPACE_DNS, "a"), uuid.uuid4().version, uuid.uuid1().version]
    """,
    "sqlite": """
        import sqlite3
        result = sqlite3.connect(":memory:").execute("select ? + 1", [2**40]).fetchall()
    """,
    "temporary files": """
        import os, tempfile
        with tempfile.NamedTemporaryFile("w+", suffix=".txt") as file:
            print("one\\ntwo", file=file, flush=True); os.fsync(file.fileno())
            with open(file.name, "ab") as more: more.write(b"three")
            file.seek(0)
            result = [list(file), os.path.getsize(file.name), oct(os.stat(file.name).st_mode)]
        with tempfile.TemporaryFile() as other:
            other.seek(2); other.write(b"abc"); other.truncate(4); other.seek(0)
            result += [other.readline(), os.path.exists(file.name)]
        number, path = tempfile.mkstemp()
        with os.fdopen(number, "wb") as file: file.write(b"x")
        with open(path) as file, open(os.devnull, "w+") as null:
            result += [file.read(), null.write("lost"), null.read(), os.remove(path)]
    """,
    "temporary folders": """
        import contextlib, glob, gzip, importlib, os, pathlib, shutil, sys, tempfile
        with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
            top = pathlib.Path(name)
            (top / "a/b").mkdir(parents=True)
            pathlib.Path("a/made_here.py").write_text("answer = 42")
            with gzip.open("a/b/c.gz", "wt") as file: file.write("text")
            shutil.copytree("a", "copy"); os.replace("copy/b", "moved")
            shutil.unpack_archive(shutil.make_archive("all", "gztar", "a"), "out", filter="data")
            result = [sorted(glob.glob("**", recursive=True)), gzip.open("out/b/c.gz").read()]
            result += [sorted(path.name for path in top.rglob("*.gz")), os.getcwd() == name]
            sys.path.insert(0, name + "/a")
            result.append(importlib.import_module("made_here").answer)
            del sys.path[0], sys.modules["made_here"]
            for call in (os.rmdir, os.mkdir, open, lambda path: open(path + "/no/file", "w")):
                try: call("a")
                except OSError as error: result.append((type(error), error.filename))
        result.append(top.exists())
    """,
    "temporary files by descriptor": """
        import io, os, pathlib, shutil, tempfile
        top = tempfile.mkdtemp()
        folder = os.open(top, os.O_RDONLY)
        os.mkdir("a", dir_fd=folder)
        number = os.open("a/b", os.O_RDWR | os.O_CREAT, dir_fd=folder)
        os.write(number, b"one\\ntwo"); os.pwrite(number, b"O", 0); os.lseek(number, 0, 0)
        result = [os.read(number, 2), os.isatty(number)]
        os.rename("a/b", "a/c", src_dir_fd=folder, dst_dir_fd=folder)
        result += [[entry.name for entry in os.scandir(folder)], os.listdir(top + "/a")]
        with io.FileIO(top + "/a/c") as raw, open(top + "/a/c", "a") as text:
            text.write("buffered")
            result += [isinstance(raw, io.FileIO), raw.readall(), type(text.buffer)]
        result += [pathlib.Path(top, "a/../a/c").resolve().read_text(), shutil.rmtree(top)]
        result += [os.close(number), os.close(folder), os.path.exists(top)]
    """,
    "who and where": """
        import getpass, os, pathlib, platform, resource, shutil, socket, time
        time.tzset()
        texts = getpass.getuser(), platform.platform(), socket.gethostname()
        numbers = os.cpu_count(), os.getpid(), shutil.get_terminal_size().columns
        result = all(texts), min(numbers) > 0, os.times().user >= 0
        result += pathlib.Path.home() == pathlib.Path("~").expanduser(),
        result += resource.getrusage(resource.RUSAGE_SELF).ru_utime >= 0,
    """,
    "a signal that the program raises": """
        import signal
        result = []
        old = signal.signal(signal.SIGUSR1, lambda number, frame: result.append(number))
        signal.raise_signal(signal.SIGUSR1)
        signal.signal(signal.SIGUSR1, old)
    """,
    "ctypes numbers": """
        from ctypes import *
        kinds = c_byte, c_ushort, c_int, c_uint32, c_long, c_ulonglong, c_size_t, c_bool
        result = [(sizeof(kind), kind(-(2**40) - 3).value) for kind in kinds]
        result += [c_float(0.1).value, c_float(1e300).value, c_int(3), c_wchar("é").value]
        result += [cast(pointer(c_float(1)), POINTER(c_uint32))[0], bytes(c_short(258))]
    """,
    "ctypes arrays and structures": """
        from ctypes import *
        class Point(Structure):
            _fields_ = [("tag", c_char * 3), ("x", c_long), ("low", c_int, 3), ("rest", c_uint, 5)]
        class Header(BigEndianStructure):
            _fields_ = [("size", c_uint16), ("pair", c_int32 * 2)]
        class Bits(Union):
            _fields_ = [("real", c_double), ("whole", c_uint64)]
        point, grid = Point(b"ab", -2, 7, rest=9), (c_int * 2 * 2)((1, 2), (3, 4))
        grid[1][0] = 5
        result = [bytes(point), point.tag, point.low, point.rest, Point.x.offset, sizeof(point)]
        result += [bytes(Header(1, (2, 3))), Bits(1.5).whole, [row[:] for row in grid]]
        result += [Point.from_buffer_copy(bytes(point)).x, create_string_buffer(b"hi", 4).raw]
    """,
    "multiprocessing within one process": """
        import multiprocessing
        count, event = multiprocessing.Value("i", 1), multiprocessing.Event()
        with count.get_lock(), multiprocessing.Lock():
            count.value += 1
        event.set()
        result = count.value, event.wait(), multiprocessing.Array("d", [1, 2])[:]
        result += multiprocessing.current_process().name, multiprocessing.cpu_count() > 0
    """,
    "anonymous mmap": """
        import mmap, re
        with mmap.mmap(-1, 9) as memory:
            memory.write(b"one\\ntwo"); memory.seek(0)
            result = memory.readline(), memory[4:7], memory.find(b"w"), re.findall(b"o.", memory)
    """,
    "ssl context": """
        import ssl
        context = ssl.create_default_context()
        result = context.verify_mode, context.check_hostname, ssl.SSLError.__mro__[1]
    """,
    "sys.maxsize": """
        import csv, gzip, io, itertools, random, sys
        old = csv.field_size_limit(sys.maxsize)
        result = [sys.maxsize, csv.field_size_limit(old), min(sys.maxsize, 10**12)]
        result += [list(itertools.islice("abc", *bounds, sys.maxsize)) for bounds in ([], [1])]
        result += [random.Random(1).randrange(sys.maxsize), "abc"[: sys.maxsize]]
        result += [gzip.open(io.BytesIO(gzip.compress(b"abc"))).read()]
    """,
    "struct's native long": """
        import struct
        layout = struct.Struct("bLn")
        result = [struct.pack("il", 1, 2**40), struct.calcsize("<l"), struct.calcsize(b"@N")]
        result += [layout.format, layout.size, layout.unpack(layout.pack(1, 2**63, -1))]
        result += [struct.unpack_from("l", bytes(range(9)), offset=1)]
    """,
    "random draws": """
        import random
        result, wide = [], range(-5, 10**12, 3)
        for seed in (1, 0.1, -2.5, 1e30, "text"):
            random.seed(seed)
            result += [random.sample(wide, 3), random.choice(wide), random.choices(wide, k=2)]
            result += [random.sample(range(9), 3), random.Random(seed).random()]
    """,
    "times after 2038": """
        import datetime, time
        result = time.gmtime(2**35)[:6], datetime.datetime.fromtimestamp(2**35, datetime.UTC)
    """,
}

REFUSED = {
    "import signal; signal.alarm(1)": "gets no signals",
    "import signal; signal.setitimer(signal.ITIMER_REAL, 1)": "gets no signals",
    "import resource; resource.setrlimit(resource.RLIMIT_CPU, (1, 1))": "limits from the host",
    "import os, time; os.environ['TZ'] = 'Asia/Tokyo'; time.tzset()": "use `zoneinfo`",
    "import os; os.fork()": "no other processes",
    "import subprocess; subprocess.run(['true'])": "does not support processes",
    "import multiprocessing; multiprocessing.Process(target=print).start()": "no other processes",
    "import multiprocessing; multiprocessing.Pool(2)": "no other processes",
    "import concurrent.futures as f; f.ProcessPoolExecutor(2)": "no other processes",
    "import socket; socket.socket()": "has no network",
    "import ctypes; ctypes.CDLL('libc.so.6')": "cannot call C",
    "import ctypes; ctypes.addressof(ctypes.c_int())": "cannot call C",
    "import fcntl; fcntl.flock(0, fcntl.LOCK_EX)": "neither lock nor control",
    "from lzma import *; compress(b'', filters=[{'id': FILTER_LZMA2, 'mf': MF_BT2}])": "use MF_BT4",
    "import curses; curses.initscr()": "no terminal",
}

# These open a browser or print, are for another system, or need a library that Linux may lack too.
NOT_IMPORTED = """
    antigravity this idlelib tkinter turtle turtledemo ensurepip venv msvcrt nt winreg winsound
"""


@cases(LIBRARY)
def test_the_library_gives_the_native_result(new_guest, code):
    assert new_guest()(code) == native(code)


@pytest.mark.parametrize(("code", "cause"), REFUSED.items())
def test_what_cannot_work_fails_with_its_cause(new_guest, code, cause):
    with pytest.raises(alongside.GuestError, match=cause):
        new_guest()(code)


def test_tempfile_uses_a_directory_that_the_object_was_given(new_guest, tmp_path):
    new_guest(write_dirs={"/tmp": tmp_path})("import tempfile; tempfile.mkstemp(prefix='mine')")
    assert [path.name[:4] for path in tmp_path.iterdir()] == ["mine"]


def test_a_file_is_not_written_to_memory_unless_tempfile_named_its_folder(new_guest):
    with pytest.raises(alongside.GuestError, match="FileNotFoundError"):
        new_guest()("open('/tmp/for-the-host', 'w')")


def test_every_public_module_can_be_imported(new_guest):
    imported, failures = ast.literal_eval(
        new_guest()(f"""
            import importlib, pkgutil, sys, warnings
            warnings.simplefilter("ignore")
            names = [name for name in sys.stdlib_module_names if not name.startswith("_")]
            names = sorted(set(names) - set({NOT_IMPORTED.split()}))
            names += "urllib.request http.server xmlrpc.client logging.handlers ctypes.util".split()
            names += [
                f"multiprocessing.{{name}}"
                for name in "managers pool queues shared_memory sharedctypes synchronize".split()
            ]
            failures = []
            for name in names:
                try: importlib.import_module(name)
                except Exception as error: failures.append((name, repr(error)))
            result = names, failures
        """)
    )
    assert failures == []
    assert {"ssl", "bz2", "pty", "mmap"} < set(imported) & sys.stdlib_module_names
