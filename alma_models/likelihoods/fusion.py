"""Results that are computed once.

XLA copies a cheap-looking computation into every loop that uses its result. For a random generator,
or a table that is looked up for every label, that can double the time. It does not copy across a
branch, so these take one that is always true.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike


def computed_once(compute: Callable[[], Any], integers: jax.Array) -> Any:
    """`compute()`. The `integers` may be any that the compiler cannot know."""
    like = jax.eval_shape(compute)
    always = integers.ravel()[0] | 1 != 0
    return jax.lax.cond(always, compute, lambda: jax.tree.map(jnp.zeros_like, like))


def uniform(key: jax.Array, size: int, dtype: Any) -> jax.Array:
    """Uniform numbers strictly between 0 and 1."""
    least = jnp.finfo(dtype).eps / 4
    return computed_once(
        lambda: jax.random.uniform(key, (size,), dtype, minval=least), jax.random.key_data(key)
    )


def stored(table: jax.Array) -> jax.Array:
    """The table itself, which is then looked up and not worked out again at each use."""
    return entrywise(lambda entries: entries, table)


def entrywise(function: Callable[..., Any], *tables: ArrayLike) -> Any:
    """`function(*tables)`, in flat loops. Over short rows XLA does not vectorise a logarithm."""
    return _entrywise(function, *jnp.broadcast_arrays(*tables))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _entrywise(function: Callable[..., Any], *tables: jax.Array) -> Any:
    flat = [table.ravel() for table in tables]
    results = computed_once(lambda: function(*flat), jnp.isnan(flat[0][:1].sum()).astype(int))
    return jax.tree.map(lambda result: result.reshape(tables[0].shape), results)


def _with_change(function: Callable[..., Any], tables: Any, changes: Any) -> tuple[Any, Any]:
    """The slopes are found with the values, so that a gradient stores nothing else."""
    moved = [n for n, change in enumerate(changes) if not isinstance(change, SymbolicZero)]

    def with_slopes(*flat: jax.Array) -> tuple[Any, list[Any]]:
        def slope(n: int) -> Any:
            along = lambda own: function(*flat[:n], own, *flat[n + 1 :])  # noqa: E731
            return jax.jvp(along, (flat[n],), (jnp.ones_like(flat[n]),))[1]

        return function(*flat), [slope(n) for n in moved]

    def change(*slopes: jax.Array) -> Any:
        return sum(slope * changes[n] for n, slope in zip(moved, slopes, strict=True))

    values, slopes = _entrywise(with_slopes, *tables)
    return values, jax.tree.map(change, *slopes)


_entrywise.defjvp(_with_change, symbolic_zeros=True)
