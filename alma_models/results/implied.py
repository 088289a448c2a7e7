"""The prevalence and the confusion matrices that a model of class labels implies at each draw."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.inference.binding import PlacedModel
from alma_models.inference.evaluation import at_each_draw
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import Problem, Values

_LEAST = 1e-9  # the weight of a block for a coder who is not in it, and may be in none


def implied(placed: PlacedModel, draws: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """(draw, group, class) and (draw, coder or 1, class, label)."""
    bound = placed.bound
    if not bound.structure.exchangeable:
        return at_each_draw(placed, _of_block, draws)
    if bound.data.features is None:
        return at_each_draw(placed, _by_group, draws)
    # Every process of a sharded fit wants all the items.
    return at_each_draw(
        placed if len(placed.devices) == 1 else bound.place(), _of_all_blocks, draws
    )


def _by_group(problem: Problem, block: Block, values: Values) -> Any:
    """Where items are all alike, one from each group speaks for every block."""
    groups = block.design.groups
    design = replace(block.design, items=groups, group=np.arange(groups), weight=np.ones(groups))
    return _of_block(problem, block._replace(design=design), values)


def _of_block(problem: Problem, block: Block, values: Values) -> Any:
    parts = problem.likelihood(values, block).prevalence_and_confusion()
    return [part.astype("float32") for part in parts]


def _of_all_blocks(problem: Problem, _: Block, values: Values) -> Any:
    """Features tell items apart, so each block counts by how much it holds of a group or coder."""

    def term(problem: Problem, block: Block, _: jax.Array, values: Values) -> Any:
        design = block.design
        prevalence, confusion = map(jnp.nan_to_num, _of_block(problem, block, values))
        items = jax.ops.segment_sum(design.weight, design.group, design.groups)
        times = design.mask * design.weight[design.item]
        labels = jax.ops.segment_sum(times, design.coder, design.coders)
        labels = labels if len(confusion) > 1 else labels.sum(keepdims=True)
        return (items[:, None] + _LEAST) * prevalence, (labels[:, None, None] + _LEAST) * confusion

    totals = [total.clip(1e-30) for total in problem.total(term, values)]
    return [(total / total.sum(axis=-1, keepdims=True)).astype("float32") for total in totals]
