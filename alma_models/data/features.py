"""Numbers that describe items or coders."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Features(NamedTuple):
    """A row of finite numbers for each item, or coder, in the order of their names.

    Sparse rows hold only their entries that are not 0, padded with zeros to one length; `columns`
    then says where each belongs. For dense rows it is None.
    """

    values: np.ndarray
    columns: np.ndarray | None
    names: pd.Index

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
