"""For each kind of data that can be replayed: what its labels are of, and what each is worth."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from alma_models.data import NO_ANSWER, Annotations
from alma_models.data.comparisons import FIRST, SECOND, Comparisons
from alma_models.data.consensus import ROUNDING
from alma_models.decisions.information import Judges, Leads, about_class
from alma_models.decisions.next_kinds.comparisons import habits_in, link_of, pair_keys
from alma_models.errors import AlmaError
from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.evaluation import at_each_draw, class_probabilities, derived_values
from alma_models.inference.posterior import Arrays
from alma_models.results.implied import implied


class Standing(NamedTuple):
    """How good the answers are, by gold and by the model's own expectation."""

    accuracy: float
    expected_accuracy: float


class ClassMarket:
    """`question` has, for each label, its item. `update` must come before `best`."""

    def __init__(self, bound: BoundModel) -> None:
        data: Annotations = bound.data
        self.codes, self.question = data.codes, data.codes.item
        self.open = data.codes.known == NO_ANSWER
        self.scored = np.flatnonzero(self.open & (data.codes.gold != NO_ANSWER))

    def update(self, placed: PlacedModel, draws: Arrays) -> Standing:
        self.placed, self.draws = placed, draws
        self.belief = class_probabilities(placed, {k: v[None] for k, v in draws.items()})[0]
        confidence = self.belief.max(axis=1)
        leads = (self.belief >= confidence[:, None] - ROUNDING)[self.scored]
        credit = leads[np.arange(len(leads)), self.codes.gold[self.scored]] / leads.sum(axis=1)
        return Standing(_mean(credit), _mean(confidence[self.open]))

    def best(self, rows: np.ndarray, number: int) -> np.ndarray:
        """Of these labels, each item's most informative, and only then its next."""
        confusion = implied(self.placed, self.draws)[1].mean(axis=0, dtype=float)
        item, coder = self.question[rows], self.codes.coder[rows] % len(confusion)
        order = np.argsort(-about_class(self.belief[item], confusion[coder]), kind="stable")
        return rows[order[np.argsort(turns(item[order]), kind="stable")][:number]]


class PairMarket:
    """The same for comparisons, where a question is a pair in either order."""

    def __init__(self, bound: BoundModel) -> None:
        data: Comparisons = bound.data
        self.codes, self.coders, self.link = data.codes, len(data.coders), link_of(bound)
        keys = pair_keys(data.codes.shown.T, len(data.items))
        _, self.example, self.question = np.unique(keys, return_index=True, return_inverse=True)
        gold = data.gold_outcomes()
        decided = np.flatnonzero((gold == FIRST) | (gold == SECOND))
        decided = decided[np.unique(self.question[decided], return_index=True)[1]]
        shown = data.codes.shown[decided]
        self.scored = np.where((gold[decided] == FIRST)[:, None], shown, shown[:, ::-1])

    def update(self, placed: PlacedModel, draws: Arrays) -> Standing:
        self.draws = draws | dict(at_each_draw(placed, derived_values, draws))
        if "utility" not in self.draws:
            raise AlmaError("The model needs a site called 'utility', with a number per item.")
        better, worse = self.draws["utility"].mean(axis=0)[self.scored.T]
        leads = Leads(self.draws["utility"], *self.codes.shown[self.example].T)
        return Standing(_mean((1 + np.sign(better - worse)) / 2), _mean(leads.confidence()))

    def best(self, rows: np.ndarray, number: int) -> np.ndarray:
        leads = Leads(self.draws["utility"], *self.codes.shown[rows].T)
        judges = Judges(self.link, *habits_in(self.draws, self.coders))
        chosen = islice(leads.best_first(judges.take(self.codes.coder[rows])), number)
        return rows[[row for row, _ in chosen]]


MARKETS: dict[str, type[ClassMarket | PairMarket]] = {
    "classes": ClassMarket,
    "comparisons": PairMarket,
}


def turns(question: np.ndarray) -> np.ndarray:
    """For each entry, how many before it have the same question."""
    return pd.Series(question).groupby(question).cumcount().to_numpy()


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
