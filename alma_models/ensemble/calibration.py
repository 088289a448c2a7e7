"""From the members' opinions to probabilities that mean what they say."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from alma_models.ensemble.ballots import Ballots, normalised, softmax
from alma_models.ensemble.dependence import correlations, effective_votes
from alma_models.ensemble.independence import chance_of_independence
from alma_models.ensemble.members import MEMBERS, Opinion

USUAL = 0.15  # a common correlation of errors. Labels alone measure it roughly, so it counts half


class Calibration(NamedTuple):
    """How opinions are tempered and averaged. `benchmarks/suite.py` tests these defaults.

    A member's log odds on an item are multiplied by

        exp(level - dissent * d) * (the share of its votes that is independent),

    where d is the share of the votes that the member takes to be wrong. The last two fields are
    the logs of those members' weights, beside a weight of 1 for `lure`.
    """

    level: float = 0.0
    dissent: float = 0.45
    dawid_skene: float = -1.75
    one_coin: float = -1.75


class Panel(NamedTuple):
    """What calibration needs to know of some items.

    Attributes
    ----------
    log_belief : array (item, member, class)
    dissent : array (item, member)
    independent : array (item, 1)
        The share of its votes that is independent, if coders err together.
    apart : array (item, 1)
        The chance that they do not. To that extent `dawid_skene` is believed as it stands.
    """

    log_belief: np.ndarray
    dissent: np.ndarray
    independent: np.ndarray
    apart: np.ndarray

    @classmethod
    def of(cls, ballots: Ballots, opinions: Mapping[str, Opinion], usual: float = USUAL) -> "Panel":
        log_joints = [opinion.log_joint for opinion in opinions.values()]
        shares = normalised(ballots.votes)
        support = np.column_stack([(softmax(each) * shares).sum(axis=1) for each in log_joints])
        # Errors are counted against the vote, since a fitted model has explained them away.
        correlation = (correlations(ballots, ballots.vote_shares) + usual) / 2
        independent = effective_votes(ballots, correlation) / ballots.votes.sum(axis=1)
        apart = np.full((ballots.items, 1), chance_of_independence(ballots, opinions))
        stacked = np.stack(log_joints, axis=1)
        stacked -= stacked.max(axis=2, keepdims=True)
        return cls(stacked, 1 - support, independent[:, None], apart)

    def take(self, items: np.ndarray) -> "Panel":
        return Panel(*(part[items] for part in self))

    def weights(self, calibration: Calibration) -> np.ndarray:
        """Items x members."""
        usual = normalised(np.exp([getattr(calibration, name, 0) for name in MEMBERS]))
        return (1 - self.apart) * usual + self.apart * [name == "dawid_skene" for name in MEMBERS]

    def sharpness(self, calibration: Calibration) -> np.ndarray:
        """Items x members: what their log odds are multiplied by."""
        discount = np.log(self.independent) - calibration.dissent * self.dissent
        return np.exp(calibration.level + (1 - self.apart) * discount)

    def probabilities(self, calibration: Calibration) -> np.ndarray:
        tempered = normalised(np.exp(self.log_belief * self.sharpness(calibration)[..., None]))
        return np.einsum("im,imc->ic", self.weights(calibration), tempered)

    def log_loss(self, calibration: Calibration, answers: np.ndarray) -> np.ndarray:
        """By item."""
        return -np.log(self.probabilities(calibration)[np.arange(len(answers)), answers] + 1e-9)
