"""The record of which items of a set a coder found best and worst."""

from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
import pandas as pd

from alma_models.data.choices import NOTHING, ChoiceCodes, Choices
from alma_models.data.comparisons import FIRST, SECOND, Comparisons


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BestWorst(Choices):
    """Choices of the best and the worst among a few items. It has the attributes of `Data`.

    In its `codes`, a label is two places in the set: the best and the worst.
    """

    kind: ClassVar[str] = "best_worst"
    noun: ClassVar[str] = "best-worst choice"

    def chosen(self) -> np.ndarray:
        """Choices x (best, worst), as positions in `items`, or -1."""
        label = self.codes.label
        return np.where(label == NOTHING, NOTHING, np.take_along_axis(self.codes.shown, label, 1))

    def to_frame(self) -> pd.DataFrame:
        """A row per choice: any `coder`, `item1`, `item2` and so on, `best` and `worst`."""
        headings = [*(f"item{place + 1}" for place in range(self.places)), "best", "worst"]
        names = np.array([*self.items, None], object)
        cells = names[np.column_stack([self.codes.shown, self.chosen()])]
        return self._with_coders(pd.DataFrame(cells, columns=headings).infer_objects())

    def to_pairs(self) -> Comparisons:
        """The best against each other item, and each of the rest against the worst.

        The pairs of one choice are not independent, so a model of comparisons that takes them to
        be gives intervals that are too narrow.
        """
        codes, place = self.codes, np.arange(self.places)
        standing = (place == codes.label[:, :1]).astype(int) - (place == codes.label[:, 1:])
        left, right = np.triu_indices(self.places, 1)
        first, second = codes.shown[:, left], codes.shown[:, right]
        lead = standing[:, left] - standing[:, right]
        known = (lead != 0) & (second != NOTHING) & (first != second)
        label = np.where(lead[known] > 0, FIRST, SECOND).astype(np.int32)
        pairs = ChoiceCodes(
            np.column_stack([first[known], second[known]]),
            codes.coder[np.nonzero(known)[0]],
            label,
            np.full_like(label, NOTHING),
            codes.gold_utility,
        )
        shared = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        shared |= {"codes": pairs.in_order(), "parameters": {}}
        return Comparisons(**shared)
