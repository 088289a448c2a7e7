"""`read`: the one way in for files and tables."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from alma_models.data import Annotations
from alma_models.data.building import Answers, build
from alma_models.data.classes import class_key
from alma_models.errors import AlmaError, require_choice, warn
from alma_models.files import StrPath
from alma_models.readers.columns import usual_columns
from alma_models.readers.delimited import read_delimited
from alma_models.readers.layouts import LAYOUTS
from alma_models.text import listed

Source: TypeAlias = StrPath | Sequence[StrPath] | pd.DataFrame | np.ndarray


def read(
    source: Source,
    *,
    item: Hashable | Sequence[Hashable] | None = None,
    coder: Hashable | None = None,
    label: Hashable | None = None,
    gold: Hashable | Answers | None = None,
    known: Hashable | Answers | None = None,
    group: Hashable | Answers | None = None,
    count: Hashable | None = None,
    classes: Sequence[Hashable] | None = None,
    missing: Sequence[Hashable] = (),
    repeats: str = "keep",
    kind: str = "classes",
    format: str | None = None,
) -> Annotations:
    """Read annotations from CSV or TSV files, or from a DataFrame.

    Parameters
    ----------
    source : path, list of paths or DataFrame
        Vote counts may also be an array of items x classes.
    item, coder, label : column name, optional
        Needed only where the columns have unusual names. `item` may be a list of columns.
    gold, known : column name, or mapping from item to class, optional
        Gold only scores results. Known answers are control questions: models condition on them.
    group : column name, or mapping from item to name, optional
        Each item's group, such as its source. Models then give each group its own prevalence.
    count : column name, optional
        How many identical items each item stands for.
    classes : list, optional
        Every class, in the order wanted, including any that nobody used.
    missing : list, optional
        Values that mean "no label", beside empty cells, None and NaN.
    repeats : {"keep", "first", "last", "distinct"}
        What to keep when a coder labelled an item more than once.
    kind : {"classes"}
        What the labels are.
    format : {"long", "patterns", "votes"}, optional
        A row per label (the default); a row per pattern with a column per coder and a count; or a
        row per item with a column of vote counts per class.

    Warns
    -----
    AlmaWarning
        For whatever was dropped, merged or repeated. The result keeps these as `notices`.
    """
    require_choice("kind", kind, [Annotations.kind])
    format = format or "long"
    require_choice("format", format, LAYOUTS)
    notices: list[str] = []
    table, origin = _table(source, notices)
    if item is None and format != "long" and isinstance(source, pd.DataFrame):
        item = [name for name in source.index.names if name] or None
    missing = missing if isinstance(missing, list | tuple | set) else [missing]
    answers = {"gold": gold, "known": known, "group": group}
    by_item = {role: a for role, a in answers.items() if isinstance(a, Mapping | pd.Series)}
    roles = {"item": item, "coder": coder, "label": label, "count": count}
    roles |= {role: None if role in by_item else column for role, column in answers.items()}
    columns = LAYOUTS[format](table, roles, notices)
    if columns.counts is None and (unused := usual_columns(table, "count")):
        notices.append(f"Each row was counted once. If {listed(unused)} counts them, set count=.")
    if classes is None and columns.coder is None:
        absent = set(map(class_key, missing))
        classes = [name for name in columns.label.cat.categories if class_key(name) not in absent]
    data = build(
        columns,
        gold=by_item.get("gold"),
        known=by_item.get("known"),
        group=by_item.get("group"),
        classes=classes,
        missing=missing,
        repeats=repeats,
        source=origin,
    )
    data = replace(data, notices=(*notices, *data.notices))
    for notice in data.notices:
        warn(notice)
    return data


def as_annotations(data: Annotations | Source) -> Annotations:
    """Let a path or a DataFrame stand wherever annotations are expected."""
    return data if isinstance(data, Annotations) else read(data)


def _table(source: Source, notices: list[str]) -> tuple[pd.DataFrame, str]:
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(source)
    if isinstance(source, pd.DataFrame):
        if source.columns.has_duplicates or not len(source.columns):
            raise AlmaError(
                f"The table's columns, [{listed(source.columns, 20)}], need distinct names."
            )
        levels = [name for name in source.index.names if name and name not in source.columns]
        return source.reset_index(levels) if levels else source, ""
    given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise AlmaError(
            f"Cannot read this {type(source).__name__}. Give a path, several, or a DataFrame."
        )
    paths = [Path(path).expanduser() for path in given]
    if len({path.resolve() for path in paths}) < len(paths):
        raise AlmaError(f"A file is given twice among {listed(paths)}. Give each one once.")
    tables = [read_delimited(path, notices) for path in paths]
    for path, table in zip(paths, tables, strict=True):
        if odd := set(table.columns) ^ set(tables[0].columns):
            raise AlmaError(
                f"{path} and {paths[0]} differ in the columns {listed(sorted(odd))}. "
                "Files that are read together need the same header."
            )
    return pd.concat(tables, ignore_index=True), ", ".join(path.name for path in paths)
