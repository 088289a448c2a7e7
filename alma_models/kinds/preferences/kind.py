"""Preferences: each coder picks the better of two items, or the best and the worst of several."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from alma_models.data.best_worst import BestWorst
from alma_models.data.choices import NOTHING
from alma_models.data.comparisons import TIE, Comparisons
from alma_models.data.consensus import Consensus, labels_given
from alma_models.data.ranking import ranks
from alma_models.errors import AlmaError, warn
from alma_models.kinds.base import Kind, Modelling, Outputs, Placeholder
from alma_models.kinds.preferences import reading_pairs, reading_sets, scoring
from alma_models.scoring.coefficients import Agreement, agreement_of, numbered

C = TypeVar("C", Comparisons, BestWorst)


def best_worst_counts(data: BestWorst) -> Consensus:
    """The times that an item was best, less the times that it was worst, over its appearances."""
    best, worst = (
        np.bincount(side + 1, minlength=len(data.items) + 1)[1:] for side in data.chosen().T
    )
    shown = data.labels_per("item")
    score = (best - worst) / shown.clip(1)
    columns = {"label": score, "rank": ranks(score), "best": best, "worst": worst, "shown": shown}
    if separation := data.separation():
        warn(separation)
        columns["component"] = data.components
    labels = pd.DataFrame(columns, data.items)
    return Consensus(labels, None, labels_given(data), "best_worst_counts")


class ChoiceKind(Kind[C]):
    """What comparisons and best-worst choices share."""

    placeholder = Placeholder(Comparisons.kind, "first")

    def score(self, result: Any, data: C) -> scoring.RankingScore:
        return scoring.score(result, data)


class ComparisonKind(ChoiceKind[Comparisons]):
    record = Comparisons
    options = reading_pairs.OPTIONS
    traits = reading_pairs.TRAITS
    suggests = True

    recognises = staticmethod(reading_pairs.recognises)
    from_table = staticmethod(reading_pairs.from_table)

    def default_model(self, data: Comparisons) -> str:
        return "bradley_terry"

    def modelling(self) -> Modelling[Comparisons]:
        from alma_models.kinds.preferences.modelling import ComparisonModelling

        return ComparisonModelling()

    def agreement(self, data: Comparisons, most: int | None = None) -> tuple[Agreement, float]:
        shown, coder, place = data.codes[:3]
        question, best = _as_sorted(shown, place)
        return agreement_of(data, question, coder, np.where(place == TIE, TIE, best), most)

    def outputs(self, data: Comparisons) -> Outputs:
        return Outputs(predict=("probabilities.csv",))


class BestWorstKind(ChoiceKind[BestWorst]):
    record = BestWorst
    options = reading_sets.OPTIONS
    traits = reading_sets.TRAITS
    rules = (best_worst_counts,)

    recognises = staticmethod(reading_sets.recognises)
    from_table = staticmethod(reading_sets.from_table)

    def default_model(self, data: BestWorst) -> str:
        return "best_worst"

    def modelling(self) -> Modelling[BestWorst]:
        from alma_models.kinds.preferences.modelling import BestWorstModelling

        return BestWorstModelling()

    def agreement(self, data: BestWorst, most: int | None = None) -> tuple[Agreement, float]:
        """Coders agree on the best of the items shown."""
        shown, coder, place = (codes[data.codes.label[:, 0] != NOTHING] for codes in data.codes[:3])
        if not len(place):
            raise AlmaError("Agreement is not measured: no item was chosen as the best.")
        question, best = _as_sorted(shown, place[:, 0])
        return agreement_of(data, question, coder, best, most)


def _as_sorted(shown: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same items in another order are the same question, whose answer is a place among them
    when sorted."""
    best = np.take_along_axis(shown, place.clip(max=shown.shape[1] - 1)[:, None], axis=1)
    return numbered(np.sort(shown)), (shown > best).sum(axis=1)
