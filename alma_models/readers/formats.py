"""Recognising the format of some tables, and making one long table of them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.kinds import for_kind, kinds_in
from alma_models.readers import conll, nested, wide
from alma_models.readers.cells import structure
from alma_models.readers.columns import find_column, plain, roles_among, usual_columns
from alma_models.readers.exports import EXPORTS
from alma_models.readers.records import Log, Long, Request, Sheet
from alma_models.readers.stacking import FILE, coder_from_files, is_file, once, stack
from alma_models.text import listed

KINDS = "readers.kinds"

TITLES = {
    "long": "a row per label",
    "wide": "a column per coder",
    "patterns": "a row per pattern of labels, with its count",
    "votes": "a column of vote counts per class",
    "mace": "a line per item and a column per coder, without a header",
    "conll": "a token and its tags on each line",
    "by_coder": "JSON nested by coder, then item",
    "by_item": "JSON nested by item, then coder",
} | {name: module.TITLE for name, module in EXPORTS.items()}
FORMATS = tuple(TITLES)

_WIDE_KINDS = (None, "classes", "ratings", "label_sets")
_ANNOTATION_IDS = {
    stem + ending
    for stem in ("annotation", "amtannotation", "assignment", "classification", "judgment")
    for ending in ("id", "ids")
}


def as_long(sheets: Sequence[Sheet], request: Request, log: Log) -> Long:
    """The long table, with the kind that the user asked for or that the table implies."""
    if not any(len(sheet.table) for sheet in sheets):
        raise AlmaError(f"{sheets[0].name} has no rows. Export it again, with its annotations.")
    format = request.format or _common_format(sheets, request, log)
    log.recognised["Format"] = f"{format} ({TITLES[format]})"
    if request.empty is not None and format != "doccano":
        raise AlmaError("Only doccano's empty lists are in doubt. Leave empty= out.")
    if format in EXPORTS:
        return _export(format, sheets, request, log)
    if format == conll.FORMAT:
        if any(sheet.shape != format for sheet in sheets):
            raise AlmaError("Only text files are in CoNLL columns. Leave format= out.")
        return conll.convert(sheets, request, log)
    if format in ("by_coder", "by_item"):
        long = nested.convert(sheets, format, request, log)
    elif any(sheet.shape == "nested" for sheet in sheets):
        raise AlmaError(
            "This JSON is nested, so set format= to by_coder or by_item, or leave it out."
        )
    elif format in ("wide", "mace"):
        long = wide.convert(sheets, request, log)
    elif format == "long":
        long = _long(sheets, request, log)
    else:
        long = _counted(sheets, format, request, log)
    return long._replace(kind=request.kind or _kind_of(long.table))


def _common_format(sheets: Sequence[Sheet], request: Request, log: Log) -> str:
    if all(sheet.shape == "nested" for sheet in sheets):
        return nested.orientation(sheets, log)
    found = {_format(sheet, request, log): sheet.name for sheet in sheets}
    if len(found) > 1:
        which = " and ".join(f"{name} is {format}" for format, name in found.items())
        raise AlmaError(
            f"The files differ in format: {which}. Set format= if they are alike. If not, read "
            "each by itself, and join the tables that to_frame() gives."
        )
    return next(iter(found))


def _format(sheet: Sheet, request: Request, log: Log) -> str:
    table = sheet.table
    if sheet.shape == "nested":
        return "nested JSON"
    if sheet.shape == conll.FORMAT:
        return conll.FORMAT
    for name, module in EXPORTS.items():
        if module.recognises(table):
            return name
    if isinstance(request.roles.get("coder"), list | tuple) and request.kind in _WIDE_KINDS:
        return "wide"
    named = request.roles.keys() - {"item", "gold", "known", "group", "count"}
    usual = usual_columns(table, "coder") or usual_columns(table, "label")
    if named or usual or request.kind not in _WIDE_KINDS or _kind_of(table):
        return "long"
    return wide.recognise(sheet, request, log)


def _kind_of(table: pd.DataFrame) -> str | None:
    """The first kind whose own columns the table has."""
    modules = {kind: for_kind(KINDS, kind) for kind in kinds_in(KINDS)}
    found = (k for k, m in modules.items() if hasattr(m, "recognises") and m.recognises(table))
    return next(found, None)


def _export(format: str, sheets: Sequence[Sheet], request: Request, log: Log) -> Long:
    try:
        return EXPORTS[format].convert(sheets, request, log)
    except AlmaError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        name = sheets[0].name if len(sheets) == 1 else "One of the files"
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise AlmaError(
            f"{name} is not laid out as {format} writes it ({cause[:200]}). Export it again, "
            "or set format='long' if it is a plain table."
        ) from error


def _long(sheets: Sequence[Sheet], request: Request, log: Log) -> Long:
    _require_same_roles(sheets, request)
    roles, given = dict(request.roles), request.roles.get("coder")
    if len(sheets) == 1 and not is_file(sheets[0].table, given):
        table = sheets[0].table
    elif isinstance(given, list | tuple):  # a column of tags per coder
        table = stack(sheets).drop(columns=FILE)
    else:
        table = stack(sheets)
        coder = FILE if is_file(table, given) else find_column(table, "coder", given)
        if coder is None and (request.kind or _kind_of(table)) != "best_worst":  # it needs none
            _require_one_coder_each(table, request)
            coder = coder_from_files(table, log, "No column names the coders")
        if coder == FILE:
            roles["coder"] = FILE
        else:
            table = _without_copies(table, coder, request, log).drop(columns=FILE)
    for role in ("item", "coder", "label", "gold"):
        if found := replace(request, roles=roles).named(role) or usual_columns(table, role):
            log.recognised[role.title()] = ", ".join(map(str, found))
    return Long(table if request.kind else _with_lists(table, request), roles)


def _with_lists(table: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Where a file's every label is written as a list, as in `["x", "y"]`, make it one."""
    for name in [n for n in request.named("label") if n in table] or usual_columns(table, "label"):
        if table[name].dtype == "category":
            written = [cell for cell in table[name].cat.categories[:100] if cell != ""]
            if written and all(isinstance(structure(cell), list) for cell in written):
                table = table.copy(deep=False)
                table[name] = pd.Series(map(structure, table[name]), table.index, dtype=object)
    return table


def _without_copies(
    table: pd.DataFrame, coder: Hashable, request: Request, log: Log
) -> pd.DataFrame:
    ids = [name for name in table if plain(name) in _ANNOTATION_IDS]
    items = [find_column(table, "item", name) for name in request.named("item")]
    key = [*ids[:1], coder, *(items or usual_columns(table, "item"))]
    return once(table, list(dict.fromkeys(key)), log, unique=False) if ids else table


def _require_same_roles(sheets: Sequence[Sheet], request: Request) -> None:
    """Files may differ in the columns that are not read, and in having gold."""
    named = {plain(name) for role in request.roles for name in request.named(role)}
    first = set(map(plain, sheets[0].table))
    for sheet in sheets[1:]:
        odd = first ^ set(map(plain, sheet.table))
        if read := [n for n in odd if n in named or roles_among([n]) - {"gold"}]:
            raise AlmaError(
                f"{sheet.name} and {sheets[0].name} differ in the columns {listed(sorted(read))}. "
                "Give the columns the same names in files that are read together."
            )


def _require_one_coder_each(table: pd.DataFrame, request: Request) -> None:
    """A file that labels most of its items again holds several coders, in some other column."""
    given = [find_column(table, "item", name) for name in request.named("item")]
    items = given or usual_columns(table.drop(columns=FILE), "item")
    if (
        items
        and not _kind_of(table)
        and table[[FILE, *items]].astype(str).duplicated().mean() > 0.3
    ):
        raise AlmaError(
            f"Cannot tell which of the columns {listed(table.columns.drop(FILE), 20)} holds the "
            "coder. Name it with coder=, or set coder='file' if each file is one coder's."
        )


def _counted(sheets: Sequence[Sheet], format: str, request: Request, log: Log) -> Long:
    """Patterns and votes stay wide, and the reader of classes lays them out."""
    if request.kind not in (None, "classes"):
        raise AlmaError(f"A table of {format} holds classes, not {request.kind}. Check format=.")
    if len({frozenset(sheet.table.columns) for sheet in sheets}) > 1:
        raise AlmaError(f"Tables of {format} that are read together need the same header.")
    table = sheets[0].table if len(sheets) == 1 else stack(sheets).drop(columns=FILE)
    roles = {**request.roles, "format": format}
    if sheets[0].keys:
        roles.setdefault("item", list(sheets[0].keys))
    if format == "patterns":
        table = wide.without_na(table, list(table.columns), request, log)
    return Long(table, roles)
