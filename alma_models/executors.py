"""Running jobs on any `concurrent.futures` executor, just as they would run here."""

import multiprocessing
import os
import pickle
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, TypeVar

import cloudpickle

from alma_models.errors import AlmaError, gathering, warn
from alma_models.waiting import results_of

Name = TypeVar("Name", bound=Hashable)
Result = TypeVar("Result")


def run_all(
    jobs: Mapping[Name, Callable[[], Result]], executor: Executor | None
) -> dict[Name, Result]:
    """Each job's result. A failure cancels the jobs that have not begun, and names its own."""
    results, futures, said = {}, {}, set()
    try:
        if executor is not None:
            for name, job in jobs.items():
                # Dask answers equal calls with one result, so no two are equal.
                futures[name] = executor.submit(_work, _Parcel(job), os.getpid(), uuid.uuid4().hex)
        for name, job in jobs.items():
            with naming(name):
                if executor is None:
                    results[name] = job()
                    continue
                results[name], notices = results_of([futures[name]])[0].open()
            for notice in notices:
                if notice not in said:
                    said.add(notice)
                    warn(*notice)
    finally:
        for future in futures.values():
            future.cancel()
    return results


@contextmanager
def naming(run: Hashable) -> Iterator[None]:
    """Say in which run an error arose."""
    try:
        yield
    except Exception as error:
        error.add_note(f"In the run {run!r}.")
        raise


class _Parcel:
    """Holds anything. If it goes to another process, it takes along the code that cannot be
    imported there, such as a model in a script or a notebook."""

    def __init__(self, content: Any, packed: bool = False) -> None:
        self.content, self.packed = content, packed

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.content if self.packed else _packed(self.content), True)

    def open(self) -> Any:
        return pickle.loads(self.content) if self.packed else self.content


def _packed(content: Any) -> bytes:
    try:
        return cloudpickle.dumps(content)
    except (TypeError, pickle.PicklingError):  # a function that holds a lock can still go by name
        return pickle.dumps(content)


def _work(job: _Parcel, caller: int, _unique: str) -> _Parcel:
    parent = multiprocessing.parent_process()
    if parent and parent.pid == caller and multiprocessing.get_start_method() == "fork":
        raise AlmaError(
            "JAX hangs in forked processes. Make the pool with "
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")).'
        )
    with gathering() as notices:
        try:
            return _Parcel((job.open()(), notices))
        except Exception as error:
            for message, _ in notices:
                error.add_note(message)
            raise
