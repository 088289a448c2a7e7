"""Numbers and names that are written in more than one way."""

import re

import pandas as pd

from alma_models.readers.columns import find_column
from alma_models.readers.records import Log, Long
from alma_models.text import listed

_WITH_COMMA = re.compile(r"[+\-\u2212]?\d+(,\d+)?|NA|")
_THOUSANDS = re.compile(r"[+\-\u2212]?[1-9]\d{0,2},\d{3}")


def with_decimal_points(long: Long, log: Log) -> Long:
    """Classes such as 2,5 as numbers, unless every comma could mark thousands."""
    if long.kind not in (None, "classes") or "format" in long.roles:
        return long
    table = long.table.copy(deep=False)
    for role in ("label", "gold", "known"):
        name = find_column(table, role, long.roles.get(role))
        if name is None or not (commas := _decimal_commas(table[name])):
            continue
        log.note(f"Read the comma in {listed(commas, 2)} as a decimal point.")
        table[name] = table[name].astype("str").str.replace(",", ".")
    return long._replace(table=table)


def note_lookalikes(role: str, names: pd.Index, log: Log) -> None:
    """Ids can differ by case alone, so `Ann` and `ann.` stay two, but not in silence."""
    for level in getattr(names, "levels", ()):
        note_lookalikes(role, level, log)
    if not isinstance(names.dtype, pd.StringDtype) and names.inferred_type != "string":
        return
    texts = names.astype("str")
    folded = texts.str.lower()
    if texts.str.contains(".", regex=False).any():
        folded = folded.str.replace(r"\.0?$", "", regex=True)
        if len(rounded := texts[texts.str.fullmatch(r"\d\.\d+E\+\d\d")]):
            log.note(
                f"A spreadsheet seems to have rounded the {role}s {listed(rounded, 2)}, which can "
                "make several into one. Go back to the file as it was exported."
            )
    if not texts.str.isascii().all():
        folded = folded.str.normalize("NFKC")
    if folded.equals(texts):
        return
    if (alike := folded.duplicated(keep=False)).any():
        first = texts[folded == folded[alike][0]]
        log.note(
            f"Kept {role}s apart that differ only in case, width or a final point, such as "
            f"{listed(first)}. If they are one, spell it in one way."
        )


def note_joined_classes(classes: pd.Index, log: Log) -> None:
    """`x|y` beside `x` is probably a set of classes."""
    names = set(map(str, classes))
    parts = {name: {part.strip() for part in re.split(r"[|;,]", name)} for name in sorted(names)}
    if joined := [name for name, own in parts.items() if len(own) > 1 and own & names]:
        log.note(
            f"Took {listed(joined, 2)} for one class. If it lists several, set kind='label_sets'."
        )


def _decimal_commas(column: pd.Series) -> list[str]:
    values = column.cat.categories if column.dtype == "category" else column.dropna()
    if not all(isinstance(v, str) and _WITH_COMMA.fullmatch(v) for v in values):
        return []
    commas = sorted({value for value in values if "," in value})
    return [] if all(map(_THOUSANDS.fullmatch, commas)) else commas
