"""The consensus as a table: alone, or joined onto the user's own."""

from collections.abc import Hashable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.base import Data
from alma_models.data.classes import class_key
from alma_models.data.item_facts import texts_of, with_item_facts
from alma_models.data.names import id_text, locate
from alma_models.errors import AlmaError, warn
from alma_models.files import joined, replacing
from alma_models.readers.base import Log, ReadOptions
from alma_models.readers.columns import find_column, plain, roles_among, usual_columns
from alma_models.readers.files.cells import text
from alma_models.readers.files.sheets import open_sheets
from alma_models.text import counted, listed

_OURS = "alma_"
_WITH_GAPS = {"b": "boolean", "i": "Int64"}  # for rows that have no item


def table_of(
    labels: pd.DataFrame, data: Data, doubtful: pd.Index | None, onto: Any, on: Any
) -> pd.DataFrame:
    """Of every item, or of the `doubtful` ones in their order, with a column for the reviewer."""
    facts = with_item_facts(labels, data)
    facts["label"] = facts["label"].map(joined) if data.kind == "label_sets" else facts["label"]
    if onto is None:
        table, item = facts.reset_index(allow_duplicates=True), np.arange(len(facts))
    else:
        table = _opened(onto)
        item = _items(table, data, on)
        _note_unmatched(item, data)
        own = facts.loc[:, :"unanswered"]
        own = own.astype({k: _WITH_GAPS[v.kind] for k, v in own.dtypes.items() if v.kind in "bi"})
        added = own.reset_index(drop=True).reindex(item).add_prefix(_OURS).set_axis(table.index)
        table = pd.concat([table.drop(columns=added.columns, errors="ignore"), added], axis=1)
    if doubtful is None:
        return table
    owners = data.items.get_level_values(0) if doubtful.nlevels == 1 else data.items
    place = np.append(doubtful.get_indexer(owners), -1)[item]
    table = table.iloc[np.argsort(place, kind="stable")[(place < 0).sum() :]]
    return table.assign(known="") if hasattr(data, "known") and "known" not in table else table


def keep_answers(path: Path, new: pd.DataFrame) -> None:
    """Copy a review aside if it has been filled in, and the new table would wipe that out."""
    try:
        old = open_sheets(path, ReadOptions(), Log())[0].table if path.is_file() else new
    except AlmaError:  # no table, so no review
        return
    if (answers := _answers(old)) and answers != _answers(new):
        names = (path.with_stem(f"{path.stem}.answered-{number}") for number in count(1))
        with replacing(copy := next(name for name in names if not name.exists())) as temporary:
            temporary.write_bytes(path.read_bytes())
        warn(f"{path.name} held {counted(len(answers), 'answer')}, so it was kept as {copy.name}.")


def _answers(table: pd.DataFrame) -> list[object]:
    cells = table.loc[:, [plain(name) == "known" for name in table]].to_numpy().ravel()
    return [class_key(answer) for answer in map(text, cells) if answer]


def _opened(onto: Any) -> pd.DataFrame:
    if isinstance(onto, pd.DataFrame):
        return onto.reset_index() if any(onto.index.names) else onto
    sheet, *others = open_sheets(Path(onto).expanduser(), ReadOptions(), log := Log())
    if others or sheet.shape != "table":
        raise AlmaError(f"{onto} should be one table with a header, and a column of items.")
    for notice in log.all_notices():
        warn(notice)
    return sheet.table


def _items(table: pd.DataFrame, data: Data, on: Any) -> np.ndarray:
    """Each row's item, or -1: by its name or by its text, in the columns that place most rows."""
    texts, spelt = texts_of(data, data.items), {plain(name): name for name in table.columns}
    shared = {spelt[plain(name)]: cells for name, cells in texts.items() if plain(name) in spelt}
    keys: list[list[Any]]
    if on is not None:
        named = on if isinstance(on, list | tuple) else [on]
        keys = [[find_column(table, "on", name) for name in named]]
    else:
        own = [spelt[plain(name)] for name in data.items.names if plain(name) in spelt]
        usual = [*usual_columns(table, "item"), *(n for n in table if "item" in roles_among([n]))]
        keys = [own, *([name] for name in dict.fromkeys([*usual, *shared])), list(shared)]
    item, by_name = max(
        (found for key in keys for found in _matches(table, key, data.items, texts, shared)),
        key=lambda found: (found[0] >= 0).sum(),
        default=(np.empty(0), []),
    )
    if not (item >= 0).any():
        raise AlmaError(
            f"No row of the table names an item, such as {listed(map(id_text, data.items[:3]))}. "
            "Set on= to the column with their names or their texts, among "
            f"{listed(table.columns, 12)}."
        )
    if by_name and on is None:
        _require_same_texts(table, by_name, item, shared)
    return item


def _matches(
    table: pd.DataFrame,
    key: list[Any],
    items: pd.Index,
    texts: pd.DataFrame,
    shared: dict[Any, pd.Series],
) -> Iterator[tuple[np.ndarray, list[Any]]]:
    """Each way in which these columns could give the rows' items, and the key if it is by name."""
    if len(key) == items.nlevels:
        cells = [map(text, table[name]) for name in key]
        yield locate(zip(*cells, strict=True) if key[1:] else cells[0], items), key
    fields = [[cells] for _, cells in texts.items()] if len(key) == 1 else []
    if len(key) > 1 and all(name in shared for name in key):
        fields = [[shared[name] for name in key]]
    for ours in fields:
        position = pd.Series(np.arange(len(items)), _as_one(ours)).drop("", errors="ignore")
        position = position[~position.index.duplicated(keep=False)]
        yield position.reindex(_as_one([table[n] for n in key]), fill_value=-1).to_numpy(), []


def _as_one(columns: list[pd.Series]) -> list[str]:
    rows = zip(*columns, strict=True)
    return ["\n".join(map(_bare, row)).rstrip() for row in rows]


def _bare(cell: Any) -> str:
    return " ".join(text(cell).split())


def _require_same_texts(
    table: pd.DataFrame, key: list[Hashable], item: np.ndarray, shared: dict[Any, pd.Series]
) -> None:
    """A tool numbers its tasks itself, so its 1, 2, 3 need not be the table's."""
    rows = np.flatnonzero(item >= 0)
    for name, ours in shared.items():
        pairs = zip(table[name].iloc[rows], ours.iloc[item[rows]], strict=True)
        same = [_bare(theirs) == _bare(own) for theirs, own in pairs if own]
        if same and np.mean(same) < 0.5:
            raise AlmaError(
                f"Joined by {listed(key)}, most rows have another {name!r} than their item, so "
                f"the two seem to be numbered differently. Set on={name!r} to join by that, or "
                f"on={key[0]!r} if the names are right."
            )


def _note_unmatched(item: np.ndarray, data: Data) -> None:
    if strays := int((item < 0).sum()):
        warn(f"No item was found for {counted(strays, 'row')} of the table, so they have no label.")
    if len(absent := data.items.delete(np.unique(item[item >= 0]))):
        warn(f"The table has no row for {counted(len(absent), 'item')}: {listed(absent)}.")
