"""Waiting in short spells.

Before Python 3.14, a wait without a timeout ignores Ctrl-C on Windows.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

SPELL = 0.1  # seconds


def results_of(futures: Sequence[Future[T]]) -> list[T]:
    """The results in order. A failure is raised once it happens, whichever future it is in."""
    for future in as_finished(futures):
        future.result()
    return [future.result() for future in futures]


def call_off(futures: Iterable[Future[T]]) -> None:
    """Cancel the work that has not begun, and wait for the rest to end."""
    for _ in as_finished([future for future in futures if not future.cancel()]):
        pass


def as_finished(futures: Iterable[Future[T]]) -> Iterator[Future[T]]:
    """Like `as_completed`, but through the futures' own methods, which Dask's have too."""
    pending = list(futures)
    while pending:
        with suppress(TimeoutError, CancelledError):
            pending[0].exception(SPELL)
        for future in [future for future in pending if future.done()]:
            pending.remove(future)
            yield future
