"""Whether the coders may be taken to err independently, so that no opinion needs tempering.

People almost never do, but simulated coders and unrelated instruments can.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit, logsumexp

from alma_models.ensemble.ballots import Ballots
from alma_models.ensemble.dependence import surprises
from alma_models.ensemble.members import Opinion
from alma_models.ensemble.pairs import by_pair

PRIOR = 0.05
SLIGHT = 0.2  # a chance up to this counts as none, since too much trust costs more than too little
LEAST_VOICES = 4  # on fewer, Dawid-Skene can explain any dependence away
LEAST_ITEMS = 50
CROWDS = np.geomspace(0.02, 0.12, 7)  # the correlations that it leaves in real crowds
BIAS = 0.005  # about what it leaves among independent coders, since its matrices are pooled


def chance_of_independence(ballots: Ballots, opinions: Mapping[str, Opinion]) -> float:
    """The posterior probability, from the correlation of errors that Dawid-Skene leaves."""
    plain, lured = (opinions[name].log_joint for name in ("dawid_skene", "lure"))
    gain = ballots.informative @ (logsumexp(lured, axis=1) - logsumexp(plain, axis=1))
    if gain > ballots.coders + ballots.classes * (ballots.classes - 1):  # lures win by AIC
        return 0.0

    belief = ballots.belief(plain)
    cross, squares = np.zeros((2, ballots.items))
    for votes, chance, surprise in surprises(ballots, belief):
        item, weight = ballots.item[votes], ballots.weight[votes]
        surprise = surprise * np.sqrt(chance)
        theirs = ballots.of_others(votes, surprise)
        cross += np.bincount(item, weight * surprise * theirs, ballots.items)
        squares += np.bincount(item, weight * surprise**2 * ballots.others[votes], ballots.items)

    counts = ballots.counts * (ballots.voices >= LEAST_VOICES)
    if counts.sum() < LEAST_ITEMS or not (total := counts @ squares) > 0:
        return 0.0
    correlation = counts @ cross / total
    error = np.sqrt(counts @ (cross - correlation * squares) ** 2 / total**2 + BIAS**2)
    fits = -(((max(correlation, 0) - np.append(0, CROWDS)) / error) ** 2) / 2
    posterior = expit(logit(PRIOR) + fits[0] - logsumexp(fits[1:], b=1 / len(CROWDS)))
    # Copies pass that test by seeming to be perfect, so they are looked for too.
    if posterior < SLIGHT or by_pair(ballots, belief, pd.RangeIndex(ballots.coders))[1]:
        return 0.0
    return float((posterior - SLIGHT) / (1 - SLIGHT))
