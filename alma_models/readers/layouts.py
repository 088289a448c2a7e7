"""The shapes that a table can have, each turned into the columns of a long one."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.building import Columns, whole_numbers
from alma_models.data.classes import in_declared_order
from alma_models.data.names import as_index
from alma_models.errors import AlmaError
from alma_models.readers.columns import ROW_NAMES, find_column, require_column
from alma_models.text import listed

Roles = Mapping[str, Any]  # the user's choice of column for each role, or None

MOST_VOTES = 200_000_000
_PER_ITEM = {"gold": "gold", "known": "known", "group": "group", "count": "counts"}


def long_table(table: pd.DataFrame, roles: Roles, notices: list[str]) -> Columns:
    """A row per label."""
    item = _item_columns(table, roles, required=True)
    chosen = {role: require_column(table, role, roles[role]) for role in ("coder", "label")}
    taken = [*item, *chosen.values()]
    per_item = _per_item_columns(table.drop(columns=taken), roles, ["gold"], table)
    taken += [name for role, name in per_item.items() if role not in ("known", "group")]
    if len(set(taken)) < len(taken):
        raise AlmaError(
            f"One column has two roles among {listed(taken)}. "
            "Name a different one for each of item=, coder= and label=."
        )
    return Columns(table[item], **{role: table[name] for role, name in (chosen | per_item).items()})


def patterns(table: pd.DataFrame, roles: Roles, notices: list[str]) -> Columns:
    """A row per pattern of labels, a column per coder, and a column that counts the pattern."""
    roles = {**roles, "count": require_column(table, "count", roles["count"])}
    item, per_item, cells = _split_wide(table, roles, "patterns", notices)
    row = np.tile(np.arange(len(cells)), cells.shape[1])
    label = pd.Series(cells.to_numpy(object).ravel(order="F"), name="label", dtype=object)
    return Columns(
        item.iloc[row],
        pd.Series(as_index(cells.columns).repeat(len(cells))),
        in_declared_order(label, (column for _, column in cells.items())),
        **{role: column.iloc[row] for role, column in per_item.items()},
        wide=True,
    )


def votes(table: pd.DataFrame, roles: Roles, notices: list[str]) -> Columns:
    """A row per item and a column per class, with the number of votes for it."""
    item, per_item, cells = _split_wide(table, roles, "votes", notices)
    numbers = np.column_stack(
        [
            whole_numbers(column, f"The votes for {name!r}", least=0)
            for name, column in cells.items()
        ]
    )
    if numbers.sum(dtype=float) > MOST_VOTES:
        raise AlmaError(
            f"The table counts over {MOST_VOTES:,} votes. If one of the columns "
            f"{listed(cells.columns)} identifies the items, name it with item=."
        )
    # An item without votes becomes a row without a label, so that it is kept.
    numbers = np.column_stack([numbers.sum(axis=1) == 0, numbers])
    row, place = np.divmod(np.repeat(np.arange(numbers.size), numbers.ravel()), numbers.shape[1])
    label = pd.Categorical.from_codes(place - 1, as_index(cells.columns))
    return Columns(
        item.iloc[row],
        None,
        pd.Series(label, name="label"),
        **{role: column.iloc[row] for role, column in per_item.items()},
        wide=True,
    )


LAYOUTS: dict[str, Callable[[pd.DataFrame, Roles, list[str]], Columns]] = {
    "long": long_table,
    "patterns": patterns,
    "votes": votes,
}


def _item_columns(table: pd.DataFrame, roles: Roles, required: bool) -> list[Hashable]:
    given = roles["item"] if isinstance(roles["item"], list | tuple) else [roles["item"]]
    find = require_column if required else find_column
    return [name for part in given or [None] if (name := find(table, "item", part)) is not None]


def _per_item_columns(
    free: pd.DataFrame, roles: Roles, recognised: list[str], table: pd.DataFrame
) -> dict[str, Hashable]:
    """The columns that hold one fact per item. Only `recognised` roles are guessed."""
    found = {
        field: find_column(free if roles[role] is None else table, role, roles[role])
        for role, field in _PER_ITEM.items()
        if roles[role] is not None or role in recognised
    }
    if roles["gold"] is None and found.get("gold") == found.get("known"):
        found.pop("gold", None)
    return {field: name for field, name in found.items() if name is not None}


def _split_wide(
    table: pd.DataFrame, roles: Roles, layout: str, notices: list[str]
) -> tuple[pd.DataFrame, dict[str, pd.Series], pd.DataFrame]:
    """A wide table's item keys, its other facts about items, and its cells."""
    if roles["coder"] is not None or roles["label"] is not None:
        raise AlmaError(f"A table of {layout} has no such columns: leave out coder= and label=.")
    keys = _item_columns(table, roles, required=False)
    if roles["item"] is None and keys and keys != ["item"]:  # it might be a class, or a coder
        notices.append(f"Took the column {listed(keys)} for the items. If it is not, set item=.")
    if not keys and ROW_NAMES in table:
        keys = [ROW_NAMES]
    per_item = _per_item_columns(table, roles, ["gold"], table)
    item = table[keys] if keys else table.index.to_frame(index=False)
    cells = table.drop(columns=[*keys, *per_item.values(), ROW_NAMES], errors="ignore")
    if cells.empty:
        raise AlmaError(
            f"The table has no cells of {layout}. Check format= and the columns' names."
        )
    if item.duplicated().any():
        raise AlmaError(
            f"A table of {layout} has one row per item, but "
            f"{listed(item[item.duplicated()].iloc[:, 0].unique())} come again. "
            "Give each row its own name, or check format=."
        )
    return item, {role: table[name] for role, name in per_item.items()}, cells
