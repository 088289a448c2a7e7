"""From paths to tables, whatever kind of file holds them."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.columns import plain, roles_among
from alma_models.readers.conll import conll_table, is_conll
from alma_models.readers.decoding import as_utf8
from alma_models.readers.delimited import parse_delimited
from alma_models.readers.excel import sheets_as_csv
from alma_models.readers.json_files import is_json, read_json
from alma_models.readers.opening import contents
from alma_models.readers.parquet import read_parquet
from alma_models.readers.records import Log, Request, Sheet
from alma_models.text import listed

_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or locked Excel workbook. Save it as .xlsx without a password",
    b"\x89HDF": "a saved fit or another HDF5 file. Give the file of labels",
    b"\x93NUMPY": "a NumPy array. Load it, and pass it to read() with format='votes'",
    b"version https://git-lfs": "only a pointer to a file in Git LFS. Fetch it with git lfs pull",
    b"<!DOCTYPE": "a web page. Download the raw file",
    b"<?xml": "XML. Save the labels as a table",
    b"%PDF": "a PDF. Save the labels as a table",
}


def open_sheets(paths: Sequence[Path], request: Request, log: Log) -> list[Sheet]:
    """Every table in the files."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise AlmaError(f"A file is given twice among {listed(paths)}. Give each one once.")
    sheets, places = [], []
    for path in paths:
        for name, content in contents(path):
            found = _sheets_of(name, content, request, log)
            if len(paths) > 1:  # then a file is more likely a coder's than each of its sheets is
                found = [sheet._replace(stem=_stem(name)) for sheet in found]
            sheets += found
            places += [PurePosixPath(path.absolute().parent, name)] * len(found)
    if len({sheet.stem for sheet in sheets}) < len(set(places)):  # ann/labels.csv, bob/labels.csv
        folders = [place.parent.name for place in places]
        stems = folders if len(set(folders)) == len(set(places)) else _distinct_ends(places)
        sheets = [sheet._replace(stem=stem) for sheet, stem in zip(sheets, stems, strict=True)]
    return sheets


def _sheets_of(name: str, content: bytes, request: Request, log: Log) -> list[Sheet]:
    for mark, advice in _FOREIGN.items():
        if content.startswith(mark):
            raise AlmaError(f"{name} is {advice}.")
    if content.startswith(b"PK\x03\x04"):
        return _workbook(name, content, request, log)
    if request.sheet is not None:
        raise AlmaError(f"{name} is not a workbook, so it has no sheets. Leave sheet= out.")
    if content.startswith(b"PAR1") and b"\0" in content:
        return [Sheet(name, _stem(name), read_parquet(name, content))]
    content = as_utf8(name, content, request.encoding, log)
    if is_conll(content, request):
        return [Sheet(name, _stem(name), conll_table(name, content, log), "conll")]
    if is_json(content):
        return [Sheet(name, _stem(name), *read_json(name, content, log))]
    return [Sheet(name, _stem(name), *parse_delimited(name, content, request, log))]


def _workbook(name: str, content: bytes, request: Request, log: Log) -> list[Sheet]:
    """The sheets that hold labels, as long as they have the same columns."""
    written = sheets_as_csv(name, content, request.sheet, log)
    if len(written) == 1:
        (cells,) = written.values()
        return [Sheet(name, _stem(name), *parse_delimited(name, cells, request, log))]
    named = {plain(column) for role in request.roles for column in request.named(role)}
    chosen = []
    for title, cells in written.items():
        place = f"{name}, sheet {title}"
        try:
            table, _ = parse_delimited(place, cells, request, Log(), ",")
        except AlmaError:
            table = pd.DataFrame()
        if len(roles_among(table.columns) - {"gold"}) > 1 or named & set(map(plain, table.columns)):
            chosen.append(Sheet(place, title, *parse_delimited(place, cells, request, log, ",")))
    if len({frozenset(map(plain, sheet.table.columns)) for sheet in chosen}) != 1:
        raise AlmaError(f"{name} has the sheets {listed(written, 12)}. Choose one with sheet=.")
    log.note(
        f"Of the sheets {listed(written, 12)} of {name}, read "
        f"{listed((sheet.stem for sheet in chosen), 12)}. To choose one, set sheet=."
    )
    return chosen


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    return PurePosixPath(path.stem).stem if path.suffix in (".gz", ".bz2", ".xz") else path.stem


def _distinct_ends(places: list[PurePosixPath]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    for parts in range(1, max(len(place.parts) for place in places) + 1):
        ends = ["/".join(place.parts[-parts:]) for place in places]
        if len(set(ends)) == len(set(places)):
            break
    return ends
