"""The values of newly rated items, under all that a fit leaves uncertain.

A fit's draws are the prior for a new item. At each, the item's value is drawn by the likelihood's
own quadrature, and the draws are then resampled by how well they explain the item's ratings. New
coders' draws have seen those once already, so the weights are relative to the fit's mean.
"""

from typing import Any

import jax
import numpy as np
from scipy.special import softmax

from alma_models.inference.binding import PlacedModel
from alma_models.inference.evaluation import at_each_draw
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import Problem, Values
from alma_models.results.record import Fit

DRAWS = 1000
_SEED = " seed"  # each draw's, beside its sites


def rated_values(
    fit: Fit, placed: PlacedModel, newcomers: Arrays | None, most: int, seed: int
) -> tuple[np.ndarray, Arrays]:
    """Items x draws of standard scores, and the (draw, ...) draws of the model's sites.

    The task's data have the fit's coders first, and `newcomers` has draws of the rest.
    """
    rng, old = np.random.default_rng(seed), fit._posterior.flat(min(most, DRAWS))
    size = len(next(iter(old.values())))
    seeds = {_SEED: rng.integers(2**24, size=size)}
    draws = _extended(placed, old, newcomers)
    values, log_weights = at_each_draw(placed, _inferred, draws | seeds)
    if newcomers is not None:
        mean = {k: np.broadcast_to(v, old[k].shape) for k, v in fit._posterior.mean().items()}
        at_mean = _extended(placed, mean, newcomers) | seeds
        log_weights = log_weights - at_each_draw(placed, _inferred, at_mean)[1]
    # Systematic resampling, which leaves the draws as they are where their weights are even.
    upper = softmax(log_weights.astype(float), axis=0).cumsum(axis=0)
    points = (np.arange(size) + 0.5) / size
    chosen = np.array([np.searchsorted(column, points) for column in upper.T]).clip(max=size - 1)
    return np.take_along_axis(values.T, chosen, axis=1), draws


def _extended(placed: PlacedModel, old: Arrays, newcomers: Arrays | None) -> Arrays:
    """With the new coders, and a placeholder for whatever is an item's own. A derived number, such
    as an average over the fit's items, stays as it was."""
    bound, size = placed.bound, len(next(iter(old.values())))
    draws = {site.name: old[site.name] for site in bound.structure.derived if not site.shape}
    for site in bound.structure.latent:
        values = np.zeros((size, *site.shape), "f4") if site.name in bound.local else old[site.name]
        if newcomers is not None and site.plates == ("coder",):
            theirs = newcomers[site.name][np.arange(size) % len(newcomers[site.name])]
            values = np.hstack([values, theirs[:, values.shape[1] :]])
        draws[site.name] = values
    return draws


def _inferred(problem: Problem, block: Block, values: Values) -> Any:
    likelihood = problem.likelihood({k: v for k, v in values.items() if k != _SEED}, block)
    drawn = likelihood.infer_values(jax.random.key(values[_SEED].astype(int)), block.labels)
    return drawn, likelihood.log_marginal(block.labels, "item")
