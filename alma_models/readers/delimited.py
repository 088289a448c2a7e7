"""CSV and TSV files into tables of text."""

import codecs
import csv
import io
import itertools
import warnings
from pathlib import Path

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.text import listed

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
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
            table = pd.read_csv(
                io.BytesIO(content[skipped:]),
                sep=separator,
                dtype="category",
                na_filter=False,
                index_col=False,
                skipinitialspace=True,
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
    categories = column.cat.categories.astype(str)
    if categories.str.strip().equals(categories):
        return column
    return column.astype(str).str.strip()
