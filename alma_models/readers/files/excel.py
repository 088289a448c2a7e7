"""The sheets of a workbook, each as CSV, so that one reader finds the headers of both."""

import csv
import io
import re
import warnings
from typing import Any

from alma_models.errors import AlmaError, require_choice
from alma_models.readers.base import Log
from alma_models.readers.files.cells import text
from alma_models.readers.files.contents import MOST_BYTES, MOST_EXCEL_CELLS, require_within
from alma_models.text import listed

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def sheets_as_csv(name: str, content: bytes, wanted: str | None, log: Log) -> dict[str, bytes]:
    """The wanted sheet, or else every one that is visible and has cells."""
    try:
        from openpyxl.reader.excel import ExcelReader
    except ImportError as error:
        raise AlmaError(
            f"Reading {name} needs openpyxl. Install alma-models[excel], or save it as CSV."
        ) from error
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it skips
            reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True)
            reader.read()
            sheets = {sheet.title: sheet for sheet in reader.wb.worksheets}
            if wanted is not None:
                require_choice("sheet", wanted, sheets)
                sheets = {wanted: sheets[wanted]}
            elif hidden := [k for k, sheet in sheets.items() if sheet.sheet_state != "visible"]:
                log.note(f"Skipped the hidden {listed(hidden)} of {name}. Read one with sheet=.")
                sheets = {k: sheet for k, sheet in sheets.items() if k not in hidden}
            parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            grids = {
                k: _grid(name, s, reader.archive.read(parts[k]), log) for k, s in sheets.items()
            }
    except AlmaError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged part
        raise AlmaError(f"{name} is a damaged workbook ({error}). Save it again.") from error
    if found := {title: _csv(rows) for title, rows in grids.items() if any(map(any, rows))}:
        return found
    raise AlmaError(f"{name} is empty: it has no header and no rows. Export it again.")


def _grid(name: str, sheet: Any, source: bytes, log: Log) -> list[list[str]]:
    """`source` is the sheet's XML, for the merged cells that a read-only sheet does not give."""
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    rows, cells, size = [], 0, 0
    for row in sheet.iter_rows(values_only=True):
        cells += len(row) + 1
        require_within(name, cells, MOST_EXCEL_CELLS, "cells in a sheet")
        rows.append([text(cell) for cell in row])
        size += sum(map(len, rows[-1]))  # a text is stored once, however many cells have it
        require_within(name, size, MOST_BYTES, "bytes unpacked")
    for merged in _MERGED.findall(source):
        _fill_down(rows, merged.decode())
    if _UNCALCULATED.search(source):
        log.note(
            f"{name} has formulas without values, which were read as empty. "
            "If they hold labels, open it in a spreadsheet and save it."
        )
    return rows


def _fill_down(rows: list[list[str]], merged: str) -> None:
    """A cell merged down a column belongs to each of its rows. One merged across is a title."""
    from openpyxl.utils import range_boundaries

    left, top, right, bottom = range_boundaries(merged)
    if left == right and top <= len(rows) and left <= len(rows[top - 1]):
        for row in rows[top:bottom]:
            if len(row) >= left:
                row[left - 1] = rows[top - 1][left - 1]


def _csv(rows: list[list[str]]) -> bytes:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows(rows)
    return written.getvalue().encode(errors="replace")
