"""The annotation tools whose exports are read, and the columns by which each is recognised.

A tool's module works on tables, so an export reads the same from JSON, CSV, a workbook, Parquet or
a DataFrame.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.base import Log, LongTable, ReadOptions, Sheet
from alma_models.readers.columns import (
    is_flat_label_studio,
    is_full_label_studio,
    plain,
    usual_columns,
)
from alma_models.readers.exports import (
    argilla,
    doccano,
    label_studio,
    mturk,
    prodigy,
    toloka,
    zooniverse,
)


class Export(NamedTuple):
    title: str
    recognises: Callable[[pd.DataFrame], bool]
    convert: Callable[[Sequence[Sheet], ReadOptions, Log], LongTable]

    def checked(self, sheets: Sequence[Sheet], options: ReadOptions, log: Log) -> LongTable:
        """`convert`, with one clear error for any part of the files that has another shape."""
        try:
            return self.convert(sheets, options, log)
        except AlmaError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            name = sheets[0].name if len(sheets) == 1 else "One of the files"
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise AlmaError(
                f"{name} is not laid out as {options.format} writes it ({cause[:200]}). "
                "Export it again, or set format='long' if it is a plain table."
            ) from error


def _has_prefix(table: pd.DataFrame, *prefixes: str) -> bool:
    return any(str(name).casefold().startswith(prefixes) for name in table.columns)


def _is_mturk(table: pd.DataFrame) -> bool:
    return "workerid" in map(plain, table.columns) and _has_prefix(table, "answer.")


def _is_toloka(table: pd.DataFrame) -> bool:
    return _has_prefix(table, "output:") and _has_prefix(table, "input:", "assignment:")


def _is_zooniverse(table: pd.DataFrame) -> bool:
    return {"subjectids", "annotations"} <= set(map(plain, table.columns))


def _is_prodigy(table: pd.DataFrame) -> bool:
    return "answer" in table and ("_input_hash" in table or "_task_hash" in table)


def _is_argilla(table: pd.DataFrame) -> bool:
    nested = "responses" in table and ("fields" in table or "_server_id" in table)
    return nested or any(str(name).endswith(argilla.USERS) for name in table.columns)


def _is_label_studio(table: pd.DataFrame) -> bool:
    return is_full_label_studio(table) or is_flat_label_studio(table.columns)


def _is_doccano(table: pd.DataFrame) -> bool:
    answers = (cell for name in doccano.QUESTIONS if name in table for cell in table[name][:9])
    return (
        "id" in table
        and any(name in table for name in doccano.SHOWN)
        and any(isinstance(cell, list) for cell in answers)
        and not usual_columns(table, "coder")
    )


EXPORTS = {  # the first that recognises a table reads it
    "mturk": Export("MTurk batch results", _is_mturk, mturk.convert),
    "toloka": Export("Toloka assignments", _is_toloka, toloka.convert),
    "zooniverse": Export("Zooniverse classifications", _is_zooniverse, zooniverse.convert),
    "prodigy": Export("Prodigy data set", _is_prodigy, prodigy.convert),
    "argilla": Export("Argilla records", _is_argilla, argilla.convert),
    "label_studio": Export("Label Studio export", _is_label_studio, label_studio.convert),
    "doccano": Export("doccano export", _is_doccano, doccano.convert),
}
