"""Cells as tidy text, whatever kind of file they came from."""

import ast
import datetime
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alma_models.data.names import id_text
from alma_models.errors import AlmaError
from alma_models.readers.coding import Part, coded
from alma_models.readers.columns import is_flat_label_studio, plain, roles_among
from alma_models.readers.json_text import parse_json

_SPACES = " \t\r\n\v\f\xa0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
_IDS = ("id", "annotator", "annotationid")
_ATOM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]++"""
_FLAT_LIST = re.compile(rf"\[(?:\s*+(?:{_ATOM})\s*+,?)*+\s*+\]")


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    return not isinstance(cell, list | tuple | set | dict | np.ndarray) and bool(pd.isna(cell))


def text(cell: Any) -> str:
    """A value as a CSV file would have it."""
    if isinstance(cell, str):
        return cell
    if is_blank(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else id_text(cell)


def tidy_name(name: str) -> str:
    return name.strip(_SPACES)


def text_column(parts: Sequence[Part], verbatim: bool = False) -> pd.Series:
    """Categories of text, without surrounding spaces and with accents composed."""
    codes, values = coded(parts)
    if not verbatim:
        tidied = pc.utf8_trim(values, _SPACES)
        if pc.all(pc.string_is_ascii(tidied)).as_py() is False:
            tidied = pa.array(pd.Series(tidied.to_pylist(), dtype=object).str.normalize("NFC"))
        if not tidied.equals(values):
            merged, values = coded([tidied])
            codes = merged[codes]
    # The public constructor would hash millions of values again, to see that they are distinct.
    dtype = pd.CategoricalDtype._from_fastpath(pd.Index(pd.array(values, "str")), False)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype, validate=False), copy=False)


def any_column(cells: Iterable[Any], verbatim: bool = False) -> pd.Series:
    """`text_column`, unless some cells hold lists or objects."""
    values = [cell if isinstance(cell, list | dict) else text(cell) for cell in cells]
    if all(isinstance(value, str) for value in values):
        return text_column([pa.array(values, pa.large_string())], verbatim)
    return pd.Series(values, dtype=object)


def verbatim_columns(names: Iterable[Hashable]) -> set[Hashable]:
    """The texts into which spans count characters. Tidying one would move its spans."""
    plains = {name: plain(name) for name in names}
    stems = set(plains.values())
    if is_flat_label_studio(stems) or any(stem.endswith("responsesusers") for stem in stems):
        return {name for name, stem in plains.items() if stem not in _IDS}  # any may be the text
    by_file = "id" in stems and "coder" not in roles_among(stems)  # as doccano writes
    if {"start", "end"} <= stems or "inputhash" in stems or by_file:
        return {name for name, stem in plains.items() if stem in ("text", "data")}
    return set()


def structure(cell: Any) -> Any:
    """A cell's list or object, also where it was written out as JSON or by Python or NumPy."""
    if isinstance(cell, np.ndarray | tuple | list):
        return [part if isinstance(part, str) else structure(part) for part in cell]
    if is_blank(cell):
        return None
    if not isinstance(cell, str) or cell.lstrip()[:1] + cell.rstrip()[-1:] not in ("[]", "{}"):
        return cell
    cell = cell.strip()
    try:
        return parse_json("A cell", cell)
    except AlmaError:
        pass
    try:
        if _FLAT_LIST.fullmatch(cell):  # NumPy writes no commas, so Python would join the texts
            return [ast.literal_eval(atom) for atom in re.findall(_ATOM, cell)]
        found = ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
    return found if isinstance(found, list | dict) else cell
