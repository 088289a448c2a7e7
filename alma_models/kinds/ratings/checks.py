"""The checks of ratings, and what to try when one fails."""

from itertools import pairwise

import numpy as np
import pandas as pd

from alma_models.criticism.statistics import Advice, Checks, Inapplicable, Statistic
from alma_models.data.ratings import Ratings
from alma_models.models import remedies
from alma_models.text import either, listed

BINS = 10
LEAST_LABELS = 10
_SPREADS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5)  # in standard deviations of all the ratings


def values(data: Ratings) -> Statistic:
    """Ratings by the part of the scale in which they lie."""
    assert data.ruler is not None
    edges = _edges(data.codes.label, BINS)
    rows = _ranges(data.ruler.restored(edges), "ratings")

    def count(label: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(edges, label), minlength=len(rows))

    return Statistic(rows, np.full(len(rows), len(data)), count)


def disagreement(data: Ratings) -> Statistic:
    """Items by the standard deviation of their ratings."""
    assert data.ruler is not None
    sizes, item = data.labels_per("item"), data.codes.item
    several = sizes > 1
    if not several.any():
        raise Inapplicable("no item has two labels")
    rows = _ranges(data.ruler.unit * np.array(_SPREADS), "deviation")
    lowest, step = data.codes.label.min(), data.ruler.step

    def count(label: np.ndarray) -> np.ndarray:
        # Replicates are rounded as the coders round, or they could never agree exactly.
        label = np.round((label - lowest) / step) * step if step else label
        error = label - (np.bincount(item, label, len(sizes)) / sizes.clip(1))[item]
        variance = np.bincount(item, error**2, len(sizes))[several] / (sizes[several] - 1)
        return np.bincount(np.searchsorted(_SPREADS, variance**0.5), minlength=len(rows))

    return Statistic(rows, np.full(len(rows), several.sum()), count)


def labels(data: Ratings) -> Statistic:
    """How often a coder uses each third of the ratings, for those who gave enough."""
    assert data.ruler is not None
    given, edges = data.labels_per("coder"), _edges(data.codes.label, 3)
    enough = given >= LEAST_LABELS
    if not enough.any():
        raise Inapplicable(f"no coder gave {LEAST_LABELS} labels")
    parts = _ranges(data.ruler.restored(edges), "ratings")

    def count(label: np.ndarray) -> np.ndarray:
        cell = data.codes.coder * len(parts) + np.searchsorted(edges, label)
        table = np.bincount(cell, minlength=len(given) * len(parts))
        return table.reshape(len(given), -1)[enough].ravel()

    rows = pd.MultiIndex.from_product([data.coders[enough], parts])
    return Statistic(rows, given[enough].repeat(len(parts)), count)


def _edges(label: np.ndarray, bins: int) -> np.ndarray:
    """Near the quantiles, and halfway between two numbers that are in use."""
    used = np.unique(label)
    if len(used) < 2:
        raise Inapplicable("every rating is the same")
    below = np.searchsorted(used, np.quantile(label, np.arange(1, bins) / bins, method="lower"))
    below = np.unique(below.clip(max=len(used) - 2))
    return (used[below] + used[below + 1]) / 2


def _ranges(edges: np.ndarray, name: str) -> pd.Index:
    digits = next((n for n in range(3, 17) if len({f"{e:.{n}g}" for e in edges}) == len(edges)), 17)
    texts = [f"{edge:.{digits}g}" for edge in edges]
    inner = [f"{low} to {high}" for low, high in pairwise(texts)]
    return pd.Index([f"up to {texts[0]}", *inner, f"above {texts[-1]}"], name=name)


_ADVICE = {
    "values": Advice(
        "the use of the scale",
        lambda row: f"{row.observed:.1%} of the ratings are {row.name}",
        "The ratings are skewed, or pile up at some numbers, so the intervals are rough. Transform "
        f"them, or read a scale of few points as classes, for {either(remedies.ORDERED_CLASSES)}",
    ),
    "labels": Advice(
        "the use of the scale by each coder",
        lambda row: f"{row.observed:.1%} of {listed(row.name[:1])}'s ratings are {row.name[1]}",
        "Some coders favour parts of the scale in a way that a bias and a scale miss",
    ),
    "disagreement": Advice(
        "disagreement per item",
        lambda row: f"{row.observed:.1%} of the items have a deviation of {row.name}",
        "Items may differ in difficulty, so the intervals of disputed ones may be too narrow",
    ),
}
CHECKS = Checks({"values": values, "disagreement": disagreement, "labels": labels}, _ADVICE)
