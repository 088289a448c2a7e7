"""The rows of a delimited file as columns: by Arrow if they are regular, and else by pandas."""

import csv
import io
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from alma_models.errors import AlmaError
from alma_models.readers import limits
from alma_models.readers.cells import text_column, verbatim_columns
from alma_models.readers.coding import Part, compact
from alma_models.readers.headers import Header
from alma_models.readers.limits import require_within
from alma_models.waiting import call_off, results_of

BLOCK = 1 << 22


def parse_columns(name: str, content: bytes, header: Header, quoting: int) -> list[pd.Series]:
    """The cells below the header. Those that a short row lacks are blank."""
    exact = verbatim_columns(header.names)
    verbatim = [heading in exact for heading in header.names] + [False] * header.width
    if header.names and not header.spaced and quoting != csv.QUOTE_NONE:
        spread = _in_threads if len(content) > BLOCK else map
        blocks = list(spread(partial(_by_arrow, header), _blocks(content, header.start)))
        if blocks and all(blocks):
            return list(spread(text_column, zip(*blocks, strict=True), verbatim))
    try:
        return list(map(text_column, _by_pandas(name, content, header, quoting), verbatim))
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if header.separator == "\t" and quoting != csv.QUOTE_NONE:
            return parse_columns(name, content, header, csv.QUOTE_NONE)
        raise irregular(name, _cause(error, content, header)) from error


def _in_threads(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        futures = [pool.submit(function, *job) for job in zip(*arguments, strict=False)]
        try:
            return results_of(futures)
        finally:
            call_off(futures)


def _blocks(content: bytes, start: int) -> Iterator[memoryview]:
    """Stretches of whole rows. A line that ends inside quotes does not end its row."""
    quoted = b'"' in content
    while start < len(content):
        end = content.find(b"\n", start + BLOCK) + 1 or len(content)
        quotes = quoted and content.count(b'"', start, end)
        while quotes % 2 and end < len(content):
            after = content.find(b"\n", end) + 1 or len(content)
            quotes, end = quotes + content.count(b'"', end, after), after
        yield memoryview(content)[start:end]
        start = end


def _by_arrow(header: Header, block: memoryview) -> list[Part]:
    """Nothing if the rows differ in length, or if Arrow would be too lenient with a quote."""
    names = [str(at) for at in range(header.width)]
    quoted = b'"' in (text := block.tobytes())
    if quoted and (text.count(b'"') % 2 or _spaced_quotes(text, header)):
        return []
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(text) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return []
    if quoted and len(table) and re.search("[\r\n]", table.columns[-1][-1].as_py()):
        return []  # perhaps the quote is never closed
    return [compact(column.combine_chunks()) for column in table.columns]


def _by_pandas(name: str, content: bytes, header: Header, quoting: int) -> list[list[Part]]:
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
            skipinitialspace=header.spaced or _spaced_quotes(body, header),
            skip_blank_lines=False,
            quoting=quoting,
        )
    columns = pa.table(table.fillna("")).columns
    return [[compact(chunk) for chunk in column.chunks] for column in columns]


def _spaced_quotes(body: bytes, header: Header) -> bool:
    """Whether a space comes between a separator and the quote that opens a cell."""
    spaced = f'{header.separator} "'.encode()
    return body.count(spaced) > body.count(spaced + b'"') and not verbatim_columns(header.names)


def _cause(error: Exception, content: bytes, header: Header) -> str:
    if found := re.search(r"in line (\d+), saw", str(error)):
        line = int(found[1]) - 1 + len(content[: header.start].splitlines())
        return f"line {line:,} is longer than the header"
    return "a quote is never closed" if "EOF inside" in str(error) else str(error).strip(" .\n")


def irregular(name: str, cause: str) -> AlmaError:
    return AlmaError(
        f"{name} is not a regular table: {cause}. Give no row more cells than the header, "
        "and put quotes around cells that hold the separator, as a decimal comma may be."
    )
