"""The sums over items that raw agreement, Fleiss's kappa and Krippendorff's alpha are made of.

The sums are kept apart by unit of resampling, so a resample is one product with its weights.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from alma_models.data import Annotations


class Voices(NamedTuple):
    """A coder has one voice on an item, which their repeated labels share equally."""

    voice: np.ndarray  # by label
    weight: np.ndarray  # by label
    per_item: np.ndarray

    @classmethod
    def of(cls, data: Annotations) -> "Voices":
        item, coder = data.codes.item, data.codes.coder
        fresh = (np.diff(item, prepend=-1) != 0) | (np.diff(coder, prepend=-1) != 0)
        fresh |= data.anonymous
        voice = fresh.cumsum() - 1
        per_item = np.bincount(item[fresh], minlength=len(data.items))
        return cls(voice, 1 / np.bincount(voice)[voice], per_item)


class Coincidences(NamedTuple):
    """How often two voices on one item say the classes `one` and `other`: cells x units.

    Fleiss gives every item the same weight, and Krippendorff every voice.
    """

    one: np.ndarray
    other: np.ndarray
    by_item: sparse.csr_array
    by_voice: sparse.csr_array

    @classmethod
    def of(cls, data: Annotations, voices: Voices, unit: np.ndarray) -> "Coincidences":
        """Over the items that have a `unit`; the others are marked with -1."""
        rows = unit[data.codes.item] >= 0
        item, label = data.codes.item[rows], data.codes.label[rows]
        voice, weight = voices.voice[rows], voices.weight[rows]
        classes, units, size = len(data.classes), unit.max() + 1, voices.per_item[item]

        def products(owner: np.ndarray, scale: np.ndarray) -> sparse.csr_array:
            place = unit[item] * classes + label
            owners = owner[-1] + 1
            left = sparse.csr_array((weight * scale, (place, owner)), (units * classes, owners))
            return left @ sparse.csr_array((weight, (owner, label)), (owners, classes))

        def between_voices(scale: np.ndarray) -> sparse.csr_array:
            every, own = products(item, scale), products(voice, scale)
            return (every - own).reshape(units, classes**2).T.tocsr()

        by_item, by_voice = between_voices(1 / (size * (size - 1))), between_voices(1 / (size - 1))
        cells = np.flatnonzero(np.diff(by_item.indptr) + np.diff(by_voice.indptr))
        return cls(cells // classes, cells % classes, by_item[cells], by_voice[cells])

    def raw_and_fleiss(self, times: np.ndarray) -> tuple[float, float]:
        """With each unit counted so many `times`."""
        share = self.by_item @ times
        share /= share.sum()
        raw = share[self.one == self.other].sum()
        chance = np.square(np.bincount(self.one, share)).sum()
        return raw, (raw - chance) / (1 - chance) if _varied(self.one, share) else np.nan

    def alpha(self, times: np.ndarray, level: str, values: np.ndarray) -> float:
        """1 - observed / expected disagreement. `values` place the classes on an interval scale."""
        counts = self.by_voice @ times
        if not _varied(self.one, counts):
            return np.nan
        margin, total = np.bincount(self.one, counts, len(values)), counts.sum()
        if level == "nominal":
            observed, expected = counts[self.one != self.other].sum(), total**2 - margin @ margin
        else:  # the ordinal distance is the interval distance between mid-ranks
            place = margin.cumsum() - margin / 2 if level == "ordinal" else values
            observed = counts @ np.square(place[self.one] - place[self.other])
            expected = 2 * total * margin @ np.square(place - margin @ place / total)
        return 1 - (total - 1) * observed / expected


def _varied(classes: np.ndarray, amounts: np.ndarray) -> bool:
    return len(np.flatnonzero(np.bincount(classes, amounts))) > 1
