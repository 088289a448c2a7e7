"""What one more label is expected to tell, in bits: its mutual information with the truth."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy  # its modules load on first use, which keeps `read` quick

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_AT_ONCE = 4_000_000  # pairs x draws

Link = Callable[[np.ndarray], np.ndarray]


def entropy(probabilities: np.ndarray) -> np.ndarray:
    return scipy.special.entr(probabilities).sum(axis=-1) / np.log(2)


def about_class(belief: np.ndarray, confusion: np.ndarray) -> np.ndarray:
    """From (..., class) probabilities and (..., class, label) matrices, which broadcast."""
    answer = np.einsum("...c,...cl->...l", belief, confusion)
    return (entropy(answer) - (belief * entropy(confusion)).sum(axis=-1)).clip(0)


def about_value(variance: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Of a normal value, from a measurement with normal noise."""
    return np.log2(1 + variance * precision) / 2


class Judges(NamedTuple):
    """How coders choose between two items: the link, and habits that broadcast against pairs."""

    link: Link
    reliability: np.ndarray
    position_bias: np.ndarray
    tie_margin: np.ndarray

    def take(self, rows: np.ndarray | int) -> "Judges":
        return Judges(self.link, *(habit[rows] for habit in self[1:]))


def about_lead(mean: np.ndarray, variance: np.ndarray, judges: Judges) -> np.ndarray:
    """Of a normal difference in utility, from a comparison."""
    reliability, bias, margin = (np.asarray(habit)[..., None] for habit in judges[1:])
    lead = reliability * (mean[..., None] + np.sqrt(variance)[..., None] * _NODES) + bias
    first, second = judges.link(lead - margin), judges.link(-lead - margin)
    outcomes = np.stack([first, second, (1 - first - second).clip(0)], axis=-1)
    weights = _WEIGHTS / _WEIGHTS.sum()
    return (entropy(weights @ outcomes) - entropy(outcomes) @ weights).clip(0)


class Leads:
    """The differences in utility within some pairs, as normals, from draws x items."""

    def __init__(self, utility: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
        mean = utility.mean(axis=0, dtype=float)
        self.first, self.second, self.mean = first, second, mean[first] - mean[second]
        # Items x draws, whose products are covariances.
        self._root = np.ascontiguousarray((utility - mean).T / np.sqrt(len(utility) - 1))
        step = max(_AT_ONCE // len(utility), 1)
        parts = (slice(start, start + step) for start in range(0, len(first), step))
        squares = [np.square(self._root[first[p]] - self._root[second[p]]).sum(1) for p in parts]
        self.variance = np.concatenate(squares).clip(1e-12)

    def confidence(self) -> np.ndarray:
        """The probability that each pair is in the right order."""
        return scipy.special.ndtr(np.abs(self.mean) / np.sqrt(self.variance))

    def best_first(self, judges: Judges) -> Iterator[tuple[int, float]]:
        """Each pair once, with the variance that its lead will have when its turn comes.

        A comparison counts as a normal measurement that tells as much. Allowing for those before it
        keeps a batch from asking about one uncertain item again and again.
        """
        root, variance = self._root.copy(), self.variance.copy()
        precision = (4 ** about_lead(self.mean, variance, judges) - 1) / variance
        waiting = np.ones(len(variance), bool)
        chance = 9 * np.square(root).sum(axis=1) / root.shape[1]
        for _ in range(len(variance)):
            best = int(np.where(waiting, precision * variance, -1).argmax())
            waiting[best] = False
            yield best, float(variance[best])
            lead = root[self.first[best]] - root[self.second[best]]
            covariance, left = root @ lead, 1 / (1 + precision[best] * variance[best])
            # Among many items, correlations that the draws show by chance would add up.
            clear = covariance**2 > chance * variance[best]
            clear[[self.first[best], self.second[best]]] = True
            covariance = covariance * clear
            root -= np.outer(covariance * precision[best] * left / (1 + np.sqrt(left)), lead)
            shared = covariance[self.first] - covariance[self.second]
            variance = (variance - precision[best] * left * shared**2).clip(1e-12)
