"""Tables with a row per item and a column per coder."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.classes import class_key, in_declared_order
from alma_models.errors import AlmaError
from alma_models.readers.cells import text
from alma_models.readers.columns import CODER_LIKE, ROW_NAMES, find_column, plain
from alma_models.readers.likeness import (
    NUMBER,
    look_like_keys,
    look_like_labels,
    look_like_votes,
    unlike_labels,
)
from alma_models.readers.records import Log, Long, Request, Sheet
from alma_models.text import listed

_SAMPLE = 2000
_REMARKS = r"text|sentence|content|comments?|notes?|remarks?|url"
_GAP = r"-1|-?9{2,}"  # what programs write for no label


def recognise(sheet: Sheet, request: Request, log: Log) -> str:
    """Which wide format a table has, where no column is named like a coder's or a label's."""
    item, facts, coders = _split(sheet, request, Log())
    cells = sheet.table[coders].head(_SAMPLE).astype(object).map(text)
    named_so = all(re.match(CODER_LIKE, str(name)) for name in coders)
    if item:
        is_long = sheet.table[item].astype(str).duplicated().mean() > 0.5
    else:
        is_long = look_like_keys(cells)
    if len(coders) < 2 or not (named_so or (look_like_labels(cells) and not is_long)):
        if sheet.shape == "grid":
            raise AlmaError(
                f"{sheet.name} has no header row. Add one, or number the columns, as in item=1 "
                "coder=2 label=3. If it has a column per coder, set format='mace'."
            )
        raise AlmaError(
            f"Cannot tell which of the columns {listed(sheet.table.columns, 20)} holds the label. "
            "Name it with label=, and others with item= and coder=. If each coder has a column, "
            "set format='wide'."
        )
    if "count" in facts:
        return "patterns"
    if not named_so and look_like_votes(cells):
        raise AlmaError(
            f"The columns {listed(coders)} of {sheet.name} could be classes with their numbers of "
            f"votes, or coders with their labels. Set format='votes' or format="
            f"'{'mace' if sheet.shape == 'grid' else 'wide'}'."
        )
    if sheet.shape == "grid":
        log.note(f"{sheet.name} has no header, so each line is an item and each column a coder.")
        return "mace"
    if not named_so:
        log.note(f"Took each of the columns {listed(coders)} for a coder. If not, set format=.")
    return "wide"


def convert(sheets: Sequence[Sheet], request: Request, log: Log) -> Long:
    if request.named("label"):
        raise AlmaError("A wide table has a column of labels per coder. Leave label= out.")
    if request.format == "mace":
        sheets = [sheet._replace(shape="grid") for sheet in sheets]
    parts = [_melted(sheet, request, log) for sheet in sheets]
    if len(sheets) > 1 and any(numbered for _, numbered in parts):
        raise AlmaError(
            "The files do not name their items, so their rows cannot be matched. Add a column "
            "of names to each, or join them into one file."
        )
    table = pd.concat([part.table for part, _ in parts], ignore_index=True)
    if len(parts) > 1:
        table["label"] = in_declared_order(table["label"], (p.table["label"] for p, _ in parts))
    if len({tuple(part.roles["item"]) for part, _ in parts}) > 1:
        raise AlmaError("The files name their items in different columns. Give those one name.")
    return Long(table, {role: name for part, _ in parts for role, name in part.roles.items()})


def without_na(table: pd.DataFrame, names: list[Any], request: Request, log: Log) -> pd.DataFrame:
    """R writes NA in the gaps. It is a class only among other words, in a file not from R."""
    coded = [name for name in names if isinstance(table[name].dtype, pd.CategoricalDtype)]
    values = {str(value) for name in coded for value in table[name].cat.categories}
    declared = () if request.classes is None else request.classes
    if "NA" not in values or "na" in map(class_key, declared):
        return table
    if ROW_NAMES not in table and not all(re.fullmatch(NUMBER, v) for v in values - {"NA", ""}):
        return table
    log.note("Took 'NA' for no label, as R writes it. If it is a class, list it in classes=.")
    table = table.copy(deep=False)
    for name in coded:
        table[name] = table[name].where(table[name] != "NA")
    return table


def _melted(sheet: Sheet, request: Request, log: Log) -> tuple[Long, bool]:
    """A row per label, and whether the items are known only by their rows' numbers."""
    item, facts, coders = _split(sheet, request, log)
    if not coders:
        raise AlmaError(f"{sheet.name} has no column of labels. Check format= and item=.")
    table = without_na(sheet.table, [*coders, *facts.values()], request, log)
    rows, labels = [], []
    for name in coders:
        given = (table[name].notna() & (table[name] != "")).to_numpy()
        rows.append(given.nonzero()[0])
        labels.append(table[name][given].to_numpy(object))
    labelled = np.bincount(np.concatenate(rows), minlength=len(table)) > 0
    if sheet.shape == "grid":  # blank lines count, except at the end
        labelled[len(table) - np.argmax(labelled[::-1]) :] = True
    bare = (~labelled).nonzero()[0]  # such an item is kept, by a row without a label
    coder = np.repeat([*range(len(coders)), 0], [*map(len, rows), len(bare)])
    row = np.concatenate([*rows, bare])
    label = pd.Series(np.concatenate([*labels, [None] * len(bare)]), dtype=object)
    _note_gaps(label, request, log)
    label = in_declared_order(label, (table[name] for name in coders))
    if item:
        keys = table[item].rename(
            columns=lambda n: "item" if n in (ROW_NAMES, "coder", "label") else n
        )
    elif sheet.shape == "grid":
        keys = pd.DataFrame({"item": np.arange(1, len(table) + 1).astype(str)})
    else:
        keys = pd.DataFrame({"item": table.index.to_flat_index()})
    log.recognised |= {"Item": ", ".join(map(str, item)) or "the row", "Coder": "the column"}
    long = keys.iloc[row].reset_index(drop=True)
    long = long.assign(coder=pd.Index(coders, tupleize_cols=False)[coder], label=label)
    long = long.assign(**{role: table[name].array[row] for role, name in facts.items()})
    roles = {"item": list(keys)} | {role: role for role in ("coder", "label", *facts)}
    return Long(long, roles), not item


def _split(
    sheet: Sheet, request: Request, log: Log
) -> tuple[list[Hashable], dict[str, Hashable], list[Hashable]]:
    """The columns of the items' names, of other facts about them, and of the coders."""
    table = sheet.table
    coders = [find_column(table, "coder", name) for name in request.named("coder")]
    free = table.drop(columns=coders)
    facts: dict[str, Hashable] = {}
    for role in ("known", "group", "gold", "count"):
        given = request.roles.get(role)
        found = find_column(free, role, given)
        if found is not None and (given is not None or found not in facts.values()):
            facts[role] = found
    rest = [name for name in free.columns if name not in facts.values()]
    item = [find_column(table, "item", name) for name in request.named("item")] or list(sheet.keys)
    if not item and (usual := find_column(table[rest], "item", None)) is not None:
        item = [usual]
    sample = table[[name for name in rest if name not in item]].head(_SAMPLE)
    own = unlike_labels(sample.astype(object).map(text))
    if not item and ROW_NAMES in rest:
        item = [ROW_NAMES]
    elif not item and sheet.shape != "grid" and rest and rest[0] in own:
        item = rest[:1]
        log.note(
            f"Took the column {listed(item)} for the items. If it is not, set item= or coder=."
        )
    if coders:
        return item, facts, coders
    rest = [name for name in rest if name not in item and name != ROW_NAMES]
    aside = [name for name in rest if name in own or re.fullmatch(_REMARKS, plain(name))]
    aside = [] if sheet.shape == "grid" or len(aside) == len(rest) else aside
    if aside:
        log.note(
            f"Left out the columns {listed(aside)}, which seem to hold no labels. "
            "To choose the coders' columns, list them with coder=."
        )
    return item, facts, [name for name in rest if name not in aside]


def _note_gaps(label: pd.Series, request: Request, log: Log) -> None:
    if not request.missing and len(label):
        values = label.head(50 * _SAMPLE).map(text)
        commonest = values.mode()[0]
        if re.fullmatch(_GAP, commonest) and values.nunique() > 2:
            log.note(f"The commonest label is {commonest!r}. If it means no label, set missing=.")
