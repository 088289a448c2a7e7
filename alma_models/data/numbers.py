"""Reading cells as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from alma_models.data.classes import class_key
from alma_models.data.names import factorize
from alma_models.errors import AlmaError
from alma_models.text import listed

_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


def as_numbers(
    column: pd.Series, missing: Iterable[Hashable], what: str, notices: list[str]
) -> np.ndarray:
    """Finite numbers, and NaN for the cells that are blank or `missing`."""
    codes, cells = factorize(column)
    absent = {"", "nan", *(class_key(_pointed(value)) for value in missing)}
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.to_numpy(float, copy=True)
        blank = np.isin(numbers, [_number(key) for key in absent])
    else:
        texts = np.array([str(cell).strip().replace("\N{MINUS SIGN}", "-") for cell in cells], "O")
        blank = np.array([class_key(_pointed(text)) in absent for text in texts], bool)
        _judge_commas(texts[~blank], what, notices)
        numbers = np.array([_number(_pointed(text)) for text in texts], float)
    if (wrong := ~blank & ~np.isfinite(numbers)).any():
        raise AlmaError(
            f"The {what} must be finite numbers, but they include {listed(cells[wrong])}. "
            "Correct those cells, or list them in missing= if they mean none."
        )
    return np.append(np.where(blank, np.nan, numbers + 0.0), np.nan)[codes]  # -0.0 becomes 0.0


def _judge_commas(texts: np.ndarray, what: str, notices: list[str]) -> None:
    """A comma is a decimal mark, unless it, or a point beside it, might mark thousands."""
    commas = [text for text in texts if _COMMA.fullmatch(text)]
    if not commas:
        return
    doubtful = commas if all(map(_THOUSANDS.fullmatch, commas)) else []
    if doubtful := doubtful or [t for t in texts if "." in t and _THOUSANDS.fullmatch(t)]:
        raise AlmaError(
            f"In {what} such as {listed(doubtful, 3)}, the mark could set off decimals or "
            "thousands. Write them with a decimal point and no other mark."
        )
    notices.append(f"Read the comma in {what} such as {listed(commas[:1])} as a decimal mark.")


def _pointed(cell: object) -> object:
    return cell.replace(",", ".") if isinstance(cell, str) and _COMMA.fullmatch(cell) else cell


def _number(cell: object) -> float:
    try:
        return np.nan if "_" in str(cell) else float(str(cell))
    except ValueError:
        return np.nan
