"""Each coder's confusion matrix, drawn towards what the crowd and the coder's own habits imply."""

from typing import NamedTuple

import numpy as np

from alma_models.data.annotations import tally
from alma_models.ensemble.ballots import Ballots, normalised

KNOWS = 0.6  # before any evidence, how often a coder knows the answer and does not guess
DOUBT = 4  # how many labels that belief is worth


class Strengths(NamedTuple):
    """The priors of the members. All but `susceptibility`, a mean, are in labels or items."""

    ability: float = 8.0
    bias: float = 2.0
    confusion: float = 10.0
    prevalence: float = 200.0
    susceptibility: float = 0.35
    susceptibility_strength: float = 10.0


def pooled_confusion(ballots: Ballots, seen: np.ndarray, strengths: Strengths) -> np.ndarray:
    """Rows x classes: the probability of each coder's label under each class.

    `seen` has the expected counts, in the same shape. This is the mean of a Dirichlet posterior
    whose prior is centred on `expected_confusion`.
    """
    totals = ballots.rows_by_coder @ seen
    prior = strengths.confusion * expected_confusion(ballots, seen, strengths)
    return (seen + prior) / (totals + strengths.confusion).take(ballots.row_coder, axis=0)


def expected_confusion(ballots: Ballots, seen: np.ndarray, strengths: Strengths) -> np.ndarray:
    """The crowd's matrix, with its diagonal times a coder's ability and its columns times their
    bias. That is K + 1 numbers a coder, which far fewer labels can tell than K(K - 1)."""
    coder, label = ballots.row_coder, ballots.row_label
    rows = np.arange(len(coder))
    totals = ballots.rows_by_coder @ seen + 1e-9
    crowd = _crowd_confusion(ballots, seen)
    diagonal = crowd.diagonal()

    given = totals.sum(axis=1)
    usual = totals @ diagonal / given
    right = np.bincount(coder, seen[rows, label]) + strengths.ability * usual
    ability = right / (given + strengths.ability - right) * (1 - usual) / usual
    extra = (ability[:, None] - 1) * diagonal

    # Proportional fitting, towards how often each coder gave each label.
    used = tally(coder, label, ballots.coders, ballots.classes, seen @ np.ones(ballots.classes))
    bias = np.ones_like(totals)
    for _ in range(2):
        exposure = totals / (bias @ crowd + bias * extra)
        bias = (used + strengths.bias) / (exposure @ crowd.T + exposure * extra + strengths.bias)

    table = crowd.take(label, axis=0)
    table[rows, label] *= ability[coder]
    return table * bias[coder, label, None] / (bias @ crowd + bias * extra).take(coder, axis=0)


def crowd_accuracy(ballots: Ballots, right: np.ndarray, given: np.ndarray) -> float:
    """The share of right labels in the whole crowd, from each coder's numbers."""
    totals = ballots.share @ np.column_stack([right, given])
    return _with_prior(totals[0], totals[1], 1 / ballots.classes)


def _with_prior(right: float, given: float, chance: float) -> float:
    return (right + DOUBT * (KNOWS + (1 - KNOWS) * chance)) / (given + DOUBT)


def _crowd_confusion(ballots: Ballots, seen: np.ndarray) -> np.ndarray:
    """Labels x classes. Its own prior is a coder who knows the answer or guesses as others do."""
    counts = ballots.rows_by_label @ seen
    chance = ballots.usage @ ballots.usage
    accuracy = _with_prior(np.trace(counts), counts.sum(), chance)
    knows = max((accuracy - chance) / (1 - chance), 0)
    prior = knows * np.eye(ballots.classes) + (1 - knows) * ballots.usage[:, None]
    return normalised((counts + (ballots.classes + 2) * prior).T).T
