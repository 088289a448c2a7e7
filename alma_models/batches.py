"""Many fits at once, on any `concurrent.futures` executor."""

import warnings
from collections.abc import Hashable, Mapping
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from typing import Any, TypeVar

from alma_models import models
from alma_models.data.base import Data
from alma_models.errors import AlmaError, UnreliableFitWarning, warn
from alma_models.executors import naming, run_all
from alma_models.fitting import fit
from alma_models.reading import as_annotations
from alma_models.results.record import Fit, open_fit

Name = TypeVar("Name", bound=Hashable)


def fit_many(
    runs: Mapping[Name, Mapping[str, Any]], *, executor: Executor | None = None, **shared: Any
) -> dict[Name, Fit]:
    """Call `fit` once for each entry of `runs`, and return the fits under the same names.

    Parameters
    ----------
    runs : mapping
        Each run has its own arguments: `{"mace": {"model": "mace"}, "again": {"seed": 1}}`.
    executor : concurrent.futures.Executor, optional
        It may have threads or spawned processes, or be Dask's. By default the runs take turns.
    **shared
        These arguments, such as `data`, go to every run.

    Returns
    -------
    dict
        It maps the name of each run to its `Fit`.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> runs = {"usual": {}, "trusting": {"priors": {"accuracy": 0.9}}}
    >>> fits = alma.fit_many(runs, data=data, model="dawid_skene")
    >>> fits["trusting"].model.priors["accuracy"]
    0.9
    """
    if not isinstance(runs, Mapping) or not all(isinstance(r, Mapping) for r in runs.values()):
        raise AlmaError("fit_many takes each run's arguments by name: {'a': {'model': 'mace'}}.")
    jobs = {}
    read: dict[Any, Data] = {}
    for name, own in runs.items():
        arguments = {**shared, **own}
        if executor is not None:
            with naming(name):
                arguments = {"progress": False} | _with_files_read(arguments, read)
        jobs[name] = partial(fit, **arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnreliableFitWarning)  # said below, with the run's name
        fits = run_all(jobs, executor)
    for name, result in fits.items():
        if result.run.problems:
            warn(f"Do not rely on {name!r}. {' '.join(result.run.problems)}", UnreliableFitWarning)
    return fits


def _with_files_read(arguments: dict[str, Any], read: dict[Any, Data]) -> dict[str, Any]:
    """Workers may be in another folder or on another machine, so files are read here, once."""
    if (source := arguments.get("data")) is not None:
        model = arguments.get("model")
        kinds = () if model is None else models.resolve(model).kinds
        if (key := (id(source), kinds)) not in read:
            read[key] = as_annotations(source, kinds)
        arguments = arguments | {"data": read[key]}
    if isinstance(start := arguments.get("start"), str | PathLike):
        arguments = arguments | {"start": open_fit(start)}
    return arguments
