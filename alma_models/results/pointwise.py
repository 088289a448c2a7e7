"""The log likelihood of each observation at each draw, a block of items at a time."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.inference._jax import GENERATOR
from alma_models.inference.binding import BoundModel
from alma_models.inference.evaluation import PerBlock, at_each_draw
from alma_models.inference.layout import Block, Kept
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import Problem, Values

_BLOCK_VALUES = 20_000_000  # draws x labels at once
_NUMBER = " number"  # each draw's, beside its sites
SAMPLES = 32  # of an item's own parameters, at each draw


class Pointwise(NamedTuple):
    """Chunks of draws x distinct observations, and each observation's column among them all."""

    chunks: Iterator[np.ndarray]
    column: np.ndarray


def pointwise(bound: BoundModel, draws: Arrays, unit: str, kept: Kept | None = None) -> Pointwise:
    """For (draw, ...) draws. A label's likelihood is given its item's other labels."""
    data, size = bound.data, len(next(iter(draws.values())))
    data.require_unit(unit)
    per_label = bound.structure.work_per_label // bound.structure.states
    placed = bound.place(
        block_cells=max(_BLOCK_VALUES // size, 1) * per_label,
        most_lanes=1,
        kept=kept,
        whole_observations=True,
        track_labels=unit == "label",
    )
    blocks, layout = placed.layout.blocks, placed.layout
    slot = layout.slot if unit == "item" else layout.label_slot
    assert slot is not None
    real = np.zeros((blocks.design.weight if unit == "item" else blocks.labels).shape[1:3], bool)
    real.reshape(-1)[slot] = True
    opens = real
    if data.item_edges is not None:  # the terms of an observation's items are added up
        slot, opens = slot[data.item_edges[:-1]], np.zeros_like(real)
        opens.reshape(-1)[slot] = True

    function = _scorer(unit, tuple(bound.local))
    draws = {site.name: draws[site.name] for site in bound.structure.latent}
    draws[_NUMBER] = np.arange(size)

    def of_block(block: int) -> np.ndarray:
        terms = at_each_draw(placed, function, draws, block)[:, real[block]]
        starts = np.flatnonzero(opens[block][real[block]])
        return terms if opens is real else np.add.reduceat(terms, starts, axis=1)

    chunks = map(of_block, np.flatnonzero(real.any(axis=1)).tolist())
    return Pointwise(chunks, opens.cumsum()[slot] - 1)


@functools.cache
def _scorer(unit: str, local: tuple[str, ...]) -> PerBlock:
    """The log likelihoods at one draw, with the `local` sites, an item's own, integrated out.

    They are averaged over fresh samples from their prior and the draw's own value. Keeping that one
    among them makes the importance weights of LOO exact for any number of samples, as in a
    pseudo-marginal sampler; more samples only make their tail lighter.
    """

    def score(problem: Problem, block: Block, values: Values) -> jax.Array:
        block = block._replace(design=replace(block.design, weight=block.design.weight**0))
        sites = {name: value for name, value in values.items() if name != _NUMBER}
        if (exact := problem.likelihood(sites, block).log_marginal(block.labels, unit)) is not None:
            return exact

        def terms(sites: Values) -> jax.Array:
            """Of all that was observed of an item, and of that less what is left out."""
            likelihood = problem.likelihood(sites, block)
            whole = likelihood.log_prob_left_out(block.labels)
            if unit == "item":
                return jnp.stack([whole, 0 * whole])
            own = likelihood.log_prob_by_label(block.labels)
            others = whole[block.design.item] - own * (block.design.mask > 0) if local else 0
            return jnp.stack([own, 0 * own]) + others

        def add_sample(total: jax.Array, key: jax.Array) -> tuple[jax.Array, None]:
            return jnp.logaddexp(total, terms(problem.redrawn(sites, block, local, key))), None

        total = terms(sites)
        if local:
            key = jax.random.key(values[_NUMBER].astype(int), impl=GENERATOR)
            total, _ = jax.lax.scan(add_sample, total, jax.random.split(key, SAMPLES - 1))
        return total[0] - total[1]

    return score
