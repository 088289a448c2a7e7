"""Scoring class labels, and each coder, against gold or against the shares of the vote."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations, Codes, tally
from alma_models.data.base import NO_ANSWER
from alma_models.data.classes import code_answers, match_classes
from alma_models.data.consensus import ROUNDING
from alma_models.data.names import as_index, locate
from alma_models.errors import AlmaError, require_choice, warn
from alma_models.scoring.matching import measures, scored_items
from alma_models.text import counted, listed


class Result(Protocol):
    """A fit or a consensus."""

    @property
    def probabilities(self) -> pd.DataFrame: ...

    @property
    def coders(self) -> pd.DataFrame: ...


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """How a result compares with gold.

    Attributes
    ----------
    items : int
        The items scored: those with gold, less any whose answer was known to the result.
    correct, ties : int
        Items where gold alone is the likeliest class, and items where classes tie exactly.
    accuracy : float
        The share right, where a tie among t classes that include gold counts 1/t.
    log_loss, brier : float
        Means per item. Probabilities are floored at 1e-6 for the log loss.
    calibration_error : float
        The mean gap between confidence and accuracy, in 10 equal steps of confidence.
    classes : pandas.DataFrame
        By class: gold `items`, `precision`, `recall` and `f1`.
    coders : pandas.DataFrame
        By coder: `labels` on items with gold, `correct`, `accuracy`, and the result's `estimate`
        of that accuracy if it has one.
    """

    items: int
    correct: int
    ties: int
    accuracy: float
    log_loss: float
    brier: float
    calibration_error: float
    classes: pd.DataFrame
    coders: pd.DataFrame

    def __repr__(self) -> str:
        ties = f" and {self.ties:,} tied" if self.ties else ""
        return (
            f"Against gold: {self.correct:,} of {self.items:,} right{ties} (accuracy "
            f"{self.accuracy:.3f}, log loss {self.log_loss:.3f}, Brier score {self.brier:.3f})"
        )


def score(result: Result, data: Any, *, against: str = "gold") -> "Score | SoftScore":
    require_choice("target", against, ("gold", "votes"))
    if getattr(result, "probabilities", None) is None:
        raise AlmaError("This result has no classes, and the data do. Read both as one kind.")
    if against == "votes":
        return against_votes(result.probabilities, data)
    data, stated, probability, credit, is_gold, weight = _beside_gold(result, data)
    of_gold, true = probability[is_gold], weight @ is_gold
    by_class = {"items": true} | measures(weight @ (credit * is_gold), weight @ credit, true)
    return Score(
        items=int(weight.sum()),
        correct=int(weight[credit[is_gold] == 1].sum()),
        ties=int(weight[_leaders(stated) > 1].sum()),
        accuracy=float(np.average(credit[is_gold], weights=weight)),
        log_loss=float(np.average(-np.log(of_gold.clip(PROBABILITY_FLOOR)), weights=weight)),
        brier=float(np.average((stated**2).sum(axis=1) - 2 * of_gold + 1, weights=weight)),
        calibration_error=calibration_error(stated.max(axis=1), credit[is_gold], weight),
        classes=pd.DataFrame(by_class, data.classes.rename("true_class")),
        coders=_by_coder(data, result.coders),
    )


def confidence_and_credit(
    result: Result, data: Annotations | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each item that `score` scores: its confidence, how far it is right, and its count."""
    items = _beside_gold(result, data)
    return items.stated.max(axis=1), items.credit[items.is_gold], items.weight


class _Scored(NamedTuple):
    """By scored item. `stated` is over the result's classes, and the rest over those of `data`."""

    data: Annotations
    stated: np.ndarray
    probability: np.ndarray
    credit: np.ndarray
    is_gold: np.ndarray
    weight: np.ndarray


def _beside_gold(result: Result, data: Annotations | None) -> _Scored:
    data = getattr(result, "data", None) if data is None else data
    if isinstance(data, pd.Series | Mapping):
        data = _gold_alone(data, result.probabilities.columns)
    if not isinstance(data, Annotations):
        raise AlmaError("score needs annotations that have gold: score(result, data).")
    scored, row = scored_items(result, result.probabilities.index, data)

    column = match_classes(data.classes, result.probabilities.columns)
    stated = result.probabilities.to_numpy()[row[scored]]
    probability = np.where(column >= 0, stated[:, column.clip(0)], 0)
    leads = probability >= stated.max(axis=1, keepdims=True) - ROUNDING
    credit = leads / _leaders(stated)[:, None]
    is_gold = np.eye(len(data.classes), dtype=bool)[data.codes.gold[scored]]
    weight = data.codes.counts[scored]
    return _Scored(data, stated, probability, credit, is_gold, weight)


def _gold_alone(gold: Any, classes: pd.Index) -> Annotations:
    """Items with gold and no labels."""
    items = gold.index if isinstance(gold, pd.Series) else as_index(gold.keys())
    if items.has_duplicates:
        raise AlmaError(f"{listed(items[items.duplicated()])} have several gold answers. Give one.")
    answers = pd.Series([answer for _, answer in gold.items()], dtype=object, name="gold")
    coded, none = code_answers(answers, classes, (), "gold"), np.empty(0, np.int32)
    codes = Codes.plain(none, none, none, len(items))._replace(gold=coded)
    return Annotations(items=items, coders=pd.Index([], name="coder"), classes=classes, codes=codes)


def _leaders(stated: np.ndarray) -> np.ndarray:
    return (stated >= stated.max(axis=1, keepdims=True) - ROUNDING).sum(axis=1)


def _by_coder(data: Annotations, profiles: pd.DataFrame) -> pd.DataFrame:
    codes = data.codes
    gold = codes.gold[codes.item]
    weight = codes.counts[codes.item] * (gold != NO_ANSWER)
    wrong, right = (
        tally(codes.coder, codes.label == gold, len(data.coders), 2, weight).astype(int).T
    )
    table = pd.DataFrame({"labels": wrong + right, "correct": right}, index=data.coders)
    table["accuracy"] = table["correct"] / table["labels"]
    if "accuracy" in profiles:
        estimates = np.append(profiles["accuracy"].to_numpy(), np.nan)
        table["estimate"] = estimates[locate(data.coders, profiles.index)]
    return table


PROBABILITY_FLOOR = 1e-6
BINS = 10


@dataclass(frozen=True, repr=False)
class SoftScore:
    """How a result's probabilities compare with each item's shares of the vote.

    Attributes
    ----------
    items : int
        The items scored: those with labels.
    log_loss, entropy : float
        The mean cross entropy, with probabilities floored at 1e-6, and the least that it could be.
    brier : float
        The mean squared distance between the probabilities and the shares.
    calibration_error : float
        The mean gap between the best label's confidence and its share, in 10 steps of confidence.
    """

    items: int
    log_loss: float
    entropy: float
    brier: float
    calibration_error: float

    def __repr__(self) -> str:
        return (
            f"Against the votes on {counted(self.items, 'item')}: cross entropy "
            f"{self.log_loss:.3f} (at best {self.entropy:.3f}), Brier score {self.brier:.3f}, "
            f"calibration error {self.calibration_error:.3f}"
        )


def against_votes(probabilities: pd.DataFrame, data: Any) -> SoftScore:
    """Items and classes are matched by name."""
    if not isinstance(data, Annotations):
        raise AlmaError("Gold alone has no votes. Pass annotations, or leave against= out.")
    row, labelled = locate(data.items, probabilities.index), data.labels_per_item() > 0
    if not (scored := labelled & (row >= 0)).any():
        raise AlmaError("The result has none of the items that have labels. Check their names.")
    if absent := int((labelled & ~scored).sum()):
        warn(f"Not scored: {counted(absent, 'item')} with labels that the result lacks.")
    stated, votes = probabilities.to_numpy()[row[scored]], data.votes()[scored]
    column = match_classes(data.classes, probabilities.columns)
    probability = np.where(column >= 0, stated[:, column.clip(0)], 0)
    shares, weight = votes / votes.sum(axis=1, keepdims=True), data.codes.counts[scored]
    confidence = stated.max(axis=1, keepdims=True)
    leaders = (stated >= confidence - ROUNDING).sum(axis=1)
    credit = (shares * (probability >= confidence - ROUNDING)).sum(axis=1) / leaders

    def mean(terms: np.ndarray) -> float:
        return float(np.average(terms.sum(axis=1), weights=weight))

    return SoftScore(
        items=int(weight.sum()),
        log_loss=mean(-shares * np.log(probability.clip(PROBABILITY_FLOOR))),
        entropy=mean(-shares * np.log(shares.clip(PROBABILITY_FLOOR))),
        brier=mean(stated**2) + mean(shares * (shares - 2 * probability)),
        calibration_error=calibration_error(confidence[:, 0], credit, weight),
    )


def calibration_error(confidence: np.ndarray, credit: np.ndarray, weight: np.ndarray) -> float:
    """The expected calibration error, in the steps that `plots.calibration` draws."""
    step = (confidence * BINS + 1e-9).astype(int).clip(max=BINS - 1)
    return float(np.abs(np.bincount(step, weight * (confidence - credit))).sum() / weight.sum())
