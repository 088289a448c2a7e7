"""Drawing many Dirichlet rows at once.

JAX's gamma sampler runs a rejection loop for each number in turn on the CPU, and would take most
of a Gibbs sweep. This is the same method (Marsaglia & Tsang 2000), run on the whole array.
"""

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

_Round = tuple[jax.Array, jax.Array, jax.Array]


def log_dirichlet(key: jax.Array, concentrations: dict[str, jax.Array]) -> dict[str, jax.Array]:
    """The logarithm of one draw for every row of every site."""
    shapes, unravel = ravel_pytree(concentrations)
    return jax.tree.map(jax.nn.log_softmax, unravel(log_gamma(key, shapes)))


def log_gamma(key: jax.Array, shapes: jax.Array) -> jax.Array:
    """The logarithm of a Gamma(shape, 1) draw for each entry of a vector."""
    small = shapes < 1
    centre = shapes + small - 1 / 3
    scale = jax.lax.rsqrt(9 * centre)
    tiny = jnp.finfo(shapes.dtype).eps / 4

    def attempt(carry: _Round) -> _Round:
        round_, result, pending = carry
        uniform = jax.random.uniform(
            jax.random.fold_in(key, round_), (2, len(shapes)), shapes.dtype
        )
        normal = 2**0.5 * jax.lax.erf_inv(2 * uniform[0] - 1 + 2 * tiny)
        step = scale * normal
        log_cube = 3 * jnp.log1p(step)  # NaN below -1, which fails the test as it should
        log_odds = normal**2 / 2 + centre * (log_cube - step * (3 + step * (3 + step)))
        # Given acceptance this is the log of a fresh uniform, which scales a small shape down.
        spare = jnp.log(uniform[1] + tiny) - log_odds
        accepted = pending & (spare < 0)
        result = jnp.where(accepted, log_cube + small * spare / shapes, result)
        return round_ + 1, result, pending & ~accepted

    start = (jnp.uint32(0), jnp.zeros_like(shapes), jnp.isfinite(scale))
    _, result, _ = jax.lax.while_loop(lambda carry: carry[2].any(), attempt, start)
    return jnp.log(centre) + result
