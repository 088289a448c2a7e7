"""Compiling functions that run a model, and keeping them on disk."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpyro
from jax.experimental.compilation_cache import compilation_cache

from alma_models.files import cache_folder

_TRACING = threading.RLock()
_GROWN = threading.Event()  # something was compiled since the mappings were last counted
_MAPPINGS, _MOST_MAPPINGS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
# These passes turn a small loop into one unfused kernel, which makes a sampler three times slower.
# XLA ignores the name of a pass that it does not have.
_XLA_OPTIONS = {"xla_disable_hlo_passes": "small-while-loop-hoisting,small-region-hoisting"}


@contextmanager
def tracing() -> Iterator[None]:
    """The conditions under which a model may run.

    NumPyro keeps its handlers in one global stack, so threads must take turns. Its validation is
    off because `vb` passes rows that do not sum to 1, and so can rounding in float32.
    """
    with _TRACING, numpyro.validation_enabled(False):
        yield


def compiled(*static: str) -> Callable[[Callable[..., Any]], Any]:
    """`jax.jit` for a function that runs a model, given the names of its static arguments."""

    def decorate(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            _GROWN.set()
            with tracing():
                return function(*args, **kwargs)

        return jax.jit(guarded, static_argnames=static, compiler_options=_XLA_OPTIONS)

    return decorate


def make_room() -> None:
    """Let compiled programs go before they use up the memory mappings that Linux allows.

    A fit's programs take hundreds or thousands, and at the limit XLA aborts the process.
    """
    if not _GROWN.is_set():
        return
    _GROWN.clear()
    try:
        used, most = _MAPPINGS.read_bytes().count(b"\n"), int(_MOST_MAPPINGS.read_text())
    except OSError:
        return  # another system
    if used > most / 2:
        with _TRACING:
            jax.clear_caches()


@functools.cache
def use_disk_cache() -> None:
    """Turn on JAX's cache of compiled programs, unless the user has set it up already."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = cache_folder() / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # a read-only home costs only time
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        compilation_cache.reset_cache()  # JAX looks for a cache only once
