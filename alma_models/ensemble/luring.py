"""The expectation step of the `lure` model, at the cost of Dawid-Skene's.

An item has K classes times K lures. But a lure that nobody gave only means that every coder
resisted it, so those are summed at once, and the others once for each distinct label of the item.
"""

import numpy as np
from scipy.sparse import csr_array

from alma_models.ensemble.ballots import Ballots, adder

OVERFLOW = 500


class Cells:
    """The distinct pairs of item and label, in order."""

    def __init__(self, ballots: Ballots) -> None:
        self.ballots = ballots
        cells, self.of_vote = np.unique(ballots.item * ballots.classes + ballots.label, False, True)
        self.item, self.label = np.divmod(cells, ballots.classes)
        self.starts = np.searchsorted(self.item, np.arange(ballots.items))
        self.cast = csr_array((ballots.weight, (self.of_vote, ballots.row)))
        self.taught = csr_array((ballots.lesson, (self.of_vote, ballots.row))).T
        self.by_item = adder(self.item, ballots.items)
        self.by_label = adder(self.label, ballots.classes, ballots.informative[self.item])


class LureStep:
    """Each item's class and lure, given the parameters.

    `lures` is classes x lures, with the chance of having none on its diagonal. `susceptibility`
    goes by coder, and `confusion` is rows x classes.
    """

    def __init__(
        self,
        cells: Cells,
        log_prevalence: np.ndarray,
        lures: np.ndarray,
        susceptibility: np.ndarray,
        confusion: np.ndarray,
    ) -> None:
        self.cells, ballots = cells, cells.ballots
        falls = susceptibility[ballots.row_coder, None]
        self.log_confusion, self.log_resists = np.log(confusion), np.log1p(-falls)
        # The odds that a coder who gave the lure fell for it, and did not come to it alone.
        self.odds = falls / ((1 - falls) * confusion)
        self.wrong = lures * (1 - np.eye(len(lures)))

        # Likelihoods are over that of an item without a lure. Hundreds of votes need a scale too.
        resisted = ballots.cast @ self.log_resists
        pull = cells.cast @ np.log1p(self.odds) + resisted.take(cells.item, axis=0)
        scale = np.zeros((1, 1))
        if pull.max() > OVERFLOW:
            pull[np.arange(len(pull)), cells.label] = 0  # a class is not its own lure
            scale = np.maximum.reduceat(pull, cells.starts).clip(0)
            pull -= scale.take(cells.item, axis=0)
        unit = np.exp(-scale)
        prior = self.wrong.T.take(cells.label, axis=0)
        given, clear = prior * np.exp(pull), lures.diagonal() * unit
        resisted = np.exp(resisted) * unit
        ungiven = (self.wrong.sum(axis=1) - cells.by_item @ prior).clip(0) * resisted
        total = clear + ungiven + cells.by_item @ given

        self.log_ratio = np.log(total) + scale
        self.log_joint = ballots.cast @ self.log_confusion + self.log_ratio + log_prevalence
        self.belief = ballots.belief(self.log_joint)
        # Given each class: that a cell's label is the lure, and that there is none.
        self.given, self.clear = given / total.take(cells.item, axis=0), clear / total
        self.resisted = resisted / total

    def expected_counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The labels that coders came to alone (rows x classes); by coder, the lures fallen for
        and the lures met; and the items of each class with each lure."""
        cells, ballots, belief = self.cells, self.cells.ballots, self.belief
        given, clear = self.given * belief.take(cells.item, axis=0), self.clear * belief
        fell = (cells.taught @ given) * (self.odds / (1 + self.odds))
        alone = (ballots.taught @ belief - fell).clip(0)
        ones = np.ones(ballots.classes)
        met = ballots.rows_by_coder @ (ballots.taught @ (1 - clear @ ones))

        resisted = self.resisted * belief
        ungiven = ballots.informative @ resisted - cells.by_label @ resisted.take(cells.item, 0)
        lured = (cells.by_label @ given).T + self.wrong * ungiven.T.clip(0)
        lured += np.diag(ballots.informative @ clear)
        return alone, ballots.rows_by_coder @ (fell @ ones), met, lured

    def evidence(self, votes: np.ndarray) -> np.ndarray:
        """Votes x classes: parts that add up to each item's log likelihood, given all its votes.

        A vote has its log likelihood averaged over the lure. What remains is the cost of supposing
        that lure, which goes to the votes that it would explain.
        """
        ballots = self.cells.ballots
        row, item, weight = ballots.row[votes], ballots.item[votes], ballots.weight[votes, None]
        given, by_item = self.given[self.cells.of_vote[votes]], adder(item, ballots.items)
        lured = np.log1p(self.odds[row]) * given + self.log_resists[row] * (1 - self.clear[item])
        blame = weight * (given + 1e-6)
        remainder = self.log_ratio - by_item @ (weight * lured)
        cost = remainder[item] * blame / (by_item @ blame)[item]
        return weight * (self.log_confusion[row] + lured) + cost
