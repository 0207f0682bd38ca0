"""Threads in a Python guest give CPython's results, or raise."""

import textwrap
import time

import pytest
from snippets_kit import cases, native

import alongside

PRELUDE = """
import asyncio, queue, sys, threading, time
from concurrent.futures import *
result = []
def start(target, *args, **options):
    thread = threading.Thread(target=target, args=args, **options)
    thread.start()
    return thread
def join(*threads):
    for thread in threads:
        thread.join()
"""

WORKING = {
    "names and identities": """
        def work():
            me = threading.current_thread()
            result.append((me.name, me.is_alive(), me.ident == threading.get_ident() != outer))
        outer = threading.get_ident()
        threading.stack_size(1 << 20)
        thread = start(work, name="one")
        threading.stack_size(0)
        thread.join()
        result += [thread.is_alive(), thread in threading.enumerate()]
    """,
    "subclass and lock": """
        class Adder(threading.Thread):
            total, lock = 0, threading.Lock()
            def run(self):
                for _ in range(3):
                    with self.lock:
                        seen = Adder.total
                        time.sleep(0.001)
                        Adder.total = seen + 1
        threads = [Adder() for _ in range(5)]
        [thread.start() for thread in threads]
        join(*threads)
        result = Adder.total
    """,
    "locals and context variables": """
        import contextvars, decimal
        class Local(threading.local):
            def __init__(self): self.items = []
        local, variable = Local(), contextvars.ContextVar("v", default=0)
        def work(n):
            local.items.append(n)
            result.append((local.items, variable.get()))
            decimal.getcontext().prec = 3
        local.items.append("main"); variable.set(1)
        for n in range(2): join(start(work, n))
        result += [local.items, decimal.getcontext().prec]
    """,
    "excepthook": """
        old, threading.excepthook = threading.excepthook, lambda a: result.append(a.exc_type)
        join(start(lambda: 1 / 0))
        threading.excepthook = old
    """,
    "misused locks": """
        lock, recursive = threading.Lock(), threading.RLock()
        with recursive, recursive:
            join(start(lambda: result.append(recursive.acquire(timeout=0.01))))
        result += [lock.acquire(), lock.acquire(False), lock.locked(), lock.release()]
        for call in (lock.release, recursive.release, lambda: lock.acquire(False, 1),
                     lambda: __import__("pickle").dumps(lock), lambda: time.sleep(-1)):
            try: call()
            except Exception as error: result.append(repr(error))
    """,
    "event as a starting gate": """
        gate = threading.Event()
        threads = [start(lambda: result.append(gate.wait())) for _ in range(3)]
        gate.set()
        join(*threads)
    """,
    "condition between two threads": """
        changed, items = threading.Condition(), []
        def consume():
            with changed:
                changed.wait_for(lambda: items)
                result.append(items.pop())
        def produce():
            with changed:
                items.append(7)
                changed.notify()
        join(start(consume), start(produce))
    """,
    "barrier passed once": """
        barrier = threading.Barrier(4)
        join(*[start(lambda: result.append(barrier.wait())) for _ in range(4)])
        result.sort()
    """,
    "semaphore around a sleep": """
        slots = threading.BoundedSemaphore(2)
        def work(n):
            with slots:
                time.sleep(0.005)
                result.append(n)
        join(*[start(work, n) for n in range(6)])
        result.sort()
    """,
    "sleepers end in the order of their times": """
        def work(n):
            time.sleep(n / 5)
            result.append(n)
        join(*[start(work, n) for n in (2, 1, 3)])
    """,
    "timers fire or are cancelled": """
        timers = [threading.Timer(delay, result.append, [delay]) for delay in (0.3, 0.01, 100)]
        [timer.start() for timer in timers]
        time.sleep(0.02)
        timers[2].cancel()
        join(*timers)
    """,
    "workers ended by a sentinel": """
        work = queue.Queue()
        def worker():
            for item in iter(work.get, None):
                result.append(item * item)
        threads = [start(worker) for _ in range(3)]
        for item in [*range(10), None, None, None]: work.put(item)
        join(*threads)
        result.sort()
    """,
    "sentinels after the queue is joined": """
        work, totals = queue.Queue(), []
        def worker():
            total = 0
            try:
                while True:
                    item = work.get()
                    if item is None:
                        break
                    total += item
                    work.task_done()
            finally:
                totals.append(total)
        threads = [start(worker) for _ in range(3)]
        for batch in range(3):
            for item in range(10): work.put(item)
            work.join()
            result.append(len(totals))
        for _ in threads: work.put(None)
        join(*threads)
        result += [len(totals), sum(totals)]
    """,
    "an idle daemon runs none of its handlers": """
        import contextlib
        work = queue.Queue()
        def worker():
            with contextlib.ExitStack() as stack:
                stack.callback(result.append, "exit")
                try:
                    for item in iter(work.get, None):
                        result.append(item)
                        work.task_done()
                except BaseException:
                    result.append("except")
                finally:
                    result.append("finally")
        thread = start(worker, daemon=True)
        work.put(1)
        work.join()
        result += [thread.is_alive(), sys.exc_info()]
    """,
    "main fills a bounded queue": """
        class Consumer(threading.Thread):
            work = queue.Queue(2)
            def run(self):
                self.loop()
            def loop(self):
                while (item := self.work.get()) is not None:
                    result.append(item)
        consumer = Consumer(); consumer.start()
        for item in [*range(9), None]: consumer.work.put(item)
        consumer.join()
    """,
    "an endless producer on a bounded queue": """
        batches = queue.Queue(2)
        def produce():
            n = 0
            while True:
                batch = [n] * 2
                batches.put(batch)
                n += 1
        start(produce, daemon=True)
        result = [batches.get() for _ in range(7)]
    """,
    "a monitor with a period": """
        stop, ticks = threading.Event(), []
        def monitor():
            while not stop.wait(0.005):
                ticks.append(1)
            result.append("stopped")
        thread = start(monitor)
        while len(ticks) < 3: time.sleep(0.005)
        stop.set(); thread.join()
    """,
    "a worker with a timeout and a stop flag": """
        stop, work = threading.Event(), queue.Queue()
        def worker():
            while not stop.is_set():
                try:
                    item = work.get(timeout=0.01)
                except queue.Empty:
                    continue
                result.append(item); work.task_done()
        thread = start(worker)
        for item in range(3):
            work.put(item); work.join(); time.sleep(0.015)
        stop.set(); thread.join()
    """,
    "computing until told to stop": """
        stop = threading.Event()
        def count():
            n = 0
            while not stop.is_set():
                n += 1
            result.append("stopped")
        thread = start(count)
        time.sleep(0.02); stop.set(); thread.join()
    """,
    "polling": """
        def work():
            for n in range(3):
                time.sleep(0.01)
                result.append(n)
        thread = start(work)
        while thread.is_alive(): time.sleep(0.001)
        thread = start(work)
        while thread.is_alive(): pass
        flag = []
        start(flag.append, 1)
        while not flag: pass
    """,
    "a join that times out": """
        def spin():
            n = 0
            while not result and n >= 0:
                n += 1
        thread = start(spin, daemon=True)
        thread.join(0.05)
        result.append(thread.is_alive())
    """,
    "executor": """
        local = threading.local()
        def work(n):
            return n * local.factor, threading.current_thread().name.startswith("mine")
        with ThreadPoolExecutor(3, "mine", lambda: setattr(local, "factor", 2)) as pool:
            result += [pool.submit(work, n).result() for n in range(3)]
            result += pool.map(work, range(500))
            result.append(repr(pool.submit(divmod, 1, 0).exception())[:17])
            result.append(pool.submit(lambda: pool.submit(work, 9).result()).result())
    """,
    "futures complete in the order of their times": """
        def work(n):
            time.sleep(n / 5)
            return n
        with ThreadPoolExecutor(3) as pool:
            futures = [pool.submit(work, n) for n in (3, 1, 2)]
            done, waiting = wait(futures, return_when=FIRST_COMPLETED)
            result += [[each.result() for each in done], len(waiting)]
            result += [each.result() for each in as_completed(futures)]
    """,
    "a future times out and another is cancelled": """
        def slow():
            time.sleep(0.4)
            return "late"
        with ThreadPoolExecutor(1) as pool:
            first, second = pool.submit(slow), pool.submit(slow)
            try: first.result(timeout=0.02)
            except TimeoutError: result.append("timeout")
            result += [second.cancel(), first.result()]
    """,
    "tasks that sleep inside loops": """
        def work(n):
            for _ in range(2): time.sleep(0.001)
            return n
        with ThreadPoolExecutor(40) as pool:
            result = list(pool.map(work, range(100)))
    """,
    "multiprocessing's pool of threads": """
        from multiprocessing.pool import ThreadPool
        import multiprocessing.dummy
        with ThreadPool(3) as pool:
            result += [pool.map(abs, range(-9, 0)), pool.starmap(pow, [(2, 3)])]
            result += [list(pool.imap(str, range(3))), pool.apply(max, (1, 2))]
            try: pool.map(int, ["x"])
            except ValueError: result.append("error")
        pool = multiprocessing.dummy.Pool(2)
        pending = pool.map_async(abs, [-1, -2])
        pool.close(); pool.join()
        result.append(pending.get())
    """,
    "logging through a listener": """
        import logging, logging.handlers
        records, handler = queue.SimpleQueue(), logging.Handler()
        handler.emit = lambda record: result.append(record.getMessage())
        listener = logging.handlers.QueueListener(records, handler)
        logger = logging.Logger("mine"); logger.addHandler(logging.handlers.QueueHandler(records))
        listener.start()
        logger.error("one"); records.qsize() and time.sleep(0.01); logger.error("two")
        listener.stop()
    """,
    "asyncio": """
        async def after(delay):
            await asyncio.sleep(delay)
            return delay
        async def main():
            result.append(await asyncio.gather(after(0.02), after(0.01)))
            try:
                async with asyncio.timeout(0.01): await after(60)
            except TimeoutError: result.append("timeout")
            items = asyncio.Queue(1)
            async def produce():
                for n in range(3): await items.put(n)
            async with asyncio.TaskGroup() as group:
                group.create_task(produce())
                result.append([await items.get() for _ in range(3)])
        asyncio.run(main())
    """,
    "asyncio with threads": """
        async def three(): return 3
        def slow(n):
            time.sleep(n / 10)
            result.append(n)
        async def main():
            await asyncio.gather(*(asyncio.to_thread(slow, n) for n in (3, 1)))
            loop = asyncio.get_running_loop()
            result.append(await loop.run_in_executor(None, asyncio.run, three()))
            join(start(lambda: result.append(asyncio.run(three()))))
            result.append(asyncio.current_task() is not None)
        asyncio.run(main())
    """,
    "the low-level module": """
        import _thread
        done = _thread.allocate_lock(); done.acquire()
        _thread.start_new_thread(lambda n: (result.append(n), done.release()), (1,))
        done.acquire()
    """,
}

REFUSED = {
    "events in turn": """
        ping, pong = threading.Event(), threading.Event()
        thread = start(lambda: (ping.set(), pong.wait()))
        ping.wait(); pong.set(); thread.join()
    """,
    "a barrier passed twice": """
        barrier = threading.Barrier(2)
        join(*[start(lambda: [barrier.wait() for _ in range(3)]) for _ in range(2)])
    """,
    "a for loop that fills a bounded queue": """
        batches = queue.Queue(2)
        def produce():
            for n in range(9): batches.put(n)
        start(produce)
        result = [batches.get() for _ in range(9)]
    """,
    "a timeout that only a stuck thread would prevent": """
        batches = queue.Queue(1)
        def produce():
            for n in range(9): batches.put(n)
        start(produce)
        result = [batches.get(timeout=0.05) for _ in range(9)]
    """,
    "work left for a stuck thread": """
        work = queue.Queue()
        start(lambda: result.extend(iter(work.get, None)))
        time.sleep(0.01)
        work.put(1)
    """,
    "a lock taken twice": "lock = threading.Lock(); lock.acquire(); lock.acquire()",
    "an empty queue": "queue.SimpleQueue().get()",
    "a future that nothing completes": "asyncio.run(asyncio.Event().wait())",
}


@cases(WORKING)
def test_threads_give_the_native_result(new_guest, code):
    code = PRELUDE + textwrap.dedent(code)
    assert new_guest()(code) == native(code)


@cases(REFUSED)
def test_a_wait_that_needs_threads_to_interleave_raises(new_guest, code):
    run = new_guest()
    with pytest.raises(alongside.GuestError, match=r"RuntimeError: .*threads cannot interleave"):
        run(PRELUDE + textwrap.dedent(code))
    assert run("result = []; join(start(result.append, 1))") == "[1]"


def test_a_thread_that_was_never_joined_has_run_by_the_next_call(new_guest):
    run = new_guest()
    run(PRELUDE + "start(result.append, 1)")
    assert run("") == "[1]"


def test_a_timer_that_ran_out_between_calls_has_fired_by_the_next(new_guest):
    run = new_guest()
    run(PRELUDE + "threading.Timer(0.05, result.append, [1]).start()")
    time.sleep(0.06)
    assert run("") == "[1]"


def test_a_worker_and_a_pool_serve_many_calls(new_guest):
    run = new_guest()
    run(PRELUDE)
    run("""
        work, pool = queue.Queue(), ThreadPoolExecutor(2)
        def worker():
            while True:
                item = work.get()
                result.append(item)
        start(worker)
    """)
    for n in range(3):
        run(f"work.put(pool.submit(abs, -{n}).result())")
    assert run("") == "[0, 1, 2]"
