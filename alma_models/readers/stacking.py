"""Several tables as one, with each annotation counted once."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from alma_models.data.classes import in_declared_order
from alma_models.readers.columns import plain
from alma_models.readers.records import Log, Sheet
from alma_models.text import listed

FILE = "(source file)"  # the column that says where each row came from


def stack(sheets: Sequence[Sheet], spellings: Sequence[str] = ()) -> pd.DataFrame:
    """The rows of all, with FILE. A column that a table lacks is blank there.

    Columns match whatever their case and punctuation.
    Each takes its name from `spellings`, or else from the first table that has it.
    """
    spelt: dict[Hashable, Hashable] = {plain(name): name for name in spellings}
    tables = []
    for sheet in sheets:
        keys: list[Hashable] = [plain(name) or name for name in sheet.table.columns]
        if len(set(keys)) < len(keys):  # here case or punctuation tells columns apart
            keys = [plain(n) if keys.count(plain(n)) == 1 else (n,) for n in sheet.table.columns]
        names = [spelt.setdefault(*pair) for pair in zip(keys, sheet.table.columns, strict=True)]
        table = sheet.table.set_axis(names, axis=1).reset_index(drop=True).copy(deep=False)
        tables.append(pd.concat([table, _constant(sheet.stem, len(table)).rename(FILE)], axis=1))
    if len(tables) == 1:
        return tables[0]
    columns = dict.fromkeys(name for table in tables for name in table.columns)
    return pd.DataFrame(
        {
            name: _joined([t[name] if name in t else _constant("", len(t)) for t in tables])
            for name in columns
        }
    )


def once(
    table: pd.DataFrame,
    key: Sequence[Hashable],
    log: Log,
    *,
    age: Any = None,
    unique: bool = True,
) -> pd.DataFrame:
    """Without the rows that are copies, as when one export of a project overlaps another.

    Parameters
    ----------
    key : list of column names
        The annotation's id, then whatever else a copy shares. Rows without an id are all kept.
    age : array, optional
        The copy with the greatest is kept. Among equals, that in the last file is.
    unique : bool
        If false, several rows of one file can share a key, and only other files hold copies.
    """
    if not len(table) or key[0] not in table:
        return table
    keys = table[[name for name in key if name in table]]
    ids = (keys.iloc[:, 0].notna() & (keys.iloc[:, 0] != "")).to_numpy()
    group = keys.groupby(list(keys), dropna=False, observed=True, sort=False).ngroup().to_numpy()
    order = np.arange(len(table)) if age is None else np.argsort(np.asarray(age), kind="stable")
    winner = np.empty(group.max() + 1, np.int64)
    winner[group[order]] = order
    origin = np.arange(len(table)) if unique else table[FILE].cat.codes.to_numpy()
    copies = ids & (origin != origin[winner[group]])
    if copies.any():
        log.note(
            f"The annotations {listed(keys.iloc[:, 0][copies].unique(), 3)} were exported more "
            "than once. Each was counted once, as it last stood."
        )
    return log.drop(table, copies, "the id of another annotation")


def coder_from_files(table: pd.DataFrame, log: Log, why: str) -> str:
    """Say that each file is one coder's, and return the column that names them."""
    log.note(
        f"{why}, so each file was taken for one coder's: {listed(table[FILE].unique())}. "
        "If a column names the coders, set coder=."
    )
    return FILE


def is_file(table: pd.DataFrame, given: Any) -> bool:
    """Whether `coder="file"` asks for the files' names."""
    return isinstance(given, str) and given == "file" and "file" not in map(plain, table.columns)


def _constant(text: str, rows: int) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(np.zeros(rows, np.int8), pd.Index([text])))


def _joined(parts: list[pd.Series]) -> pd.Series:
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return in_declared_order(pd.Series(union_categoricals(parts, ignore_order=True)), parts)
    return pd.concat([part.astype(object) for part in parts], ignore_index=True)
