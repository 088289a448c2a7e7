"""Which pairs of coders err together, and which sets of them should perhaps count as one."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from alma_models.data.names import multi_index
from alma_models.ensemble.ballots import Ballots
from alma_models.ensemble.dependence import surprises

LEAST_SHARED = 20
MOST_CODERS = 300  # only the busiest are paired, so that memory does not grow as coders squared
CAUTION = 3  # errors made apart, added in judging a pair, so that a few shared ones prove little
ALIKE = 0.6  # the correlation, so judged, above which a pair is in a clique
GOOD_KAPPA = 0.8  # the agreement of two very good coders who work apart


def by_pair(
    ballots: Ballots, belief: np.ndarray, names: pd.Index
) -> tuple[pd.DataFrame, tuple[tuple, ...]]:
    """The table `dependence`, and the cliques."""
    work = np.bincount(ballots.coder, ballots.counts[ballots.item])
    busiest = np.sort(np.argsort(-work, kind="stable")[:MOST_CODERS])
    sums = _sums(ballots, belief, busiest)
    places = np.nonzero(np.triu(sums[0] >= LEAST_SHARED, 1))
    shared, agreed, by_chance, covariance, spread = (table[places] for table in sums)
    first, second = busiest[places[0]], busiest[places[1]]

    judged = covariance / (spread + CAUTION)
    # Copies who outvote everyone seem never to err, but no two coders agree as they do.
    luck = np.exp(-(1 - GOOD_KAPPA) * (shared - by_chance))
    alike = (judged > ALIKE) | ((agreed > shared - 1e-6) & (luck * len(shared) < 0.1))
    table = {
        "items": shared.astype(int),
        "agreement": agreed / shared,
        "correlation": covariance / spread.clip(1e-300),
    }
    index = multi_index([names, names], [first, second], names=["first", "second"])
    ordered = pd.DataFrame(table, index).iloc[np.lexsort((-judged, ~alike))]
    return ordered, _cliques(first[alike], second[alike], names, ballots.voice)


def _sums(ballots: Ballots, belief: np.ndarray, coders: np.ndarray) -> tuple[np.ndarray, ...]:
    """Coders x coders, over the items that both labelled: their number, the agreements, those due
    to chance, the covariance of errors, and the geometric mean of the two variances."""
    column = np.full(ballots.coders, -1)
    column[coders] = np.arange(len(coders))
    # A coder's repeats on an item are averaged.
    turn = np.unique(ballots.item * ballots.coders + ballots.coder, return_inverse=True)[1]
    part = ballots.times / np.bincount(turn, ballots.times)[turn]
    part *= np.sqrt(ballots.counts)[ballots.item]

    def matrix(votes: np.ndarray, values: np.ndarray | float = 1.0) -> csr_array:
        entries, kept = part[votes] * values, column[ballots.coder[votes]] >= 0
        places = ballots.item[votes[kept]], column[ballots.coder[votes[kept]]]
        return csr_array((entries[kept], places), (ballots.items, len(coders)))

    everything, squares = np.arange(len(turn)), np.zeros(len(turn))
    present = matrix(everything)
    shared = (present.T @ present).toarray().round()
    agreed, by_chance, covariance = np.zeros((3, *shared.shape))
    for label, (votes, chance, surprise) in enumerate(surprises(ballots, belief)):
        gave = matrix(np.flatnonzero(ballots.label == label))
        agreed += (gave.T @ gave).toarray()
        used = (gave.T @ present).toarray()
        by_chance += used * used.T / shared.clip(1)
        erred = matrix(votes, np.sqrt(chance) * surprise)
        covariance += (erred.T @ erred).toarray()
        squares[votes] += chance * surprise**2
    variance = (matrix(everything, squares).T @ present).toarray()
    return shared, agreed, by_chance, covariance, np.sqrt(variance * variance.T)


def _cliques(
    first: np.ndarray, second: np.ndarray, names: pd.Index, voice: np.ndarray
) -> tuple[tuple, ...]:
    """The sets that these pairs link, largest first, unless they lie within one group."""
    links = csr_array((np.ones(len(first)), (first, second)), (len(names), len(names)))
    component = connected_components(links, directed=False)[1]
    found = [component == each for each in np.unique(component[first])]
    loose = [tuple(names[within].tolist()) for within in found if np.ptp(voice[within])]
    return tuple(sorted(loose, key=len, reverse=True))
