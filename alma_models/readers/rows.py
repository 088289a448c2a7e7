"""Telling a table's data from the other rows that people and programs put among them."""

import numpy as np
import pandas as pd

from alma_models.readers.records import Log
from alma_models.text import counted, listed

_RULE = r":?-{3,}:?"
_TOTALS = ("total", "totals", "grand total", "sum")


def only_data(name: str, table: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Without blank rows, Markdown's rule, comments, repeats of the header, and a total."""
    if table.empty:
        return table
    columns = [column for _, column in table.items()]
    blank = _everywhere(columns, [""] * len(columns))
    if all(column[:1].astype(str).str.fullmatch(_RULE).all() for column in columns):
        blank[0] = True
    if blank.any():
        table = table[~blank].reset_index(drop=True)
        columns = [column for _, column in table.items()]
    headings = ["" if heading.startswith("Unnamed: ") else heading for heading in table.columns]
    table = log.drop(table, _everywhere(columns, headings), "the header again")
    table = log.drop(table, _comments(name, table, log), "a comment")
    return log.drop(table, _total(table), "a total")


def _everywhere(columns: list[pd.Series], values: list[str]) -> np.ndarray:
    """The rows that have these values. Columns with few categories rule most out at once."""
    rows = np.ones(len(columns[0]), bool)
    for at in np.argsort([len(column.cat.categories) for column in columns]):
        rows &= _having(columns[at], columns[at].cat.categories == values[at])
        if not rows.any():
            break
    return rows


def _comments(name: str, table: pd.DataFrame, log: Log) -> np.ndarray:
    """Rows that start with `# ` and stop short. An id such as `#12` starts no comment."""
    first = table.iloc[:, 0]
    marked = _having(first, first.cat.categories.str.startswith("# "))
    if not marked.any() or table.shape[1] < 2:
        return np.zeros(len(table), bool)
    comments = marked & (table.iloc[:, -1] == "").to_numpy()
    if (doubtful := marked & ~comments).any():
        log.note(
            f"Kept {counted(int(doubtful.sum()), 'row')} of {name} that could be comments, such "
            f"as {listed(first[doubtful], 1)}. If they are, remove them."
        )
        # Where full rows start so too, the mark belongs to the data unless it stands alone.
        comments &= (table.iloc[:, 1:] == "").all(axis=1).to_numpy()
    return comments


def _total(table: pd.DataFrame) -> np.ndarray:
    """A last row that says it is a total, and holds the sum of some column."""
    rows = np.zeros(len(table), bool)
    ends = (column.iloc[-1].casefold().rstrip(":") for _, column in table.items())
    if len(table) > 2 and any(cell in _TOTALS for cell in ends):
        for _, column in table.items():
            numbers = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
            above, last = numbers[:-1], numbers.iloc[-1]
            rows[-1] |= bool(np.isclose(above.sum(), last) and (above.fillna(0) != 0).sum() > 1)
    return rows


def _having(column: pd.Series, wanted: np.ndarray) -> np.ndarray:
    """The rows whose category is wanted."""
    if not wanted.any():
        return np.zeros(len(column), bool)
    return np.asarray(wanted)[column.cat.codes.to_numpy()]
