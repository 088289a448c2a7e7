"""Tables with a row per label, and several tables as one, with each annotation counted once."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from alma_models.data.classes import in_declared_order
from alma_models.errors import AlmaError
from alma_models.readers.base import Kinds, Log, LongTable, ReadOptions, Sheet
from alma_models.readers.columns import find_column, plain, roles_among, usual_columns
from alma_models.readers.files.json_files import parse_cell
from alma_models.text import listed

FILE = "(source file)"  # the column that says where each row came from
_ANNOTATION_IDS = {
    stem + ending
    for stem in ("annotation", "amtannotation", "assignment", "classification", "judgment")
    for ending in ("id", "ids")
}


def convert(sheets: Sequence[Sheet], options: ReadOptions, log: Log, kinds: Kinds) -> LongTable:
    _require_same_roles(sheets, options)
    if len(sheets) == 1 and not is_file(sheets[0].table, options.coder):
        table = sheets[0].table
    elif isinstance(options.coder, list | tuple):  # a column of tags per coder
        table = stack(sheets).drop(columns=FILE)
    else:
        table = stack(sheets)
        coder = (
            FILE if is_file(table, options.coder) else find_column(table, "coder", options.coder)
        )
        if coder is None:
            shown = kind_of(table, kinds)
            if (kind := options.kind or shown) is None or kinds[kind].traits.needs_coders:
                if shown is None:
                    _require_one_coder_each(table, options)
                coder = coder_from_files(table, log, "No column names the coders")
        if coder == FILE:
            options = replace(options, coder=FILE)
        else:
            table = _without_copies(table, coder, options, log).drop(columns=FILE)
    for role in ("item", "coder", "label", "gold"):
        if found := options.named(role) or usual_columns(table, role):
            log.recognised[role.title()] = ", ".join(map(str, found))
    return LongTable(table if options.kind else _with_lists(table, options), options)


def kind_of(table: pd.DataFrame, kinds: Kinds) -> str | None:
    """The first kind whose own columns the table has."""
    return next((name for name, kind in kinds.items() if kind.recognises(table)), None)


def item_keys(table: pd.DataFrame, options: ReadOptions) -> list[Hashable]:
    """The columns that were named for the items, or else all that have a usual name."""
    given = [find_column(table, "item", name) for name in options.named("item")]
    return given or usual_columns(table, "item")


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


def drop_copies(
    table: pd.DataFrame, key: Sequence[Hashable], log: Log, *, age: Any = None, unique: bool = True
) -> pd.DataFrame:
    """Without the rows that are copies, as when one export of a project overlaps another.

    `key` is the annotation's id, then whatever else a copy shares; rows without an id all stay. The
    copy of the greatest `age` is kept, or that in the last file. Unless the key is `unique`, rows
    of one file can share it, and only other files hold copies.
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


def _with_lists(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Where a file's every label is written as a list, as in `["x", "y"]`, make it one."""
    for name in [n for n in options.named("label") if n in table] or usual_columns(table, "label"):
        if table[name].dtype == "category":
            written = [cell for cell in table[name].cat.categories[:100] if cell != ""]
            if written and all(isinstance(parse_cell(cell), list) for cell in written):
                table = table.copy(deep=False)
                table[name] = pd.Series(map(parse_cell, table[name]), table.index, dtype=object)
    return table


def _without_copies(
    table: pd.DataFrame, coder: Hashable, options: ReadOptions, log: Log
) -> pd.DataFrame:
    ids = [name for name in table if plain(name) in _ANNOTATION_IDS]
    key = [*ids[:1], coder, *item_keys(table, options)]
    return drop_copies(table, list(dict.fromkeys(key)), log, unique=False) if ids else table


def _require_same_roles(sheets: Sequence[Sheet], options: ReadOptions) -> None:
    """Files may differ in the columns that are not read, and in having gold."""
    named, first = options.column_names, set(map(plain, sheets[0].table))
    for sheet in sheets[1:]:
        odd = first ^ set(map(plain, sheet.table))
        if read := [n for n in odd if n in named or roles_among([n]) - {"gold"}]:
            raise AlmaError(
                f"{sheet.name} and {sheets[0].name} differ in the columns {listed(sorted(read))}. "
                "Give the columns the same names in files that are read together."
            )


def _require_one_coder_each(table: pd.DataFrame, options: ReadOptions) -> None:
    """A file that labels most of its items again holds several coders, in some other column."""
    items = item_keys(table.drop(columns=FILE), options)
    if items and table[[FILE, *items]].astype(str).duplicated().mean() > 0.3:
        raise AlmaError(
            f"Cannot tell which of the columns {listed(table.columns.drop(FILE), 20)} holds the "
            "coder. Name it with coder=, or set coder='file' if each file is one coder's."
        )


def _constant(text: str, rows: int) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(np.zeros(rows, np.int8), pd.Index([text])))


def _joined(parts: list[pd.Series]) -> pd.Series:
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return in_declared_order(pd.Series(union_categoricals(parts, ignore_order=True)), parts)
    return pd.concat([part.astype(object) for part in parts], ignore_index=True)
