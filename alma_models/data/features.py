"""Numbers that describe items or coders."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_AT_ONCE = 2_000_000  # values, since each is copied in float64


class Features(NamedTuple):
    """A row of finite numbers for each item, or coder, in the order of their names.

    Sparse rows hold only their entries that are not 0, padded with zeros to one length; `columns`
    then says where each belongs. For dense rows it is None. For new items, `trained_on` holds
    the rows that a model was fitted to, since only those may say how features are standardised.
    """

    values: np.ndarray
    columns: np.ndarray | None
    names: pd.Index
    trained_on: "Features | None" = None

    def take(self, rows: np.ndarray) -> "Features":
        columns = None if self.columns is None else self.columns[rows]
        return self._replace(values=self.values[rows], columns=columns)

    def dense(self) -> np.ndarray:
        """Rows x features."""
        if self.columns is None:
            return self.values
        table = np.zeros((len(self.values), len(self.names)), self.values.dtype)
        np.add.at(table, (np.arange(len(table))[:, None], self.columns), self.values)
        return table

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each feature: its mean, its variance, and the share of rows in which it is not 0."""
        values, rows = self.values, len(self.values)
        if self.columns is None:
            mean = values.mean(axis=0, dtype=float)
            parts = np.array_split(values, values.size // _AT_ONCE + 1)
            squares = np.sum([np.square(part - mean).sum(axis=0) for part in parts], axis=0)
            return mean, squares / rows, np.count_nonzero(values, axis=0) / rows
        column, value = self.columns[values != 0], values[values != 0].astype(float)
        used = np.bincount(column, minlength=len(self.names))
        mean = np.bincount(column, value, len(used)) / rows
        squares = np.bincount(column, (value - mean[column]) ** 2, len(used))
        return mean, (squares + (rows - used) * mean**2) / rows, used / rows
