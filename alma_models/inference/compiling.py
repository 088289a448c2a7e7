"""Compiling functions that run a model, and keeping them on disk."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpyro
from jax.experimental.compilation_cache import compilation_cache

from alma_models.files import cache_folder

_TRACING = threading.RLock()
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
            with tracing():
                return function(*args, **kwargs)

        return jax.jit(guarded, static_argnames=static, compiler_options=_XLA_OPTIONS)

    return decorate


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
