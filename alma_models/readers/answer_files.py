"""Gold, known answers or groups in a file of their own."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.base import Format, Log, LongTable, ReadOptions, Traits
from alma_models.readers.columns import ROW_NAMES, plain, roles_among, usual_columns
from alma_models.readers.files.cells import text, tidy_name
from alma_models.readers.files.contents import as_utf8, contents
from alma_models.readers.files.sheets import open_sheets
from alma_models.readers.long import item_keys
from alma_models.readers.reviews import reviewed
from alma_models.text import listed


def read_answers(
    path: Path, role: str, long: LongTable, format: Format, traits: Traits, log: Log
) -> pd.Series | pd.DataFrame:
    """The file's answers by item, or the spans that a review has marked."""
    log.recognised[role.title()] = path.name
    if format.answers and (found := format.answers(path, long, log)) is not None:
        return found
    keys = list[Hashable](traits.answer_keys) or item_keys(long.table, long.options)
    own = Log()
    sheets = open_sheets(path, ReadOptions(item=[*keys, role], encoding=long.options.encoding), own)
    log.decoded |= own.decoded
    for notice in own.all_notices():
        log.note(notice)
    if role != "group" and (review := reviewed(sheets, role, long, log)) is not None:
        return review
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
    cells = [cell if isinstance(cell, list) else text(cell) or None for cell in table[answer]]
    if all(cell is None for cell in cells):
        log.note(f"{path.name} gives no answers, since its column {answer!r} is empty.")
    return pd.Series(cells, index, dtype=object)


def answers_by_line(path: Path, long: LongTable, log: Log) -> pd.Series | None:
    """MACE's key and control files have one answer a line, and match the items by its number."""
    name, content = contents(path)[0]
    lines = as_utf8(name, content, long.options.encoding, log).rstrip().splitlines()
    if any(mark in lines[0] for mark in (b",", b"\t", b";", b"{")):
        return None
    if len(lines) > (items := long.table["item"].nunique()):
        raise AlmaError(
            f"{path} has {len(lines):,} lines for {items:,} items, which it matches by their "
            "lines' numbers. Remove its header, or whatever else is too much."
        )
    answers = [tidy_name(line.decode()).strip('"') or None for line in lines]
    return pd.Series(answers, [str(number + 1) for number in range(len(lines))], dtype=object)


def _columns(path: Path, table: pd.DataFrame, keys: list[Any], role: str) -> tuple[list[Any], Any]:
    """The items' columns, named as in the labels or in a usual way, and the answers' column."""
    spelt = {plain(name): name for name in table.columns}
    item: list[Hashable] = [spelt[plain(key)] for key in keys if plain(key) in spelt]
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
