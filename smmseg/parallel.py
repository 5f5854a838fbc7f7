"""Threads for the parts of one job. NumPy releases the GIL, so they run side by side."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from smmseg.cgroups import core_quotas

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""Called with the number of steps done, and the most that there can be."""

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def available_cores() -> int:
    """Return the number of cores that this process may run on, and has the quota to keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Use at most this many threads within the block, instead of one for each core."""
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, whose own would only fight with those of `thread_map`."""
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":  # As the command line starts it.
        yield
    else:
        with _libraries().limit(limits=1, user_api="blas"):
            yield


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `function` of each item, in order. A call from inside another runs serially."""
    _keep_scratch_memory()
    items, threads = list(items), _limit.get() or available_cores()
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    try:
        results = _pool(threads, os.getpid()).map(function, items)
    except RuntimeError as error:  # No room for a thread's stack, as under `ulimit -v`.
        raise MemoryError from error
    return list(results)


@cache
def _quotas() -> tuple[int, ...]:
    return tuple(core_quotas())


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Return a lasting pool. A forked child inherits no threads, so each process has its own."""
    return ThreadPoolExecutor(threads, initializer=_limit.set, initargs=(1,))


@cache
def _keep_scratch_memory() -> None:
    """Stop glibc from returning each temporary array to the kernel, to fault it in again.

    Freeing one large block raises its thresholds to that size (see M_MMAP_THRESHOLD in
    mallopt(3)). That makes an EM iteration up to three times quicker, and is harmless elsewhere.
    """
    bytes(31 * 2**20)
