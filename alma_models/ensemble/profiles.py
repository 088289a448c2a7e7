"""The coders' profiles, from draws of the model's sites given the quick estimate's counts."""

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.ensemble.ballots import normalised
from alma_models.ensemble.quick_fit import QuickFit
from alma_models.scoring.coders import Margins, accuracy_by_class, assemble, judge

MOST_DRAWS, LEAST_DRAWS, BUDGET = 400, 60, 200_000  # the last in draws x coders x classes
_AT_ONCE = 500_000


def quick_profiles(
    data: Annotations, quick: QuickFit, probabilities: np.ndarray, by_class: bool = False
) -> pd.DataFrame:
    """A few coders at a time, so that memory follows the labels."""
    coders, classes = quick.ballots.coders, quick.ballots.classes
    drawer = _Drawer(quick, int(np.clip(BUDGET // (coders * classes), LEAST_DRAWS, MOST_DRAWS)))
    step, parts = max(_AT_ONCE // (drawer.size * classes), 1), []
    for some in np.split(np.arange(coders), range(step, coders, step)):
        margins = drawer.margins(some)
        columns, raised = judge(margins, np.flatnonzero(np.isin(some, quick.sources.coder)))
        parts.append(
            (columns, raised, accuracy_by_class(data, margins.by_class) if by_class else {})
        )
    columns, raised, each_class = (
        {name: np.concatenate([part[name] for part in alike]) for name in alike[0]}
        for alike in zip(*parts, strict=True)
    )
    table = assemble(data, columns, {} if data.anonymous else raised, probabilities)
    return pd.concat([table, pd.DataFrame(each_class, table.index)], axis=1) if by_class else table


class _Drawer:
    """Arrays are (draw, coder, class). A coder's wrong labels are held at their mean shares, so no
    matrix is drawn for each. The seed is fixed, so `aggregate` always gives the same table."""

    def __init__(self, quick: QuickFit, size: int) -> None:
        self.quick, self.size, self.rng = quick, size, np.random.default_rng(0)
        ballots, prior, counts = quick.ballots, quick.link.prior, quick.link_counts[None]
        misled = 1 - prior.draws(prior.membership(counts), counts, size, self.rng)
        shares = quick.estimate.class_counts + quick.sweeper.pooling.prevalence
        by_group = normalised(self.rng.gamma(shares, size=(size, *shares.shape)))
        by_group *= normalised(ballots.sum_by_group @ ballots.counts + 1e-9)[:, None]
        self.appearance = by_group.sum(axis=1)[:, None]
        self.misleading = (by_group * misled.reshape(by_group.shape)).sum(axis=1)[:, None]
        self.prevalence = self._by_truth(1.0)
        self.mistakes = normalised(quick.estimate.mistakes)
        self.leaning = self._leaning()

    def margins(self, coders: np.ndarray) -> Margins:
        estimate, sources = self.quick.estimate, self.quick.sources
        counts = estimate.skill_counts[coders]
        accuracy = estimate.skill.draws(estimate.membership[coders], counts, self.size, self.rng)
        errs = self.appearance * (1 - accuracy)
        wrong = normalised(errs @ self.mistakes * self.leaning[coders] + 1e-300)
        usage = self.appearance * accuracy + wrong * errs.sum(axis=-1, keepdims=True)
        by_luck = (self.misleading * (1 - accuracy)) @ (self.quick.link.lures * self.mistakes)
        right = (self.appearance - self.misleading) * accuracy + by_luck

        # An abstainer's silence counts as a label of another class.
        theirs, rows = np.isin(sources.coder, coders), np.isin(coders, sources.coder)
        speech, classes = estimate.speech[theirs], len(self.mistakes)
        speaks = self.rng.beta(speech[..., 0], speech[..., 1], (self.size, *speech.shape[:2]))
        spoken, silent = self._by_truth(speaks), self._by_truth((1 - speaks) / (classes - 1))
        own = sources.label[theirs, None] == np.arange(classes)
        right[:, rows] = np.where(own, spoken, silent)
        usage[:, rows] = np.where(own, *(x.sum(axis=-1, keepdims=True) for x in (spoken, silent)))
        parts = self.prevalence[:, 0], right / self.prevalence, usage
        return Margins(*(np.ascontiguousarray(np.moveaxis(part, 0, -1)) for part in parts))

    def _by_truth(self, chance: np.ndarray | float) -> np.ndarray:
        """The share of all items that have each true class and an event, from the event's chance
        under each apparent class."""
        plain = (self.appearance - self.misleading) * chance
        return plain + (self.misleading * chance) @ self.quick.link.lures

    def _leaning(self) -> np.ndarray:
        """Coders x labels: how much more often they give one wrongly than the crowd would."""
        ballots, counts = self.quick.ballots, self.quick.estimate.skill_counts
        given = np.zeros(counts.shape[:2])
        given[ballots.row_coder, ballots.row_label] = ballots.rows_by_item @ ballots.checked
        return ((given - counts[..., 0]).clip(0) + 2) / (counts[..., 1] @ self.mistakes + 2)
