"""Dropout, which acts only inside `training`. Everywhere else a model is deterministic."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import jax

from alma_models.likelihoods.fusion import uniform

_keys: ContextVar[Iterator[jax.Array] | None] = ContextVar("keys", default=None)


@contextmanager
def training(key: jax.Array | None) -> Iterator[None]:
    """Turn dropout on in the block, or with None off."""
    keys = None if key is None else (jax.random.fold_in(key, n) for n in itertools.count())
    token = _keys.set(keys)
    try:
        yield
    finally:
        _keys.reset(token)


def training_key() -> jax.Array | None:
    """A fresh key, or None outside `training`."""
    keys = _keys.get()
    return None if keys is None else next(keys)


def dropout(values: jax.Array, rate: jax.Array) -> jax.Array:
    """In training, set this share of the values to 0 and scale the others up to make up for it."""
    if (key := training_key()) is None:
        return values
    kept = uniform(key, values.size, "float32").reshape(values.shape) >= rate
    return values * kept / (1 - rate)
