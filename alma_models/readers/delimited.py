"""CSV and TSV files into tables of text."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from alma_models.errors import AlmaError
from alma_models.files import unescaped
from alma_models.readers import limits
from alma_models.readers.cells import tidy_name, verbatim_columns
from alma_models.readers.columns import ROW_NAMES, plain
from alma_models.readers.decoding import as_utf8
from alma_models.readers.headers import SEPARATORS, Header, find_header
from alma_models.readers.limits import require_within
from alma_models.readers.opening import contents
from alma_models.readers.parsing import irregular, parse_columns
from alma_models.readers.records import Log, Request
from alma_models.readers.rows import only_data
from alma_models.text import counted, listed


def read_delimited(path: Path, notices: list[str]) -> pd.DataFrame:
    """One file as a table of text."""
    log = Log()
    name, content = contents(path)[0]
    table, _ = parse_delimited(name, as_utf8(name, content, None, log), Request(), log)
    notices += log.all_notices()
    return table


def parse_delimited(
    name: str, content: bytes, request: Request, log: Log, separators: str = SEPARATORS
) -> tuple[pd.DataFrame, str]:
    """Every cell as text, so that `007` is not 7 and a coder can be called `NA`.

    Returns the table and its shape. Without a header the columns are numbered from 1, and blank
    lines are kept, because the rows are then known by their numbers.
    """
    named = {plain(column) for role in request.roles for column in request.named(role)}
    header = find_header(content, named, request.format == "mace", separators)
    require_within(name, header.width, limits.MOST_COLUMNS, "columns")
    if header.titles:
        log.note(
            f"Skipped {counted(len(header.titles), 'line')} above the table in {name}: "
            f"{listed(header.titles, 3)}."
        )
    columns = parse_columns(name, content, header, csv.QUOTE_MINIMAL)
    if swallowed := b'"' in content and _rows_inside_cells(columns, header):
        if header.separator == "\t":  # many programs write TSV without any quoting
            columns = parse_columns(name, content, header, csv.QUOTE_NONE)
            log.note(f"{name} has a stray quote, so quotes were read as plain text.")
        else:
            log.note(
                f"In {name}, {counted(swallowed, 'line')} inside quotes could be rows, "
                "but stayed part of a cell. If they are rows, remove the stray quote."
            )
    if not header.names:
        return pd.DataFrame({str(at + 1): cells for at, cells in enumerate(columns)}), "grid"
    table = only_data(name, _under_names(name, columns, header.names), log)
    return (_without_escapes(name, table, log) if b"'" in content else table), "table"


def _without_escapes(name: str, table: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Undo `csv_text`. Where that would make two texts one, it did not write them."""

    def restored(texts: pd.Index) -> pd.Index:
        marked = texts[texts.str.startswith("'")]
        bare = {old: tidy_name(new) for old in marked if (new := unescaped(old)) != old}
        if not bare or (result := texts.map(lambda text: bare.get(text, text))).has_duplicates:
            return texts
        examples.extend(bare)
        return result

    examples: list[str] = []
    for heading in set(table.columns) - verbatim_columns(table.columns):
        cells = table[heading].cat
        if (texts := restored(cells.categories)) is not cells.categories:
            table[heading] = cells.rename_categories(texts)
    table.columns = restored(table.columns)
    if examples:
        log.note(
            f"Read {listed(sorted(set(examples)), 2)} in {name} without the first apostrophe, "
            "which keeps a spreadsheet from running text as a formula."
        )
    return table


def _under_names(name: str, columns: list[pd.Series], names: list[str]) -> pd.DataFrame:
    """Columns that have neither a name nor a value are left out."""
    used = [bool((column.cat.categories != "").any()) for column in columns]
    if any(used[len(names) :]):
        numbers = np.arange(1, len(columns[0]) + 1).astype(str)
        if any(used[len(names) + 1 :]) or len(numbers) < 2 or (columns[0] != numbers).any():
            row = int(np.argmax(np.any([column != "" for column in columns[len(names) :]], 0)))
            cells = listed((column[row] for column in columns), 8)
            raise irregular(name, f"the row {cells} is longer than the header")
        names = [ROW_NAMES, *names]  # R's write.table gives the rows' names no heading
    kept = {
        at: heading or f"Unnamed: {at}"
        for at, heading in enumerate(names[: len(columns)])
        if heading or used[at]
    }
    headings = pd.Index(list(kept.values()))
    if headings.has_duplicates:
        raise AlmaError(
            f"{name} has several columns called {listed(headings[headings.duplicated()])}. "
            "Rename them, or set format='mace' if the first row holds labels."
        )
    return pd.DataFrame({heading: columns[at] for at, heading in kept.items()}, copy=False)


def _rows_inside_cells(columns: list[pd.Series], header: Header) -> int:
    """How many lines an unclosed quote seems to have swallowed, with every separator in them."""
    swallowed = 0
    for column in columns:
        values = column.cat.categories
        for cell in values[values.str.contains("[\r\n]")]:
            inner = cell.splitlines()
            whole = cell.count(header.separator) >= (len(inner) - 1) * (len(columns) - 1) > 0
            even = all(line.count(header.separator) == len(columns) - 1 for line in inner[1:-1])
            swallowed += (len(inner) - 1) * (whole and even)
    return swallowed
