"""Many fits at once, on any `concurrent.futures` executor."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypeVar

from alma_models.errors import AlmaError, UnreliableFitWarning, warn
from alma_models.fitting import fit
from alma_models.results.record import Fit
from alma_models.waiting import results_of

Name = TypeVar("Name", bound=Hashable)
Result = TypeVar("Result")


def fit_many(
    runs: Mapping[Name, Mapping[str, Any]], *, executor: Executor | None = None, **shared: Any
) -> dict[Name, Fit]:
    """Call `fit` once for each entry of `runs`, and return the fits under the same names.

    Parameters
    ----------
    runs : mapping
        Each run's own arguments, such as `{"mace": {"model": "mace"}, "again": {"seed": 1}}`.
    executor : concurrent.futures.Executor, optional
        Threads, spawned processes, or Dask's `client.get_executor()`. By default, one by one.
    **shared
        Arguments for every run, such as `data`.
    """
    if not isinstance(runs, Mapping) or not all(isinstance(r, Mapping) for r in runs.values()):
        raise AlmaError("fit_many takes each run's arguments by name: {'a': {'model': 'mace'}}.")
    quiet = {} if executor is None else {"progress": False}
    jobs = {name: partial(fit, **{**quiet, **shared, **own}) for name, own in runs.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnreliableFitWarning)  # said below, with the run's name
        fits = run_all(jobs, executor)
    for name, result in fits.items():
        if result.run.problems:
            warn(f"Do not rely on {name!r}. {' '.join(result.run.problems)}", UnreliableFitWarning)
    return fits


def run_all(
    jobs: Mapping[Name, Callable[[], Result]], executor: Executor | None
) -> dict[Name, Result]:
    """Each job's result. A failure cancels the jobs that have not begun, and names its own."""
    context = getattr(executor, "_mp_context", None)
    if context is not None and context.get_start_method() == "fork":
        raise AlmaError(
            "JAX hangs in forked processes. Make the pool with "
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")).'
        )
    futures = {} if executor is None else {name: executor.submit(job) for name, job in jobs.items()}
    results = {}
    try:
        for name, job in jobs.items():
            try:
                results[name] = results_of([futures[name]])[0] if futures else job()
            except Exception as error:
                error.add_note(f"In the run {name!r}.")
                raise
    finally:
        for future in futures.values():
            future.cancel()
    return results
