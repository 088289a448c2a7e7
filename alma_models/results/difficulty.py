"""The table of items by difficulty, for any model whose likelihood says how hard they are."""

import jax
import numpy as np
import pandas as pd

from alma_models.inference.binding import PlacedModel
from alma_models.inference.evaluation import CALL_WORK, mean_by_item
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Posterior
from alma_models.inference.problem import Problem, Values


def difficulty_table(
    placed: PlacedModel, posterior: Posterior, labels: pd.DataFrame
) -> pd.DataFrame | None:
    """See `Fit.difficulty`."""
    if not placed.bound.structure.has_difficulty:
        return None
    draws = posterior.flat(max(20, 5 * CALL_WORK // placed.work))
    mean, square = mean_by_item(placed, _moments, draws).T
    columns = {"difficulty": mean, "difficulty_sd": np.sqrt((square - mean**2).clip(0))}
    table = labels.assign(**columns)[[*columns, "label", "confidence"]]
    return table.sort_values("difficulty", ascending=False, kind="stable")


def _moments(problem: Problem, block: Block, values: Values) -> jax.Array:
    return problem.likelihood(values, block).difficulty_moments(block.labels)
