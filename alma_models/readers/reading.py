"""`read`: the one way in for files and tables."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from alma_models.data import Data
from alma_models.data.building import Answers
from alma_models.errors import AlmaError, require_choice, require_options, warn
from alma_models.files import StrPath
from alma_models.kinds import for_kind, kinds_in
from alma_models.readers.delimited import read_delimited
from alma_models.readers.features import features_for
from alma_models.text import listed

Source: TypeAlias = StrPath | Sequence[StrPath] | pd.DataFrame | np.ndarray

_KINDS = "readers.kinds"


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
    missing: Sequence[Hashable] | None = None,
    repeats: str | None = None,
    features: Any = None,
    coder_features: Any = None,
    kind: str | None = None,
    format: str | None = None,
    **options: Any,
) -> Any:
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
    features, coder_features : table, array or path, optional
        Numbers that describe each item, or each coder: a table keyed by their names, or an array
        or sparse matrix if they are numbered by row.
    kind : str, optional
        What the labels are. By default classes, unless the columns show another kind.
    format : {"long", "patterns", "votes"}, optional
        A row per label (the default); a row per pattern with a column per coder and a count; or a
        row per item with a column of vote counts per class.
    **options
        The columns and settings of other kinds, such as `first` and `second` for comparisons.

    Warns
    -----
    AlmaWarning
        For whatever was dropped, merged or repeated. The result keeps these as `notices`.
    """
    notices: list[str] = []
    table, origin = _table(source, notices)
    if item is None and format not in (None, "long") and isinstance(source, pd.DataFrame):
        item = [name for name in source.index.names if name] or None
    if not isinstance(missing, list | tuple | set | None):
        missing = [missing]
    options |= {"item": item, "coder": coder, "label": label, "gold": gold, "known": known}
    options |= {"group": group, "count": count, "classes": classes, "missing": missing}
    options |= {"repeats": repeats, "format": format}
    options = {name: value for name, value in options.items() if value is not None}

    kind = _recognised(table) if kind is None else kind
    require_choice("kind", kind, kinds_in(_KINDS))
    from_table = for_kind(_KINDS, kind).from_table
    require_options(f"read for {kind}", options, from_table)
    data = from_table(table, origin, notices, **options)
    if features is not None:
        data = replace(data, features=features_for(data.items, features, "item", notices))
    if coder_features is not None:
        described = features_for(data.coders, coder_features, "coder", notices)
        data = replace(data, coder_features=described)
    data = replace(data, notices=(*notices, *data.notices))
    for notice in data.notices:
        warn(notice)
    return data


def as_annotations(data: Data | Source, kinds: Sequence[str] = ()) -> Any:
    """Let a path or a DataFrame stand wherever annotations of one of these kinds are expected."""
    return data if isinstance(data, Data) else read(data, kind=implied_kind(kinds))


def implied_kind(kinds: Sequence[str]) -> str | None:
    """The kind to read for a model or rule of these kinds, or None to leave it to the table."""
    return None if not kinds or "classes" in kinds else kinds[0]


def _recognised(table: pd.DataFrame) -> str:
    """The first kind whose own columns the table has."""
    modules = {kind: for_kind(_KINDS, kind) for kind in kinds_in(_KINDS)}
    found = (k for k, m in modules.items() if hasattr(m, "recognises") and m.recognises(table))
    return next(found, "classes")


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
