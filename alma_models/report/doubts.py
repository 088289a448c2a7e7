"""What the kinds share in choosing the items that need a second look."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from alma_models.report.tables import Field, as_text

MOST_ITEMS = 200
MOST_RANKED = 30  # where no threshold says which are doubtful
_MOST_VOTES = 5


class Doubts(NamedTuple):
    """The rows to list, what chose them, and how many there are in all, if a threshold did."""

    rows: pd.DataFrame
    fields: dict[str, Field]
    explanation: str
    total: int | None = None
    noun: str = "item"


def lowest(
    values: pd.Series | np.ndarray, among: pd.Series | np.ndarray | None = None
) -> np.ndarray:
    """The positions of as many as are listed, lowest first."""
    if among is None:
        return np.argsort(np.asarray(values), kind="stable")[:MOST_RANKED]
    chosen = np.flatnonzero(among)
    return chosen[np.argsort(np.asarray(values)[chosen], kind="stable")[:MOST_ITEMS]]


def labels_of(items: np.ndarray, item: np.ndarray, label: np.ndarray) -> list[np.ndarray]:
    """The labels of each of these items, from codes that are sorted by item."""
    starts, ends = (np.searchsorted(item, items.astype(item.dtype) + step) for step in (0, 1))
    return [label[start:end] for start, end in zip(starts, ends, strict=True)]


def votes(labels: np.ndarray, names: pd.Index) -> str:
    """Such as `4 for 'cat', 2 for 'dog'`."""
    codes, times = np.unique(labels, return_counts=True)
    order = np.argsort(-times, kind="stable")
    parts = [f"{times[at]:,} for '{as_text(names[codes[at]], 30)}'" for at in order[:_MOST_VOTES]]
    rest = times[order[_MOST_VOTES:]].sum()
    return ", ".join(parts + [f"{rest:,} for others"] * bool(rest)) or "none"
