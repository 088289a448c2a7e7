"""Running compiled work side by side, and showing its progress.

JAX releases the interpreter's lock while it computes, so threads use every core. Unlike extra CPU
devices, they need no setting that must be made before JAX starts.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

from alma_models.waiting import call_off, results_of

T = TypeVar("T")

_worker = threading.local()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Any], T], jobs: Iterable[Any], parallel: bool = True) -> list[T]:
    """`map`, a job per core. Ctrl-C or an error stops the others at their next `checkpoint`."""
    jobs = list(jobs)
    if not parallel or len(jobs) < 2:
        return [function(job) for job in jobs]
    stop = threading.Event()
    pool = ThreadPoolExecutor(cores(), "alma", lambda: setattr(_worker, "stop", stop))
    futures: list[Future[T]] = []
    try:
        futures.extend(pool.submit(function, job) for job in jobs)
        return results_of(futures)
    finally:
        stop.set()
        call_off(futures)
        pool.shutdown()


def checkpoint() -> None:
    """Give up if the caller of `in_threads` has."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise InterruptedError


def progress_bar(shown: bool | None, description: str, total: int | None = None) -> tqdm:
    """A bar on stderr that clears itself. By default it is shown only if someone is watching."""
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(desc=description, total=total, disable=not shown, leave=False, unit=" steps")
