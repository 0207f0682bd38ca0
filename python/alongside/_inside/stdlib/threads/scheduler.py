"""Decides which thread runs.

A thread that was started runs when another one waits, on top of that one's frames. So a thread
lower on the stack cannot go on until those above it have left. One that must wait for a lower
thread leaves the stack: it is *set aside* if its frames can be made again, and is *stuck* if not.
A stuck thread does no harm until it should go on. Then the main thread gets a `RuntimeError`.
"""

from __future__ import annotations

import _thread
import contextlib
import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterator
from math import inf
from time import monotonic
from time import sleep as _system_sleep
from types import FrameType
from typing import Any, NamedTuple, NoReturn

# A sleep may end late, and a thread that could go on may be kept waiting. These are the limits in
# seconds. Only a thread that is not a daemon, and waits for a time, is likely to end by itself.
_SHORT_PATIENCE, _LONG_PATIENCE = 1.0, 30.0
# CPython's switch interval.
_TURN = 0.005
# Threads that sleep on top of one another all count against one recursion limit.
_MOST_SLEEPERS = 16


class Wait(NamedTuple):
    is_over: Callable[[], object]
    deadline: float = inf
    is_sleep: bool = False

    def due(self) -> float:
        return -inf if self.is_over() else self.deadline


class Runner:
    """One thread. It also serves `threading` as the thread's handle."""

    _idents = itertools.count(_thread.get_ident(), 4096)

    def __init__(self, name: str, body: Callable[[], object], daemon: bool = False) -> None:
        self.name, self.body, self.daemon = name, body, daemon
        self.ident = next(self._idents)
        self.wait = Wait(lambda: True)
        # The deadline of a wait that began before the thread came onto the stack.
        self.earlier_deadline: float | None = None
        self.frames: list[tuple[FrameType, int]] = []
        self.locks_held = self.polls = 0
        self.ran_at = self.slept_with_locks = 0.0
        self.kept_since = inf
        self.done = self.is_stuck = self.timed_out = False
        self.place = ""

    def enter(self) -> None:
        """Runs the body, or the rest of it. Subclasses add what belongs to a thread."""
        call_body(self)

    def is_done(self) -> bool:
        return self.done

    def join(self, timeout: float | None = None) -> None:
        wait(self.is_done, timeout)


current = main = Runner("MainThread", lambda: None)
stack = [main]
_idle: deque[Runner] = deque()
_stuck: list[Runner] = []


def start(runner: Runner) -> None:
    from alongside._inside.stdlib.threads import loops

    loops.watch()
    _idle.append(runner)


def call_body(runner: Runner) -> None:
    """The frames above this one are the thread's own."""
    runner.body()


def wait(
    is_over: Callable[[], object],
    timeout: float | None,
    *,
    is_sleep: bool = False,
    may_leave: bool = False,
) -> bool:
    """Runs other threads until `is_over()` or the timeout, and says which it was.

    With `may_leave`, the caller has done nothing yet, so it can be called again from its top.
    """
    me = current
    deadline = inf if timeout is None else monotonic() + timeout
    is_back = me.earlier_deadline is not None
    if me.earlier_deadline is not None:
        deadline, me.earlier_deadline = me.earlier_deadline, None
    if is_over():
        return True
    if is_back and deadline <= monotonic():
        return False
    outer, me.wait, me.kept_since = me.wait, Wait(is_over, deadline, is_sleep), inf
    if may_leave and me is not main:
        _try_to_set_aside()
    _run_others(me)
    me.wait = outer  # A finalizer may have waited during another wait.
    return bool(is_over())


def never() -> bool:
    return False


def is_polling() -> bool:
    """Notes that the thread found something not ready. True if it keeps asking, and has company."""
    if not (_idle or _stuck or current is not main):
        return False
    current.polls += 1
    return current.earlier_deadline is not None or (current.polls > 2 and turn_is_over())


def turn_is_over() -> bool:
    return monotonic() > current.ran_at + _TURN


def catch_up(reports: bool = True) -> None:
    """Between calls, runs the threads that can go on, and leaves those that wait for a time."""
    if not (_idle or _stuck):
        return
    limit = monotonic() + _SHORT_PATIENCE
    main.wait, main.kept_since = Wait(never, monotonic(), is_sleep=True), inf
    began = main.wait.deadline
    while runner := _next(began, ran_before=limit):
        _run(runner)
    if reports:
        _report([runner for runner in _stuck if not runner.timed_out])


def finish(seconds: float) -> None:
    """Gives threads that are not daemons a last while to end."""

    def have_ended() -> bool:
        return all(runner.daemon or runner.wait.due() > limit for runner in _idle)

    limit = monotonic() + seconds
    if _idle or _stuck:
        wait(have_ended, seconds, is_sleep=True)


def join_all() -> None:
    """Waits for every thread that is not a daemon, as CPython does at the end of a program."""
    if _idle or _stuck:
        wait(lambda: all(runner.daemon for runner in (*stack[1:], *_idle, *_stuck)), None)


def abandon() -> None:
    """No thread that waits now will run again, as at the end of a process."""
    _idle.clear()
    _stuck.clear()


def _run_others(me: Runner) -> None:
    is_over, deadline, is_sleep = me.wait
    began, stuck_before, any_ran = monotonic(), list(_stuck), False
    alone = is_sleep and _should_sleep_alone(me, deadline - began)
    try:
        while not is_over():
            now = monotonic()
            limit = _limit(me, now)
            if limit < min(now, deadline):
                _get_stuck()
            runner = None if alone else _next(min(now, deadline), ran_before=deadline)
            if runner:
                _run(runner)
                any_ran = True
                continue
            if now >= deadline:
                if me is main and not alone:
                    _report([each for each in stuck_before if not (each.timed_out and any_ran)])
                return
            soonest = min([deadline, *(() if alone else (each.wait.deadline for each in _idle))])
            if me is not main and (soonest == inf or soonest > limit):
                _get_stuck()
            if deadline == inf and soonest > began + _SHORT_PATIENCE:
                _report(_stuck, even_if_not_due=soonest == inf)
            _system_sleep(max(0.0, min(soonest - now, 3600.0)))
    finally:
        me.ran_at, me.polls = monotonic(), 0


def _should_sleep_alone(me: Runner, seconds: float) -> bool:
    """Threads that ran now and wanted one of this thread's locks would get stuck."""
    me.slept_with_locks = me.slept_with_locks + max(seconds, _TURN) if me.locks_held else 0.0
    is_polling_for_them = me.slept_with_locks > max(_SHORT_PATIENCE, 2 * seconds)
    return (me.locks_held > 0 and not is_polling_for_them) or len(stack) > _MOST_SLEEPERS


def _limit(me: Runner, now: float) -> float:
    """The time by which this thread must have left the stack, for the sake of the lower ones."""
    if me is main:
        return inf
    likely_to_end = not me.daemon and me.wait.deadline < inf
    patience = _LONG_PATIENCE if likely_to_end else _SHORT_PATIENCE
    limit = inf
    for lower in stack[:-1]:
        if lower.wait.is_over():
            lower.kept_since = min(lower.kept_since, now)
            limit = min(limit, lower.kept_since + patience)
        else:
            limit = min(limit, lower.wait.deadline + (patience if lower.wait.is_sleep else 0.0))
    return limit


def _next(due_by: float, ran_before: float) -> Runner | None:
    """Takes the idle thread that can go on first."""
    chosen, earliest = None, due_by
    for runner in _idle:
        if runner.ran_at <= ran_before and (due := runner.wait.due()) <= earliest:
            if chosen is None or due < earliest:
                chosen, earliest = runner, due
            if due == -inf:
                break
    if chosen:
        _idle.remove(chosen)
    return chosen


def _run(runner: Runner) -> None:
    global current
    from alongside._inside.stdlib.threads import frames, loops

    if runner.frames:
        if not frames.can_return(runner.frames):  # A function that it called has been replaced.
            _stuck.append(runner)
            return
        frames.prepare_return(runner.frames)
        runner.earlier_deadline, runner.frames = runner.wait.deadline, []
    loops.note_wait(current.wait)
    runner.ran_at, runner.polls = monotonic(), 0
    stack.append(runner)
    current = runner
    try:
        with _own_interpreter_state():
            runner.enter()
    except frames.Unwinding:
        runner.ran_at = monotonic()
        (_stuck if runner.is_stuck else _idle).append(runner)
    else:
        runner.done = True
        del runner.body, runner.wait
    finally:
        frames.settle()
        stack.pop()
        current = stack[-1]


@contextlib.contextmanager
def _own_interpreter_state() -> Iterator[None]:
    """What CPython keeps for each thread is hidden from the next, and put back afterwards."""
    tracer, profiler = sys.gettrace(), sys.getprofile()
    asyncio: Any = sys.modules.get("_asyncio")
    if loop := asyncio and asyncio._get_running_loop():
        task = asyncio._swap_current_task(loop, None)
        asyncio._set_running_loop(None)
    if tracer or profiler:
        sys.settrace(None)
        sys.setprofile(None)
    try:
        yield
    finally:
        if asyncio := sys.modules.get("_asyncio"):
            asyncio._set_running_loop(loop or None)
        if loop:
            asyncio._swap_current_task(loop, task)
        if (sys.gettrace(), sys.getprofile()) != (tracer, profiler):
            sys.settrace(tracer)
            sys.setprofile(profiler)


def _own_frames() -> list[tuple[FrameType, int]]:
    """The current thread's frames outside this module, innermost first."""
    found = []
    frame: Any = sys._getframe()
    while frame.f_code is not call_body.__code__:
        if frame.f_globals is not globals():
            found.append((frame, frame.f_lasti))
        frame = frame.f_back
    return [*found, (frame, frame.f_lasti)]


def _try_to_set_aside() -> None:
    from alongside._inside.stdlib.threads import frames

    if frames.can_return(own := _own_frames()):
        current.frames = own
        frames.unwind(own)


def _get_stuck() -> NoReturn:
    from alongside._inside.stdlib.threads import frames

    me = current
    me.frames, me.is_stuck = _own_frames(), True
    me.timed_out = any(
        not (lower.wait.is_sleep or lower.wait.is_over()) and lower.wait.deadline < me.wait.deadline
        for lower in stack[:-1]
    )
    for frame, _ in me.frames:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package != "alongside" and package not in sys.stdlib_module_names:
            me.place = f" at {frame.f_code.co_filename}:{frame.f_lineno}"
            break
    frames.unwind(me.frames)


def _report(candidates: list[Runner], even_if_not_due: bool = False) -> None:
    """Raises if one of these stuck threads should go on. Each is reported as due only once."""
    now = monotonic()
    due = [runner for runner in candidates if runner in _stuck and runner.wait.due() <= now]
    if due:
        for runner in due:
            _stuck.remove(runner)
    elif not even_if_not_due:
        return
    if blamed := due or candidates:
        raise RuntimeError(
            f"threads cannot interleave in a sandbox, and {blamed[0].name!r} would have to go on "
            f"from the middle of its wait{blamed[0].place}; let each thread run to its end without "
            "waiting for the one that waits for it (give a queue no `maxsize`, or use a pool)"
        )
    raise RuntimeError(
        "this wait would never end: threads cannot interleave in a sandbox, and no other thread "
        "can go on"
    )
