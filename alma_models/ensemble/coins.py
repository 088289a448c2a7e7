"""Two-way choices, such as right or wrong on each class, under a mixture of Beta priors."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from alma_models.ensemble.ballots import adder, softmax


class Coins(NamedTuple):
    """The prior of an owner's row of coins, which are all drawn around one of several profiles.

    It is `DirichletMixture` in NumPy. Counts are (owner, coin, 2).
    """

    share: np.ndarray  # (profile)
    concentration: np.ndarray  # (profile, coin, 2), with one sum for all the coins of a profile

    def log_evidence(self, counts: np.ndarray) -> np.ndarray:
        """Owners x profiles. A coin that was never tossed costs nothing."""
        owner, coin = np.nonzero(counts[..., 0] + counts[..., 1] > 1e-3)
        first, second = self.concentration.T
        seen = counts[owner, coin]
        terms = betaln(first[coin] + seen[:, :1], second[coin] + seen[:, 1:])
        return adder(owner, len(counts)) @ (terms - betaln(first, second)[coin])

    def membership(self, counts: np.ndarray) -> np.ndarray:
        """Owners x profiles of posterior probabilities."""
        return softmax(np.log(self.share) + self.log_evidence(counts))

    def mean(self, membership: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Owners x coins: the posterior mean of the first side."""
        strength, mean = self.concentration[:, 0].sum(axis=-1).round(6), np.zeros(counts.shape[:-1])
        for each in np.unique(strength):
            alike = membership * (strength == each)
            first = alike @ self.concentration[..., 0] + alike.sum(axis=1)[:, None] * counts[..., 0]
            mean += first / (each + counts[..., 0] + counts[..., 1])
        return mean

    def draws(
        self, membership: np.ndarray, counts: np.ndarray, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Draws x owners x coins of the first side. The profiles come in their due proportions."""
        points, upper = (np.arange(size) + 0.5) / size, membership.cumsum(axis=1)[:, :-1]
        profile = np.array([np.searchsorted(row, rng.permutation(points)) for row in upper]).T
        first, second = (
            self.concentration[profile, :, side] + counts[..., side] for side in (0, 1)
        )
        return rng.beta(first, second)
