"""Many jobs, on the cores of this machine or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from threading import Thread
from typing import TypeVar

from smmseg.errors import InputError, LimitError, SettingsError, SmmsegError
from smmseg.parallel import available_cores, thread_limit

Job = TypeVar("Job")
Result = TypeVar("Result")
Opener = Callable[[], AbstractContextManager[futures.Executor]]

_DASK_WINDOW = 4096  # Enough to keep a cluster busy however it grows.
_WINDOWS_WORKERS = 61  # The most that a pool of processes can wait on there.
_LOST = "lost the scheduler; run again with --resume"
_DIED = "the worker died, perhaps for lack of memory"


def run_all(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[int, Result | BaseException]]:
    """Yield each job's index with its result, or with the error that ended it, as jobs finish.

    Args:
        function: What to do with a job. It and the jobs are sent to other processes.
        jobs: The jobs.
        workers: How many run at once. The default is one for each core, or all that Dask takes.
        scheduler: The address of a Dask scheduler, instead of local processes.
    """
    opener: Opener
    if scheduler:
        opener, window, threads = partial(_cluster, scheduler), workers or _DASK_WINDOW, 1
    else:
        most = _WINDOWS_WORKERS if sys.platform == "win32" else len(jobs)
        window = max(min(workers or available_cores(), len(jobs), most), 1)
        opener, threads = partial(_processes, window), max(available_cores() // window, 1)
    tasks = [partial(_limited, threads, function, job) for job in jobs]

    # A dead process takes its whole pool down. The jobs that were running are then tried again
    # one at a time, which finds the guilty one and gives it all the memory.
    suspects: deque[int] = deque()
    for index, outcome in _outcomes(opener, tasks, deque(range(len(jobs))), window):
        if isinstance(outcome, futures.BrokenExecutor):
            suspects.append(index)
        else:
            yield index, outcome
    for index, outcome in _outcomes(opener, tasks, suspects, 1):
        yield index, LimitError(_DIED) if isinstance(outcome, futures.BrokenExecutor) else outcome


def _outcomes(
    opener: Opener, tasks: Sequence[Callable[[], Result]], waiting: deque[int], window: int
) -> Iterator[tuple[int, Result | BaseException]]:
    """Run the waiting tasks, `window` at a time, opening a new executor when one breaks."""
    while waiting:
        with opener() as executor:
            running: dict[futures.Future[Result], int] = {}
            while _fill(executor, tasks, waiting, running, window):
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    if future.cancelled():
                        raise SmmsegError(_LOST)
                    yield running.pop(future), future.exception() or future.result()


def _fill(
    executor: futures.Executor,
    tasks: Sequence[Callable[[], Result]],
    waiting: deque[int],
    running: dict[futures.Future[Result], int],
    window: int,
) -> bool:
    """Move tasks from waiting to running while the executor takes them. Return whether any run."""
    with suppress(futures.BrokenExecutor):
        while waiting and len(running) < window:
            future = executor.submit(tasks[waiting[0]])
            running[future] = waiting.popleft()
    return bool(running)


def _limited(threads: int, function: Callable[[Job], Result], job: Job) -> Result:
    with thread_limit(threads):
        return function(job)


def _processes(workers: int) -> futures.Executor:
    context = multiprocessing.get_context("spawn")  # Forking is unsafe under a progress thread.
    return futures.ProcessPoolExecutor(workers, context, initializer=_follow_parent)


def _follow_parent() -> None:
    """Make a worker stop quietly on Ctrl-C, and when the command itself is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: sys.exit(130))
    Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[futures.Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise SettingsError("--scheduler needs Dask: pip install 'smmseg[dask]'") from None
    for name in list(logging.root.manager.loggerDict):  # They log a lost link with its traceback.
        if name.startswith(("distributed", "tornado")):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        except Exception:  # Each call to a client that is cut off fails in a way of its own.
            if client.status == "running":
                raise
            raise SmmsegError(_LOST) from None
