"""What the verbs take: a table, a record or a fit, with known answers and groups given apart."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.base import NO_ANSWER, Data
from alma_models.data.classes import class_key, match_classes
from alma_models.data.consensus import Consensus
from alma_models.data.names import code_names, locate
from alma_models.data.ratings import Ratings
from alma_models.errors import AlmaError, warn
from alma_models.intervals import LEVEL, require_level
from alma_models.kinds.base import refusal
from alma_models.readers.base import names_file
from alma_models.reading import known_in, read
from alma_models.text import counted, listed

if TYPE_CHECKING:
    from alma_models.results.record import Fit

MOST_GROUPS = 100


def data_and_fit(
    source: Any,
    verb: str,
    kinds: Sequence[str],
    known: Any = None,
    **reading: Any,
) -> tuple[Any, Fit | None]:
    """`reading` has options of `read`, for a source that is a table."""
    fit = source if is_fit(source) else None
    data = source if fit is None else fit.data
    if isinstance(data, Consensus):
        raise AlmaError(f"{verb} needs the labels or a fit, not a consensus. Pass the data.")
    if not isinstance(data, Data):
        data, known = read(data, known=known, **reading), None
    if data.kind not in kinds:
        raise refusal(verb, data.kind, kinds)
    return data if known is None else _with_answers(data, known), fit


def is_fit(source: Any) -> bool:
    """Told without importing `Fit`, which would start JAX."""
    return hasattr(source, "_posterior")


def level_for(source: Any, level: float | None) -> float:
    if level is None:
        return source.level if is_fit(source) else LEVEL
    require_level(level)
    return level


def groups_of(data: Any, by: Any) -> tuple[np.ndarray, pd.Index]:
    """Each item's group, or -1, and the groups' names."""
    own = getattr(data, "groups", pd.Index([]))
    columns = data.item_columns
    if by is None or (isinstance(by, Hashable) and by not in columns and by in ("group", own.name)):
        if by is not None and not len(own):
            raise AlmaError("The items have no groups. Read them with group=, or pass a mapping.")
        group, names = data.codes.group if len(own) else np.zeros(len(data.items), int), own
    else:
        values = _by_item(data, by, "by") if not isinstance(by, Hashable) else columns.get(by)
        if values is None:
            have = f" They have {listed(columns.columns, 12)}." * bool(columns.size)
            raise AlmaError(
                f"The items have no column {listed([by])}.{have} Read it with group= or "
                "features=, or pass a mapping from item to group."
            )
        group, names = code_names(values)
        names = names.rename("group")
        spelt = pd.Index([class_key(name) for name in names])
        if len(alike := names[spelt.duplicated(keep=False)]):
            warn(f"The groups {listed(alike)} are kept apart. If they are one, spell them alike.")
    if len(names) > MOST_GROUPS:
        raise AlmaError(
            f"There are {len(names):,} groups, and at most {MOST_GROUPS} can be compared. Merge "
            "some, or for a number fit alma.models.regression."
        )
    if (group < 0).any():
        warn(f"{counted(int((group < 0).sum()), 'item')} without a group count only overall.")
    return group, names


def require_items(names: pd.Index, items: pd.Index, what: str) -> np.ndarray:
    """The position of each name among the items."""
    position = locate(names, items)
    if (position < 0).any():
        raise AlmaError(
            f"{what} name {counted(int((position < 0).sum()), 'item')} that the labels lack: "
            f"{listed(names[position < 0])}. The labels' items are like {listed(items[:3])}. "
            "Correct or remove those."
        )
    if len(twice := names[pd.Index(position).duplicated()]):
        raise AlmaError(f"{what} name {listed(twice.unique())} more than once. Keep one of each.")
    return position


def require_classes(values: pd.Series, classes: pd.Index, what: str) -> np.ndarray:
    """The position of each value among the classes, or `NO_ANSWER` where there is none."""
    codes, names = code_names(values)
    position = match_classes(names, classes)
    if (position < 0).any():
        raise AlmaError(
            f"{what} have {listed(names[position < 0])}, but the classes are {listed(classes, 12)}."
            " Correct those, leave them empty, or declare them with classes= when you read."
        )
    return np.append(position, NO_ANSWER).astype(np.int32)[codes]


def _by_item(data: Data, given: Any, argument: str) -> pd.Series:
    """A mapping or a Series, in the order of the items."""
    if not isinstance(given, Mapping | pd.Series):
        raise AlmaError(
            f"{argument}= takes a mapping or a Series by item here, not {type(given).__name__}. "
            "From a table, pass table.set_index(items)[column]."
        )
    values = pd.Series(given).dropna()
    position = require_items(values.index, data.items, f"The entries of {argument}=")
    return values.set_axis(position).astype(object).reindex(range(len(data.items))).infer_objects()


def _with_answers(data: Any, known: Any) -> Data:
    """Beside any that the data have."""
    if type(data) not in (Annotations, Ratings):
        raise AlmaError(f"For {data.kind}, give the known answers to read, with its known=.")
    values = _by_item(data, known_in(known, data) if names_file(known) else known, "known")
    if isinstance(data, Ratings):
        answers = pd.to_numeric(values, errors="coerce").to_numpy(float)
        if len(words := values[values.notna() & ~np.isfinite(answers)]):
            raise AlmaError(f"The known answers must be numbers, unlike {listed(words.unique())}.")
    else:
        answers = require_classes(values, data.classes, "The known answers")
    merged = np.where(values.notna(), answers, data.codes.known)
    return replace(data, codes=data.codes._replace(known=merged))
