"""How far coders err on the same items, beyond what their accuracies explain."""

from collections.abc import Iterator

import numpy as np

from alma_models.ensemble.ballots import Ballots

SHRINKAGE = 10  # how many labels the crowd's figures are worth beside a coder's own
NEGLIGIBLE = 1e-3  # a class less likely than this is skipped


def effective_votes(ballots: Ballots, correlation: np.ndarray) -> np.ndarray:
    """By item, how many independent votes it has in effect, given each coder's correlation.

    Among n votes with correlation r, each is worth 1 / (1 + r (n - 1)): Kish's design effect.
    """
    worth = ballots.weight / (1 + correlation[ballots.coder] * ballots.others)
    return np.bincount(ballots.item, worth)


def correlations(ballots: Ballots, belief: np.ndarray) -> np.ndarray:
    """By coder, the correlation of their errors with those of the others on their items, if the
    items' classes have the probabilities in `belief`. It costs no work for each pair."""
    coder = ballots.coder
    given = np.bincount(coder, ballots.lesson)

    variance = np.zeros(ballots.coders)
    for votes, chance, surprise in surprises(ballots, belief):
        squares = ballots.lesson[votes] * chance * surprise**2
        variance += np.bincount(coder[votes], squares, ballots.coders)
    usual = (ballots.share @ variance + 1e-9) / (ballots.share @ given + 1e-9)
    deviation = np.sqrt((variance + SHRINKAGE * usual) / (given + SHRINKAGE))

    together = np.zeros(ballots.coders)
    for votes, chance, surprise in surprises(ballots, belief):
        surprise = surprise / deviation[coder[votes]]
        products = ballots.lesson[votes] * chance * surprise * ballots.of_others(votes, surprise)
        together += np.bincount(coder[votes], products, ballots.coders)

    pairs = np.bincount(coder, ballots.lesson * ballots.others)
    prior = SHRINKAGE / (ballots.share @ given + 1e-9) * ballots.share
    return ((together + prior @ together) / (pairs + prior @ pairs + 1e-9)).clip(0, 1)


def surprises(
    ballots: Ballots, belief: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each class: the votes whose item may be of it, the chance of that, and whether the vote
    is then right, less how often its coder is."""
    seen = ballots.taught @ belief
    gives = ballots.row_label[:, None] == np.arange(ballots.classes)
    right, given = ballots.rows_by_coder @ (seen * gives), ballots.rows_by_coder @ seen
    usual = (ballots.share @ right + 1) / (ballots.share @ given + 2)
    accuracy = (right + 2 * usual) / (given + 2)
    for truth in range(ballots.classes):
        votes = np.flatnonzero((belief[:, truth] > NEGLIGIBLE)[ballots.item])
        surprise = (ballots.label[votes] == truth) - accuracy[ballots.coder[votes], truth]
        yield votes, belief[ballots.item[votes], truth], surprise
