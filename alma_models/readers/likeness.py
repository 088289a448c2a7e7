"""What the cells of a table look like, where its header does not say. All take cells of text."""

import re
from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd

from alma_models.data.classes import class_key
from alma_models.readers.columns import CODER_LIKE

NUMBER = r"[+-]?\d*[.,]?\d+"


def look_like_labels(cells: pd.DataFrame) -> bool:
    """Whether the columns draw on one set of classes, or hold ratings that go together."""
    shares = _shared(cells)
    if (cells != "").any(axis=None) and (shares >= 0.5).mean() >= 0.9 and shares.mean() >= 0.7:
        return True
    numbers = _numbers(cells)
    if numbers is None or numbers.count().min() < 2 or cells.shape[1] > 200:
        return False
    measured = (numbers % 1 > 0).sum().sum() > numbers.count().sum() / 2
    overlap = numbers.min().max() < numbers.max().min()
    return bool(measured or (overlap and _go_together(numbers)))


def look_like_keys(cells: pd.DataFrame) -> bool:
    """Whether these are a long table's: no pair of an item and a coder recurs, though each does."""
    if not 3 <= cells.shape[1] <= 4 or len(cells) < 6 or (cells.iloc[:, :2] == "").any(axis=None):
        return False
    pair = cells.iloc[:, :2]
    return bool(not pair.duplicated().any() and (pair.nunique() <= len(cells) / 2).all())


def look_like_votes(cells: pd.DataFrame) -> bool:
    """Coders' numbers rise and fall together, whereas a vote for one class is lost to the rest."""
    if len(cells) < 2 or not all(c.str.fullmatch(r"[0-9]{1,9}").all() for _, c in cells.items()):
        return False
    numbers = cells.to_numpy().astype(float)
    return bool(numbers.sum(axis=1).var() < 0.7 * numbers.var(axis=0).sum())


def unlike_labels(cells: pd.DataFrame) -> list[Hashable]:
    """The columns of names or texts: nearly every row differs, and no other column agrees."""
    found = []
    for at, (name, share) in enumerate(_shared(cells).items()):
        filled = cells[name][cells[name] != ""]
        if filled.nunique() <= max(1, 0.8 * len(filled)) or re.match(CODER_LIKE, str(name)):
            continue
        if not filled.str.fullmatch(NUMBER).all():
            found += [name] * (share < 0.2)
        elif at == 0 and _number_the_rows(cells):  # ratings can all differ too
            found.append(name)
    return found


def _number_the_rows(cells: pd.DataFrame) -> bool:
    """Whether the first column counts up, or is on another scale than the rest."""
    if not cells.iloc[:, 0].str.fullmatch("[0-9]+").all():
        return False
    first, rest = cells.iloc[:, 0].map(float), _numbers(cells.iloc[:, 1:])
    if rest is None or (first.diff()[1:] == 1).all():
        return True
    return bool(first.median() > 2 * rest.abs().max(axis=None))


def _go_together(numbers: pd.DataFrame) -> bool:
    between = numbers.corr().to_numpy()[np.triu_indices(numbers.shape[1], 1)]
    return bool(np.nan_to_num(between).sum() > 0.3 * max(1, np.isfinite(between).sum()))


def _numbers(cells: pd.DataFrame) -> pd.DataFrame | None:
    """The cells as numbers with NaN in the gaps, unless some are words."""
    values = pd.Series(cells.to_numpy().ravel(), dtype="str")
    gap = values.isin(["", "NA"])
    numbers = pd.to_numeric(values.mask(gap).str.replace(",", "."), errors="coerce").astype(float)
    if (~np.isfinite(numbers) & ~gap).any():
        return None
    return pd.DataFrame(numbers.to_numpy().reshape(cells.shape))


def _shared(cells: pd.DataFrame) -> pd.Series:
    """For each column, the share of its labels that another column uses too."""
    used = []
    for _, column in cells.items():
        used.append(Counter[object]())
        for value, times in Counter(column.tolist()).items():
            if value:
                used[-1][class_key(value)] += times
    columns = Counter(key for counts in used for key in counts)
    shares = [
        sum(n for key, n in counts.items() if columns[key] > 1) / counts.total() if counts else 1.0
        for counts in used
    ]
    return pd.Series(shares, cells.columns, dtype=float)
