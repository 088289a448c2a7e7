"""Scoring sets of classes, and each coder, against gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.base import NO_ANSWER
from alma_models.data.classes import match_classes
from alma_models.data.consensus import ROUNDING
from alma_models.data.label_sets import LabelSets
from alma_models.errors import AlmaError
from alma_models.kinds.classes.scoring import PROBABILITY_FLOOR
from alma_models.scoring.matching import measures, scored_items
from alma_models.text import counted


@dataclass(frozen=True, eq=False, repr=False)
class SetScore:
    """How sets of classes compare with gold. A class is chosen if its probability is above .5.

    Attributes
    ----------
    items : int
        The items scored: those with gold, less any whose answer was known to the result.
    exact : float
        The share of them whose whole set is right.
    accuracy, log_loss, brier : float
        Means over items and classes. Probabilities are floored at 1e-6 for the log loss.
    micro_f1, macro_f1 : float
        Over all the choices, and the mean over the classes that are in gold or were chosen.
    classes : pandas.DataFrame
        By class: gold `items`, `precision`, `recall` and `f1`.
    coders : pandas.DataFrame
        By coder: `labels` on items with gold, and their `precision`, `recall` and `f1`.
    """

    items: int
    exact: float
    accuracy: float
    log_loss: float
    brier: float
    micro_f1: float
    macro_f1: float
    classes: pd.DataFrame
    coders: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"Against gold: {self.exact:.1%} of {counted(self.items, 'set')} exactly right "
            f"(micro F1 {self.micro_f1:.3f}, macro F1 {self.macro_f1:.3f}; by class, accuracy "
            f"{self.accuracy:.3f} and log loss {self.log_loss:.3f})"
        )


def score(result: Any, data: LabelSets) -> SetScore:
    if result.probabilities is None:
        raise AlmaError("This result has no classes, and the data are sets of them.")
    scored, row = scored_items(result, result.labels.index, data)
    # A class that only one side has is absent on the other.
    stated, column = result.probabilities, match_classes(result.probabilities.columns, data.classes)
    extra = stated.columns[column < 0]
    names = (data.classes.append(extra) if len(extra) else data.classes).rename("true_class")
    column[column < 0] = np.arange(len(data.classes), len(names))
    probability, gold = np.zeros((2, scored.sum(), len(names)))
    probability[:, column] = stated.to_numpy()[row[scored]]
    gold[:, : len(data.classes)] = data.codes.gold[scored]

    chosen = probability > 0.5 + ROUNDING
    counts = (chosen * gold).sum(0), chosen.sum(0), gold.sum(0)
    classes = pd.DataFrame({"items": counts[2].astype(int)} | measures(*counts), names)
    of_gold = np.where(gold, probability, 1 - probability)
    return SetScore(
        items=len(gold),
        exact=float((chosen == gold).all(axis=1).mean()),
        accuracy=float((chosen == gold).mean()),
        log_loss=float(-np.log(of_gold.clip(PROBABILITY_FLOOR)).mean()),
        brier=float(((probability - gold) ** 2).mean()),
        micro_f1=float(measures(*np.sum(counts, axis=1))["f1"]),
        macro_f1=float(classes["f1"].mean()),
        classes=classes,
        coders=_by_coder(data),
    )


def _by_coder(data: LabelSets) -> pd.DataFrame:
    codes = data.codes
    rows = codes.gold[codes.item, 0] != NO_ANSWER
    given, gold = codes.label[rows], codes.gold[codes.item[rows]]
    terms = None, (given * gold).sum(1), given.sum(1), gold.sum(1)
    labels, *counts = (np.bincount(codes.coder[rows], term, len(data.coders)) for term in terms)
    return pd.DataFrame({"labels": labels} | measures(*counts), data.coders)
