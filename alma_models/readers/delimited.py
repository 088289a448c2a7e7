"""CSV and TSV files into tables of text."""

import codecs
import csv
import io
import itertools
import warnings
from pathlib import Path

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.text import counted, listed

_SEPARATORS = "\t,;|"


def read_delimited(path: Path, notices: list[str]) -> pd.DataFrame:
    """Every cell as text, so that `007` is not 7 and a coder can be called `NA`."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise AlmaError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    content = _as_utf8(content, path, notices)
    try:
        skipped, separator, header = _find_header(content, path)
        table = _parse(content[skipped:], separator, csv.QUOTE_MINIMAL)
        if swallowed := b'"' in content and _rows_inside_cells(table, separator):
            if separator == "\t":  # many programs write TSV without any quoting
                table = _parse(content[skipped:], separator, csv.QUOTE_NONE)
                notices.append(f"{path.name} has a stray quote, so quotes were read as plain text.")
            else:
                notices.append(
                    f"In {path.name}, {counted(swallowed, 'line')} inside quotes could be rows, "
                    "but stayed part of a cell. If they are rows, remove the stray quote."
                )
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise AlmaError(
            f"{path} is not a regular table: {str(error).strip().rstrip('.')}. Give no row more "
            "cells than the header, and put quotes around cells that hold the separator."
        ) from error
    names = pd.Index([name or f"Unnamed: {place}" for place, name in enumerate(header)])
    if names.has_duplicates:
        raise AlmaError(
            f"{path} has several columns called {listed(names[names.duplicated()])}. Rename them."
        )
    stripped = (_stripped(column) for _, column in table.items())
    return pd.DataFrame(dict(zip(names, stripped, strict=True)))


def _parse(content: bytes, separator: str, quoting: int) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
        table = pd.read_csv(
            io.BytesIO(content),
            sep=separator,
            dtype=str,  # with "category", pandas would look for numbers
            na_filter=False,
            index_col=False,
            skipinitialspace=True,
            quoting=quoting,
        )
    return table.astype("category")


def _rows_inside_cells(table: pd.DataFrame, separator: str) -> int:
    """How many lines an unclosed quote seems to have swallowed, with every separator in them."""
    width, swallowed = table.shape[1] - 1, 0
    for _, column in table.items():
        for cell in column.cat.categories:
            breaks = len(cell.splitlines()) - 1
            swallowed += breaks * (breaks > 0 and cell.count(separator) == breaks * width)
    return swallowed


def _as_utf8(content: bytes, path: Path, notices: list[str]) -> bytes:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    if b"\0" in content:
        raise AlmaError(f"{path} is not a text file. Save the table as CSV or TSV, in UTF-8.")
    try:
        content.decode()
    except UnicodeDecodeError:
        notices.append(f"{path.name} is not UTF-8, so it was read as Windows-1252.")
        content = content.decode("cp1252", errors="backslashreplace").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def _find_header(content: bytes, path: Path) -> tuple[int, str, list[str]]:
    """The bytes above the header, the separator and the columns' names."""
    skipped = 0
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    for line in itertools.islice(lines, 1000):
        # A header may start with "#id" or "#,"; a comment has a space or nothing after its mark.
        comment = line.lstrip("#")[:1].isspace() and line.startswith("#") and line[1] != "\t"
        splits = {
            separator: next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            for separator in _SEPARATORS
        }
        separator = max(splits, key=lambda candidate: len(splits[candidate]))
        header = [name.strip() for name in splits[separator]]
        if not comment and len(header) > 1 and sum(map(bool, header)) > 1:
            return skipped, separator, header
        skipped += len(line.encode())
    raise AlmaError(
        f"{path} has no header row. It should name columns such as item, coder and label, "
        "separated by commas, tabs or semicolons."
    )


def _stripped(column: pd.Series) -> pd.Series:
    categories = column.cat.categories
    if categories.str.strip().equals(categories):
        return column
    return column.astype(str).str.strip()
