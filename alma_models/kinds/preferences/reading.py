"""What the readers of comparisons and of best-worst choices share."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.choices import NOTHING, ChoiceCodes, Choices
from alma_models.data.names import as_index, code_names, factorize, id_text, locate, recode
from alma_models.errors import AlmaError
from alma_models.readers.base import Log, ReadOptions
from alma_models.readers.checks import overlap_warnings
from alma_models.readers.columns import find_column, no_column, plain
from alma_models.readers.feature_columns import of_rows
from alma_models.readers.rows import (
    active_coders,
    note_dropped,
    note_unlabelled,
    note_unused_counts,
    whole_numbers,
)
from alma_models.text import counted, listed

UNKNOWN = -2


def column_for(
    table: pd.DataFrame, role: str, given: Hashable | None, usual: Sequence[str]
) -> Hashable:
    """The column that the user named, or else the one with the earliest of the usual names."""
    if given is not None:
        return find_column(table, role, given)
    if found := [column for name in usual for column in table.columns if plain(column) == name]:
        return found[0]
    raise no_column(table, role)


def code_items(table: pd.DataFrame, columns: Sequence[Hashable]) -> tuple[np.ndarray, pd.Index]:
    """Rows x columns of positions among the names that occur in any of them, or -1."""
    if len(set(columns)) < len(columns):
        raise AlmaError(f"The items' columns, {listed(columns)}, must all be different.")
    parts = [factorize(table[column]) for column in columns]
    names = [name for _, values in parts for name in values.tolist()]
    whole = [int(n) if isinstance(n, float) and n.is_integer() else n for n in names]
    position, items = code_names(pd.Series(as_index(whole)))
    each = np.split(position, np.cumsum([len(values) for _, values in parts])[:-1])
    shown = [recode(codes, own) for (codes, _), own in zip(parts, each, strict=True)]
    return np.column_stack(shown), items.rename("item")


def code_choices(
    column: pd.Series, items: pd.Index, missing: Sequence[Hashable]
) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """Each row's distinct value or -1, those values, and the item that each names or UNKNOWN."""
    codes, values = factorize(column)
    absent = {"", *(id_text(value).strip() for value in missing)}
    given = np.array([id_text(value).strip() not in absent for value in values], bool)
    named = locate(values, items)
    kept = np.where(given, np.arange(len(values)), NOTHING)
    return recode(codes, kept), values, np.where(named < 0, UNKNOWN, named)


def code_coders(table: pd.DataFrame, coder: object) -> tuple[np.ndarray, pd.Index | None]:
    """Each row's coder, and their names if the table has a column for them."""
    column = find_column(table, "coder", coder)
    return (np.zeros(len(table), np.int32), None) if column is None else code_names(table[column])


def gold_utilities(gold: Any, items: pd.Index, notices: list[str]) -> np.ndarray:
    """A number for each item or NaN, from a mapping by name."""
    utility = np.full(len(items), np.nan)
    if not isinstance(gold, Mapping | pd.Series):
        return utility
    names = as_index(gold.keys())
    values = pd.Series([value for _, value in gold.items()], dtype=object)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := values.notna().to_numpy() & ~np.isfinite(numbers)).any():
        raise AlmaError(
            f"Gold by item must be numbers, higher for better, but it has {listed(values[wrong])}. "
            "Correct or remove those."
        )
    owner = locate(names, items)
    if (owner < 0).all():
        raise AlmaError(
            f"None of the gold is for an item of the data: it names {listed(names)}, and the "
            f"items are {listed(items)}. Key it by the items' names."
        )
    if strays := int((owner < 0).sum()):
        notices.append(f"Ignored the gold of {counted(strays, 'item')} that the data lack.")
    utility[owner[owner >= 0]] = numbers[owner >= 0]
    return utility


def assemble(
    table: pd.DataFrame,
    codes: ChoiceCodes,
    items: pd.Index,
    coders: pd.Index | None,
    faults: Mapping[str, np.ndarray],
    options: ReadOptions,
    log: Log,
) -> dict[str, Any]:
    """The fields of the record, less the rows that have a fault, which are counted."""
    repeats = options.repeats_among(("keep", "first", "last"))
    if coders is None and repeats != "keep":
        raise AlmaError("These data name no coders, so they have no repeats. Leave repeats= out.")
    sound, dropped = np.ones(len(table), bool), {}
    for reason, faulty in {"no coder": codes.coder < 0, **faults}.items():
        dropped[reason] = int((sound & faulty).sum())
        sound &= ~faulty
    if not sound.any():
        raise AlmaError(
            f"{log.source or 'The table'} has no row with different items and a choice among them. "
            "Check that the right columns are named."
        )
    rows = np.flatnonzero(sound)
    described = options.label_features is not None
    if coders is not None:
        asked = pd.DataFrame(np.column_stack([codes.shown, codes.coder])[rows])
        if described:  # on another prompt, the same two systems are another question
            asked = asked.join(of_rows(table, options, rows, []).table().add_prefix("own "))
        again = asked.duplicated(keep="last" if repeats == "last" else "first").to_numpy()
        if repeats != "keep":
            rows, dropped["a repeated label"] = rows[~again], int(again.sum())
        elif again.any():
            of_pairs = codes.label.ndim == 1
            prompts = " If the prompt differed, name its column in label_features= instead."
            log.note(
                f"Kept {counted(int(again.sum()), 'repeat')}, where a coder saw the same items in "
                "the same order again. To keep one of each, set repeats= to 'first' or 'last'."
                + prompts
                * (of_pairs and not described)
            )
    if options.count is not None:
        cells = table[find_column(table, "count", options.count)].iloc[rows]
        rows = rows.repeat(whole_numbers(cells, "The counts of rows", least=1))
    else:
        note_unused_counts([name for name in table if plain(name) in ("count", "n", "freq")], log)
    dropped = note_dropped(dropped, log.notices)

    codes = codes.take(rows)
    seen = int(np.count_nonzero(np.bincount(codes.shown.ravel() + 1)[1:]))
    note_unlabelled(len(items) - seen, log.notices)
    coder, names = active_coders(codes.coder, pd.Index(["anyone"]) if coders is None else coders)
    codes = codes._replace(coder=coder)
    columns = of_rows(table, options, rows, log.notices) if described else None
    order = codes.order(columns)
    return {
        "items": items,
        "coders": names,
        "codes": codes.take(order),
        "label_features": columns and columns.take(order),
        "source": log.source,
        "dropped": dropped,
        "anonymous": coders is None,
    }


def check(data: Choices) -> list[str]:
    """Two coders share an item if it was shown to both."""
    shown, coder = data.codes.shown, data.codes.coder
    return overlap_warnings(data, (shown[shown != NOTHING], coder[np.nonzero(shown != NOTHING)[0]]))
