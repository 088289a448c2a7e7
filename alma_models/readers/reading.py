"""`read`: the one way in for files and tables."""

import inspect
import os
from collections import Counter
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
from alma_models.readers.answer_files import answers_in, names_file
from alma_models.readers.columns import roles_among
from alma_models.readers.features import features_for
from alma_models.readers.formats import FORMATS, KINDS, as_long
from alma_models.readers.records import Log, Request, Sheet, ignored
from alma_models.readers.sheets import open_sheets
from alma_models.readers.spellings import note_joined_classes, note_lookalikes, with_decimal_points
from alma_models.text import listed

Source: TypeAlias = StrPath | Sequence[StrPath] | pd.DataFrame | np.ndarray

_ABOUT_FILES = ("kind", "format", "sheet", "encoding", "empty")
_FEATURES = {"item": "features", "coder": "coder_features"}
_PER_ITEM = ("gold", "known", "group")
_SETTINGS = ("classes", "missing", "repeats")  # the options that name no column
_KIND_SETTINGS = ("separator", "scheme", "tokenizer")
_COMMON_ROLES = ("item", "coder", "label", "count", *_PER_ITEM)  # every format applies these


def read(
    source: Source,
    *,
    item: Hashable | Sequence[Hashable] | None = None,
    coder: Hashable | Sequence[Hashable] | None = None,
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
    sheet: str | None = None,
    encoding: str | None = None,
    empty: str | None = None,
    **options: Any,
) -> Any:
    """Read annotations from tables or from the exports of annotation tools.

    The format is recognised from the content. `docs/formats.md` has an example of each.

    Parameters
    ----------
    source : path, list of paths or DataFrame
        "-" is standard input. Vote counts may also be an array of items x classes.
    item, coder, label : column name, optional
        Needed only where the columns have unusual names. `item` may be a list of columns.
        `coder` may list the columns of a wide table, or be "file" to take each file for one
        coder's. In an export, `label` chooses the question.
    gold, known : column name, path, or mapping from item to class, optional
        Gold only scores results. Known answers are control questions: models condition on them.
    group : column name, path, or mapping from item to name, optional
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
    format : str, optional
        Overrules what is recognised: "long", "wide", "patterns", "votes", "mace", "by_coder",
        "by_item", "mturk", "toloka", "zooniverse", "prodigy", "argilla", "label_studio" or
        "doccano".
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        For text that is neither Unicode nor Windows-1252.
    empty : {"unseen", "none"}, optional
        What an empty list means in doccano's export: the coder did not see the example, or saw it
        and marked nothing.
    **options
        The columns and settings of other kinds, such as `first` and `second` for comparisons.

    Warns
    -----
    AlmaWarning
        For whatever was dropped, merged or repeated. The result keeps these as `notices`.
    """
    options |= {"item": item, "coder": coder, "label": label, "gold": gold, "known": known}
    options |= {"group": group, "count": count, "classes": classes, "missing": missing}
    options |= {"repeats": repeats, "features": features, "coder_features": coder_features}
    options |= {"kind": kind, "format": format, "sheet": sheet, "encoding": encoding}
    data, _ = examine(source, empty=empty, **options)
    for notice in data.notices:
        warn(notice)
    return data


def examine(source: Source, **options: Any) -> tuple[Any, dict[str, str]]:
    """`read` without its warnings, and with what was recognised."""
    options = {name: value for name, value in options.items() if value is not None}
    if not isinstance(options.get("missing", ()), list | tuple | set):
        options["missing"] = [options["missing"]]
    described = {role: options.pop(name, None) for role, name in _FEATURES.items()}
    request = Request(
        **{name: options.pop(name, None) for name in _ABOUT_FILES},
        classes=options.get("classes"),
        missing=options.get("missing"),
    )
    log = Log()
    try:
        data = _read(source, _checked(request), options, log)
    except AlmaError as error:  # a guess made on the way may be the cause
        error.args = (" ".join([str(error), *(f"({notice})" for notice in log.notices[:3])]),)
        raise
    for role, names in (("item", data.items), ("coder", data.coders)):
        note_lookalikes(role, names, log)
        if described[role] is not None:
            found = features_for(names, described[role], role, log.notices)
            data = replace(data, **{_FEATURES[role]: found})
    if data.kind == "classes" and request.kind is None:
        note_joined_classes(data.classes, log)
    dropped = dict(log.dropped + Counter(data.dropped))
    data = replace(data, notices=(*log.all_notices(), *data.notices), dropped=dropped)
    return data, log.recognised


def as_annotations(data: Data | Source, kinds: Sequence[str] = ()) -> Any:
    """Let a path or a DataFrame stand wherever annotations of one of these kinds are expected."""
    return data if isinstance(data, Data) else read(data, kind=implied_kind(kinds))


def implied_kind(kinds: Sequence[str]) -> str | None:
    """The kind to read for a model or rule of these kinds, or None to leave it to the table."""
    return None if not kinds or "classes" in kinds else kinds[0]


def _checked(request: Request) -> Request:
    for what, choices in (
        ("kind", kinds_in(KINDS)),
        ("format", FORMATS),
        ("empty", ("unseen", "none")),
    ):
        if (value := getattr(request, what)) is not None:
            require_choice(what, value, choices)
    return request


def _read(source: Source, request: Request, options: dict[str, Any], log: Log) -> Any:
    """Files to tables, those to one long table, and that to the record of its kind."""
    files = {role: options.pop(role) for role in _PER_ITEM if names_file(options.get(role))}
    roles = {
        role: given
        for role, given in options.items()
        if role not in _SETTINGS and isinstance(given, Hashable | list)
    }
    request = replace(request, roles=roles)
    sheets, origin = _sheets(source, request, log)
    for role in [role for role, name in files.items() if any(name in s.table for s in sheets)]:
        roles[role] = files.pop(role)  # a column wins over a file of its name
    long = as_long(sheets, request, log)
    del sheets
    kind = long.kind or "classes"
    log.recognised = {"Kind": kind} | log.recognised
    options = {name: value for name, value in options.items() if name not in roles} | {**long.roles}
    for role, path in files.items():
        options[role] = answers_in(Path(path).expanduser(), role, long, request, log)
    if origin:
        long = with_decimal_points(long, log)
    if kind == "sequences":
        _require_single_values(long.table)
    from_table = for_kind(KINDS, kind).from_table
    for name in [name for name in roles if name not in (*options, *_COMMON_ROLES)]:
        if name in _KIND_SETTINGS and name in inspect.signature(from_table).parameters:
            options[name] = roles[name]
        else:
            format = log.recognised["Format"].split()[0]
            log.note(ignored(name, f"it does not apply to {kind} in the format {format}"))
    if request.sheet is not None and not origin:
        log.note(ignored("sheet", "the labels do not come from a workbook"))
    if request.encoding is not None and not log.decoded:
        log.note(ignored("encoding", "the labels do not come from a text file"))
    require_options(f"read for {kind}", options, from_table)
    return from_table(long.table, origin, log.notices, **options)


def _require_single_values(table: pd.DataFrame) -> None:
    for name, column in table.items():
        is_read = column.dtype == object and roles_among([name])
        if is_read and any(isinstance(cell, list | dict) for cell in column):
            raise AlmaError(
                f"Column {name!r} holds lists or objects. Give each token, or each span, a row "
                "with one text or number in each cell."
            )


def _sheets(source: Source, request: Request, log: Log) -> tuple[list[Sheet], str]:
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(source)
    if isinstance(source, pd.DataFrame):
        if source.columns.has_duplicates or not len(source.columns):
            raise AlmaError(
                f"The table's columns, [{listed(source.columns, 20)}], need distinct names."
            )
        levels = [name for name in source.index.names if name and name not in source.columns]
        table = source.reset_index(levels) if levels else source
        return [Sheet("The table", "table", table, keys=tuple(levels))], ""
    given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise AlmaError(
            f"Cannot read this {type(source).__name__}. Give a path, several, or a DataFrame."
        )
    paths = [Path(path).expanduser() for path in given]
    names = ("standard input" if str(path) == "-" else path.name for path in paths)
    return open_sheets(paths, request, log), ", ".join(names)
