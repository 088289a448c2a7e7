"""The models whose opinions are averaged, each fitted by closed-form sweeps from the vote.

They are `lure`, `dawid_skene` and `one_coin` of the zoo, with priors learnt from the crowd. A
sweep is EM with posterior means for estimates. Nothing is compiled, so a new shape costs nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from alma_models.ensemble.ballots import Ballots, normalised
from alma_models.ensemble.luring import Cells, LureStep
from alma_models.ensemble.pooling import Strengths, crowd_accuracy, pooled_confusion

STRENGTHS = Strengths()
SWEEPS = 30
LURING = 0.3  # the share of items with a lure, to start from


class Opinion(NamedTuple):
    """What one model makes of the votes.

    `log_joint` is items x classes, and ignores the item's own known answer. `evidence` takes the
    positions of some items' votes, and gives what each adds to its item's row.
    """

    log_joint: np.ndarray
    evidence: Callable[[np.ndarray], np.ndarray]


def one_coin(ballots: Ballots, strengths: Strengths) -> Opinion:
    """A weighted vote. Its classes are equally common, so that a rare one cannot die out."""
    belief, classes = ballots.vote_shares, ballots.classes
    given = np.bincount(ballots.coder, ballots.lesson)
    gives = ballots.row_label[:, None] == np.arange(classes)
    for _ in range(SWEEPS):
        right = np.bincount(ballots.row_coder, (ballots.taught @ belief)[gives])
        usual = crowd_accuracy(ballots, right, given)
        accuracy = (right + strengths.ability * usual) / (given + strengths.ability)
        table = np.log(accuracy * (classes - 1) / (1 - accuracy))[ballots.row_coder, None] * gives
        belief = ballots.belief(log_joint := ballots.cast @ table)
    return Opinion(log_joint, _looked_up(ballots, table))


def dawid_skene(ballots: Ballots, strengths: Strengths) -> Opinion:
    """A pooled confusion matrix for each coder."""
    belief = ballots.vote_shares
    for _ in range(SWEEPS):
        table = np.log(pooled_confusion(ballots, ballots.taught @ belief, strengths))
        log_joint = ballots.cast @ table + log_prevalence(ballots, belief, strengths)
        belief = ballots.belief(log_joint)
    return Opinion(log_joint, _looked_up(ballots, table))


def lure(ballots: Ballots, strengths: Strengths) -> Opinion:
    """The same matrices, and items that may have a wrong label for which coders fall together."""
    cells, belief, same = Cells(ballots), ballots.vote_shares, np.eye(ballots.classes)
    wrong = (1 - same) * ballots.usage
    lures = (1 - LURING) * same + LURING * normalised(wrong)
    susceptibility = np.full(ballots.coders, strengths.susceptibility)
    seen, worth = ballots.taught @ belief, strengths.susceptibility_strength
    for _ in range(SWEEPS):
        confusion = pooled_confusion(ballots, seen, strengths)
        prior = log_prevalence(ballots, belief, strengths)
        step = LureStep(cells, prior, lures, susceptibility, confusion)
        belief = step.belief
        seen, fell, exposed, lured = step.expected_counts()
        susceptibility = (fell + worth * strengths.susceptibility) / (exposed + worth)
        lures = normalised(lured + same + ballots.usage)
    return Opinion(step.log_joint, step.evidence)


MEMBERS = {"lure": lure, "dawid_skene": dawid_skene, "one_coin": one_coin}


def opinions_on(ballots: Ballots, strengths: Strengths = STRENGTHS) -> dict[str, Opinion]:
    return {name: member(ballots, strengths) for name, member in MEMBERS.items()}


def log_prevalence(ballots: Ballots, belief: np.ndarray, strengths: Strengths) -> np.ndarray:
    """By item, if items have groups. An item with one coder counts as that coder labelled it.

    The prior is centred on the labels' shares. Without it, small data sets drift to where one
    class has all the items and the coders are taken to be guessing.
    """
    by_group = ballots.items_by_group
    lone = (ballots.counts - ballots.informative)[:, None] * ballots.vote_shares
    counts = by_group @ (ballots.informative[:, None] * belief + lone)
    usage = shares_by_group(by_group @ (ballots.counts[:, None] * ballots.votes))
    shares = np.log(normalised(counts + strengths.prevalence * usage))
    return shares[0] if len(shares) == 1 else shares.take(ballots.group, axis=0)


def shares_by_group(counts: np.ndarray) -> np.ndarray:
    """Groups x classes, from counts. A small group is drawn towards the whole."""
    return normalised(counts + counts.shape[1] * normalised(counts.sum(axis=0) + 1))


def _looked_up(ballots: Ballots, table: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda votes: ballots.weight[votes, None] * table[ballots.row[votes]]
