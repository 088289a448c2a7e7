"""The log likelihood of each observation at each draw, a block of items at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from alma_models.errors import require_choice
from alma_models.inference.evaluation import at_each_draw
from alma_models.inference.layout import Block, Kept
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import Problem, Values
from alma_models.inference.task import Subject

UNITS = ("item", "label")
_BLOCK_VALUES = 20_000_000  # draws x labels at once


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
    function = _by_item if unit == "item" else _by_label
    chunks = (
        at_each_draw(task, function, draws, block)[:, wanted]
        for block, wanted in enumerate(real)
        if wanted.any()
    )
    return Pointwise(chunks, column)


def _by_item(problem: Problem, block: Block, values: Values) -> jax.Array:
    once = block._replace(design=replace(block.design, weight=block.design.weight**0))
    return problem.likelihood(values, once).log_prob(block.labels)


def _by_label(problem: Problem, block: Block, values: Values) -> jax.Array:
    return problem.likelihood(values, block).log_prob_by_label(block.labels)
