"""`agreement` for every kind of data, by reading its labels as classes."""

import numpy as np
import pandas as pd

from alma_models.data import Annotations, Codes, Data
from alma_models.data.annotations import NO_ANSWER
from alma_models.errors import AlmaError
from alma_models.scoring.coefficients import Agreement, agreement
from alma_models.scoring.pairs import MIN_SHARED
from alma_models.unused import used_elsewhere

MOST_VALUES = 3000  # the coincidences take a cell for every two
_LEAST_ITEMS = 100


def agreement_of(
    data: Data,
    item: np.ndarray,
    coder: np.ndarray,
    label: np.ndarray,
    most: int | None,
    level: str = "nominal",
    whole: Annotations | None = None,
) -> tuple[Agreement, float]:
    """The agreement on labels coded as whole numbers, and the share of the items that it used.

    Items are sampled at random where there are more than `most` pairs of labels to compare.
    `whole` is the same labels with their names and counts, if they are classes already.
    """
    sizes = np.bincount(item)
    usual = np.sort(sizes)[: 1 - MIN_SHARED]  # a few control items are not paired up
    pairs = float(usual @ (usual + 1) / 2) or 1
    share = 1.0 if most is None else min(1.0, max(most / pairs, _LEAST_ITEMS / len(sizes)))
    if share == 1 and whole is not None:
        with used_elsewhere():
            return agreement(whole), share
    counts = np.ones(len(sizes), np.int64) if whole is None else whole.codes.counts
    rows = np.flatnonzero((np.random.default_rng(0).random(len(sizes)) < share)[item])
    rows = rows[np.lexsort((label[rows], coder[rows], item[rows]))]
    (items, item), (values, label) = (
        np.unique(codes[rows], return_inverse=True) for codes in (item, label)
    )
    if len(values) > MOST_VALUES:
        raise AlmaError("Agreement is not measured: the labels take too many different values.")
    none = np.full(len(items), NO_ANSWER)
    classes = Annotations(
        items=pd.Index(items),
        coders=data.coders,
        classes=pd.Index(values),
        codes=Codes(item, coder[rows], label, none, none, counts[items], 0 * none),
        anonymous=data.anonymous,
    )
    return agreement(classes, level), share


def numbered(rows: np.ndarray) -> np.ndarray:
    """The same number for equal rows."""
    table = pd.DataFrame(rows)
    return table.groupby(list(table)).ngroup().to_numpy()
