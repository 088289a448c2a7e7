"""The prevalence and the confusion matrices that a model of class labels implies at each draw."""

from dataclasses import replace
from typing import Any

import numpy as np

from alma_models.inference.evaluation import at_each_draw
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import Problem, Values
from alma_models.inference.task import Task


def implied(task: Task, draws: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """(draw, group, class) and (draw, coder or 1, class, label)."""
    alike = task.subject.structure.exchangeable and task.subject.data.features is None
    return at_each_draw(task, _by_group if alike else _of_block, draws)


def _by_group(problem: Problem, block: Block, values: Values) -> Any:
    """Where items are all alike, one from each group speaks for every block."""
    groups = block.design.groups
    design = replace(block.design, items=groups, group=np.arange(groups), weight=np.ones(groups))
    return _of_block(problem, block._replace(design=design), values)


def _of_block(problem: Problem, block: Block, values: Values) -> Any:
    parts = problem.likelihood(values, block).prevalence_and_confusion()
    return [part.astype("float32") for part in parts]
