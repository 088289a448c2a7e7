"""The answer that a rule or a prediction gives."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from alma_models.data.annotations import NO_ANSWER, Annotations
from alma_models.text import counted, table_text

ROUNDING = 1e-12  # shares closer than this are equal


@dataclass(frozen=True, eq=False, repr=False)
class Consensus:
    """The best label for each item.

    Attributes
    ----------
    labels : pandas.DataFrame
        By item: `label`, its `confidence`, and `tie`, true where another class is as good.
    probabilities : pandas.DataFrame
        Items x classes. For a rule these are shares of the weighted vote, not a posterior.
    coders : pandas.DataFrame
        By coder: the number of `labels` given, and whatever the method says of them.
    method : str
        What produced it.
    """

    labels: pd.DataFrame
    probabilities: pd.DataFrame
    coders: pd.DataFrame
    method: str

    def __repr__(self) -> str:
        ties = counted(int(self.labels["tie"].sum()), "tie")
        heading = f"Consensus by {self.method}: {counted(len(self.labels), 'item')}, {ties}"
        return f"{heading}\n{table_text(self.labels.head())}"


def answer_tables(
    data: Annotations, scores: np.ndarray, tie_margin: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `labels` and `probabilities` tables, from items x classes of non-negative scores.

    Known answers prevail. An exact tie goes to the first class, and is flagged.
    """
    shares = np.array(scores, dtype=float)
    known = np.flatnonzero(data.codes.known != NO_ANSWER)
    shares[known] = np.eye(len(data.classes))[data.codes.known[known]]
    shares[~shares.any(axis=1)] = 1
    shares /= shares.sum(axis=1, keepdims=True)
    confidence = shares.max(axis=1)
    best = (shares >= confidence[:, None] - ROUNDING).argmax(axis=1)
    tie = (shares >= confidence[:, None] - tie_margin).sum(axis=1) > 1
    labels = {"label": data.classes[best], "confidence": confidence, "tie": tie}
    return (
        pd.DataFrame(labels, index=data.items),
        pd.DataFrame(shares, index=data.items, columns=data.classes, copy=False),
    )


def labels_given(data: Annotations) -> pd.DataFrame:
    """The first column of every coder table."""
    return pd.DataFrame({"labels": data.usage().sum(axis=1)}, index=data.coders)
