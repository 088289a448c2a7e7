"""The whole of the quick estimate, and the calibrated probabilities that it and `fit` share."""

from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from alma_models.data.annotations import Annotations
from alma_models.data.base import NO_ANSWER
from alma_models.data.classes import has_many_classes
from alma_models.ensemble.abstention import abstaining_sources
from alma_models.ensemble.ballots import Ballots, softmax
from alma_models.ensemble.calibration import LEARNT, Adaptation, Constants, Evidence
from alma_models.ensemble.dependence import Pairs, signs_of_independence
from alma_models.ensemble.estimate import Estimate, Pooling, Sweeper
from alma_models.ensemble.link import ENOUGH_KNOWN, USUAL_SHARE, Link
from alma_models.ensemble.shared_mistakes import SharedSweeper
from alma_models.errors import warn
from alma_models.text import listed

FOLDS = 3
ABSTAINED = 0.02  # the share of the labels that abstainers must give, for their silence to lead
STRONG_ODDS = 20  # it takes these to overturn an item's only answer, or a unanimous one
# Known answers are a review if their items' mean quantile of confidence is below this, and so many
# standard errors below a half.
REVIEWED_QUANTILE, REVIEWED_ERRORS = 0.3, 3.5

_made: WeakKeyDictionary[Annotations, dict[bool, "QuickFit"]] = WeakKeyDictionary()


class Calibrated(NamedTuple):
    """The final probabilities, and their parts.

    They are the `model`'s own to the extent that coders are `independent`, and else `tempered`.
    """

    probabilities: np.ndarray
    model: np.ndarray
    tempered: np.ndarray
    independent: float
    evidence: Evidence
    constants: Constants
    adapted: Adaptation | None


class QuickFit:
    """The model `consensus` at its posterior mean. Gold is never read.

    Attributes
    ----------
    shared : bool
        Whether it is of `shared_mistakes` instead. By default it is, if the classes are many.
    blocks : list of Block
    block_worth : array, an entry per coder
        1, or less for a member of a block, whose votes together count as much as they tell.
    estimate : Estimate
    apparent : array (item, class)
        The posterior of the class that each item appears to be.
    independent : float
        The weight of the evidence that the coders err independently.
    in_review : bool
        Whether the known answers are of the doubtful items, and so no random sample.
    link : Link
    link_counts : array (group * class, 2)
        Of the known answers: those that are as they appear, and those that mislead.
    """

    def __init__(
        self, ballots: Ballots, pooling: Pooling | None = None, shared: bool | None = None
    ) -> None:
        self.ballots, self.sources = ballots, abstaining_sources(ballots)
        self.shared = (
            has_many_classes(ballots.coders, ballots.classes) if shared is None else shared
        )
        sweeper = SharedSweeper if self.shared else Sweeper
        self.sweeper = sweeper(ballots, self.sources, pooling or Pooling())
        self.pairs, link = Pairs(ballots), Link.of(ballots)
        self.blocks, self.block_worth = self.pairs.blocks(), np.ones(ballots.coders)
        for members, correlation in self.blocks:
            self.block_worth[members] = 1 / (1 + correlation * (ballots.share[members].sum() - 1))
        self.block_worth[self.sources.coder] = 1
        self.in_review = self._answers_are_of_doubtful_items()
        link = link._replace(most=USUAL_SHARE) if self.in_review else link
        self.estimate, self.apparent, self.link_counts = self.sweeper.to_the_end(
            link, self.block_worth
        )
        passed, enough = signs_of_independence(self.pairs, self.apparent)
        passed *= not (len(self.sources.coder) or self.blocks)
        # To trust the labels in error costs more than to trust the profiles, which are intervals.
        self.independent = passed * enough
        self.link = link._replace(independent=passed * (2 + enough) / 3)
        if self.independent > 0.5:  # a rare class settles slowly, and the fit is now to be trusted
            found = self.sweeper.to_the_end(self.link, self.block_worth, 300, 5e-5)
            self.estimate, self.apparent, self.link_counts = found

    @classmethod
    def of(cls, data: Annotations, shared: bool | None = None) -> "QuickFit":
        if shared is None:
            shared = has_many_classes(len(data.coders), len(data.classes))
        made = _made.setdefault(data, {})
        if shared not in made:  # every verb that follows a fit asks again
            made[shared] = cls(Ballots(data), shared=shared)
        return made[shared]

    def give_notice(self, coders: pd.Index) -> None:
        """Of what was recognised in the labels."""
        if len(self.sources.coder):
            warn(
                "Taken to give one class or abstain, as a keyword rule does: "
                f"{listed(coders[self.sources.coder])}. Their silence on an item counts against "
                "that class. If they never saw those items, fit the model dawid_skene instead."
            )
        ballots = self.ballots
        answered = np.flatnonzero((ballots.known != NO_ANSWER) & (ballots.voices > 0))
        votes = ballots.votes[answered]
        lost = votes[np.arange(len(votes)), ballots.known[answered]] < votes.max(axis=1)
        against, total = ballots.counts[answered] @ lost, ballots.counts[answered].sum()
        if self.in_review:
            warn(
                f"The {total:,.0f} known answers are mostly of doubtful items, as a review's "
                "are. They show whom to believe in a dispute, but not how sure the other labels "
                "are. To learn that too, give known answers for a random sample."
            )
        # In a dispute the majority may well be wrong more often than not.
        if total >= ENOUGH_KNOWN and against > (0.9 if self.in_review else 0.5) * total:
            warn(
                f"{against:,.0f} of the {total:,.0f} known answers go against the majority. They "
                "are taken to be typical, so the coders are distrusted on every item. If "
                "they were picked to correct errors, leave them out and apply them to the result."
            )
        for members, _ in self.blocks[:3]:
            worth = self.block_worth[members] @ self.ballots.share[members]
            warn(
                f"The coders {listed(coders[np.sort(members)], 8)} agree with each other far more "
                f"than their skill explains, so they count as {worth:.1f}."
            )

    @cached_property
    def redundancy(self) -> np.ndarray:
        """By coder, as in `Pairs.redundancy`."""
        redundancy = self.pairs.redundancy()
        redundancy[self.sources.coder] = 1
        return redundancy

    @cached_property
    def worth(self) -> np.ndarray:
        """By coder: 1, or less for one in a block, or with more near copies than is usual here."""
        return (1 / self.redundancy / self._mean(1 / self.redundancy)).clip(max=self.block_worth)

    @cached_property
    def early(self) -> Estimate:
        return self.sweeper.near_the_vote(self.worth, self.ballots.known)

    def evidence(self, fitted: Estimate | None = None) -> Evidence:
        """`fitted` is the full fit, if it was made by another method."""
        ballots, fitted = self.ballots, fitted or self.estimate
        heard = ballots.counts * (ballots.voices > 0)
        per_item = max(heard @ ballots.voices / heard.sum().clip(1), 1)
        return Evidence(
            self.early.evidence(ballots, self.worth),
            fitted.evidence(ballots, self.worth),
            self._by_item(np.log(fitted.appearance)),
            self._by_item(self.link.exposure),
            self._voices(),
            ballots.items_by_row,
            ballots.row_coder,
            ballots.row_label,
            self.link,
            density=0 if ballots.anonymous else per_item / (ballots.share @ (ballots.given > 0)),
            redundancy=np.log(self._mean(self.redundancy)) * 2 / ballots.classes,
            usual_votes=per_item,
            abstained=ballots.given[self.sources.coder].sum() > ABSTAINED * ballots.given.sum(),
        )

    def calibrated(
        self,
        fitted: Estimate | None = None,
        posterior: np.ndarray | None = None,
    ) -> Calibrated:
        """Of this estimate, or of another method's `fitted` sites and class `posterior`."""
        ballots, constants = self.ballots, LEARNT
        evidence, independent, adapted = self.evidence(fitted), self.independent, None
        misled = self._by_item(self.link.misled(self.link_counts))
        unaided = self.link.apply(
            softmax((fitted or self.estimate).log_joint(ballots, self.block_worth)), misled
        )
        answered = np.flatnonzero(ballots.known != NO_ANSWER)
        answers, counts = ballots.known[answered], ballots.counts[answered]
        if enough := ballots.answered >= ENOUGH_KNOWN:
            blind = self._cross_fitted(evidence, answered)
            adapted, log_density = blind.adapt(
                constants, answers, counts, ballots.coders, self.in_review
            )
            support = counts @ np.log(unaided[answered, answers]) - log_density
            independent = float(expit(logit(min(independent, 0.99)) + support))
        tempered, model = (
            evidence.probabilities(constants, adapted),
            unaided if posterior is None else posterior,
        )
        probabilities = independent * model + (1 - independent) * tempered
        if not enough:
            _uphold_unanimous(ballots, probabilities)
        probabilities[answered] = np.eye(ballots.classes)[answers]
        if not len(self.sources.coder):  # then an item without labels is as likely as any other
            silent = (ballots.voices == 0) & (ballots.known == NO_ANSWER)
            probabilities[silent] = self._prevalence(probabilities)[ballots.group[silent]]
        return Calibrated(probabilities, model, tempered, independent, evidence, constants, adapted)

    def _by_item(self, by_group: np.ndarray) -> np.ndarray:
        if len(by_group) > 1:
            return by_group[self.ballots.group]
        return np.broadcast_to(by_group, (self.ballots.items, self.ballots.classes))

    def _answers_are_of_doubtful_items(self) -> bool:
        """By a rank test of their confidence, under profiles that were told no answer."""
        ballots = self.ballots
        heard = ballots.counts * (ballots.voices > 0)
        answered = heard * (ballots.known != NO_ANSWER)
        if answered.sum() < ENOUGH_KNOWN:
            return False
        blind = self.sweeper.near_the_vote(self.worth, np.full_like(ballots.known, NO_ANSWER))
        odds = np.partition(blind.log_joint(ballots, self.worth), -2)
        _, level = np.unique((odds[:, -1] - odds[:, -2]).round(9), return_inverse=True)
        share = np.bincount(level, heard) / heard.sum()
        quantile = np.average((share.cumsum() - share / 2)[level], weights=answered)
        by_chance = 0.5 - REVIEWED_ERRORS / np.sqrt(12 * answered.sum())
        return bool(quantile < min(REVIEWED_QUANTILE, by_chance))

    def _voices(self) -> np.ndarray:
        """Items x 1: Kish's effective number of votes, each weighted by its coder's usual evidence.
        So coders who guess do not dilute those who know."""
        ballots = self.ballots
        leads = self.early.leads(ballots)[ballots.row]
        told = ballots.by_coder(leads * ballots.own_weight * ballots.copies)
        usual = told / ballots.given.clip(1e-9)
        first, second = (
            ballots.by_item(ballots.weight * (self.worth * usual**n)[ballots.coder]) for n in (1, 2)
        )
        return (first**2 / second.clip(1e-12))[:, None]

    def _cross_fitted(self, evidence: Evidence, answered: np.ndarray) -> Evidence:
        """On the items with known answers, from profiles that were not told those answers."""
        known, told = self.ballots.known, evidence.take(answered)
        early, turn = told.early.copy(), np.argsort(np.argsort(known[answered], kind="stable"))
        for fold in range(min(FOLDS, len(answered))):
            hidden, rest = turn % FOLDS == fold, known.copy()
            rest[answered[hidden]] = NO_ANSWER
            blind = self.sweeper.near_the_vote(self.worth, rest)
            early[hidden] = blind.evidence(self.ballots, self.worth)[answered[hidden]]
        return told._replace(early=early, converged=told.converged + early - told.early)

    def _prevalence(self, probabilities: np.ndarray) -> np.ndarray:
        counts = self.ballots.sum_by_group @ (self.sweeper.counted[:, None] * probabilities) + 1
        return counts / counts.sum(axis=1, keepdims=True)

    def _mean(self, by_coder: np.ndarray) -> float:
        return float(np.average(by_coder, weights=self.ballots.given * self.ballots.share + 1e-300))


def _uphold_unanimous(ballots: Ballots, probabilities: np.ndarray) -> None:
    """Lift an unopposed label just above its rival, unless the odds against it are strong."""
    items = np.flatnonzero(np.count_nonzero(ballots.votes, axis=1) == 1)
    label = ballots.votes[items].argmax(axis=1)
    own, best = probabilities[items, label], probabilities[items].max(axis=1)
    lifted = (own < best) & (best < STRONG_ODDS * own)
    probabilities[items[lifted], label[lifted]] = 1.05 * best[lifted]
    probabilities[items[lifted]] /= probabilities[items[lifted]].sum(axis=1, keepdims=True)
