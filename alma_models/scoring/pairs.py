"""Cohen's kappa for each pair of coders, at the cost of the pairs that meet."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from alma_models.data import Annotations
from alma_models.data.annotations import tally
from alma_models.data.consensus import ROUNDING

MIN_SHARED = 10  # on fewer items, a pair's kappa is pulled far towards 0


class Pairs(NamedTuple):
    """The table by pair, and how far one more copy of each item would move its mean kappa."""

    table: pd.DataFrame
    influence: np.ndarray


def label_pairs(item: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions of every two labels of one item: first the neighbours, then those two apart,
    and so on, so that no batch is longer than the sorted `item`."""
    after = np.searchsorted(item, item, side="right") - np.arange(len(item)) - 1
    first = np.arange(len(item))
    for gap in range(1, after.max(initial=0) + 1):
        first = first[after[first] >= gap]
        yield first, first + gap


def pair_index(coders: pd.Index, keys: np.ndarray) -> pd.MultiIndex:
    """The names of pairs that are numbered `first * len(coders) + second`."""
    return pd.MultiIndex([coders, coders], np.divmod(keys, len(coders)), names=["coder", "other"])


def by_pair(data: Annotations, weight: np.ndarray, min_shared: int) -> Pairs:
    """For the pairs that share enough items, given each label's `weight`."""
    codes, coders, classes = data.codes, len(data.coders), len(data.classes)
    said = codes.coder.astype(np.int64) * classes + codes.label
    given = sparse.csr_array((weight, (codes.item, said)), (len(data.items), coders * classes))
    # An entry for each cell of each pair's table of label against label.
    joint = (given.T @ (given * codes.counts[:, None])).tocoo()
    row, column = joint.coords
    upper = np.flatnonzero(row // classes < column // classes)
    row, column, times = row[upper], column[upper], joint.data[upper]
    pair, keys = pd.factorize((row // classes).astype(np.int64) * coders + column // classes, True)
    shared = np.bincount(pair, times, len(keys)).round()

    enough = shared >= min_shared
    row, column, times, pair = (part[enough[pair]] for part in (row, column, times, pair))
    pair, keys, shared = (enough.cumsum() - 1)[pair], keys[enough], shared[enough]
    one, other, share = row % classes, column % classes, times / shared[pair]
    of_one, of_other = (tally(pair, side, len(keys), classes, share) for side in (one, other))
    raw = np.bincount(pair, share * (one == other), len(keys))
    chance = (of_one * of_other).sum(axis=1)
    room = np.where(chance < 1 - ROUNDING, 1 - chance, np.nan)
    kappa = (raw - chance) / room
    table = pd.DataFrame(
        {"items": shared.astype(np.int64), "raw": raw, "kappa": kappa},
        pair_index(data.coders, keys),
    )

    # The derivative of the mean kappa with respect to each cell's count.
    on_raw = (one == other) - raw[pair]
    on_chance = of_other[pair, one] + of_one[pair, other] - 2 * chance[pair]
    slope = (on_raw - (1 - kappa[pair]) * on_chance) / (room * shared)[pair]
    slope = np.nan_to_num(slope) / max(np.isfinite(kappa).sum(), 1)
    slopes = sparse.csr_array((slope, (row, column)), joint.shape)
    by_label = np.zeros(len(said))
    for first, second in label_pairs(codes.item) if len(keys) else ():
        by_label[first] += slopes[said[first], said[second]] * weight[second]
    return Pairs(table, np.bincount(codes.item, by_label * weight, len(data.items)))
