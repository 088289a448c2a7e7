"""From a long table to best-worst choices, as `docs/preferences.md` describes."""

import re
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from alma_models.data.best_worst import BestWorst
from alma_models.data.choices import NOTHING, ChoiceCodes
from alma_models.data.names import natural_order
from alma_models.errors import AlmaError
from alma_models.kinds.preferences import reading as choices
from alma_models.kinds.preferences.reading import column_for
from alma_models.readers.base import Log, ReadOptions, Traits
from alma_models.readers.columns import find_column, plain
from alma_models.text import counted, listed

OPTIONS = ("shown", "best", "worst", "coder", "gold", "count", "missing", "repeats")
TRAITS = Traits(needs_coders=False, check=choices.check)

_BEST, _WORST = ("best", "bestitem", "most"), ("worst", "worstitem", "least")
_NUMBERED = re.compile(r"(item|option|shown|term)(\d+|[a-h])")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def recognises(table: pd.DataFrame) -> bool:
    names = set(map(plain, table.columns))
    return bool(names & set(_BEST) and names & set(_WORST))


def from_table(table: pd.DataFrame, log: Log, options: ReadOptions) -> BestWorst:
    best, worst, gold, missing = options.best, options.worst, options.gold, options.missing
    if not isinstance(gold, Mapping | pd.Series | None):
        raise AlmaError("The gold of best-worst choices is a mapping from item to number.")
    sets, items = choices.code_items(table, _shown_columns(table, options.shown))
    sets = np.take_along_axis(sets, np.argsort(sets == NOTHING, axis=1, kind="stable"), axis=1)
    columns = column_for(table, "best", best, _BEST), column_for(table, "worst", worst, _WORST)
    is_best, is_worst = (_matches(table[column], sets, items, missing) for column in columns)
    top = _first(is_best)
    bottom = _first(is_worst & (np.arange(sets.shape[1]) != top[:, None]))

    who, coders = choices.code_coders(table, options.coder)
    utilities = choices.gold_utilities(gold, items, log.notices)
    codes = ChoiceCodes(sets, who, np.column_stack([top, bottom]), 0 * who + NOTHING, utilities)
    faults = {
        "fewer than two items": ((sets == sets[:, :1]) | (sets == NOTHING)).all(axis=1),
        "no label": (top == NOTHING) & (bottom == NOTHING),
        "one item as both best and worst": is_worst.any(axis=1) & (bottom == NOTHING),
    }
    record = choices.assemble(table, codes, items, coders, faults, options, log)
    ordered = np.sort(record["codes"].shown, axis=1)
    if (twice := (np.diff(ordered) == 0) & (ordered[:, 1:] != NOTHING)).any():
        log.note(
            f"Kept {counted(int(twice.any(axis=1).sum()), 'row')} in which an item is shown more "
            f"than once: {listed(items[np.unique(ordered[:, 1:][twice])])}."
        )
    return BestWorst(**record)


def _shown_columns(table: pd.DataFrame, given: Sequence[Hashable] | None) -> list[Hashable]:
    if given is None:
        columns = {plain(column): column for column in table.columns}
        names = natural_order(filter(_NUMBERED.fullmatch, columns)) or _ORDINALS
        found: list[Hashable] = [columns[name] for name in names if name in columns]
    else:
        listing = given if isinstance(given, list | tuple) else [given]
        found = [find_column(table, "shown", column) for column in listing]
    if len(found) < 2:
        raise AlmaError(
            f"Cannot tell which of the columns {listed(table.columns, 20)} hold the items that "
            "were shown. List two or more with shown=."
        )
    return found


def _matches(
    column: pd.Series, sets: np.ndarray, items: pd.Index, missing: Sequence[Hashable]
) -> np.ndarray:
    """Rows x places: where the item that the column names was shown."""
    codes, values, named = choices.code_choices(column, items, missing)
    found = sets == np.append(named, choices.UNKNOWN)[codes][:, None]
    if (absent := (codes != NOTHING) & ~found.any(axis=1)).any():
        raise AlmaError(
            f"In {counted(int(absent.sum()), 'row')}, column {column.name!r} names an item that "
            f"was not shown: {listed(values[np.unique(codes[absent])])}. Correct those, name all "
            "the items' columns with shown=, or list them in missing= if they mean no choice."
        )
    return found


def _first(found: np.ndarray) -> np.ndarray:
    return np.where(found.any(axis=1), found.argmax(axis=1), NOTHING).astype(np.int32)
