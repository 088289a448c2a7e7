"""The record of which of two items a coder preferred."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from alma_models.data.base import columns_of
from alma_models.data.choices import NOTHING, Choices

OUTCOMES = ("first", "second", "tie")
FIRST, SECOND, TIE = range(3)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparisons(Choices):
    """Choices between two items, or ties. It has the attributes of `Data`, and these.

    Attributes
    ----------
    ties : bool
        Whether a tie is a possible outcome: for data that were read, whether there is one.
    label_columns : pandas.DataFrame
        What `label_features=` gave, with the rows of `to_frame()`.
    """

    kind: ClassVar[str] = "comparisons"
    noun: ClassVar[str] = "comparison"

    ties: bool = False

    @property
    def gold(self) -> pd.Series:
        """The gold utilities by item, or else the gold outcomes by row of `to_frame`."""
        utilities, rows = super().gold, np.flatnonzero(self.codes.gold != NOTHING)
        if len(utilities):
            return utilities
        outcomes = np.array(OUTCOMES)[self.codes.gold[rows]]
        return pd.Series(outcomes, pd.Index(rows, name=self.observation), name="gold")

    @property
    def label_columns(self) -> pd.DataFrame:
        """What `label_features=` gave, with the rows of `to_frame()`."""
        return columns_of(self.label_features, pd.RangeIndex(len(self)))

    @property
    def _winner_first(self) -> bool:
        """Whether the second item never wins, so that the order is not that of showing."""
        return SECOND not in self.codes.label

    def gold_outcomes(self) -> np.ndarray:
        """Each comparison's gold outcome, as stated or as the gold utilities imply, or -1."""
        first, second = self.codes.gold_utility[self.codes.shown.T]
        implied = np.select([first > second, first < second, first == second], range(3), NOTHING)
        return np.where(self.codes.gold == NOTHING, implied, self.codes.gold)

    def to_frame(self) -> pd.DataFrame:
        """A row per comparison: any `coder`, `first`, `second`, `label`, any `gold`, and any
        columns of its own."""
        first, second = self.codes.shown.T
        names = np.array([*OUTCOMES, None])
        table = pd.DataFrame({"first": self.items[first], "second": self.items[second]})
        table["label"] = names[self.codes.label]
        if ((gold := self.gold_outcomes()) != NOTHING).any():
            table["gold"] = names[gold]
        table, own = self._with_coders(table), self.label_columns
        return table.join(own.drop(columns=table.columns, errors="ignore")) if own.size else table

    def _details(self) -> list[str]:
        shares = np.bincount(self.codes.label, minlength=3) / len(self)
        outcomes = ", ".join(f"{name} {s:.0%}" for name, s in zip(OUTCOMES, shares, strict=True))
        stated = np.count_nonzero(self.codes.gold != NOTHING)
        gold = [f"Gold outcomes: {stated:,}"] if stated else []
        return [f"Outcomes: {outcomes}", *gold, *super()._details()]
