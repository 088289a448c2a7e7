"""`agreement` for every kind of data, by reading its labels as classes."""

from typing import Any

import numpy as np
import pandas as pd

from alma_models.data import Annotations, Codes
from alma_models.data.annotations import NO_ANSWER
from alma_models.data.choices import NOTHING, Choices
from alma_models.data.comparisons import TIE
from alma_models.data.ratings import usual_range
from alma_models.errors import AlmaError
from alma_models.scoring.coefficients import Agreement, agreement
from alma_models.scoring.pairs import MIN_SHARED
from alma_models.unused import used_elsewhere

MOST_VALUES = 3000  # the coincidences take a cell for every two
_LEAST_ITEMS = 100
_STEPS = 200  # of the grid to which ratings are rounded


def agreement_of(data: Any, most: int | None = None) -> tuple[Agreement, float]:
    """The agreement, and the share of the items on which it was measured.

    Coders agree on a whole set, on a mention's reading, or on the best of the items shown. For
    ratings, alpha is at the interval level, and the other coefficients mean nothing. Items are
    sampled at random where there are more than `most` pairs of labels to compare.
    """
    item, coder, label = _as_classes(data)
    sizes = np.bincount(item)
    usual = np.sort(sizes)[: 1 - MIN_SHARED]  # a few control items are not paired up
    pairs = float(usual @ (usual + 1) / 2) or 1
    share = 1.0 if most is None else min(1.0, max(most / pairs, _LEAST_ITEMS / len(sizes)))
    if share == 1 and isinstance(data, Annotations):
        with used_elsewhere():
            return agreement(data), share
    counts = data.codes.counts if isinstance(data, Annotations) else np.ones(len(sizes), np.int64)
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
    return agreement(classes, "interval" if data.kind == "ratings" else "nominal"), share


def _as_classes(data: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each label: the question, the coder and the answer, as whole numbers."""
    if isinstance(data, Choices):
        return _choices(data)
    item, coder, label = data.codes[:3]
    if data.kind == "ratings":
        label = label.clip(*usual_range(label))
        label = ((label - label.min()) / (np.ptp(label) / _STEPS or 1)).round().astype(int)
    return item, coder, _numbered(label) if label.ndim > 1 else label


def _choices(data: Choices) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same items in another order are the same question, whose answer is a place among them
    when sorted."""
    shown, coder, place = data.codes[:3]
    if data.kind == "best_worst":
        shown, coder, place = (
            codes[place[:, 0] != NOTHING] for codes in (shown, coder, place[:, 0])
        )
    if not len(place):
        raise AlmaError("Agreement is not measured: no item was chosen as the best.")
    best = np.take_along_axis(shown, place.clip(max=data.places - 1)[:, None], axis=1)
    tied = (place == TIE) & (data.kind == "comparisons")
    return _numbered(np.sort(shown)), coder, np.where(tied, TIE, (shown > best).sum(axis=1))


def _numbered(rows: np.ndarray) -> np.ndarray:
    """The same number for equal rows."""
    table = pd.DataFrame(rows)
    return table.groupby(list(table)).ngroup().to_numpy()
