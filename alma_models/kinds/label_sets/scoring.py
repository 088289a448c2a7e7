"""Scoring sets of classes, and each coder, against gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data import NO_ANSWER
from alma_models.data.classes import match_classes
from alma_models.data.consensus import ROUNDING
from alma_models.data.label_sets import LabelSets
from alma_models.errors import AlmaError
from alma_models.kinds.classes.scoring import PROBABILITY_FLOOR
from alma_models.scoring.matching import scored_rows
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
    scored, row = scored_rows(result, data)
    # A class that only one side has is absent on the other.
    stated, column = result.probabilities, match_classes(result.probabilities.columns, data.classes)
    names = data.classes.append(stated.columns[column < 0]).rename("true_class")
    column[column < 0] = np.arange(len(data.classes), len(names))
    probability, gold = np.zeros((2, len(row), len(names)))
    probability[:, column] = stated.to_numpy()[row]
    gold[:, : len(data.classes)] = data.codes.gold[scored]

    chosen = probability > 0.5 + ROUNDING
    counts = pd.DataFrame(
        {"hits": (chosen * gold).sum(0), "chosen": chosen.sum(0), "true": gold.sum(0)}, names
    )
    classes = _measures(counts)
    classes.insert(0, "items", counts["true"].astype(int))
    of_gold = np.where(gold, probability, 1 - probability)
    return SetScore(
        items=len(row),
        exact=float((chosen == gold).all(axis=1).mean()),
        accuracy=float((chosen == gold).mean()),
        log_loss=float(-np.log(of_gold.clip(PROBABILITY_FLOOR)).mean()),
        brier=float(((probability - gold) ** 2).mean()),
        micro_f1=float(_measures(counts.sum().to_frame().T)["f1"].iloc[0]),
        macro_f1=float(classes["f1"].mean()),
        classes=classes,
        coders=_by_coder(data),
    )


def _measures(counts: pd.DataFrame) -> pd.DataFrame:
    hits, chosen, true = counts["hits"], counts["chosen"], counts["true"]
    table = {"precision": hits / chosen, "recall": hits / true, "f1": 2 * hits / (chosen + true)}
    return pd.DataFrame(table)


def _by_coder(data: LabelSets) -> pd.DataFrame:
    codes = data.codes
    rows = codes.gold[codes.item, 0] != NO_ANSWER
    given, gold = codes.label[rows], codes.gold[codes.item[rows]]
    terms = {"hits": (given * gold).sum(1), "chosen": given.sum(1), "true": gold.sum(1)}
    sums = {k: np.bincount(codes.coder[rows], v, len(data.coders)) for k, v in terms.items()}
    table = _measures(pd.DataFrame(sums, data.coders))
    table.insert(0, "labels", np.bincount(codes.coder[rows], minlength=len(data.coders)))
    return table
