"""Gold, known answers or groups in a file of their own."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers import conll
from alma_models.readers.cells import text, tidy_name
from alma_models.readers.columns import ROW_NAMES, find_column, plain, roles_among, usual_columns
from alma_models.readers.decoding import as_utf8
from alma_models.readers.opening import contents
from alma_models.readers.records import Log, Long, Request
from alma_models.readers.sheets import open_sheets
from alma_models.text import listed

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet", ".gz", ".key")


def names_file(given: Any) -> bool:
    """Whether an option could be a path. One that is mistyped should be reported as a path."""
    if isinstance(given, str):
        return os.path.isfile(os.path.expanduser(given)) or given.endswith(_TABLE_ENDINGS)
    return isinstance(given, os.PathLike)


def answers_in(path: Path, role: str, long: Long, request: Request, log: Log) -> pd.Series:
    """The file's answers by item."""
    log.recognised[role.title()] = path.name
    if log.recognised["Format"].startswith(conll.FORMAT):
        sheet = open_sheets([path], Request(format=conll.FORMAT, encoding=request.encoding), log)[0]
        tokens = pd.MultiIndex.from_frame(long.table[["sequence", "position"]])
        return pd.Series(conll.aligned_column(long.table, sheet, log), tokens, dtype=object)
    if log.recognised["Format"].startswith("mace") and (lines := _by_line(path, request, log)):
        _require_a_line_each(path, len(lines), long)
        return pd.Series(lines, [str(number + 1) for number in range(len(lines))], dtype=object)
    given = replace(request, roles=long.roles).named("item")
    keys = [find_column(long.table, "item", name) for name in given] or usual_columns(
        long.table, "item"
    )
    keys = ["sequence", "position"] if long.kind == "sequences" else keys
    own = Log()
    sheets = open_sheets([path], Request({"item": [*keys, role]}, encoding=request.encoding), own)
    log.decoded |= own.decoded
    for notice in own.all_notices():
        log.note(notice)
    if len(sheets) > 1 or sheets[0].shape == "nested" or sheets[0].table.shape[1] < 2:
        raise AlmaError(f"{path} should be one table, with a column of items and one of answers.")
    table = sheets[0].table
    heading = table.columns[0]
    unknown = len(keys) == 1 and not roles_among(table.columns) and sheets[0].shape == "table"
    if (
        unknown and keys[0] in long.table and (long.table[keys[0]].astype(str) == heading).any()
    ):  # the header is an answer
        table = pd.concat([pd.DataFrame([table.columns], columns=table.columns), table])
    item, answer = _columns(path, table, keys, role)
    index = pd.MultiIndex.from_frame(table[item]) if len(item) > 1 else pd.Index(table[item[0]])
    return pd.Series(
        [cell if isinstance(cell, list) else text(cell) or None for cell in table[answer]],
        index,
        dtype=object,
    )


def _by_line(path: Path, request: Request, log: Log) -> list[str | None]:
    """MACE's key and control files have one answer a line, and match the items by its number."""
    name, content = contents(path)[0]
    lines = as_utf8(name, content, request.encoding, log).rstrip().splitlines()
    if any(mark in line for line in lines[:1] for mark in (b",", b"\t", b";", b"{")):
        return []
    return [tidy_name(line.decode()).strip('"') or None for line in lines]


def _require_a_line_each(path: Path, lines: int, long: Long) -> None:
    if lines > (items := long.table["item"].nunique()):
        raise AlmaError(
            f"{path} has {lines:,} lines for {items:,} items, which it matches by their lines' "
            "numbers. Remove its header, or whatever else is too much."
        )


def _columns(path: Path, table: pd.DataFrame, keys: list[Any], role: str) -> tuple[list[Any], Any]:
    """The items' columns, named as in the labels or in a usual way, and the answers' column."""
    spelt = {plain(name): name for name in table.columns}
    item = [spelt[plain(key)] for key in keys if plain(key) in spelt]
    if len(item) < max(len(keys), 1):
        item = usual_columns(table, "item") or list(
            table.columns[:1] if table.shape[1] == 2 else []
        )
    rest = table.drop(columns=[*item, ROW_NAMES], errors="ignore")
    answer = [name for name in rest if plain(name) == role] or usual_columns(rest, "gold")
    answer = answer or usual_columns(rest, "label") or list(rest.columns)
    if len(item) != max(len(keys), 1) or len(answer) != 1:
        raise AlmaError(
            f"Cannot tell which of the columns {listed(table.columns, 8)} of {path} hold the "
            f"items and their answers. Call them {listed([*(keys or ['item']), role], 20)}."
        )
    return item, answer[0]
