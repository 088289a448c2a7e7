"""The chain of true tags, and the words that it emits."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from alma_models.likelihoods.chain_design import ChainDesign
from alma_models.likelihoods.summing import IMPOSSIBLE, floored_log

_SITES = {"word": "words", "shape": "shapes", "suffix": "suffixes"}
EVENT_DIMS = {"after_outside": ["from_outside"], "after_span": ["from_span"]}
EVENT_DIMS |= {site: [facet] for facet, site in _SITES.items()}


def sample_log_moves(design: ChainDesign, concentration: np.ndarray) -> Float[Array, "class class"]:
    """A Dirichlet over the legal moves from each tag: to O, to any B, and in a span to its I."""
    types = design.classes // 2
    outside = numpyro.sample("after_outside", dist.Dirichlet(jnp.full(types + 1, concentration)))
    with design.plates(previous_in_span=2 * types):
        inside = numpyro.sample("after_span", dist.Dirichlet(jnp.full(types + 2, concentration)))
    fresh, tags = np.r_[0, 1 : design.classes : 2], np.arange(1, design.classes)
    moves = jnp.full((design.classes, design.classes), IMPOSSIBLE)
    moves = moves.at[:, fresh].set(floored_log(jnp.vstack([outside, inside[:, :-1]])))
    return moves.at[tags, tags + tags % 2].set(floored_log(inside[:, -1]))


def sample_log_words(
    design: ChainDesign, concentration: np.ndarray, *facets: str
) -> dict[str, Array]:
    """For each facet of the tokens, if there are any, how often each true tag has each value."""
    with design.plates("true_class"):
        return {
            facet: floored_log(
                numpyro.sample(_SITES[facet], dist.Dirichlet(jnp.full(size, concentration)))
            )
            for facet, size in design.facets
            if facet in facets
        }
