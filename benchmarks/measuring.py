"""Timing, and running a measurement in a process of its own."""

import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

REPEATS = 5


class Row(NamedTuple):
    """A line of the report."""

    work: str
    ours: str
    peer: str
    result: str


def timed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def median_time(function: Callable[[], Any], repeats: int = REPEATS) -> float:
    return float(np.median([timed(function)[0] for _ in range(repeats)]))


def least_ess(draws: list[np.ndarray]) -> float:
    """The smallest bulk ESS in (chain, draw, ...) arrays, by ArviZ for both sides."""
    return min(array_stats.ess(site, chain_axis=0, draw_axis=1).min() for site in draws)


def peak_gigabytes() -> float:
    """This process's peak resident memory, on Linux. `getrusage` would include its parent's."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def afresh(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a new process with an empty compile cache."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_with_cache, cache, function, *args).result()


def _with_cache(cache: str, function: Callable[..., Any], *args: Any) -> Any:
    import alma_models as alma

    os.environ["ALMA_CACHE_DIR"] = cache
    warnings.simplefilter("ignore", alma.AlmaWarning)
    warnings.simplefilter("error", alma.UnreliableFitWarning)  # a failed fit has no speed
    return function(*args)
