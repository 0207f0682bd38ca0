"""The thread pools, whose own threads must wait only where they can be set aside."""

from __future__ import annotations

import queue
from types import SimpleNamespace
from typing import Any

from alongside._inside.stdlib.replacing import replaces
from alongside._inside.stdlib.threads import scheduler
from alongside._inside.stdlib.threads.modules import gives_way


def patch_futures(base: Any) -> None:
    gives_way(base.Future, "done", while_it_is=False)


def patch_executor(module: Any) -> None:
    def _worker(find_executor: Any, context: Any, work: Any) -> None:
        try:
            context.initialize()
        except BaseException:
            module._base.LOGGER.critical("Exception in initializer:", exc_info=True)
            if executor := find_executor():
                executor._initializer_failed()
            return
        while True:
            _give_way()
            if not work.qsize():
                _offer_more_work(find_executor())
            item = work.get()
            if item is not None:
                item.run(context)
                del item
            elif _has_ended(find_executor()):
                break
        work.put(None)
        context.finalize()

    def _offer_more_work(executor: Any) -> None:
        if executor is not None:
            executor._idle_semaphore.release()

    def _has_ended(executor: Any) -> bool:
        if executor is not None and module._shutdown:
            executor._shutdown = True
        return executor is None or bool(executor._shutdown)

    module._worker = _worker


def _give_way() -> None:
    """Between two tasks, so that the one who waits sees results as they come, and can cancel."""
    if scheduler.current.earlier_deadline is not None or scheduler.turn_is_over():
        scheduler.wait(scheduler.never, 0, is_sleep=True, may_leave=True)


def patch_pool(module: Any) -> None:
    """Only `ThreadPool` gets as far as these handlers, since a process cannot be started."""
    pool, handle_tasks = module.Pool, module.Pool._handle_tasks

    @replaces(module.ThreadPool)
    def __init__(
        self: Any, processes: int | None = None, initializer: Any = None, initargs: Any = ()
    ) -> None:
        context = SimpleNamespace(SimpleQueue=queue.SimpleQueue)
        pool.__init__(self, processes, initializer, initargs, context=context)

    def _handle_workers(cache: Any, batches: Any, *others: Any) -> None:
        thread, changes = module.threading.current_thread(), others[-1]
        while thread._state == module.RUN or (cache and thread._state != module.TERMINATE):
            changes.get()
        batches.put(None)

    def _handle_tasks(batches: Any, put: Any, results: Any, workers: Any, cache: Any) -> None:
        while True:
            batch = batches.get()
            if batch is None:
                break
            only = SimpleNamespace(get=iter([batch, None]).__next__)
            handle_tasks(only, put, queue.SimpleQueue(), [], cache)
        results.put(None)
        for _ in workers:
            put(None)

    pool._handle_workers = staticmethod(_handle_workers)
    pool._handle_tasks = staticmethod(_handle_tasks)
    module.ThreadPool._get_sentinels = lambda self: []
    gives_way(module.ApplyResult, "ready", while_it_is=False)
