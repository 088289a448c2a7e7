"""CSV and TSV files into tables of text."""

import csv
import io
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from alma_models.errors import AlmaError
from alma_models.readers import limits
from alma_models.readers.cells import text_column, verbatim_columns
from alma_models.readers.columns import ROW_NAMES, plain
from alma_models.readers.decoding import as_utf8
from alma_models.readers.headers import SEPARATORS, Header, find_header
from alma_models.readers.limits import require_within
from alma_models.readers.opening import contents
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
            f"Skipped {counted(len(header.titles), 'line')} above the header of {name}: "
            f"{listed(header.titles, 3)}."
        )
    columns = _columns(name, content, header, csv.QUOTE_MINIMAL)
    if swallowed := b'"' in content and _rows_inside_cells(columns, header):
        if header.separator == "\t":  # many programs write TSV without any quoting
            columns = _columns(name, content, header, csv.QUOTE_NONE)
            log.note(f"{name} has a stray quote, so quotes were read as plain text.")
        else:
            log.note(
                f"In {name}, {counted(swallowed, 'line')} inside quotes could be rows, "
                "but stayed part of a cell. If they are rows, remove the stray quote."
            )
    if not header.names:
        return pd.DataFrame({str(at + 1): cells for at, cells in enumerate(columns)}), "grid"
    return only_data(name, _under_names(name, columns, header.names), log), "table"


def _columns(name: str, content: bytes, header: Header, quoting: int) -> list[pd.Series]:
    try:
        cells = _parse_regular(content, header, quoting) or _parse(name, content, header, quoting)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if header.separator == "\t" and quoting != csv.QUOTE_NONE:
            return _columns(name, content, header, csv.QUOTE_NONE)
        raise _irregular(name, _cause(error, content, header)) from error
    exact = verbatim_columns(header.names)
    verbatim = [at < len(header.names) and header.names[at] in exact for at in range(len(cells))]
    if len(content) < 1 << 22:
        return list(map(text_column, cells, verbatim))
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(text_column, cells, verbatim))


def _parse_regular(content: bytes, header: Header, quoting: int) -> list[pa.ChunkedArray] | None:
    """Arrow's parser is several times quicker, but takes only rows of one length."""
    quoted = b'"' in content
    if header.spaced or quoting == csv.QUOTE_NONE:
        return None
    if quoted and (content.count(b'"') % 2 or f'{header.separator} "'.encode() in content):
        return None
    names = [str(at) for at in range(header.width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[header.start :]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    # Arrow lets a quote that is never closed run to the end of the file.
    return None if quoted and len(columns[-1]) and "\n" in columns[-1][-1].as_py() else columns


def _parse(name: str, content: bytes, header: Header, quoting: int) -> list[pa.Array]:
    body = content[header.start :]
    lines = max(body.count(b"\n"), body.count(b"\r"))
    require_within(name, lines * header.width, limits.MOST_CELLS, "cells")
    if b"\r" in body and b"\n" not in body:  # pandas miscounts these lines if they start blank
        body = body.replace(b"\r", b"\n")
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
        table = pd.read_csv(
            io.BytesIO(header.separator.join("x" * header.width).encode() + b"\n" + body),
            sep=header.separator,
            dtype=str,
            na_filter=False,
            index_col=False,
            skipinitialspace=header.spaced or f'{header.separator} "'.encode() in body,
            skip_blank_lines=False,
            quoting=quoting,
        )
    return [pa.array(column.fillna(""), pa.large_string()) for _, column in table.items()]


def _under_names(name: str, columns: list[pd.Series], names: list[str]) -> pd.DataFrame:
    """Columns that have neither a name nor a value are left out."""
    used = [bool((column.cat.categories != "").any()) for column in columns]
    if any(used[len(names) :]):
        numbers = np.arange(1, len(columns[0]) + 1).astype(str)
        if any(used[len(names) + 1 :]) or len(numbers) < 2 or (columns[0] != numbers).any():
            row = int(np.argmax(np.any([column != "" for column in columns[len(names) :]], 0)))
            cells = listed((column[row] for column in columns), 8)
            raise _irregular(name, f"the row {cells} is longer than the header")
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


def _cause(error: Exception, content: bytes, header: Header) -> str:
    if found := re.search(r"in line (\d+), saw", str(error)):
        line = int(found[1]) - 1 + len(content[: header.start].splitlines())
        return f"line {line:,} is longer than the header"
    return "a quote is never closed" if "EOF inside" in str(error) else str(error).strip(" .\n")


def _irregular(name: str, cause: str) -> AlmaError:
    return AlmaError(
        f"{name} is not a regular table: {cause}. Give no row more cells than the header, "
        "and put quotes around cells that hold the separator, as a decimal comma may be."
    )
