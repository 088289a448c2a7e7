"""Scoring class probabilities against the shares of the vote, and their calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data import Annotations
from alma_models.data.classes import match_classes
from alma_models.data.consensus import ROUNDING
from alma_models.data.names import locate
from alma_models.errors import AlmaError, warn
from alma_models.text import counted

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
