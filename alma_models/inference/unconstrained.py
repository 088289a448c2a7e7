"""A model's parameters as one vector of real numbers, for gradient-based methods."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from numpyro.infer.util import constrain_fn, potential_energy

from alma_models.inference.problem import Problem
from alma_models.inference.structure import Site


@dataclass(frozen=True)
class FreeSpace:
    """One vector rather than a dict, since a sampler's every step then has fewer operations."""

    sites: tuple[Site, ...]

    @property
    def size(self) -> int:
        return sum(math.prod(site.free_shape) for site in self.sites)

    def potential(self, problem: Problem, position: jax.Array) -> jax.Array:
        """Minus the log posterior density of the vector."""
        return potential_energy(problem.model, (), {}, self._split(position))

    def constrain(self, problem: Problem, position: jax.Array) -> dict[str, Any]:
        """The sites' values."""
        arguments = (*problem.first_block, problem.priors)
        return constrain_fn(problem.program, arguments, {}, self._split(position))

    def _split(self, position: jax.Array) -> dict[str, jax.Array]:
        parts = jax.lax.split(position, [math.prod(site.free_shape) for site in self.sites])
        return {
            site.name: jnp.reshape(part, site.free_shape)
            for site, part in zip(self.sites, parts, strict=True)
        }
