"""Programs as people and models write them. Each must print what it prints natively."""

NUMBERS = "3\n5 -2 7000000000\n"

# Each of these reads NUMBERS.
READERS = {
    "readline": "import sys\ninput = sys.stdin.readline\ninput()\nprint(*input().split())",
    "iterates": "import sys\nfor line in sys.stdin:\n    print(repr(line))",
    "buffer": "import sys\nprint(sum(map(int, sys.stdin.buffer.read().split())))",
    "buffer's lines": "import sys\nread = sys.stdin.buffer.readline\nprint(read(), read(), read())",
    "raw": "import sys\nprint(sys.stdin.buffer.raw.read())",
    "until the end": "try:\n    while True: print(input('> '))\nexcept EOFError:\n    print('end')",
    "open": "n, *rest = open(0)\nprint(n, rest)",
    "open in a with": "with open(0, 'rb') as file:\n    print(next(file), file.read())",
    "by its path": "print(open('/dev/stdin').read(), file=open('/dev/stdout', 'a'))",
    "fdopen": "import os, sys\nprint(os.fdopen(sys.stdin.fileno(), 'rb', 0).read())",
    "FileIO": "import io\nprint(io.BufferedReader(io.FileIO(0)).readlines())",
    "os.read": "import os\nprint(os.read(0, 2), os.read(0, 1 << 20), os.read(0, 9))",
    "by its size": "import io, os\nprint(io.BytesIO(os.read(0, os.fstat(0).st_size)).readlines())",
    "mmap": "import mmap\nprint(mmap.mmap(0, 0, access=mmap.ACCESS_READ).readline())",
    "fileinput": "import fileinput\nprint(list(fileinput.input()))",
    "csv": "import csv, sys\ncsv.writer(sys.stdout).writerows(csv.reader(sys.stdin))",
    "the original": "import sys\nprint(sys.__stdin__.read(), sys.stdin.isatty(), sys.stdin.name)",
    "wraps again": """
        import io, sys
        sys.stdin = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8")
        sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="utf-8")
        print(input(), "é")
    """,
    "reconfigures": """
        import sys
        sys.stdin.reconfigure(encoding="latin-1")
        sys.stdout.reconfigure(line_buffering=True)
        print(input())
    """,
    "a local file if there is one": """
        import os, sys
        if os.path.exists("input.txt"):
            sys.stdin = open("input.txt")
        try:
            sys.stdin, sys.stdout = open("/home/me/in.txt"), open("out.txt", "w")
        except FileNotFoundError:
            pass
        print(input())
    """,
    "FastIO": """
        import os, sys
        from io import BytesIO, IOBase

        class FastIO(IOBase):
            newlines = 0

            def __init__(self, file):
                self._fd, self.buffer = file.fileno(), BytesIO()
                self.writable = "x" in file.mode or "r" not in file.mode
                self.write = self.buffer.write if self.writable else None

            def readline(self):
                while self.newlines == 0:
                    b = os.read(self._fd, max(os.fstat(self._fd).st_size, 8192))
                    self.newlines = b.count(b"\\n") + (not b)
                    ptr = self.buffer.tell()
                    self.buffer.seek(0, 2), self.buffer.write(b), self.buffer.seek(ptr)
                self.newlines -= 1
                return self.buffer.readline()

            def flush(self):
                if self.writable:
                    os.write(self._fd, self.buffer.getvalue())
                    self.buffer.truncate(0), self.buffer.seek(0)

        class IOWrapper(IOBase):
            def __init__(self, file):
                self.buffer = FastIO(file)
                self.flush, self.writable = self.buffer.flush, self.buffer.writable
                self.write = lambda s: self.buffer.write(s.encode("ascii"))
                self.readline = lambda: self.buffer.readline().decode("ascii")

        sys.stdin, sys.stdout = IOWrapper(sys.stdin), IOWrapper(sys.stdout)
        input = lambda: sys.stdin.readline().rstrip("\\r\\n")
        print(int(input()) * max(map(int, input().split())))
    """,
}

WRITERS = {
    "all ways, in order": """
        import os, sys
        print("one", flush=True)
        sys.stdout.buffer.write(b"two\\n"); sys.stdout.flush()
        os.write(1, b"three\\n")
        sys.stdout.writelines(["four\\n", "五\\n"])
        print("debugging", file=sys.stderr); os.write(2, b"more")
    """,
    "a file left open": "out = open(1, 'w')\ndef main(): out.write('kept')\nmain()",
    "a file left open in an object": """
        import io, sys
        class Out:
            def __init__(self): self.file = open(sys.stdout.fileno(), "w", closefd=False)
        out = Out()
        out.file.write("kept")
    """,
    "closes": "import sys\nprint('kept')\nsys.stdout.close()",
    "at exit": """
        import atexit, io, sys
        sys.stdout = kept = io.StringIO()
        @atexit.register
        def write():
            sys.__stdout__.write(kept.getvalue())
        print("late")
    """,
    "from a destructor": """
        import sys
        class Writer:
            parts = []
            def __del__(self): sys.stdout.write(" ".join(self.parts))
        out = Writer()
        out.parts += "a", "b"
    """,
    "PASS": "print('PASS')\nprint('All tests passed')\nprint('{\"score\": 1.0}')",
    "much": "for n in range(30000): print(n, n * n)",
    "logs": """
        import logging, sys
        logging.basicConfig(stream=sys.stdout)
        logging.info("hidden"); logging.warning("shown")
    """,
}

ENDINGS = {
    "exit": "print(1)\nexit()\nprint(2)",
    "quit": "def main():\n    print(1)\n    quit(0)\nmain()\nprint(2)",
    "its result": "import sys\ndef main(): print(1)\nif __name__ == '__main__': sys.exit(main())",
    "exits with False": "print(1)\nraise SystemExit(False)",
    "at once": """
        import atexit, os, sys
        atexit.register(print, "never")
        print(1); sys.stdout.flush(); print("lost")
        while True:
            try: os._exit(0)
            except BaseException: print("never", flush=True)
            finally: print("never", flush=True)
    """,
    "at once from a thread": """
        import os, threading
        def main():
            print(1, flush=True)
            os._exit(0)
        thread = threading.Thread(target=main)
        thread.start(); thread.join()
        print("never")
    """,
    "exits in a thread": """
        import sys, threading
        def main():
            print(1)
            sys.exit()
        threading.Thread(target=main).start()
    """,
    "a thread that sleeps": """
        import threading, time
        def main():
            time.sleep(0.01)
            print(1)
        threading.Thread(target=main).start()
    """,
    "a daemon": """
        import threading, time
        def tick():
            while True: time.sleep(0.001)
        threading.Thread(target=tick, daemon=True).start()
        print(1)
    """,
    "a pool": """
        from concurrent.futures import ThreadPoolExecutor
        ThreadPoolExecutor(1).submit(print, 1)
    """,
    "asyncio": """
        import asyncio
        async def main(): print(await asyncio.gather(asyncio.sleep(0, 1), asyncio.sleep(0.001, 2)))
        asyncio.run(main())
    """,
}

DEEP = {
    "a search in a thread": """
        import sys, threading
        sys.setrecursionlimit(1 << 25)
        threading.stack_size(1 << 27)
        def main():
            children = [[n + 1] for n in range(100000)] + [[]]
            def size(node):
                total = 1
                for child in children[node]:
                    total += size(child)
                return total
            print(size(0))
        thread = threading.Thread(target=main)
        thread.start()
        thread.join()
    """,
    "memoized in a thread": """
        import functools, sys, threading
        sys.setrecursionlimit(10**6)
        threading.stack_size(1 << 28)
        @functools.lru_cache(maxsize=None)
        def ways(n):
            return 1 if n < 2 else (ways(n - 1) + ways(n - 2)) % (10**9 + 7)
        threading.Thread(target=lambda: print(ways(30000), ways.cache_info().currsize)).start()
    """,
    "up to the usual limit": "def f(n): return n and 1 + f(n - 1)\nprint(f(995))",
    "up to its own limit": """
        import sys
        print(sys.getrecursionlimit())
        sys.setrecursionlimit(5005)
        def f(n): return n and 1 + f(n - 1)
        print(f(5000), sys.getrecursionlimit())
        sys.setrecursionlimit(2**31 - 1)
    """,
    "asks for stack": """
        import resource
        resource.setrlimit(resource.RLIMIT_STACK, resource.getrlimit(resource.RLIMIT_STACK))
        print(1)
    """,
}

WIDE = {
    "maxsize": "import sys\nprint(sys.maxsize, min(sys.maxsize, 10**15), -sys.maxsize - 1)",
    "bisect": """
        from bisect import bisect, bisect_left
        print(bisect_left(range(10**18), True, key=lambda x: x**3 >= 10**40))
        class Squares:
            def __getitem__(self, x): return x * x
        print(bisect(Squares(), 10**30, 0, 10**18))
    """,
    "bisect near 2 ** 31": """
        import bisect
        print(bisect.bisect_left(range(2 * 10**9), 1999999990))
    """,
    "len": "wide = range(5, 10**12, 7)\nprint(len(wide), wide[10**10], wide[::-1][0], 12 in wide)",
    "len inside try": "try: print(len(range(2**40)))\nexcept Exception: print(-1)",
    "counts that are never reached": """
        import itertools
        print(next(itertools.islice(itertools.count(), 3, 10**18)))
        print(list(zip("ab", itertools.repeat(0, 10**18))), list(enumerate("ab", 10**12)))
    """,
    "counts that mean no limit": """
        import collections, sys
        class Tree:
            def insert(self, key): return key
        items = collections.deque("a b c".split(" ", sys.maxsize), maxlen=10**18)
        items.insert(10**18, Tree().insert(10**18))
        print(list(items), "aa".replace("a", "b", 10**10))
    """,
    "array of long": "from array import array\nprint(sum(array('l', [10**15]) * 2))",
    "hash of numbers": "print(hash(10**15), hash(-0.5), hash((1, (2**40, 2.5))), hash(2**61))",
    "the order of a set": """
        import collections, copy
        pairs = {(a, b) for a in range(4) for b in range(3)}
        print(pairs, list({(1, 2), (3, 4), (5, 6), (0, 1)}), set([10**10, 2.5, -3, 10**11]))
        print(pairs & {(1, 1), (3, 0), (9, 9)}, pairs.union(iter([(7, 7)])), frozenset(pairs))
        pairs -= {(0, 0), (2, 1)}; pairs.discard((1, 1)); pairs.add((8, 8))
        groups = collections.defaultdict(set)
        groups[0].update(copy.deepcopy(pairs))
        print(groups[0], isinstance({}.keys() | [], set), [pairs.pop() for _ in range(len(pairs))])
    """,
    "hash as a key": """
        print(len({hash((n, n * n % 1009)) for n in range(3000)}), hash("a").bit_length() > 32)
    """,
}

FILES = {
    "writes and reads": """
        import json, os, pathlib, pickle, shutil, tempfile
        with open("data.json", "w") as file: json.dump([1], file)
        pathlib.Path("a/b").mkdir(parents=True)
        pathlib.Path("a/b/c").write_bytes(pickle.dumps({2}))
        print(json.load(open("data.json")), pickle.load(open("a/b/c", "rb")))
        print([names for _, _, names in os.walk("a")], os.path.getsize("data.json"))
        shutil.copy("data.json", "a"); shutil.rmtree("a")
        print(os.path.exists("a"), os.path.isdir(tempfile.gettempdir()), os.path.exists(""))
    """,
    "looks one folder up": """
        try: open("../there is no such file")
        except FileNotFoundError as error: print(error.filename)
    """,
    "a database": """
        import sqlite3
        with sqlite3.connect("a.db") as base: base.execute("create table t as select 2 as n")
        print(sqlite3.connect("a.db").execute("select n from t").fetchall())
    """,
    "imports what it wrote": """
        with open("helper.py", "w") as file: file.write("answer = 42")
        import helper
        print(helper.answer)
    """,
    "knows itself": """
        import dataclasses, inspect, os, pickle, sys
        @dataclasses.dataclass
        class Point:
            x: int
        def f(): return 1
        print(__name__, len(sys.argv), os.path.basename(__file__), inspect.getsource(f))
        print(pickle.loads(pickle.dumps(Point(1))), __builtins__.abs(-1))
    """,
}

PROGRAMS = READERS | WRITERS | ENDINGS | DEEP | WIDE | FILES

WITH_NUMPY = {
    "NumPy": """
        import sys
        import numpy as np
        n = int(input())
        a = np.array(sys.stdin.readline().split(), np.int64)
        print(a.cumsum(), np.arange(10**5).sum(), np.searchsorted(np.sort(a), 5))
        np.save("a.npy", a); np.savetxt(sys.stdout, np.load("a.npy"), "%d")
    """,
    "NumPy reads": "import numpy as np\nprint(np.loadtxt(open(0), np.int64, skiprows=1))",
    "NumPy reads a descriptor": """
        import sys, numpy
        print(numpy.fromfile(sys.stdin, numpy.int64, sep=" "))
    """,
}
