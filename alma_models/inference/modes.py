"""Looking for a better mode than the vote's, where priors or known answers may favour one."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpyro.infer.util import log_density

from alma_models.data import NO_ANSWER
from alma_models.errors import AlmaError
from alma_models.inference.binding import PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.devices import place
from alma_models.inference.evaluation import mean_by_item
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import Problem, Values
from alma_models.inference.structure import GIVEN_LABEL, dimensions
from alma_models.inference.switching import matching_order, swapped_classes, vote_shares
from alma_models.inference.types import Outcome
from alma_models.text import listed

MARGIN = 3.0  # of log density; nearer than this, the vote decides
MOST_SWAPS = 200  # tried in one round; the most confused pairs of classes come first


def in_best_mode(
    placed: PlacedModel, attempt: Callable[[PlacedModel], Outcome]
) -> tuple[Outcome, list[str]]:
    """Fit from the vote, and again from any rival order of the classes. Returns notes too."""
    if not placed.bound.has_classes:
        return attempt(placed), []
    data, model = placed.bound.data, placed.bound.model
    answered = bool((data.codes.known != NO_ANSWER).any())
    outcome, contested = attempt(placed), False
    # Without these, the priors favour coders who are right, and so the mode near the vote.
    doubtful = answered or model.stated_priors or not model.built_in
    # In a chain, the moves that are legal tell the classes apart.
    while doubtful and placed.bound.structure.independent_items:
        if (order := _rival_order(placed, outcome)) is None:
            break
        placed = replace(placed, start=outcome.probabilities[0][:, order])
        try:
            rival = attempt(placed)
        except AlmaError:  # its chains would not stay there
            break
        gain = height(placed, rival.posterior.mean()) - height(placed, outcome.posterior.mean())
        contested |= abs(gain) > MARGIN
        if not gain > MARGIN:
            break
        outcome = rival

    swapped = swapped_classes(outcome.probabilities[0], vote_shares(placed.votes), placed.counted)
    if not swapped:
        return outcome, []
    reversal = f"The classes {listed(data.classes[swapped])} have changed places against the vote"
    if answered or contested or _clearly_above_the_vote(placed, outcome):
        return outcome, [f"{reversal}, as the priors or known answers demand."]
    problem = f"{reversal}. That is right only if most coders mix them up: add known answers."
    return outcome._replace(problems=[*outcome.problems, problem]), []


def height(placed: PlacedModel, values: Arrays) -> float:
    """The log posterior density at one point."""
    latent = {site.name: values[site.name] for site in placed.bound.structure.latent}
    with placed.running():
        return float(_log_density(placed.problem, place(latent, placed.devices)))


def _rival_order(placed: PlacedModel, outcome: Outcome) -> np.ndarray | None:
    """Another order of the fitted classes that deserves a fit of its own, if there is one."""
    bound, mean = placed.bound, outcome.posterior.mean()
    same = np.arange(len(bound.data.classes))
    if len(same) == 2 and bound.model.stated_priors:  # one mirror image, cheap enough to fit
        return same[::-1] if placed.start is None else None
    order = _best_swaps(placed, mean, outcome.probabilities[0]) if _has_matrices(placed) else same
    if (order == same).all() and (known := bound.data.codes.known != NO_ANSWER).any():
        unaided = mean_by_item(placed, _without_answers, {k: v[None] for k, v in mean.items()})
        answers = np.eye(len(same))[bound.data.codes.known[known]]
        order = matching_order(unaided[known], answers, placed.counted[known])
    return None if (order == same).all() else order


def _has_matrices(placed: PlacedModel) -> bool:
    """If so, reordering the true classes of a point gives its mirror image."""
    dims = dimensions(placed.bound.model, placed.bound.structure)
    return any({"true_class", GIVEN_LABEL} <= set(names) for names in dims.values())


def _clearly_above_the_vote(placed: PlacedModel, outcome: Outcome) -> bool:
    if not (_has_matrices(placed) and placed.bound.structure.independent_items):
        return False
    mean = outcome.posterior.mean()
    voted = matching_order(outcome.probabilities[0], vote_shares(placed.votes), placed.counted)
    return height(placed, mean) > _height_in(placed, mean, voted) + MARGIN


def _height_in(placed: PlacedModel, values: Arrays, order: np.ndarray) -> float:
    """With the true classes in another order."""
    dims = dimensions(placed.bound.model, placed.bound.structure)
    axes = {name: dims[name].index("true_class") for name in values if "true_class" in dims[name]}
    return height(placed, values | {name: values[name].take(order, a) for name, a in axes.items()})


def _best_swaps(placed: PlacedModel, mean: Arrays, probabilities: np.ndarray) -> np.ndarray:
    """Swap two classes at a time, for as long as that clearly raises the density."""
    order = np.arange(probabilities.shape[1])
    confused = probabilities.T @ placed.votes
    pairs = sorted(itertools.combinations(order, 2), key=lambda p: -confused[p] - confused[p[::-1]])
    best, improving = _height_in(placed, mean, order), True
    while improving:
        improving = False
        for first, second in pairs[:MOST_SWAPS]:
            swapped = order.copy()
            swapped[[first, second]] = order[[second, first]]
            if (score := _height_in(placed, mean, swapped)) > best + MARGIN:
                order, best, improving = swapped, score, True
    return order


def _without_answers(problem: Problem, block: Block, values: Values) -> jax.Array:
    design = replace(block.design, known=0 * block.design.known + NO_ANSWER)
    likelihood = problem.likelihood(values, block._replace(design=design))
    return jax.nn.softmax(likelihood.log_joint(block.labels))


@compiled()
def _log_density(problem: Problem, values: Values) -> Any:
    floats = jax.tree.map(lambda array: array.astype(float), values)
    return log_density(problem.model, (), {}, floats)[0]
