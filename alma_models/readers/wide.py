"""Tables with a row per item and a column per coder."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.classes import class_key
from alma_models.errors import AlmaError
from alma_models.readers.cells import text
from alma_models.readers.columns import CODER_LIKE, ROW_NAMES, find_column, plain
from alma_models.readers.records import Log, Long, Request, Sheet
from alma_models.text import listed

_SAMPLE = 2000
_REMARKS = r"text|sentence|content|comments?|notes?|remarks?|url"
_NUMBER = r"[+-]?\d*[.,]?\d+"
_GAP = r"-1|-?9{2,}"  # what programs write for no label


def recognise(sheet: Sheet, request: Request, log: Log) -> str:
    """Which wide format a table has, where no column is named like a coder's or a label's."""
    item, facts, coders = _split(sheet, request, Log())
    cells = sheet.table[coders].head(_SAMPLE).astype(object).map(text)
    named_so = all(re.match(CODER_LIKE, str(name)) for name in coders)
    repeated = bool(item) and sheet.table[item].astype(str).duplicated().mean() > 0.5
    if len(coders) < 2 or not (named_so or (_share_values(cells) and not repeated)):
        if sheet.shape == "grid":
            raise AlmaError(
                f"{sheet.name} has no header row. Add one, or number the columns, as in item=1 "
                "coder=2 label=3. If it has a column per coder, set format='mace'."
            )
        return "long"
    if "count" in facts:
        return "patterns"
    if not named_so and _look_like_votes(cells):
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
    parts = [_melted(sheet, request, log) for sheet in sheets]
    if len(sheets) > 1 and any(numbered for _, numbered in parts):
        raise AlmaError(
            "The files do not name their items, so their rows cannot be matched. Add a column "
            "of names to each, or join them into one file."
        )
    table = pd.concat([part.table for part, _ in parts], ignore_index=True)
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
    if ROW_NAMES not in table and not all(re.fullmatch(_NUMBER, v) for v in values - {"NA", ""}):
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
    own = _own_values(sample.astype(object).map(text))
    if not item and ROW_NAMES in rest:
        item = [ROW_NAMES]
    elif not item and sheet.shape != "grid" and rest and rest[0] in own and _names_rows(sample):
        item = rest[:1]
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


def _names_rows(sample: pd.DataFrame) -> bool:
    return not sample.iloc[:, 0].astype(str).duplicated().any()


def _shared(cells: pd.DataFrame) -> pd.Series:
    """For each column, the share of its labels that another column uses too."""
    used = {n: {class_key(v) for v in column.unique() if v} for n, column in cells.items()}
    columns = pd.Series(
        [key for keys in used.values() for key in keys], dtype=object
    ).value_counts()
    common = set(columns.index[columns > 1])
    shares = {}
    for name, column in cells.items():
        counts = column[column != ""].value_counts()
        shares[name] = (
            counts[[class_key(v) in common for v in counts.index]].sum() / max(counts.sum(), 1)
            if len(counts)
            else 1.0
        )
    return pd.Series(list(shares.values()), cells.columns, dtype=float)


def _own_values(cells: pd.DataFrame) -> list[Hashable]:
    """The columns of names or texts: nearly every row differs, unlike in any column of labels."""
    found = []
    for at, (name, share) in enumerate(_shared(cells).items()):
        filled = cells[name][cells[name] != ""]
        if filled.nunique() <= max(1, 0.8 * len(filled)) or re.match(CODER_LIKE, str(name)):
            continue
        if filled.str.fullmatch(_NUMBER).all():  # ratings can all differ too
            counts_rows = filled.str.isdecimal().all() and len(filled) == len(cells)
            if (
                at == 0
                and counts_rows
                and (share < 0.5 or (filled.map(float).diff()[1:] == 1).all())
            ):
                found.append(name)
        elif share < 0.2:
            found.append(name)
    return found


def _share_values(cells: pd.DataFrame) -> bool:
    """Whether the columns draw on one set of labels, or all hold measurements."""
    values = pd.Series(cells.to_numpy().ravel(), dtype="str")
    values = values[~values.isin(["", "NA"])]
    if values.str.fullmatch(_NUMBER).all() and values.str.contains("[.,]").mean() > 0.5:
        return True
    shares = _shared(cells)
    return bool(len(values) and (shares >= 0.5).mean() >= 0.9 and shares.mean() >= 0.7)


def _look_like_votes(cells: pd.DataFrame) -> bool:
    """Coders' numbers rise and fall together, whereas a vote for one class is lost to the rest."""
    if len(cells) < 2 or not all(c.str.fullmatch(r"\d{1,9}").all() for _, c in cells.items()):
        return False
    numbers = cells.to_numpy().astype(float)
    return bool(numbers.sum(axis=1).var() < 0.7 * numbers.var(axis=0).sum())


def _note_gaps(label: pd.Series, request: Request, log: Log) -> None:
    if not request.missing and len(label):
        values = label.head(50 * _SAMPLE).map(text)
        commonest = values.mode()[0]
        if re.fullmatch(_GAP, commonest) and values.nunique() > 2:
            log.note(f"The commonest label is {commonest!r}. If it means no label, set missing=.")
