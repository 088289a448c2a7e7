"""The log likelihood of each observation at each draw, a block of items at a time."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.errors import require_choice
from alma_models.inference.chains import GENERATOR
from alma_models.inference.evaluation import PerBlock, at_each_draw
from alma_models.inference.layout import Block, Kept
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import Problem, Values
from alma_models.inference.task import Subject

UNITS = ("item", "label")
_BLOCK_VALUES = 20_000_000  # draws x labels at once
_NUMBER = " number"  # each draw's, beside its sites
SAMPLES = 32  # of an item's own parameters, at each draw


class Pointwise(NamedTuple):
    """Chunks of draws x distinct observations, and each observation's column among them all."""

    chunks: Iterator[np.ndarray]
    column: np.ndarray


def pointwise(subject: Subject, draws: Arrays, unit: str, kept: Kept | None = None) -> Pointwise:
    """For (draw, ...) draws. A label's likelihood is given its item's other labels."""
    require_choice("unit", unit, UNITS)
    data = subject.data
    labels_at_once = max(_BLOCK_VALUES // len(next(iter(draws.values()))), 1)
    task = subject.task(
        merge_below=0.95 if unit == "item" else 0,
        block_cells=labels_at_once * len(data.classes),
        most_lanes=1,
        kept=kept,
    )
    if unit == "item":
        real = np.zeros(task.layout.blocks.design.known.shape[1:], bool)
        real.reshape(-1)[task.layout.slot] = True
        column = real.cumsum()[task.layout.slot] - 1
    else:
        design = task.layout.blocks.design
        in_block = np.bincount(
            task.layout.slot // design.items, data.labels_per_item(), len(design.item[0])
        )
        real, column = (
            np.arange(design.labels) < in_block[:, None],
            np.arange(len(data.codes.label)),
        )
    function = _scorer(unit, tuple(subject.structure.within("item")))
    numbers = {_NUMBER: np.arange(len(next(iter(draws.values()))))}
    draws = {site.name: draws[site.name] for site in subject.structure.latent} | numbers
    chunks = (
        at_each_draw(task, function, draws, block)[:, wanted]
        for block, wanted in enumerate(real)
        if wanted.any()
    )
    return Pointwise(chunks, column)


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

        def terms(sites: Values) -> jax.Array:
            """Of all that was observed of an item, and of that less what is left out."""
            likelihood = problem.likelihood(sites, block)
            whole = likelihood.log_prob(block.labels)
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
