"""A model's parameters as one vector of real numbers, for gradient-based methods."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import HalfNormal, Normal, biject_to, constraints
from numpyro.infer.util import log_density

from alma_models.inference.problem import Problem, is_latent
from alma_models.inference.structure import Site, unwrapped

LEAST_LOG = -69.0  # of a probability; at 0, a concentration below 1 has infinite density
LABEL_PRECISION = 0.12  # what one label says of a log odds, p (1 - p), at a typical accuracy


@dataclass(frozen=True)
class FreeSpace:
    """One vector rather than a dict, since a sampler's every step then has fewer operations."""

    sites: tuple[Site, ...]

    @property
    def size(self) -> int:
        return sum(math.prod(site.free_shape) for site in self.sites)

    def potential(self, problem: Problem, position: jax.Array, jacobian: Any = True) -> jax.Array:
        """Minus the log posterior density: of the vector, or without `jacobian` of the sites."""
        values, log_stretch = self.transform(problem, position)
        hidden = [site.name for site in self.sites if rescaled(site)]
        rest = handlers.block(handlers.substitute(problem.model, values), hide=hidden)
        return -log_density(rest, (), {}, {})[0] - jacobian * log_stretch

    def constrain(self, problem: Problem, position: jax.Array) -> dict[str, jax.Array]:
        """The sites' values."""
        return self.transform(problem, position)[0]

    def transform(self, problem: Problem, position: jax.Array) -> tuple[dict[str, jax.Array], Any]:
        """The sites' values, and the log determinant of the Jacobian, with the prior density of
        any that are rescaled."""
        parts = jax.lax.split(position, [math.prod(site.free_shape) for site in self.sites])
        free = {
            s.name: (s, p.reshape(s.free_shape)) for s, p in zip(self.sites, parts, strict=True)
        }
        values, log_stretch = {}, []

        # The model is run, because one site's support may depend on another's value.
        def constrained(site: dict[str, Any]) -> jax.Array | None:
            if not is_latent(site):
                return None
            if site["name"] not in free:  # none of this space's sites depends on it
                return jnp.ones(site["fn"].shape())
            own, part = free[site["name"]]
            if rescaled(own):
                value, term = _partly_centred(problem, own, unwrapped(site["fn"]), part)
            elif own.family is HalfNormal:  # on a log scale, its density steepens without end
                value, term = jax.nn.softplus(part), jax.nn.log_sigmoid(part)
            else:
                value, term = _onto(site["fn"].support, part)
            values[own.name] = value
            log_stretch.append(term.sum())
            return value

        with handlers.block(), handlers.substitute(substitute_fn=constrained):
            problem.program(*problem.first_block, problem.priors)
        return values, sum(log_stretch)


def rescaled(site: Site) -> bool:
    """Whether the site is a normal hierarchy, and so is partly centred."""
    return site.family is Normal and site.learnt_spread and site.pooled_over is not None


def _partly_centred(
    problem: Problem, site: Site, prior: Normal, free: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """As `_onto`, for a hierarchy, in units of roughly each member's posterior deviation.

    That is the centred form where a member's labels say more than the prior, and the non-centred
    form where they say less. Either form alone gives the other kind of member a funnel. The
    terms include the prior density, which a narrow prior would round away from the value.
    """
    plate = site.pooled_over or ""
    labels = problem.labels_per[plate].reshape([-1 if p == plate else 1 for p in site.plates])
    precision = LABEL_PRECISION * labels * (labels.size / free.size)
    shrink = jax.lax.rsqrt(1 + precision * prior.scale**2)
    standard = shrink * (free - jnp.sqrt(precision) * prior.loc)
    return prior.loc + prior.scale * standard, Normal().log_prob(standard) + jnp.log(shrink)


def _onto(support: constraints.Constraint, free: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The constrained value, and terms that add up to the log determinant of the Jacobian."""
    if getattr(support, "base_constraint", support) is not constraints.simplex:
        transform = biject_to(support)
        value = transform(free)
        return value, jnp.asarray(transform.log_abs_det_jacobian(free, value))
    # Stick-breaking, in logs: it is exact near the edges, and quicker than NumPyro's.
    breaks = free.shape[-1]
    logit = free - np.log(np.arange(breaks, 0, -1))
    larger = jnp.where(logit > 0, logit, 0)
    log_rest = -larger - jnp.log(1 + jnp.exp(logit - 2 * larger))
    own, so_far = np.eye(breaks, breaks + 1), np.triu(np.ones((breaks, breaks + 1)))
    logs = jnp.dot(logit, own, precision="highest") + jnp.dot(log_rest, so_far, precision="highest")
    return jnp.exp(logs.clip(LEAST_LOG)), logs
