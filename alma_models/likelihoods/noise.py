"""Random numbers that are computed once.

XLA copies a cheap-looking computation into every loop that uses its result. For a generator that
doubles the time of a Gibbs sweep. It does not copy across a branch, so these take one that is
always true.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def computed_once(draw: Callable[[jax.Array], jax.Array], key: jax.Array) -> jax.Array:
    """`draw(key)`."""
    always = jax.random.key_data(key).ravel()[0] | 1 > 0
    like = jax.eval_shape(draw, key)
    return jax.lax.cond(always, draw, lambda _: jnp.zeros(like.shape, like.dtype), key)


def uniform(key: jax.Array, size: int, dtype: Any) -> jax.Array:
    """Uniform numbers strictly between 0 and 1."""
    least = jnp.finfo(dtype).eps / 4
    return computed_once(lambda key: jax.random.uniform(key, (size,), dtype, minval=least), key)
